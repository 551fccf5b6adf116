//! What a delayed task costs, and how late it runs.

use std::mem::ManuallyDrop;
use std::thread;
use std::time::{Duration, Instant};

use super::latency::Starts;
use super::quiet;
use crate::alloc;
use crate::flags::Flags;
use crate::pools::Scheduler;
use crate::setup::Setup;

/// No whole number of milliseconds, so that deadlines fall on every part of a coarse tick.
pub const SPACING: Duration = Duration::from_micros(2_037);
/// Long enough for all timers to be scheduled before the first is due.
const LEAD: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub enum Workload {
    Cancel { timers: usize },
    Shuffled { timers: usize },
    Bytes { timers: usize },
    Lateness { timers: usize, spacing: Duration, percentile: usize },
    Waiting { timers: usize },
}

/// One figure per round, each on a new pool: a peer whose cancel frees nothing would otherwise
/// begin a round with the last one's timers.
pub fn measure<S: Scheduler>(workload: Workload, setup: Setup) -> Vec<f64> {
    let round = |_| match workload {
        Workload::Cancel { timers } => schedule_and_cancel::<S>(setup, timers, |_| ()),
        Workload::Shuffled { timers } => {
            schedule_and_cancel::<S>(setup, timers, |all| fastrand::Rng::with_seed(1).shuffle(all))
        }
        Workload::Bytes { timers } => bytes::<S>(setup, timers),
        Workload::Lateness { timers, spacing, percentile } => {
            lateness::<S>(setup, timers, spacing, percentile)
        }
        Workload::Waiting { timers } => wake_ups::<S>(setup, timers),
    };
    (0..setup.rounds).map(round).collect()
}

/// A pool that has fired a few timers, and so has started the threads that it starts on demand.
fn started<S: Scheduler>(setup: Setup) -> ManuallyDrop<S> {
    const TIMERS: usize = 100;
    let pool = ManuallyDrop::new(S::new(setup.workers));
    let mut flags = Flags::new(TIMERS);
    (0..TIMERS).for_each(|index| drop(pool.after(SPACING, flags.task(index))));
    flags.wait();
    flags.end_round();
    pool
}

/// Timers that are due in one to two hours. Scattered, since deadlines in order are a heap's best
/// case.
fn fill<S: Scheduler>(pool: &S, flags: &Flags, timers: usize, handles: &mut Vec<S::Timer>) {
    const HOUR_MS: u64 = 3_600_000;
    handles.extend((0..timers).map(|index| {
        let delay = Duration::from_millis(HOUR_MS + index as u64 * 2_654_435_761 % HOUR_MS);
        pool.after(delay, flags.task(index))
    }));
    pool.settle(timers);
}

fn cancel_all<S: Scheduler>(pool: &S, handles: &mut Vec<S::Timer>) {
    handles.drain(..).for_each(S::cancel);
    pool.settle(0);
}

/// Nanoseconds per timer to schedule them all, and then cancel them all. `reorder` is not timed.
fn schedule_and_cancel<S: Scheduler>(
    setup: Setup,
    timers: usize,
    reorder: fn(&mut [S::Timer]),
) -> f64 {
    let (pool, flags) = (started::<S>(setup), Flags::new(timers));
    let mut handles = Vec::with_capacity(timers);
    let start = Instant::now();
    fill(&*pool, &flags, timers, &mut handles);
    let scheduling = start.elapsed();
    reorder(&mut handles);
    let start = Instant::now();
    cancel_all(&*pool, &mut handles);
    let time = scheduling + start.elapsed();
    assert!(!flags.any_set(), "a timer fired early");
    time.as_nanos() as f64 / timers as f64
}

/// Counts from before the pool exists, so that storage reserved up front is not free.
fn bytes<S: Scheduler>(setup: Setup, timers: usize) -> f64 {
    let (flags, mut handles) = (Flags::new(timers), Vec::with_capacity(timers));
    alloc::start_counting();
    let before = alloc::live_bytes();
    let pool = started::<S>(setup);
    fill(&*pool, &flags, timers, &mut handles);
    let bytes = alloc::live_bytes() - before;
    cancel_all(&*pool, &mut handles);
    assert!(!flags.any_set(), "a timer fired early");
    bytes as f64 / timers as f64
}

/// Microseconds from a timer's deadline to the start of its task.
fn lateness<S: Scheduler>(
    setup: Setup,
    timers: usize,
    spacing: Duration,
    percentile: usize,
) -> f64 {
    let (pool, starts) = (started::<S>(setup), Starts::new(timers));
    let schedule = |index| {
        let delay = LEAD + spacing * index as u32;
        // Read before the pool reads its clock, so a punctual timer can never look early.
        (Instant::now() + delay, pool.after(delay, starts.task(index)))
    };
    let (due, _handles): (Vec<_>, Vec<_>) = (0..timers).map(schedule).unzip();
    // Polling for the flags would keep a core awake, and so flatter the wake-ups.
    thread::sleep(LEAD + spacing * timers as u32);
    starts.delay(&due, 10 * percentile)
}

fn wake_ups<S: Scheduler>(setup: Setup, timers: usize) -> f64 {
    let (pool, flags, mut handles) = (started::<S>(setup), Flags::new(timers), Vec::new());
    fill(&*pool, &flags, timers, &mut handles);
    let switches = quiet::switches_in_third_second();
    cancel_all(&*pool, &mut handles);
    assert!(!flags.any_set(), "a timer fired early");
    switches
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Hasty;

    impl Scheduler for Hasty {
        type Timer = ();

        fn new(_: usize) -> Self {
            Self
        }

        fn after(&self, _: Duration, task: impl FnOnce() + Send + 'static) {
            task();
        }

        fn cancel((): ()) {}
    }

    #[test]
    #[should_panic(expected = "a task started early")]
    fn an_early_timer_fails_the_round() {
        lateness::<Hasty>(Setup::new(1, 1), 10, SPACING, 50);
    }
}
