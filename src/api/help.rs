//! The one loop in which a thread waits for tasks: for a handle, a group or a scope.
//!
//! A worker that waits for a queued task of its own pool runs it, or it could wait for itself. It
//! runs only what it waits for, since any other task might want a lock that the waiting one holds.

use std::sync::Arc;
use std::task::Waker;

use crate::pool::{Core, dispatch};
use crate::task::{self, Runner, TaskRef};
use crate::util::{Deadline, PoolId, wait};

/// A worker that is waiting.
pub(crate) struct Helper<'a> {
    core: Arc<Core>,
    worker: &'a Runner,
}

impl Helper<'_> {
    /// Whether this thread may run a task of `pool` while it waits for it.
    pub(crate) fn may_run(pool: PoolId) -> bool {
        task::with_worker(Runner::pool) == Some(pool) && !task::is_worker_local_borrowed()
    }

    /// Runs `task` if it is queued in this worker's pool, and returns whether it was.
    pub(crate) fn run(&self, task: &TaskRef) -> bool {
        task.header().pool == self.core.id && dispatch::run_inline(&self.core, task, self.worker)
    }

    /// Whether the pool has no other worker to give a queued task to.
    pub(crate) fn is_last_resort(&self) -> bool {
        self.core.workers.is_saturated()
    }
}

/// Blocks until `poll` has a result or the deadline passes. `poll` is given a waker before each
/// sleep.
///
/// A worker with no deadline calls `help` first and before each sleep, for as long as that runs
/// something. It is woken for that when a task that was held back is queued, or no worker is spare.
pub(crate) fn help_until<S, T>(
    state: &mut S,
    by: Deadline,
    help: impl Fn(&mut S, &Helper<'_>) -> bool,
    poll: impl Fn(&mut S, Option<&Waker>) -> Option<T>,
) -> Option<T> {
    let as_worker = |worker: &Runner| {
        let may_help = by == Deadline::Never && Helper::may_run(worker.pool());
        let helper = Helper { core: may_help.then(|| Core::find(worker.pool()))??, worker };
        let mut waiter = helper.core.workers.helpers.waiter(0);
        let mut help_all = |state: &mut S, waker: Option<&Waker>| loop {
            // Registered before the last look, so that nothing which comes after it is missed.
            waker.inspect(|waker| waiter.register(waker));
            if !help(state, &helper) {
                break;
            }
        };
        help_all(state, None);
        poll(state, None).or_else(|| {
            wait::block_on(by, |waker| {
                poll(state, waker).or_else(|| {
                    help_all(state, Some(waker?));
                    poll(state, waker)
                })
            })
        })
    };
    let found = task::with_worker(as_worker).flatten();
    found.or_else(|| wait::block_on(by, |waker| poll(state, waker)))
}
