//! The totals of a run.

use std::fmt::{self, Display, Formatter};
use std::time::Instant;

use steadypool::Stats;

use crate::outcome::Outcome;

/// What one episode adds to the totals.
pub struct Summary {
    pub stats: Stats,
    pub dumps: u64,
    pub stray_panics: u64,
    pub refused_threads: u64,
}

#[derive(Clone)]
pub struct Figures {
    seed: u64,
    start: Instant,
    pub episodes: u64,
    pub tasks: u64,
    outcomes: [u64; Outcome::ALL.len()],
    retries: u64,
    dumps: u64,
    stray_panics: u64,
    refused_threads: u64,
    peak_threads: usize,
    /// Bytes that episodes have left on the heap.
    pub drift: isize,
}

impl Figures {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            start: Instant::now(),
            episodes: 0,
            tasks: 0,
            outcomes: Default::default(),
            retries: 0,
            dumps: 0,
            stray_panics: 0,
            refused_threads: 0,
            peak_threads: 0,
            drift: 0,
        }
    }

    pub fn add(&mut self, Summary { stats, dumps, stray_panics, refused_threads }: Summary) {
        self.episodes += 1;
        self.tasks += stats.submitted;
        for outcome in Outcome::ALL {
            self.outcomes[outcome as usize] += outcome.count_in(&stats);
        }
        self.retries += stats.retries;
        self.dumps += dumps;
        self.stray_panics += stray_panics;
        self.refused_threads += refused_threads;
        self.peak_threads = self.peak_threads.max(stats.peak_threads);
    }
}

impl Display for Figures {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { seed, episodes, tasks, retries, stray_panics, refused_threads, .. } = self;
        let seconds = self.start.elapsed().as_secs_f64();
        write!(f, "seed={seed} seconds={seconds:.1} episodes={episodes} tasks={tasks}")?;
        for outcome in Outcome::ALL {
            write!(f, " {}={}", outcome.name(), self.outcomes[outcome as usize])?;
        }
        write!(f, " retries={retries} stray_panics={stray_panics}")?;
        write!(f, " refused_threads={refused_threads} peak_workers={}", self.peak_threads)?;
        write!(f, " socket_dumps={} heap_drift_bytes={}", self.dumps, self.drift)
    }
}
