//! Heap bytes per queued task.

use crate::alloc;
use crate::flags::Flags;
use crate::hold::Hold;
use crate::pools::Pool;
use crate::setup::Setup;

/// Counts from before the pool exists, and has no warm-up: storage that a pool reserves up front
/// or keeps from an earlier round would otherwise look free.
pub fn measure<P: Pool>(setup: Setup, tasks: usize) -> f64 {
    let mut flags = Flags::new(tasks);
    alloc::start_counting();
    let pool = setup.pool::<P>();
    let hold = Hold::new(setup.workers, |task| pool.execute(task));
    (0..tasks).for_each(|index| pool.execute(flags.task(index)));
    let bytes = alloc::live_bytes();
    assert!(!flags.any_set(), "a task ran while every worker was held");

    hold.release();
    flags.wait();
    flags.end_round();
    bytes as f64 / tasks as f64
}
