//! The tasks that have been given another attempt, and have no outcome yet.
//!
//! Such a task goes round between a worker, the timers and the queue, perhaps too fast to be caught
//! in any of them. Here an operator can find it at any time.

use std::collections::HashMap;

use crate::registry::TaskId;
use crate::task::TaskRef;
use crate::util::{Mutex, shrink_if_sparse};

/// Each has the number that operators know it by, once one has asked.
#[derive(Default)]
pub(crate) struct Retried(Mutex<HashMap<TaskId, (TaskRef, Option<u64>)>>);

impl Retried {
    pub(super) fn add(&self, task: &TaskRef) {
        self.0.lock_or_back_off().insert(task.state().id(), (task.clone(), None));
    }

    /// The caller's reference outlasts the one that is dropped here, under the lock.
    pub(super) fn remove(&self, task: &TaskRef) {
        let tasks = &mut *self.0.lock_or_back_off();
        tasks.remove(&task.state().id());
        shrink_if_sparse(tasks);
    }
}

#[cfg(all(feature = "control", unix))]
impl Retried {
    pub(crate) fn all(&self) -> HashMap<TaskId, TaskRef> {
        self.0.lock().iter().map(|(&id, (task, _))| (id, task.clone())).collect()
    }

    pub(crate) fn numbered(&self, number: u64) -> Option<TaskRef> {
        self.0.lock().values().find(|it| it.1 == Some(number)).map(|(task, _)| task.clone())
    }

    /// Returns the task's number, a `fresh` one if it has none, unless it has ended.
    pub(crate) fn number(&self, task: &TaskRef, fresh: fn() -> u64) -> Option<u64> {
        Some(*self.0.lock().get_mut(&task.state().id())?.1.get_or_insert_with(fresh))
    }
}
