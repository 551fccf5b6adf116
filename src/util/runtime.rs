//! All that the crate knows of tokio.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::runtime::{EnterGuard, Handle, RuntimeFlavor};
use tokio::task::coop;

/// More than the budget that tokio gives a poll, which is 128.
const MORE_THAN_A_BUDGET: usize = 256;

#[derive(Clone)]
pub(crate) struct Runtime(Handle);

impl Runtime {
    #[inline]
    pub(crate) fn spawn(&self, driver: impl Future<Output = ()> + Send + 'static) {
        drop(self.0.spawn(driver));
    }
}

/// The runtimes that a pool has been given.
#[derive(Default)]
pub(crate) struct Runtimes {
    given: Option<Runtime>,
    at_build: Option<Runtime>,
}

impl Runtimes {
    pub(crate) fn give(&mut self, runtime: Handle) {
        self.given = Some(Runtime(runtime));
    }

    /// Called as the pool is built.
    pub(crate) fn note_current(&mut self) {
        self.at_build = Handle::try_current().ok().map(Runtime);
    }

    /// Calls `code` with the runtime for a future that this thread submits now.
    #[inline]
    pub(crate) fn with_chosen<R>(&self, code: impl FnOnce(Option<&Runtime>) -> R) -> R {
        let current =
            self.given.is_none().then(Handle::try_current).and_then(Result::ok).map(Runtime);
        code(self.given.as_ref().or(current.as_ref()).or(self.at_build.as_ref()))
    }

    /// Puts one of the pool's threads inside its runtime.
    pub(crate) fn enter(&self) -> Option<EnterGuard<'_>> {
        Some(self.given.as_ref().or(self.at_build.as_ref())?.0.enter())
    }
}

/// Whether this thread is inside a poll of any of tokio's tasks, or of its `block_on`.
///
/// The context is also set in `spawn_blocking` and `block_in_place`, which may block. But only a
/// poll has a budget that can run out, so this spends it, and then restores it.
pub(crate) fn is_in_poll() -> bool {
    if Handle::try_current().is_err() {
        return false;
    }
    let spend = || match coop::has_budget_remaining() {
        true => coop::poll_proceed(&mut Context::from_waker(Waker::noop())),
        false => Poll::Pending,
    };
    let Poll::Ready(_restores_all) = spend() else { return true };
    (0..MORE_THAN_A_BUDGET).any(|_| spend().map(|unit| unit.made_progress()).is_pending())
}

/// Whether this thread is the only one of a runtime, which then polls nothing until it returns.
pub(crate) fn holds_up_runtime() -> bool {
    Handle::try_current().is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::CurrentThread)
        && is_in_poll()
}

/// Tells whether a long poll blocks its runtime. In `block_in_place` it does not, since its worker
/// has moved to another thread.
pub(crate) struct Vitals {
    runtime: Handle,
    /// For each worker, how often it had parked or woken and how long it had been busy.
    last: Vec<(u64, Duration)>,
}

impl Vitals {
    /// Returns `None` if the current runtime has no worker that could move.
    pub(crate) fn current() -> Option<Self> {
        let runtime = Handle::try_current().ok()?;
        (runtime.runtime_flavor() == RuntimeFlavor::MultiThread)
            .then(|| Self { runtime, last: Vec::new() })
    }

    /// Whether a worker has been awake since the last call, and has got nowhere. Each publishes its
    /// time whenever it parks, and every few dozen polls.
    pub(crate) fn has_stuck_worker(&mut self) -> bool {
        let metrics = self.runtime.metrics();
        let read =
            |it| (metrics.worker_park_unpark_count(it), metrics.worker_total_busy_duration(it));
        let before =
            std::mem::replace(&mut self.last, (0..metrics.num_workers()).map(read).collect());
        before.iter().zip(&self.last).any(|(then, now)| then == now && now.0 % 2 == 0)
    }
}
