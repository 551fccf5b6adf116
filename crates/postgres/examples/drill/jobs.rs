//! The jobs that every replica has.

use std::time::{Duration, SystemTime};

use steadypool::MissedTicks::{self, CatchUp, RunOnce, Skip};
use steadypool::Schedule;

use crate::journal::millis;

pub const LEASE: Duration = Duration::from_millis(1500);

/// Times are in milliseconds.
#[derive(Clone, Copy)]
pub struct Job {
    pub name: &'static str,
    pub period: u64,
    pub longest_run: u64,
    pub policy: MissedTicks,
    pub reruns: bool,
}

pub const JOBS: [Job; 6] = [
    Job { name: "instant", period: 100, longest_run: 0, policy: CatchUp, reruns: false },
    Job { name: "catch-up", period: 250, longest_run: 100, policy: CatchUp, reruns: false },
    Job { name: "rerun", period: 500, longest_run: 200, policy: CatchUp, reruns: true },
    Job { name: "run-once", period: 100, longest_run: 250, policy: RunOnce, reruns: false },
    Job { name: "skip", period: 100, longest_run: 250, policy: Skip, reruns: false },
    Job { name: "long", period: 1000, longest_run: 3000, policy: RunOnce, reruns: false },
];

impl Job {
    pub fn schedule(&self) -> Schedule {
        Schedule::every(Duration::from_millis(self.period))
            // Or one replica would tend to win every race.
            .jitter(Duration::from_millis(10))
            .on_missed_ticks(self.policy)
            .rerun_if_interrupted(if self.reruns { u32::MAX } else { 0 })
    }

    /// Worked out without the library.
    pub fn ticks(&self, after: SystemTime, through: SystemTime) -> Vec<u64> {
        let numbers = millis(after) / self.period + 1..=millis(through) / self.period;
        numbers.map(|number| number * self.period).collect()
    }
}
