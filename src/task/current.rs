//! What a running task can ask about itself.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::error::Error;
use std::time::Duration;
use std::{fmt, io, ptr};

use super::state::State;
use super::{Blocked, Runner};
use crate::util::sync::per_thread;

per_thread! {
    // Each is null, or a borrow that a call of `lend` further up this stack keeps alive.
    static RUNNER: Cell<*const Runner<'static>> = Cell::new(ptr::null());
    /// The same as `RUNNER` on a worker, except while that runs a task as its submitter.
    static WORKER: Cell<*const Runner<'static>> = Cell::new(ptr::null());
    static STATE: Cell<*const State> = Cell::new(ptr::null());
}

/// Puts `$pointer` in the thread-local `$key` while `$code` runs, however that is left.
macro_rules! lend {
    ($key:ident: $type:ty = $pointer:expr, $code:expr) => {{
        struct Restore(*const $type);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                $key.with(|current| current.set(self.0));
            }
        }
        let _restore = Restore($key.with(|current| current.replace($pointer)));
        $code
    }};
}

/// Makes `runner` this thread's while `code` runs, with no task under way yet.
pub(crate) fn running_on<R>(runner: &Runner<'_>, code: impl FnOnce() -> R) -> R {
    lend!(RUNNER: Runner<'static> = ptr::from_ref(runner).cast(), lend!(STATE: State = ptr::null(), code()))
}

/// Makes this thread the worker that `runner` belongs to while `code` runs.
pub(crate) fn working_as<R>(runner: &Runner<'_>, code: impl FnOnce() -> R) -> R {
    lend!(WORKER: Runner<'static> = ptr::from_ref(runner).cast(), running_on(runner, code))
}

/// Runs `code` as the task that `state` belongs to.
#[inline]
pub(super) fn watching<R>(state: &State, code: impl FnOnce() -> R) -> R {
    lend!(STATE: State = state, code())
}

/// The running task's [`State::identity`], or zero if it has no cell, and so cannot be joined.
pub(super) fn identity() -> usize {
    STATE.with(Cell::get).addr()
}

/// Shows in dumps that this thread's task is about to block, or with `None` that it has stopped.
pub(crate) fn note_blocked(blocked: impl FnOnce() -> Option<Blocked>) {
    with_worker(|worker| worker.seat.note_blocked(identity(), blocked()));
}

pub(crate) fn with_worker<R>(code: impl FnOnce(&Runner<'_>) -> R) -> Option<R> {
    // SAFETY: as in `with_runner`.
    unsafe { WORKER.try_with(Cell::get).ok()?.as_ref() }.map(code)
}

fn with_runner<R>(code: impl FnOnce(&Runner<'_>) -> R) -> Option<R> {
    // SAFETY: the pointer is null or a live borrow, and `code` cannot tell or keep its lifetime.
    unsafe { RUNNER.try_with(Cell::get).ok()?.as_ref() }.map(code)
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
    // SAFETY: the pointer is null or a live borrow.
    let state = unsafe { STATE.with(Cell::get).as_ref() };
    state.is_some_and(State::should_stop)
        || with_runner(|runner| runner.owner.is_stopping()) == Some(true)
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
    with_runner(|runner| runner.owner.sleep(duration, &is_cancelled))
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
