//! Resizing, inspecting and stepping the clock.

use std::hint::black_box;
use std::time::Duration;

use steadypool::Dump;

use super::driver::Driver;
use crate::plan::{brief, capacity, pick};

impl Driver<'_> {
    pub(super) fn control(&mut self) {
        let Ok(slot) = self.pool.try_read() else { return };
        let Some(pool) = &*slot else { return };
        let (plan, rng) = (&self.world.plan, &mut self.rng);
        match rng.u8(..9) {
            0 | 1 => {
                let max = rng.usize(1..=(plan.max_threads * 2).min(64));
                pool.resize(rng.usize(..=max), max).expect("valid sizes");
            }
            2 | 3 => pool
                .reconfigure(|limits| {
                    limits.queue_capacity = capacity(rng, plan.burst > 0);
                    limits.queue_before_growing = rng.bool();
                    limits.keep_alive = brief(rng);
                    limits.core_timeout = rng.bool();
                })
                .expect("valid limits"),
            4 => _ = pool.prestart(),
            5 if plan.burst == 0 => pool.wait_idle(),
            6 | 7 if plan.symbols => {
                let dump = match rng.u8(..4) {
                    0 => Dump::all().pop(),
                    1 => Some(pool.dump_with_signal()),
                    _ => Some(pool.dump()),
                };
                black_box(dump.map(|dump| (dump.to_string(), dump.to_json())));
            }
            _ => {
                _ = black_box((
                    pool.health().to_string(),
                    pool.stats(),
                    pool.limits(),
                    pool.lifecycle(),
                ))
            }
        }
    }

    pub(super) fn step_clock(&mut self) {
        let Some(clock) = &self.world.clock else { return };
        // The longer steps pass the times at which held failures and stalls are reported.
        let step = Duration::from_millis(pick(&mut self.rng, [1, 5, 5, 300, 11_000, 61_000]));
        match self.rng.u8(..4) {
            0 => clock.set_wall(clock.wall() + step),
            1 => clock.set_wall(clock.wall() - step),
            _ => clock.advance(step),
        }
    }
}
