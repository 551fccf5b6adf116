//! Reports that say where a task waits.

use std::time::Duration;

use super::{Core, Hold};
use crate::failure::{Failure, LazyStack};
use crate::registry::{Activity, Frame, View};
use crate::task::TaskRef;
use crate::util::Deadline;

/// How long a report waits for a runtime to tell where a future waits.
const PATIENCE: Duration = Duration::from_secs(1);

/// Reports `failure` with the `.await` at which `task` waits, or the stack of the thread that runs
/// it.
pub(crate) fn report_with_place(core: &Core, task: &TaskRef, failure: Failure) {
    if task.is_future() {
        core.traces.ask(task);
        let (task, by) = (task.clone(), Deadline::after(PATIENCE));
        return report_with_stack(core, failure, move |core| Some(core.traces.answer(&task, by)));
    }
    let is_task =
        |it: &Frame| matches!(it.activity, Activity::Task(_, id) if id == task.state().id());
    let thread = core.registry().views().into_iter().find(|it| it.frames.iter().any(is_task));
    let stack_of = |view: &View| {
        let raw = view.thread?.capture(false);
        (view.is_current() && !task.state().is_done())
            .then(|| LazyStack::new(move || raw.resolve()))
    };
    core.reporter().report(match thread {
        Some(view) => {
            failure.noting(|it| (it.stack, it.worker) = (stack_of(&view), Some(view.name)))
        }
        None => failure,
    });
}

/// Reports `failure` with a stack that takes a while to `find`. That is done on another thread,
/// even for a manual clock: this one may be the runtime's.
pub(crate) fn report_with_stack(
    core: &Core,
    failure: Failure,
    find: impl FnOnce(&Core) -> Option<LazyStack> + Send + 'static,
) {
    let hold = Hold::new(core.to_arc());
    core.inquiries.run_elsewhere(Box::new(move || {
        let stack = find(&hold.0);
        hold.0.reporter().report(failure.noting(|notes| notes.stack = stack));
        drop(hold);
    }));
}
