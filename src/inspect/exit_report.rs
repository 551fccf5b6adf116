//! Says so when the process exits with accepted tasks unfinished.

use super::dump::{Dump, Stacks};
use crate::pool::Core;
use crate::util::{Count, ExitHook, stderr};

impl ExitHook for Core {
    fn at_exit(&self) {
        let mut dump = Dump::of(self, Stacks::None);
        let unfinished = dump.stats.scheduled + dump.stats.queued + dump.stats.running;
        // These have been reported, or are about to be.
        (dump.recent_failures, dump.unread_failures) = Default::default();
        dump.jobs.retain(|job| job.stop_reason.is_none());
        let jobs = match dump.jobs.len() as u64 {
            0 if unfinished == 0 => return,
            0 => String::new(),
            jobs => format!(" and {} live", Count(jobs, "job")),
        };
        let tasks = Count(unfinished, "task");
        stderr::write(format_args!("the process exits with {tasks} unfinished{jobs} in {dump}"));
    }
}
