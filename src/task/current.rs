//! What a running task can ask about itself.

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use super::{Runner, State};
use crate::registry::TaskId;
use crate::time::Clock;
use crate::util::{AtomicBool, Lent, Ordering, WaitList, borrow, lend, per_thread};

per_thread! {
    static RUNNER: Lent<Runner> = Lent::nothing();
    /// The same as `RUNNER` on a worker, except while that runs a task as its submitter.
    static WORKER: Lent<Runner> = Lent::nothing();
    /// Of the running task, if it has a cell.
    static STATE: Lent<State> = Lent::nothing();
}

/// Makes `runner` this thread's while `code` runs, with no task under way yet.
pub(super) fn as_runner<R>(runner: &Runner, code: impl FnOnce() -> R) -> R {
    lend(&RUNNER, Some(runner), || as_task(None, code))
}

pub(crate) fn as_worker<R>(runner: &Runner, code: impl FnOnce() -> R) -> R {
    lend(&WORKER, Some(runner), || as_runner(runner, code))
}

pub(super) fn as_task<R>(state: Option<&State>, code: impl FnOnce() -> R) -> R {
    lend(&STATE, state, code)
}

/// Calls `code` if this thread is a worker of any pool.
pub(crate) fn with_worker<R>(code: impl FnOnce(&Runner) -> R) -> Option<R> {
    borrow(&WORKER, code)
}

/// How a pool tells its running tasks to stop.
pub(crate) struct Interrupts {
    clock: Clock,
    /// Release and Acquire: a task that sees the request sees what was done before it.
    stopping: AtomicBool,
    /// Relaxed: a retry that misses this is refused by the timers, or is one attempt more.
    retries_ended: AtomicBool,
    /// The tasks that are in [`sleep`], by their ids.
    pub(crate) sleepers: WaitList,
}

impl Interrupts {
    pub(crate) fn new(clock: Clock) -> Self {
        let (stopping, retries_ended, sleepers) = Default::default();
        Self { clock, stopping, retries_ended, sleepers }
    }

    pub(crate) fn stop_all(&self) {
        self.stopping.store(true, Ordering::Release);
        self.sleepers.wake_all();
    }

    pub(crate) fn end_retries(&self) {
        self.retries_ended.store(true, Ordering::Relaxed);
    }

    pub(crate) fn allows_retries(&self) -> bool {
        !self.retries_ended.load(Ordering::Relaxed)
    }

    fn sleep(&self, task: TaskId, span: Duration) {
        let until = self.clock.now().plus(span);
        let is_over = || is_cancelled() || self.clock.now() >= until;
        self.sleepers.wait_until(task, self.clock.deadline(until), is_over);
    }
}

/// Returns whether the running task has been asked to stop, by a cancel, its time limit or
/// [`shutdown_now`](crate::Pool::shutdown_now). Outside a task it returns `false`.
///
/// ```
/// let pool = steadypool::Pool::new(1);
/// let crawler = pool.submit(|| while !steadypool::is_cancelled() { /* one more page */ });
/// crawler.cancel();
/// ```
pub fn is_cancelled() -> bool {
    let is_stopping = |runner: &Runner| runner.env.interrupts.stopping.load(Ordering::Acquire);
    borrow(&STATE, State::should_stop) == Some(true) || borrow(&RUNNER, is_stopping) == Some(true)
}

/// Sleeps on the pool's clock, and wakes early if the running task is asked to stop. Outside a task
/// it is [`std::thread::sleep`].
///
/// # Errors
///
/// [`Cancelled`], if the task has been asked to stop. A task that passes that on with `?` counts as
/// cancelled, not errored.
///
/// ```
/// use std::time::Duration;
/// use steadypool::{FailureKind, Pool};
///
/// let pool = Pool::new(1);
/// let nap = pool.submit(|| steadypool::sleep(Duration::MAX));
/// nap.cancel();
/// assert_eq!(nap.join().unwrap_err().kind(), FailureKind::Cancelled);
/// ```
pub fn sleep(duration: Duration) -> Result<(), Cancelled> {
    let task = borrow(&STATE, State::id).unwrap_or(0);
    borrow(&RUNNER, |runner| runner.env.interrupts.sleep(task, duration))
        .unwrap_or_else(|| std::thread::sleep(duration));
    if is_cancelled() { Err(Cancelled(())) } else { Ok(()) }
}

/// The error of a task that stops because it was asked to. See the example of [`sleep`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled(());

impl Cancelled {
    /// Whether `error` is this one, perhaps inside an `io::Error`, whose `source` skips it.
    pub(super) fn is(error: &(dyn Error + 'static)) -> bool {
        let inside_io = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
        error.is::<Self>() || inside_io.is_some_and(|inner| inner.is::<Self>())
    }
}

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was asked to stop")
    }
}

impl Error for Cancelled {}

impl From<Cancelled> for io::Error {
    fn from(cancelled: Cancelled) -> Self {
        // Not `Interrupted`, which std's helpers retry.
        Self::other(cancelled)
    }
}
