//! How a job has fared, as users see it.

use std::fmt::{self, Display, Formatter};
use std::time::{Duration, SystemTime};

use crate::failure::{Failure, TaskInfo};

/// Whether a job will run again. See the example of [`Job`](crate::Job).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JobState {
    /// It is on its schedule.
    Active,
    /// It waits to be resumed.
    Paused,
    /// It was cancelled.
    Cancelled,
    /// Its schedule has ended, or a run has ended it.
    Finished,
    /// It has stopped by itself, and that was reported.
    Stopped,
    /// It stopped with its pool.
    ShutDown,
}

impl Display for JobState {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Active => "active",
            Self::Paused => "paused",
            Self::Cancelled => "cancelled",
            Self::Finished => "finished",
            Self::Stopped => "stopped",
            Self::ShutDown => "shut down",
        })
    }
}

/// How a job has fared. Times are on the pool's wall clock. See the example of [`Job`](crate::Job).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobStatus {
    /// Its name and call site.
    pub job: TaskInfo,
    /// Whether it will run again.
    pub state: JobState,
    /// Why it will not.
    pub stop_reason: Option<String>,
    /// Whether its schedule is [`always`](crate::Schedule::always).
    pub always_on: bool,
    /// Whether a run is queued or under way.
    pub in_flight: bool,
    /// Whether it has gone longer without a success than its schedule allows.
    pub overdue: bool,
    /// Whether it keeps missing its ticks, or its run has waited for `stall_after` to start.
    pub behind: bool,
    /// Runs that have ended, well or badly.
    pub runs: u64,
    /// Runs that have ended badly.
    pub failures: u64,
    /// Failures since a run last succeeded or, if the job is always on, lasted.
    pub failures_in_a_row: u64,
    /// Ticks that passed without a run of their own. After a gap of more than 10,000 of a
    /// calendar's times, this is a lower bound.
    pub missed_ticks: u64,
    /// How long its ended runs took in all, each from its first attempt to the end of its last.
    pub run_time: Duration,
    /// When the latest run started.
    pub last_start: Option<SystemTime>,
    /// How long after its due time that was, jitter included.
    pub last_lateness: Duration,
    /// When the latest success ended, or the latest [`heartbeat`](crate::heartbeat) came.
    pub last_success: Option<SystemTime>,
    /// The latest failure.
    pub last_failure: Option<Failure>,
    /// When the next run is due, before jitter, if that is known.
    pub next_run: Option<SystemTime>,
    /// What is known of the other replicas, if the job is shared. Then `missed_ticks`,
    /// `last_success` and `overdue` are those of all replicas, and the rest are this one's.
    /// Heartbeats are known only on their own replica.
    /// Needs the feature `shared`.
    #[cfg(feature = "shared")]
    pub shared: Option<super::shared::SharedStatus>,
}

impl JobStatus {
    pub(super) fn new(job: TaskInfo) -> Self {
        Self {
            job,
            state: JobState::Active,
            stop_reason: None,
            always_on: false,
            in_flight: false,
            overdue: false,
            behind: false,
            runs: 0,
            failures: 0,
            failures_in_a_row: 0,
            missed_ticks: 0,
            run_time: Duration::ZERO,
            last_start: None,
            last_lateness: Duration::ZERO,
            last_success: None,
            last_failure: None,
            next_run: None,
            #[cfg(feature = "shared")]
            shared: None,
        }
    }
}
