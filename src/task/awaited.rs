//! A wait for tasks, as the registry sees it.

use std::ops::ControlFlow;
use std::time::Duration;

use super::{Parent, TaskRef, TaskState};
use crate::registry::{Blocked, Need, Wait};

/// The state of a thread that waits for tasks.
pub(crate) trait Awaited: Sync {
    /// Whether the first task to finish ends the wait.
    const ANY: bool = false;

    /// Shows each task until `visit` breaks. Other threads call it while the waiter sleeps.
    fn tasks(&self, visit: impl FnMut(&TaskRef) -> ControlFlow<()>) -> ControlFlow<()>;
}

impl<A: Awaited> Wait for A {
    fn ends_with_any(&self) -> bool {
        A::ANY
    }

    fn needs(&self, visit: &mut dyn FnMut(Need) -> ControlFlow<()>) {
        _ = self.tasks(|task| visit(task.need()));
    }

    fn shown(&self) -> Option<Blocked> {
        let mut first = None;
        _ = self.tasks(|task| {
            first = (!task.state().is_done()).then(|| Blocked::Joining(task.info()));
            if first.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        first
    }
}

impl TaskRef {
    /// What stands between the task and its outcome.
    pub(crate) fn need(&self) -> Need {
        let (state, pool, options) = (self.state(), self.header().pool, self.meta().options());
        let expires = options.and_then(|it| it.start_within).is_some_and(|it| it != Duration::MAX);
        match state.progress() {
            TaskState::Finished => Need::Assured,
            TaskState::Running | TaskState::Cancelling => Need::End(state.id()),
            TaskState::Waiting if expires && state.is_unstarted() => Need::Assured,
            TaskState::Waiting if self.meta().parent().is_some_and(Parent::has_limit) => {
                Need::Assured
            }
            TaskState::Waiting if state.is_ready() && self.is_future() => Need::Assured,
            TaskState::Waiting if state.is_ready() => Need::Worker(pool),
            TaskState::Waiting => match options.and_then(|it| it.key) {
                Some(key) => Need::Key(pool, key, state.id()),
                None => Need::Assured,
            },
        }
    }
}
