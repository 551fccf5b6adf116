use executors::parker::{DynParker, SmallThreadData, StaticParker};
use executors::{Executor, crossbeam_channel_pool, crossbeam_workstealing_pool as stealing};

use crate::rows::{Setup, Tasks, measure};

pub type Channel = crossbeam_channel_pool::ThreadPool;
type Small = stealing::ThreadPool<StaticParker<SmallThreadData>>;
type Large = stealing::ThreadPool<DynParker>;

/// The fastest parker, which the crate advises where it fits, takes 32 workers at most.
pub fn measure_stealing(workload: Tasks, setup: Setup) -> Vec<f64> {
    if setup.workers <= 32 {
        measure::<Small>(workload, setup)
    } else {
        measure::<Large>(workload, setup)
    }
}

impl super::Pool for Channel {
    fn new(workers: usize) -> Self {
        Channel::new(workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        Executor::execute(self, task);
    }
}

impl super::Pool for Small {
    fn new(workers: usize) -> Self {
        stealing::small_pool(workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        Executor::execute(self, task);
    }
}

impl super::Pool for Large {
    fn new(workers: usize) -> Self {
        stealing::pool_with_auto_parker(workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        Executor::execute(self, task);
    }
}
