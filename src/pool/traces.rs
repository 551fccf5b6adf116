//! Where futures wait, as their drivers have told it.

use std::collections::HashMap;

use crate::failure::LazyStack;
use crate::registry::TaskId;
use crate::stack::Stack;
use crate::task::{TaskRef, TaskState};
use crate::util::{Deadline, Mutex, WaitList, shrink_if_sparse};

#[derive(Default)]
pub(crate) struct Traces {
    /// A driver takes its own out before it polls again, and before it ends.
    known: Mutex<HashMap<TaskId, LazyStack>>,
    /// Those who wait for an answer, by the id of the task.
    askers: WaitList,
}

impl Traces {
    /// Has the driver of `task` tell where it waits, unless that is known.
    pub(crate) fn ask(&self, task: &TaskRef) {
        if self.get(task).is_none() {
            task.polls().inspect(|polls| polls.ask_for_trace());
        }
    }

    /// Waits for the answer to [`ask`](Self::ask). If none comes, the stack says why.
    pub(crate) fn answer(&self, task: &TaskRef, by: Deadline) -> LazyStack {
        let answer = std::cell::RefCell::new(None);
        self.askers.wait_until(task.state().id(), by, || {
            answer.replace(self.get(task));
            // A busy future can move on before its answer has been read.
            let is_asked = task.polls().is_some_and(|polls| polls.is_trace_asked());
            (!is_asked).then(|| self.ask(task));
            answer.borrow().is_some() || task.state().is_done()
        });
        answer.take().unwrap_or_else(|| {
            let note = match task.state().progress() {
                TaskState::Finished => "it has ended since",
                TaskState::Waiting => "its runtime has not polled it: it is blocked or not driven",
                _ => "its runtime did not poll it in time to tell: it is blocked or not driven",
            };
            LazyStack::new(move || Stack::missing(note))
        })
    }

    pub(crate) fn record(&self, task: &TaskRef, stack: LazyStack) {
        let _dropped_after_the_unlock = self.known.lock().insert(task.state().id(), stack);
        self.askers.wake(task.state().id());
    }

    pub(crate) fn forget(&self, task: &TaskRef) {
        let _dropped_after_the_unlock;
        let mut known = self.known.lock();
        _dropped_after_the_unlock = known.remove(&task.state().id());
        shrink_if_sparse(&mut known);
    }

    /// Follows the outcome of a future, which will not answer any more.
    pub(crate) fn note_settled(&self) {
        self.askers.wake_all();
    }

    fn get(&self, task: &TaskRef) -> Option<LazyStack> {
        self.known.lock().get(&task.state().id()).cloned()
    }
}
