//! A few long timers among many short ones.

use std::hint::black_box;
use std::time::Duration;

use steadypool::{ManualClock, Pool};

use super::build;
use crate::alloc;
use crate::setup::Setup;

const LONG_ONE_IN: usize = 100;
const SHORT: Duration = Duration::from_secs(1);
const LONG: Duration = Duration::from_secs(3_600);

/// What the heap holds for each long timer, once the short ones have run.
pub fn bytes_per_survivor(setup: Setup, timers: usize) -> f64 {
    // So that all are pending at once, however slow the machine.
    let clock = ManualClock::new();
    alloc::start_counting();
    let pool = build(setup.workers, |it| it.clock(clock.clone()));
    let before = alloc::live_bytes();
    let sizes = [set::<8>, set::<32>, set::<64>, set::<128>, set::<256>];
    for (index, set) in sizes.iter().cycle().take(timers).enumerate() {
        let is_long = (index / sizes.len()).is_multiple_of(LONG_ONE_IN);
        set(pool, if is_long { LONG } else { SHORT });
    }
    clock.advance(2 * SHORT);
    pool.wait_idle();
    let (bytes, survivors) = (alloc::live_bytes() - before, timers / LONG_ONE_IN);
    assert_eq!(pool.stats().scheduled, survivors as u64, "a timer fired early or late");
    bytes as f64 / survivors as f64
}

fn set<const BYTES: usize>(pool: &Pool, delay: Duration) {
    let load = [0_u8; BYTES];
    drop(pool.after(delay, move || _ = black_box(load)));
}
