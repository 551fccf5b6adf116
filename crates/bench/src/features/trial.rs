//! The pools and the timed loops that the feature rows share.

use std::ops::Range;

use steadypool::{Builder, Pool};

use crate::flags::Flags;
use crate::leak::leak;
use crate::pools::{self, Plain};
use crate::setup::Setup;

pub const BATCH: usize = 1_000;

#[derive(Clone, Copy)]
pub struct Trial {
    pub setup: Setup,
    pub tasks: usize,
    /// Which pool [`plain`](Self::plain) makes.
    pub stealing: bool,
}

impl Trial {
    pub fn peer<P: pools::Pool>(self) -> &'static P {
        self.setup.pool()
    }

    pub fn steady(self) -> &'static Pool {
        self.peer()
    }

    pub fn steady_with(self, settings: impl FnOnce(Builder) -> Builder) -> &'static Pool {
        leak(settings(Pool::builder().threads(self.setup.workers)).build().expect("bad settings"))
    }

    pub fn plain(self) -> &'static Plain {
        if self.stealing {
            leak(Plain::Stealing(pools::Pool::new(self.setup.workers)))
        } else {
            self.peer()
        }
    }

    pub fn tokio(self) -> &'static tokio::runtime::Runtime {
        self.peer()
    }

    /// For futures, where [`tokio`](Self::tokio) is for blocking tasks.
    pub fn runtime(self) -> &'static tokio::runtime::Runtime {
        leak(pools::Scheduler::new(self.setup.workers))
    }

    pub fn rayon(self) -> &'static rayon::ThreadPool {
        self.peer()
    }

    /// Times from the call of `round` until every task has run, and checks that each ran once.
    pub fn time(self, round: impl FnMut(&Flags)) -> Vec<f64> {
        self.setup.time(self.tasks, round)
    }

    /// One producer, which calls `execute` with the index of each task.
    pub fn flood(self, execute: impl Fn(&Flags, usize)) -> Vec<f64> {
        self.time(|flags| (0..self.tasks).for_each(|index| execute(flags, index)))
    }

    /// Calls `batch` with the indices of a thousand tasks at a time.
    pub fn batches(self, mut batch: impl FnMut(&Flags, Range<usize>)) -> Vec<f64> {
        self.time(|flags| {
            for first in (0..self.tasks).step_by(BATCH) {
                batch(flags, first..self.tasks.min(first + BATCH));
            }
        })
    }

    /// Submits a batch and joins it in order. Each join must give its task's index.
    pub fn join<H>(self, submit: impl Fn(&Flags, usize) -> H, join: impl Fn(H) -> u64) -> Vec<f64> {
        self.batches(|flags, batch| {
            let handles: Vec<_> = batch.clone().map(|index| submit(flags, index)).collect();
            check_in_order(handles.into_iter().map(&join), batch);
        })
    }
}

pub fn check_in_order(results: impl Iterator<Item = u64>, indices: Range<usize>) {
    assert!(results.eq(indices.map(|index| index as u64)), "wrong result");
}

pub fn check_sum(sum: u64, indices: Range<usize>) {
    assert_eq!(sum, indices.sum::<usize>() as u64, "wrong result");
}
