//! Floods of closures that are smaller or larger than the usual 16 bytes.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::flood;
use crate::flags::{Flags, POLL, SETTLE};
use crate::pools::Pool;
use crate::setup::Setup;

#[derive(Clone, Copy)]
pub enum Size {
    Bytes0,
    Bytes64,
    Bytes512,
}

pub fn measure<P: Pool>(setup: Setup, tasks: usize, size: Size) -> Vec<f64> {
    match size {
        Size::Bytes0 => empty::<P>(setup, tasks),
        Size::Bytes64 => flood::measure::<P, _>(setup, tasks, 1, padded::<6>),
        Size::Bytes512 => flood::measure::<P, _>(setup, tasks, 1, padded::<62>),
    }
}

fn padded<const WORDS: usize>(flags: &Flags, index: usize) -> impl FnOnce() + Send + use<WORDS> {
    let (task, padding) = (flags.task(index), [index as u64; WORDS]);
    move || {
        black_box(&padding);
        task();
    }
}

/// A closure that captures nothing cannot know its flag, so only the number of runs is checked.
fn empty<P: Pool>(setup: Setup, tasks: usize) -> Vec<f64> {
    // One for each worker, or the row would time the fight for a cache line.
    static RUNS: [CachePadded<AtomicUsize>; 64] =
        [const { CachePadded::new(AtomicUsize::new(0)) }; 64];
    static WORKERS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static WORKER: usize = WORKERS.fetch_add(1, Relaxed) % RUNS.len());

    let pool = setup.pool::<P>();
    let runs = || RUNS.iter().map(|runs| runs.load(Relaxed)).sum::<usize>();
    let mut submitted = 0;
    setup.repeat(|| {
        let start = Instant::now();
        for _ in 0..tasks {
            pool.execute(|| _ = RUNS[WORKER.with(|&worker| worker)].fetch_add(1, Relaxed));
        }
        submitted += tasks;
        while runs() < submitted {
            thread::sleep(POLL);
        }
        let time = start.elapsed();
        thread::sleep(SETTLE);
        assert_eq!(runs(), submitted, "a task ran twice");
        time.as_nanos() as f64 / tasks as f64
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_padding_gives_the_named_sizes() {
        let flags = Flags::new(1);
        assert_eq!(size_of_val(&padded::<6>(&flags, 0)), 64);
        assert_eq!(size_of_val(&padded::<62>(&flags, 0)), 512);
    }
}
