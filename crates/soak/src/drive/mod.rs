//! The threads that use the pool.

mod bulk;
mod controls;
mod ending;
mod handles;
mod jobs;
mod submit;

use std::sync::{Arc, RwLock};

use fastrand::Rng;
use steadypool::Pool;

pub use ending::end;
pub use jobs::{Watched, each_second};

use crate::ledger::Id;
use crate::work::{Body, Task, World};

/// Empty once the pool has been ended.
pub type PoolSlot = RwLock<Option<Pool>>;

pub struct Driver<'a> {
    world: &'a Arc<World>,
    pool: &'a PoolSlot,
    rng: Rng,
    held: Vec<(Id, Task)>,
    jobs: Vec<Watched>,
}

impl<'a> Driver<'a> {
    pub fn new(world: &'a Arc<World>, pool: &'a PoolSlot, rng: Rng) -> Self {
        Self { world, pool, rng, held: Vec::new(), jobs: Vec::new() }
    }

    /// Returns the jobs that it has scheduled.
    pub fn run(mut self, ends_at: Option<usize>) -> Vec<Watched> {
        let plan = &self.world.plan;
        for step in 0..plan.steps {
            if ends_at == Some(step) {
                ending::end_early(self.world, self.pool);
            }
            self.burst(plan.burst);
            match self.rng.u8(..32) {
                0 => self.scope(),
                1 => self.group(),
                2 => self.map(),
                3 | 4 => self.control(),
                5 => self.step_clock(),
                6 | 7 if plan.jobs => self.tend_jobs(),
                8..16 => self.tend_handle(),
                _ => self.submit(),
            }
        }
        while !self.held.is_empty() {
            self.tend_handle();
        }
        self.jobs
    }

    fn body(&mut self) -> Body {
        Body::new(self.world, &mut self.rng)
    }
}
