//! Reports that say where a task waits.

use std::time::Duration;

use super::{Core, Hold};
use crate::failure::{Failure, LazyStack};
use crate::task::TaskRef;
use crate::util::Deadline;

/// How long a report waits for a runtime to tell where a future waits.
const PATIENCE: Duration = Duration::from_secs(1);

/// Reports `failure` with the `.await` at which the future `task` waits.
pub(crate) fn report_with_place(core: &Core, task: &TaskRef, failure: Failure) {
    core.traces.ask(task);
    let (task, by) = (task.clone(), Deadline::after(PATIENCE));
    report_with_stack(core, failure, move |core| Some(core.traces.answer(&task, by)));
}

/// Reports `failure` with a stack that takes a while to `find`. That is done on another thread, even
/// for a manual clock: this one may be the runtime's.
pub(crate) fn report_with_stack(
    core: &Core,
    failure: Failure,
    find: impl FnOnce(&Core) -> Option<LazyStack> + Send + 'static,
) {
    let hold = Hold::new(core.to_arc());
    core.inquiries.run_elsewhere(move || {
        let stack = find(&hold.0);
        hold.0.reporter().report(failure.noting(|notes| notes.stack = stack));
        drop(hold);
    });
}
