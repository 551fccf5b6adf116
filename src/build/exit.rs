//! Whether a pool speaks up when the process exits.

use std::sync::{Arc, Weak};

use crate::pool::Core;
use crate::registry::{Role, View};
use crate::util::{ExitHook, exit};

pub(super) fn register(core: &Arc<Core>) {
    if !core.settings.jobs_end_quietly {
        return exit::register(Arc::<Core>::downgrade(core));
    }
    let hook = Arc::new(UnlessOnlyJobs(Arc::downgrade(core)));
    exit::register(Arc::<UnlessOnlyJobs>::downgrade(&hook));
    // It is kept for as long as the pool has anything to lose.
    core.settings.on_terminated.lock().push(Box::new(|| drop(hook)));
}

struct UnlessOnlyJobs(Weak<Core>);

impl ExitHook for UnlessOnlyJobs {
    fn at_exit(&self) {
        self.0.upgrade().filter(|core| has_tasks(core)).inspect(|core| core.at_exit());
    }
}

/// Whether any task is unfinished, but for the runs of always-on jobs, which are not meant to end.
fn has_tasks(core: &Core) -> bool {
    let ((stats, views), (futures, always_on)) = (core.observe(), core.futures.counts());
    let is_busy = |view: &View| view.tasks().count() > usize::from(view.role == Role::AlwaysOn);
    stats.scheduled + stats.queued > 0 || futures > always_on || views.iter().any(is_busy)
}
