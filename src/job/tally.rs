//! What health and metrics need to know of a pool's jobs, kept up as each job changes, so that one
//! that merely waits costs them nothing.

use std::collections::BTreeSet;
#[cfg(feature = "metrics")]
use std::{collections::BTreeMap, time::SystemTime};

use super::{JobCell, JobState, State};

/// How many job names one pool ever has figures for.
#[cfg(feature = "metrics")]
const MOST_NAMES: usize = 100;

/// One job's part in the tally. The default is that of a job that has yet to start.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Standing {
    is_troubled: bool,
    #[cfg(feature = "metrics")]
    is_live: bool,
    #[cfg(feature = "metrics")]
    is_overdue: bool,
    #[cfg(feature = "metrics")]
    runs: RunFigures,
}

impl Standing {
    pub(super) fn of(state: &State) -> Self {
        let (status, is_live) = (&state.machine.status, state.machine.is_live());
        let counts = is_live || status.state == JobState::Stopped;
        let failures_in_a_row = if counts { status.failures_in_a_row } else { 0 };
        let is_failing = failures_in_a_row > 0 || state.source_is_failing();
        Self {
            is_troubled: is_live && (is_failing || status.overdue || state.machine.is_behind()),
            #[cfg(feature = "metrics")]
            is_live,
            #[cfg(feature = "metrics")]
            is_overdue: is_live && status.overdue,
            #[cfg(feature = "metrics")]
            runs: RunFigures {
                failures: status.failures,
                failures_in_a_row,
                last_success: status.last_success,
            },
        }
    }
}

#[derive(Default)]
pub(super) struct Tally {
    /// The live jobs that may be a problem, by id.
    pub(super) troubled: BTreeSet<usize>,
    #[cfg(feature = "metrics")]
    pub(super) figures: JobFigures,
}

impl Tally {
    pub(super) fn note(&mut self, job: &JobCell, before: Standing, now: Standing) {
        match (before.is_troubled, now.is_troubled) {
            (false, true) => _ = self.troubled.insert(job.id()),
            (true, false) => _ = self.troubled.remove(&job.id()),
            _ => {}
        }
        #[cfg(feature = "metrics")]
        self.figures.note(job.info().name().unwrap_or_default(), before, now);
    }
}

#[cfg(feature = "metrics")]
#[derive(Clone, Default)]
pub(crate) struct JobFigures {
    pub(crate) overdue: usize,
    /// Failures add up over all the jobs that have had the name.
    pub(crate) by_name: BTreeMap<Box<str>, RunFigures>,
    /// Those of the jobs whose names had no room there, if there were any such jobs.
    pub(crate) other_failures: Option<u64>,
}

#[cfg(feature = "metrics")]
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct RunFigures {
    pub(crate) failures: u64,
    /// Zero once the job is gone, since a series cannot be withdrawn.
    pub(crate) failures_in_a_row: u64,
    pub(crate) last_success: Option<SystemTime>,
}

#[cfg(feature = "metrics")]
impl JobFigures {
    fn note(&mut self, name: &str, before: Standing, now: Standing) {
        self.overdue = self.overdue + usize::from(now.is_overdue) - usize::from(before.is_overdue);
        if self.by_name.len() < MOST_NAMES && !self.by_name.contains_key(name) {
            self.by_name.insert(name.into(), RunFigures::default());
        }
        let failures = now.runs.failures - before.runs.failures;
        match self.by_name.get_mut(name) {
            Some(runs) if before.is_live || now.is_live => {
                *runs = RunFigures { failures: runs.failures + failures, ..now.runs };
            }
            // The last run of a job that has stopped, whose name may be another's by now.
            Some(runs) => runs.failures += failures,
            None => *self.other_failures.get_or_insert(0) += failures,
        }
    }
}
