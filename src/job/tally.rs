//! What health and metrics need to know of a pool's jobs, kept up as each job changes, so that one
//! that merely waits costs them nothing.

#[cfg(feature = "metrics")]
use std::collections::BTreeMap;
use std::collections::{BTreeSet, HashMap};
#[cfg(feature = "metrics")]
use std::time::{Duration, SystemTime};

use super::{JobCell, JobState, State};
use crate::failure::TaskInfo;
use crate::util::shrink_if_sparse;

/// How many job names one pool ever has figures for.
#[cfg(feature = "metrics")]
const MOST_NAMES: usize = 100;

/// One job's part in the tally. The default is that of a job that has yet to start.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Standing {
    is_troubled: bool,
    pub(super) is_unrecorded: bool,
    #[cfg(feature = "metrics")]
    is_live: bool,
    #[cfg(feature = "metrics")]
    is_overdue: bool,
    /// It is shared, and has read its record. The ticks that this first shows as missed are old.
    #[cfg(feature = "metrics")]
    has_record: bool,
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
            is_unrecorded: !is_live && state.machine.run.is_none() && state.needs().0.holds_pool,
            is_troubled: is_live && (is_failing || status.overdue || state.machine.is_behind()),
            #[cfg(feature = "metrics")]
            is_live,
            #[cfg(feature = "metrics")]
            is_overdue: is_live && status.overdue,
            #[cfg(feature = "metrics")]
            has_record: state.machine.remote_clock.is_some(),
            #[cfg(feature = "metrics")]
            runs: RunFigures {
                totals: Totals {
                    runs: status.runs,
                    failures: status.failures,
                    missed_ticks: status.missed_ticks,
                    run_time: status.run_time,
                },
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
    /// The stopped jobs that are still telling their stores of their last runs, by id.
    pub(super) unrecorded: HashMap<usize, TaskInfo>,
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
        match (before.is_unrecorded, now.is_unrecorded) {
            (false, true) => _ = self.unrecorded.insert(job.id(), job.info()),
            (true, false) => {
                self.unrecorded.remove(&job.id());
                shrink_if_sparse(&mut self.unrecorded);
            }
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
    /// Totals add up over all the jobs that have had the name.
    pub(crate) by_name: BTreeMap<Box<str>, RunFigures>,
    /// Those of the jobs whose names had no room there, if there were any such jobs.
    others: Option<Totals>,
}

#[cfg(feature = "metrics")]
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct RunFigures {
    totals: Totals,
    /// Zero once the job is gone, since a series cannot be withdrawn.
    pub(crate) failures_in_a_row: u64,
    pub(crate) last_success: Option<SystemTime>,
}

#[cfg(feature = "metrics")]
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Totals {
    pub(crate) runs: u64,
    pub(crate) failures: u64,
    pub(crate) missed_ticks: u64,
    pub(crate) run_time: Duration,
}

#[cfg(feature = "metrics")]
impl Totals {
    /// Adds what one job has done between two moments.
    fn add(&mut self, before: Standing, now: Standing) {
        let (is_history, before, now) =
            (now.has_record && !before.has_record, before.runs.totals, now.runs.totals);
        self.runs += now.runs - before.runs;
        self.failures += now.failures - before.failures;
        self.run_time = self.run_time.saturating_add(now.run_time - before.run_time);
        if !is_history {
            let missed = now.missed_ticks.saturating_sub(before.missed_ticks);
            self.missed_ticks = self.missed_ticks.saturating_add(missed);
        }
    }
}

#[cfg(feature = "metrics")]
impl JobFigures {
    /// By name, and then for all the other jobs.
    pub(crate) fn totals(&self) -> impl Iterator<Item = (Option<&str>, Totals)> {
        let named = self.by_name.iter().map(|(name, runs)| (Some(&**name), runs.totals));
        named.chain(self.others.map(|totals| (None, totals)))
    }

    fn note(&mut self, name: &str, before: Standing, now: Standing) {
        self.overdue = self.overdue + usize::from(now.is_overdue) - usize::from(before.is_overdue);
        if self.by_name.len() < MOST_NAMES && !self.by_name.contains_key(name) {
            self.by_name.insert(name.into(), RunFigures::default());
        }
        let Some(runs) = self.by_name.get_mut(name) else {
            return self.others.get_or_insert_default().add(before, now);
        };
        runs.totals.add(before, now);
        // Or else this is the last run of a job that has stopped, whose name may be another's by now.
        if before.is_live || now.is_live {
            *runs = RunFigures { totals: runs.totals, ..now.runs };
        }
    }
}
