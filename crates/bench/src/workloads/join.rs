//! Submit a batch, join it in order, repeat. A batch of one is a round trip.

use std::thread;
use std::time::{Duration, Instant};

use crate::pools::Pool;
use crate::setup::Setup;

/// A pause after each batch lets the workers fall asleep, and is not counted.
pub fn measure<P: Pool>(
    setup: Setup,
    tasks: usize,
    batch: usize,
    pause: Option<Duration>,
) -> Vec<f64> {
    let pool = setup.pool::<P>();
    let mut joins = Vec::with_capacity(batch);
    setup.per_task(tasks, |flags| {
        let mut start = Instant::now();
        for first in (0..tasks).step_by(batch) {
            joins.extend((first..first + batch).map(|index| pool.submit(flags.computation(index))));
            for (join, index) in joins.drain(..).zip(first..) {
                assert_eq!(join(), index as u64, "wrong result");
            }
            if let Some(pause) = pause {
                let paused = Instant::now();
                thread::sleep(pause);
                start += paused.elapsed();
            }
        }
        start.elapsed()
    })
}
