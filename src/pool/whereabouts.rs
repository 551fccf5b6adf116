//! Reports that say where a task waits.

use super::Core;
use crate::failure::{Failure, LazyStack};
use crate::registry::{Activity, Frame, View};
use crate::task::TaskRef;

/// Reports `failure` with the stack of the thread that runs `task`, if one does.
pub(crate) fn report_with_place(core: &Core, task: &TaskRef, failure: Failure) {
    let is_task =
        |it: &Frame| matches!(it.activity, Activity::Task(_, id) if id == task.state().id());
    let thread = core.registry().views().into_iter().find(|it| it.frames.iter().any(is_task));
    let stack_of = |view: &View| {
        let raw = view.thread?.capture(false);
        (view.is_current() && !task.state().is_done()).then(|| LazyStack::new(raw))
    };
    core.reporter().report(match thread {
        Some(view) => {
            failure.noting(|it| (it.stack, it.worker) = (stack_of(&view), Some(view.name)))
        }
        None => failure,
    });
}
