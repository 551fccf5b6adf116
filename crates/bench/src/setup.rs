//! The size of a measurement, and the loops that time its rounds.

use std::time::{Duration, Instant};

use crate::caller::Caller;
use crate::flags::Flags;
use crate::leak::leak;
use crate::pools::Pool;

#[derive(Clone, Copy)]
pub struct Setup {
    pub workers: usize,
    pub rounds: usize,
    pub caller: Caller,
}

impl Setup {
    pub fn new(workers: usize, rounds: usize) -> Self {
        Self { workers, rounds, caller: Caller::Sleeps }
    }

    pub fn pool<P: Pool>(self) -> &'static P {
        leak(P::new(self.workers))
    }

    /// The figure of each round after one round of warm-up.
    pub fn repeat(self, mut round: impl FnMut() -> f64) -> Vec<f64> {
        round();
        (0..self.rounds).map(|_| round()).collect()
    }

    /// Nanoseconds per task of the time that `round` gives. Checks that each task ran once.
    pub fn per_task(self, tasks: usize, mut round: impl FnMut(&Flags) -> Duration) -> Vec<f64> {
        let mut flags = Flags::new(tasks);
        self.repeat(|| {
            let time = round(&flags);
            flags.end_round();
            time.as_nanos() as f64 / tasks as f64
        })
    }

    /// The same, for the time from the call of `round` until every task has run.
    pub fn time(self, tasks: usize, mut round: impl FnMut(&Flags)) -> Vec<f64> {
        self.per_task(tasks, |flags| {
            let start = Instant::now();
            round(flags);
            flags.wait();
            start.elapsed()
        })
    }
}
