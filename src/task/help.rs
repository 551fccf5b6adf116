//! A worker that waits for a queued task of its own pool runs it, or it could wait for itself.
//!
//! It runs only what it waits for. Any other task might want a lock that the waiting one holds.

use std::task::Waker;

use super::{Host, Runner, Ticket, Work, with_runner, worker_local};
use crate::role::PoolId;

fn helps(runner: &Runner<'_>, pool: PoolId) -> bool {
    runner.host != Host::Submitter && runner.owner.id() == pool && !worker_local::is_borrowed()
}

/// Whether this thread may run a task of `pool` while it waits for it.
pub(crate) fn may_help(pool: PoolId) -> bool {
    with_runner(|runner| helps(runner, pool)) == Some(true)
}

/// Whether this is a worker whose pool has no other to give a queued task to.
pub(crate) fn is_starving() -> bool {
    with_runner(|runner| runner.owner.is_saturated()) == Some(true)
}

impl Ticket {
    /// Runs the task here if it is queued and this thread may, and returns whether it tried.
    /// `waker` is woken when it may be worth trying again.
    pub(crate) fn help(&self, waker: Option<&Waker>) -> bool {
        let header = self.header();
        let help = |runner: &Runner<'_>| {
            if !helps(runner, header.pool) {
                return false;
            }
            waker.inspect(|waker| runner.owner.wake_when_queued(waker));
            let is_ready = header.state.is_ready();
            if is_ready {
                runner.nested(|| {
                    self.clone()
                        .run(header.site, runner)
                        .into_iter()
                        .for_each(|done| done.publish(runner))
                });
                runner.owner.ran_inline(self);
            }
            is_ready
        };
        with_runner(help) == Some(true)
    }
}
