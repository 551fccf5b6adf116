//! A worker that waits for a queued task of its own pool runs it, or it could wait for itself.
//!
//! It runs only what it waits for. Any other task might want a lock that the waiting one holds.

use std::task::Waker;

use super::current::{identity, running_on, with_worker};
use super::{Runner, TaskRef, worker_local};
use crate::util::role::PoolId;

fn helps(worker: &Runner<'_>, pool: PoolId) -> bool {
    worker.owner.id() == pool && !worker_local::is_borrowed()
}

/// Whether this thread may run a task of `pool` while it waits for it.
pub(crate) fn may_help(pool: PoolId) -> bool {
    with_worker(|worker| helps(worker, pool)) == Some(true)
}

/// Whether this is a worker whose pool has no other to give a queued task to.
pub(crate) fn is_starving() -> bool {
    with_worker(|worker| worker.owner.is_saturated()) == Some(true)
}

/// Has a waiting worker woken when it may have something new to help with: a task that was held
/// back is queued, or the pool has run out of workers. On any other thread it does nothing.
#[derive(Default)]
pub(crate) struct Lookout {
    posted: bool,
}

impl Lookout {
    /// Calls `help` for as long as it runs something. If there is a waker, it was left before the
    /// last call, so nothing that comes after is missed.
    pub(crate) fn help_while(&mut self, waker: Option<&Waker>, mut help: impl FnMut() -> bool) {
        with_worker(|worker| {
            loop {
                if waker.is_some() {
                    worker.owner.set_helper(worker.seat, waker);
                    self.posted = true;
                }
                if !help() {
                    break;
                }
            }
        });
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        if self.posted {
            with_worker(|worker| worker.owner.set_helper(worker.seat, None));
        }
    }
}

impl TaskRef {
    /// Runs the task here if it is queued and this thread may, and returns whether it tried.
    pub(crate) fn help(&self) -> bool {
        let header = self.header();
        let help = |worker: &Runner<'_>| {
            let may = helps(worker, header.pool) && header.state.is_ready();
            if may && let Some(task) = self.clone().claim_to_run() {
                // Before the run: a retry would make the task's old entries look live again.
                worker.owner.note_husk(self);
                let run = || task.run(worker).into_iter().for_each(|done| done.publish(worker));
                worker.nested(identity(), || running_on(worker, run));
                worker.owner.ran_inline();
            }
            may
        };
        with_worker(help) == Some(true)
    }
}
