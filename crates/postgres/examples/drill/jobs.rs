//! The jobs that a drill can give its replicas.

use std::time::{Duration, SystemTime};

use steadypool::MissedTicks::{self, CatchUp, RunOnce, Skip};
use steadypool::Schedule;

use crate::journal::millis;

/// Times are in milliseconds.
#[derive(Clone, Copy)]
pub struct Job {
    pub name: &'static str,
    /// A one-off job has none.
    pub period: Option<u64>,
    pub longest_run: u64,
    pub policy: MissedTicks,
    pub reruns: bool,
    pub longest_lease: Option<Duration>,
    /// What a run does in place of its work, on a replica that is stuck.
    pub when_stuck: Option<Stuck>,
}

/// A way of not getting done.
#[derive(Clone, Copy)]
pub enum Stuck {
    ReturnsOkOnCancel,
    ReturnsErrOnCancel,
    Sleeps,
    AwaitsRetry,
    IgnoresCancel,
}

/// The released code's drill has these too, so they cannot change.
pub const MIXED: [Job; 6] = [
    Job::every("instant", 100, CatchUp),
    Job { longest_run: 100, ..Job::every("catch-up", 250, CatchUp) },
    Job { longest_run: 200, reruns: true, ..Job::every("rerun", 500, CatchUp) },
    Job { longest_run: 250, ..Job::every("run-once", 100, RunOnce) },
    Job { longest_run: 250, ..Job::every("skip", 100, Skip) },
    Job { longest_run: 3000, ..Job::every("long", 1000, RunOnce) },
];

pub const BEAT: Job = Job::every("beat", 250, CatchUp);
pub const TICKER: Job = Job::every("ticker", 250, CatchUp);
pub const ONE_OFF: Job = Job::once("one-off");

const DAY: u64 = 24 * 3600 * 1000;
pub const NIGHTLY: [Job; 2] =
    [Job::every("nightly", DAY, RunOnce), Job::every("nightly-skip", DAY, Skip)];

pub const CUT_SHORT: [Job; 8] = [
    Job::once("ok").stuck(Stuck::ReturnsOkOnCancel),
    Job::once("err").stuck(Stuck::ReturnsErrOnCancel),
    Job::once("sleep").stuck(Stuck::Sleeps),
    Job::once("retry").stuck(Stuck::AwaitsRetry),
    Job { reruns: true, ..Job::once("ok-rerun").stuck(Stuck::ReturnsOkOnCancel) },
    Job { reruns: true, ..Job::once("err-rerun").stuck(Stuck::ReturnsErrOnCancel) },
    Job { reruns: true, ..Job::once("sleep-rerun").stuck(Stuck::Sleeps) },
    Job { reruns: true, ..Job::once("retry-rerun").stuck(Stuck::AwaitsRetry) },
];

pub const LONGEST_LEASE: Duration = Duration::from_secs(5);
pub const HANGS: Job = Job::every("hangs", 500, RunOnce).stuck(Stuck::IgnoresCancel);
pub const BOUNDED: Job = Job { name: "bounded", longest_lease: Some(LONGEST_LEASE), ..HANGS };

impl Job {
    const fn once(name: &'static str) -> Self {
        Self {
            name,
            period: None,
            longest_run: 0,
            policy: RunOnce,
            reruns: false,
            longest_lease: None,
            when_stuck: None,
        }
    }

    const fn every(name: &'static str, period: u64, policy: MissedTicks) -> Self {
        Self { period: Some(period), policy, ..Self::once(name) }
    }

    const fn stuck(self, how: Stuck) -> Self {
        Self { when_stuck: Some(how), ..self }
    }

    pub fn named(name: &str) -> Self {
        let all = [&MIXED[..], &NIGHTLY, &CUT_SHORT, &[BEAT, TICKER, ONE_OFF, HANGS, BOUNDED]];
        all.concat().into_iter().find(|job| job.name == name).expect("every job is listed")
    }

    pub fn schedule(&self) -> Schedule {
        let schedule = match self.period {
            Some(period) => Schedule::every(Duration::from_millis(period)),
            None => Schedule::once_after(Duration::ZERO),
        };
        let schedule = schedule
            // Or one replica would tend to win every race.
            .jitter(Duration::from_millis(10))
            .on_missed_ticks(self.policy)
            .rerun_if_interrupted(if self.reruns { u32::MAX } else { 0 });
        self.longest_lease.into_iter().fold(schedule, Schedule::longest_lease)
    }

    /// Worked out without the library. The job must be periodic.
    pub fn ticks(&self, after: SystemTime, through: SystemTime) -> Vec<u64> {
        let period = self.period.expect("it is periodic");
        let numbers = millis(after) / period + 1..=millis(through) / period;
        numbers.map(|number| number * period).collect()
    }
}
