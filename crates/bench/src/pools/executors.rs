use executors::parker::{DynParker, SmallThreadData, StaticParker};
use executors::{Executor, crossbeam_channel_pool, crossbeam_workstealing_pool as stealing};

pub type Channel = crossbeam_channel_pool::ThreadPool;

/// The fastest parker, which the crate advises where it fits, takes 32 workers at most.
pub enum Stealing {
    Small(stealing::ThreadPool<StaticParker<SmallThreadData>>),
    Large(stealing::ThreadPool<DynParker>),
}

impl super::traits::Pool for Channel {
    fn new(workers: usize) -> Self {
        Channel::new(workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        Executor::execute(self, task);
    }
}

impl super::traits::Pool for Stealing {
    fn new(workers: usize) -> Self {
        match workers {
            ..=32 => Self::Small(stealing::small_pool(workers)),
            _ => Self::Large(stealing::pool_with_auto_parker(workers)),
        }
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        match self {
            Self::Small(pool) => pool.execute(task),
            Self::Large(pool) => pool.execute(task),
        }
    }
}
