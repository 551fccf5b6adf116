//! What a running task can ask about itself.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, ptr};

use super::{Owner, State};
use crate::sync::per_thread;

per_thread! {
    static OWNER: RefCell<Option<Arc<dyn Owner>>> = RefCell::new(None);
    /// Null, or a borrow that a call of `watching` further up this stack keeps alive.
    static STATE: Cell<*const State> = Cell::new(ptr::null());
}

/// Runs `code` as a worker of `owner`.
pub(crate) fn work_for<R>(owner: Arc<dyn Owner>, code: impl FnOnce() -> R) -> R {
    let outer = OWNER.with(|current| current.replace(Some(owner)));
    let result = code();
    OWNER.with(|current| current.replace(outer));
    result
}

/// Runs `code` as the task that `state` belongs to.
#[inline]
pub(crate) fn watching<R>(state: &State, code: impl FnOnce() -> R) -> R {
    struct Restore(*const State);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            STATE.with(|current| current.set(self.0));
        }
    }
    let _restore = Restore(STATE.with(|current| current.replace(state)));
    code()
}

fn owner() -> Option<Arc<dyn Owner>> {
    OWNER.try_with(|owner| owner.borrow().clone()).ok()?
}

/// Returns whether the running task has been asked to stop, by a cancel or by
/// [`shutdown_now`](crate::Pool::shutdown_now). Outside a task it returns `false`.
///
/// ```
/// let pool = steadypool::Pool::new(1);
/// let crawler = pool.submit(|| while !steadypool::is_cancelled() { /* one more page */ });
/// crawler.cancel();
/// ```
pub fn is_cancelled() -> bool {
    // SAFETY: a pointer in `STATE` is a live borrow; `watching` takes it out however it is left.
    let state = unsafe { STATE.with(Cell::get).as_ref() };
    let stopping = |owner: &RefCell<Option<Arc<dyn Owner>>>| {
        owner.borrow().as_ref().is_some_and(|owner| owner.is_stopping())
    };
    state.is_some_and(State::cancel_asked) || OWNER.try_with(stopping).unwrap_or(false)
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
    match owner() {
        Some(owner) => owner.sleep(duration, &is_cancelled),
        None => std::thread::sleep(duration),
    }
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
