//! The threads that use the pool.

mod bulk;
mod controls;
mod driver;
mod ending;
mod futures;
mod handles;
mod jobs;
mod runs;
mod submit;
mod watched;

pub use driver::Driver;
pub use ending::end;
pub use jobs::each_second;
pub use watched::Watched;

use crate::observe::spans;

impl Driver<'_> {
    /// Returns the jobs that it has scheduled.
    pub fn run(mut self, number: usize) -> Vec<Watched> {
        let plan = &self.world.plan;
        for step in 0..plan.steps {
            match number {
                0 if step == plan.ends_at => ending::end_early(self.world, self.pool),
                1 if step == plan.runtime_ends_at => self.world.end_runtime(),
                _ => {}
            }
            // Few of a flood's tasks have a span, which takes them off the fastest path.
            let _outer = (self.rng.u8(..32) == 0).then(spans::enter);
            self.burst(plan.burst);
            let _inner = (self.rng.u8(..4) > 0).then(spans::enter);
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
}
