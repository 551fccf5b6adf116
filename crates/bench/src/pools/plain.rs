//! The pool under a hand-written feature. Either of these two can be the faster, so both are run.

use super::executors::{Channel, Stealing};
use super::traits::Pool;

pub enum Plain {
    Channel(Channel),
    Stealing(Stealing),
}

impl Pool for Plain {
    fn new(workers: usize) -> Self {
        Self::Channel(Pool::new(workers))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        match self {
            Self::Channel(pool) => pool.execute(task),
            Self::Stealing(pool) => pool.execute(task),
        }
    }
}
