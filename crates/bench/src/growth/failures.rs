//! What failures cost besides their own tasks.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use std::{env, panic};

use steadypool::Priority;

use super::build;
use crate::alloc;
use crate::hold::Hold;
use crate::leak::leak;
use crate::setup::Setup;

/// What the pool keeps of errors that it has reported, or the length of its dump if that is more.
pub fn bytes_of_big_errors(setup: Setup, size: usize) -> f64 {
    const ERRORS: u64 = 20;
    alloc::start_counting();
    let pool = build(setup.workers, |it| it.on_failure(|_| ()));
    let before = alloc::live_bytes();
    (0..ERRORS).for_each(|_| pool.execute(move || Err::<(), _>("x".repeat(size))));
    pool.wait_idle();
    let kept = alloc::live_bytes() - before;
    assert_eq!(pool.stats().errored, ERRORS, "a task was lost");
    (kept as f64).max(pool.dump().to_string().len() as f64)
}

/// How many later tasks start before one of low priority, while panics keep replacing the worker.
pub fn times_passed_over(_: Setup, tasks: usize) -> f64 {
    let pool = build(1, |it| it.queue_capacity(2 * tasks).on_failure(|_| ()));
    let (hold, started) = (Hold::new(1, |task| pool.execute(task)), leak(AtomicUsize::new(0)));
    let low = pool.task("low").priority(Priority::Low).compute(|| started.load(Relaxed));
    for _ in 0..tasks {
        pool.execute(|| {
            if (started.fetch_add(1, Relaxed) + 1).is_multiple_of(25) {
                panic::resume_unwind(Box::new("planned"));
            }
        });
    }
    hold.release();
    pool.wait_idle();
    assert_eq!(started.load(Relaxed), tasks, "a task was lost");
    low.join().unwrap() as f64
}

/// Microseconds until the process's first panic has been reported on stderr.
pub fn first_panic(setup: Setup, depth: usize) -> f64 {
    if env::var_os("RUST_BACKTRACE").is_none_or(|value| value != "0") {
        // SAFETY: this is the first round, so the process has no other thread yet.
        unsafe { env::set_var("RUST_BACKTRACE", "0") };
    }
    let pool = build(setup.workers, |it| it);
    pool.compute(|| ()).join().unwrap();
    let start = Instant::now();
    pool.execute(move || panic_at(depth));
    pool.wait_idle();
    let time = start.elapsed();
    assert_eq!(pool.stats().panicked, 1, "a task was lost");
    time.as_secs_f64() * 1e6
}

#[inline(never)]
fn panic_at(depth: usize) {
    assert!(depth > 0, "planned");
    panic_at(black_box(depth - 1));
    // Or the call could become a jump.
    black_box(depth);
}
