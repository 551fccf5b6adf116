//! What a pool costs when it has little or nothing to do.

use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::flags::Flags;
use crate::os;
use crate::pools::Pool;
use crate::setup::Setup;

/// A sleep this short would overshoot by a good part of itself, and send the tasks in bursts.
const SHORTEST_SLEEP: Duration = Duration::from_micros(150);

/// Microseconds of CPU time in the pool's threads and in `execute`. The producer's own waiting is
/// left out: it is the same for every pool, and would pull each ratio towards 1.
pub fn cpu_per_task<P: Pool>(setup: Setup, per_second: u32) -> Vec<f64> {
    let (period, tasks) = (Duration::from_secs(1) / per_second, (per_second as usize / 8).max(20));
    let (pool, mut flags) = (setup.pool::<P>(), Flags::new(tasks));
    let reading = (0..1_000).map(|_| own_cpu_time_of(|| ())).min().unwrap();
    setup.repeat(|| {
        let (before, mut submitting) = (os::other_threads_cpu_time(), Duration::ZERO);
        paced(tasks, period, |index| {
            let time = own_cpu_time_of(|| pool.execute(flags.task(index)));
            submitting += time.saturating_sub(reading);
        });
        flags.wait();
        flags.end_round();
        let used = os::other_threads_cpu_time().saturating_sub(before) + submitting;
        used.as_secs_f64() * 1e6 / tasks as f64
    })
}

fn own_cpu_time_of(call: impl FnOnce()) -> Duration {
    let before = os::own_cpu_time();
    call();
    os::own_cpu_time() - before
}

/// Calls `submit` with one index in each period.
pub fn paced(tasks: usize, period: Duration, mut submit: impl FnMut(usize)) {
    let mut next = Instant::now();
    for index in 0..tasks {
        submit(index);
        // Fixed deadlines, so that oversleeping does not lower the rate.
        next += period;
        if period >= SHORTEST_SLEEP {
            thread::sleep(next.saturating_duration_since(Instant::now()));
        }
        while Instant::now() < next {
            hint::spin_loop();
        }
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
