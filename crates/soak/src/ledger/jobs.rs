//! What jobs have done, and what was reported of them.
//!
//! A job's closure cannot tell a retry from a new run. So each attempt that fails has an entry, and
//! gives its number in its message. The retry predicate marks those that end no run.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};

use steadypool::JobStatus;

use super::entry::Slot;
use super::pages::{Id, Pages};
use super::report::{Run, attempt_in};
use super::tally::Tally;
use crate::outcome::Outcome;
use crate::process::{INJECTED, watchdog::breach};

#[derive(Default)]
pub struct JobBooks {
    pub(super) jobs: Pages<JobEntry>,
    pub(super) failed_attempts: Pages<FailedAttempt>,
    pub(super) folded: Tally,
    pub successes: AtomicU64,
    /// Runs that returned `Ok`, but perhaps after their time limit, or as always-on ones.
    pub doubtful_successes: AtomicU64,
    /// Reports of always-on runs that returned `Ok`.
    pub(super) ended_runs: AtomicU64,
    /// Pauses of always-on jobs, each of which may have cancelled a run.
    pub paused_runs: AtomicU64,
    pub async_jobs: AtomicU64,
}

#[derive(Debug, Default)]
pub(super) struct JobEntry {
    /// As its last status gave them.
    pub(super) runs: AtomicU64,
    pub(super) failures: AtomicU64,
    pub(super) reports: AtomicU64,
}

#[derive(Debug, Default)]
pub(super) struct FailedAttempt {
    pub(super) outcome: Slot,
    pub(super) retried: AtomicBool,
    /// The job's next attempt failed as well.
    next_failed: AtomicBool,
    reported: Slot,
    /// How many reports have it among their earlier attempts.
    listed: AtomicU8,
}

impl JobBooks {
    /// Returns the new job's number and name.
    pub fn issue(&self) -> (Id, String) {
        let id = self.jobs.issue();
        (id, format!("j{id}"))
    }

    /// Returns the attempt's number and message. `previous` is the attempt before, if that failed.
    pub fn note_failure(&self, outcome: Outcome, previous: Option<Id>) -> (Id, String) {
        previous.inspect(|&id| self.failed_attempts[id].next_failed.store(true, Relaxed));
        let id = self.failed_attempts.issue();
        self.failed_attempts[id].outcome.fill(outcome);
        (id, format!("{INJECTED} @{id}"))
    }

    pub fn note_retry(&self, message: &str) {
        let id = attempt_in(message);
        let id = id.unwrap_or_else(|| breach(format_args!("no attempt gave this: {message}")));
        self.failed_attempts[id].retried.store(true, Relaxed);
    }

    pub fn note_end(&self, job: Id, status: &JobStatus) {
        self.jobs[job].runs.store(status.runs, Relaxed);
        self.jobs[job].failures.store(status.failures, Relaxed);
    }

    /// The failed runs of all jobs, by their last statuses.
    pub fn failures(&self) -> u64 {
        self.jobs.iter().map(|(_, job)| job.failures.load(Relaxed)).sum()
    }

    pub(super) fn note_report(&self, outcome: Outcome, Run { job, last, earlier }: Run) {
        self.jobs[job].reports.fetch_add(1, Relaxed);
        for id in earlier {
            self.failed_attempts[id].listed.fetch_add(1, Relaxed);
        }
        if last.is_some_and(|id| !self.failed_attempts[id].reported.fill(outcome)) {
            breach(format_args!("a run of job {job} was reported twice"));
        }
    }
}

impl FailedAttempt {
    /// Returns whether a report is missing, which only folding can excuse.
    pub(super) fn judge(&self) -> Result<bool, &'static str> {
        let (reported, listed) = (self.reported.get(), self.listed.load(Relaxed));
        match self.retried.load(Relaxed) {
            true if reported.is_some() => Err("it was both tried again and reported"),
            true if listed > 1 => Err("it is an earlier attempt in two reports"),
            true => Ok(listed == 0 && self.next_failed.load(Relaxed)),
            false if listed > 0 => Err("it was its run's last attempt, but is listed as earlier"),
            false if reported.is_none() => Ok(true),
            false if reported == self.outcome.get() => Ok(false),
            false => Err("its report does not fit what it did"),
        }
    }
}
