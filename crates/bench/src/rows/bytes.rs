//! Heap bytes per queued task.

use std::sync::{RwLock, mpsc};

use super::Setup;
use crate::alloc;
use crate::contenders::Pool;
use crate::flags::Flags;

/// Counts from before the pool exists, and has no warm-up: storage that a pool reserves up front
/// or keeps from an earlier round would otherwise look free.
pub fn measure<P: Pool>(setup: Setup, tasks: usize) -> f64 {
    static GATE: RwLock<()> = RwLock::new(());
    let mut flags = Flags::new(tasks);
    let (arrive, arrivals) = mpsc::channel();
    let closed = GATE.write().unwrap();

    alloc::start_counting();
    let pool = setup.pool::<P>();
    // One at a time, or a worker that takes a batch could hold two of them.
    for _ in 0..setup.workers {
        let arrive = arrive.clone();
        pool.execute(move || {
            arrive.send(()).unwrap();
            drop(GATE.read());
        });
        arrivals.recv().unwrap();
    }
    (0..tasks).for_each(|index| pool.execute(flags.task(index)));
    let bytes = alloc::live_bytes();
    assert!(!flags.any_set(), "a task ran while every worker was held");

    drop(closed);
    flags.wait();
    flags.end_round();
    bytes as f64 / tasks as f64
}
