//! The tasks that have been given another attempt, and have no outcome yet.
//!
//! Such a task goes round between a worker, the timers and the queue, perhaps too fast to be caught
//! in any of them. Here an operator can find it at any time.

use crate::task::TaskRef;
use crate::util::{DigestMap, Mutex, shrink_if_sparse};

/// Each has the number that operators know it by, once one has asked.
#[derive(Default)]
pub(crate) struct Retried(Mutex<DigestMap<(TaskRef, Option<u64>)>>);

impl Retried {
    pub(super) fn add(&self, task: &TaskRef) {
        self.0.lock_or_back_off().insert(key_of(task), (task.clone(), None));
    }

    /// The caller's reference outlasts the one that is dropped here, under the lock.
    pub(super) fn remove(&self, task: &TaskRef) {
        let tasks = &mut *self.0.lock_or_back_off();
        tasks.remove(&key_of(task));
        shrink_if_sparse(tasks);
    }
}

#[cfg(all(feature = "control", unix))]
impl Retried {
    pub(crate) fn all(&self) -> Vec<TaskRef> {
        self.0.lock().values().map(|(task, _)| task.clone()).collect()
    }

    pub(crate) fn numbered(&self, number: u64) -> Option<TaskRef> {
        self.0.lock().values().find(|it| it.1 == Some(number)).map(|(task, _)| task.clone())
    }

    /// Returns the task's number, a `fresh` one if it has none, unless it has ended.
    pub(crate) fn number(&self, task: &TaskRef, fresh: fn() -> u64) -> Option<u64> {
        Some(*self.0.lock().get_mut(&key_of(task))?.1.get_or_insert_with(fresh))
    }
}

/// An id is an address, whose bits this spreads. No two ids give the same key.
fn key_of(task: &TaskRef) -> u64 {
    (task.state().id() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26)
}
