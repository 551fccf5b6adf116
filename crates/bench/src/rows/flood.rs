//! Empty tasks, as fast as the producers can hand them over.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use super::Setup;
use crate::contenders::Pool;
use crate::flags::Flags;

pub fn measure<P: Pool>(setup: Setup, tasks: usize, producers: usize) -> Vec<f64> {
    let pool = setup.pool::<P>();
    let mut flags = Flags::new(tasks);
    setup.repeat(|| {
        let time = time_split(&flags, tasks, producers, |index| pool.execute(flags.task(index)));
        flags.end_round();
        time.as_nanos() as f64 / tasks as f64
    })
}

/// Splits `0..tasks` among new threads, and times from the first call of `each` until all flags
/// are set.
pub fn time_split(
    flags: &Flags,
    tasks: usize,
    threads: usize,
    each: impl Fn(usize) + Sync,
) -> Duration {
    let ready = Barrier::new(threads);
    let run = |part: usize| {
        ready.wait();
        let start = Instant::now();
        (tasks * part / threads..tasks * (part + 1) / threads).for_each(&each);
        start
    };
    let start = thread::scope(|scope| {
        let handles: Vec<_> = (0..threads).map(|part| scope.spawn(move || run(part))).collect();
        handles
            .into_iter()
            .map(|handle| handle.join().expect("a producer panicked"))
            .min()
            .expect("no producers")
    });
    flags.wait();
    start.elapsed()
}
