//! Tasks of 10 µs on the pool, against the same work split beforehand among plain threads.

use std::hint::black_box;
use std::time::{Duration, Instant};

use super::flood::time_split;
use crate::busy::work;
use crate::flags::Flags;
use crate::pools::Pool;
use crate::setup::Setup;

const TASK_TIME: Duration = Duration::from_micros(10);

/// The pool's time over the threads' time. Each round times both, so that drift cancels.
pub fn measure<P: Pool>(setup: Setup, tasks_per_worker: usize) -> Vec<f64> {
    let steps = calibrate();
    let tasks = tasks_per_worker * setup.workers;
    let pool = setup.pool::<P>();
    let mut flags = Flags::new(tasks);
    let task = |flags: &Flags, index| {
        let set_flag = flags.task(index);
        move || {
            work(steps);
            set_flag();
        }
    };
    setup.repeat(|| {
        let plain = time_split(&flags, tasks, setup.workers, |index| task(&flags, index)());
        flags.end_round();
        let pooled = time_split(&flags, tasks, 1, |index| pool.execute(task(&flags, index)));
        flags.end_round();
        pooled.div_duration_f64(plain)
    })
}

fn calibrate() -> u64 {
    const STEPS: u64 = 500_000;
    let time = |_| {
        let start = Instant::now();
        work(black_box(STEPS));
        start.elapsed()
    };
    let fastest = (0..10).map(time).min().unwrap();
    (STEPS as f64 * TASK_TIME.div_duration_f64(fastest)) as u64
}
