//! What the current thread is running.

use std::sync::Arc;

use super::{Environment, Runner, TaskRef};
use crate::registry::TaskId;
use crate::util::{Lent, borrow, lend, per_thread};

per_thread! {
    static RUNNER: Lent<Runner> = Lent::nothing();
    /// The same as `RUNNER` on a worker, except while that runs a task as its submitter.
    static WORKER: Lent<Runner> = Lent::nothing();
    /// That of the future which is being polled, unless `RUNNER` runs a closure inside it.
    static POLLED: Lent<Arc<Environment>> = Lent::nothing();
    /// The running task, if it has a cell.
    static TASK: Lent<TaskRef> = Lent::nothing();
}

/// Makes `runner` this thread's while `code` runs, with no task under way yet.
pub(super) fn as_runner<R>(runner: &Runner, code: impl FnOnce() -> R) -> R {
    lend(&RUNNER, Some(runner), || as_task(None, code))
}

pub(crate) fn as_worker<R>(runner: &Runner, code: impl FnOnce() -> R) -> R {
    lend(&WORKER, Some(runner), || as_runner(runner, code))
}

#[inline]
pub(super) fn as_task<R>(task: Option<&TaskRef>, code: impl FnOnce() -> R) -> R {
    lend(&TASK, task, code)
}

/// Makes the future `task` the running one while `code` polls it.
#[inline]
pub(crate) fn as_poll<R>(env: &Arc<Environment>, task: &TaskRef, code: impl FnOnce() -> R) -> R {
    lend(&RUNNER, None, || lend(&POLLED, Some(env), || as_task(Some(task), code)))
}

/// Calls `code` if this thread runs a closure or polls a future for any pool.
pub(crate) fn with_env<R>(code: impl FnOnce(&Arc<Environment>) -> R) -> Option<R> {
    match with_runner(|_| ()) {
        Some(()) => with_runner(|runner| code(&runner.env)),
        None => borrow(&POLLED, code),
    }
}

/// Calls `code` if this thread is a worker of any pool, or runs a task as its submitter.
pub(crate) fn with_runner<R>(code: impl FnOnce(&Runner) -> R) -> Option<R> {
    borrow(&RUNNER, code)
}

/// Calls `code` if this thread is a worker of any pool.
pub(crate) fn with_worker<R>(code: impl FnOnce(&Runner) -> R) -> Option<R> {
    borrow(&WORKER, code)
}

/// The id of the running task, if it has a cell.
pub(crate) fn running_task() -> Option<TaskId> {
    with_task(|task| task.state().id())
}

pub(crate) fn with_task<R>(code: impl FnOnce(&TaskRef) -> R) -> Option<R> {
    borrow(&TASK, code)
}
