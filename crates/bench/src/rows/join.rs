//! Submit a batch, join it in order, repeat. A batch of one is a round trip.

use std::time::Instant;

use super::Setup;
use crate::contenders::Pool;
use crate::flags::Flags;

pub fn measure<P: Pool>(setup: Setup, tasks: usize, batch: usize) -> Vec<f64> {
    let pool = setup.pool::<P>();
    let mut flags = Flags::new(tasks);
    let mut joins = Vec::with_capacity(batch);
    setup.repeat(|| {
        let start = Instant::now();
        for first in (0..tasks).step_by(batch) {
            joins.extend((first..first + batch).map(|index| pool.submit(flags.computation(index))));
            for (join, index) in joins.drain(..).zip(first..) {
                assert_eq!(join(), index as u64, "wrong result");
            }
        }
        let time = start.elapsed();
        flags.end_round();
        time.as_nanos() as f64 / tasks as f64
    })
}
