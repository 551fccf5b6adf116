//! What a pool costs when it has little or nothing to do.

use std::thread;
use std::time::{Duration, Instant};

use crate::flags::Flags;
use crate::os;
use crate::pools::Pool;
use crate::setup::Setup;

const PERIOD: Duration = Duration::from_millis(1);

/// Microseconds of process CPU time, which include the producer's own sleep and wake-up.
pub fn cpu_per_task<P: Pool>(setup: Setup, tasks: usize) -> Vec<f64> {
    let pool = setup.pool::<P>();
    let mut flags = Flags::new(tasks);
    setup.repeat(|| {
        let before = os::cpu_time();
        paced(tasks, PERIOD, |index| pool.execute(flags.task(index)));
        flags.wait();
        let used = os::cpu_time() - before;
        flags.end_round();
        used.as_secs_f64() * 1e6 / tasks as f64
    })
}

/// Calls `submit` with one index in each period.
pub fn paced(tasks: usize, period: Duration, mut submit: impl FnMut(usize)) {
    let mut next = Instant::now();
    for index in 0..tasks {
        submit(index);
        // Fixed deadlines, so that oversleeping does not lower the rate.
        next += period;
        thread::sleep(next.saturating_duration_since(Instant::now()));
    }
}

/// Context switches of the pool's threads in the third second after its last task.
pub fn idle_wake_ups<P: Pool>(setup: Setup) -> f64 {
    // Enough that a pool which starts its workers on demand has started them.
    const TASKS: usize = 10_000;
    let pool = setup.pool::<P>();
    let mut flags = Flags::new(TASKS);
    (0..TASKS).for_each(|index| pool.execute(flags.task(index)));
    flags.wait();
    let switches = switches_in_third_second();
    flags.end_round();
    switches
}

pub fn switches_in_third_second() -> f64 {
    thread::sleep(Duration::from_secs(2));
    let before = os::other_threads_switches();
    thread::sleep(Duration::from_secs(1));
    (os::other_threads_switches() - before) as f64
}
