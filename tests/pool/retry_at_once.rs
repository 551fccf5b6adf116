//! A retry with no delay goes straight to the queue, and must keep the promises of any other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use steadypool::{FailureKind, Retry};

use crate::support::*;

fn at_once(attempts: u32) -> Retry {
    Retry::attempts(attempts).backoff(Duration::ZERO, Duration::ZERO)
}

/// Two attempts, with a predicate that waits at `judging`.
fn judged_at(judging: &Gate) -> Retry {
    let judging = judging.clone();
    at_once(2).when(move |_| {
        judging.pass();
        true
    })
}

fn failing(attempts: &Log<()>) -> impl Fn() -> Result<(), &'static str> + use<> {
    let note = attempts.task(());
    move || {
        note();
        fail()
    }
}

#[test]
fn a_cancel_while_an_attempt_is_judged_ends_the_attempts() {
    // Whoever starts the second worker is held there until the task has an outcome.
    let (judging, spawning, threads) = (Gate::new(), Gate::new(), AtomicUsize::new(0));
    let held = spawning.clone();
    let rig = Rig::with(|pool| {
        pool.threads(2).thread_spawner(move |thread, body| {
            let is_second = threads.fetch_add(1, SeqCst) == 1;
            let spawned = thread.spawn(body);
            if is_second {
                held.pass();
            }
            spawned
        })
    });
    let attempts = Log::new();
    let task = rig.task("").retry(judged_at(&judging)).submit(failing(&attempts));
    judging.await_arrivals(1);
    assert!(!task.cancel());
    judging.open();
    let kind = kind_of(task);
    spawning.open();
    assert_eq!((attempts.len(), kind), (1, FailureKind::Cancelled));
}

#[test]
fn a_shutdown_while_an_attempt_is_judged_ends_the_attempts() {
    let (rig, judging, attempts) = (Rig::new(1), Gate::new(), Log::new());
    let task = rig.task("").retry(judged_at(&judging)).submit(failing(&attempts));
    judging.await_arrivals(1);
    rig.shutdown();
    judging.open();
    let kind = kind_of(task);
    assert_eq!((attempts.len(), kind), (1, FailureKind::Abandoned));
}

#[test]
fn attempts_that_run_inline_do_not_pile_up_in_the_queue() {
    const ATTEMPTS: u32 = 20_000;
    let rig = Arc::new(Rig::new(1));
    let inside = Arc::clone(&rig);
    let outer = rig.compute(move || {
        let task = inside.task("").retry(at_once(ATTEMPTS)).submit(fail);
        assert_eq!(task.join().unwrap_err().failure().attempt(), ATTEMPTS);
        inside.dump().queue.iter().map(|tasks| tasks.count).sum::<u64>()
    });
    let entries = outer.join().unwrap();
    assert!(entries < 4096, "one task has left {entries} entries in the queue");
}
