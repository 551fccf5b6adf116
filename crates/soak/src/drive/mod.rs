//! The threads that use the pool.

mod bulk;
mod controls;
mod driver;
mod ending;
mod handles;
mod jobs;
mod submit;
mod watched;

pub use driver::Driver;
pub use ending::end;
pub use jobs::each_second;
pub use watched::Watched;

impl Driver<'_> {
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
}
