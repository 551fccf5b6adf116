//! Calls user code for the timekeeper, which a slow logger or destructor must not hold up.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;

use crate::util::role::{PoolId, Role};
use crate::util::sync::{Condvar, Deadline, Mutex};

/// Only user code that is stuck fills this.
const CAPACITY: usize = 4096;

type Chore = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Offload {
    desk: Mutex<Desk>,
    finished: Condvar,
}

#[derive(Default)]
struct Desk {
    chores: VecDeque<Chore>,
    /// A thread is at work, and ends when the chores do.
    busy: bool,
}

impl Offload {
    /// Does `chore` now or, if this thread keeps time for `pool`, on another and in order. If no other
    /// can take it, it is done here after all: being late is better than losing it.
    pub(crate) fn off_the_clock(
        self: &Arc<Self>,
        pool: PoolId,
        pool_name: &str,
        chore: impl FnOnce() + Send + 'static,
    ) {
        if pool.role_here() != Some(Role::Timekeeper) {
            return chore();
        }
        let mut desk = self.desk.lock();
        if !desk.busy {
            let (errands, builder) =
                (Arc::clone(self), thread::Builder::new().name(format!("{pool_name}-errand")));
            desk.busy = builder.spawn(move || pool.as_guest(|| errands.work())).is_ok();
        }
        if desk.busy && desk.chores.len() < CAPACITY {
            desk.chores.push_back(Box::new(chore));
        } else {
            drop(desk);
            chore();
        }
    }

    pub(crate) fn wait(&self, by: Deadline) {
        drop(self.finished.wait_for(self.desk.lock(), by, |desk| !desk.busy));
    }

    fn work(&self) {
        let next = || {
            let mut desk = self.desk.lock();
            desk.busy = !desk.chores.is_empty();
            desk.chores.pop_front()
        };
        std::iter::from_fn(next).for_each(|chore| chore());
        self.finished.notify_all();
    }
}
