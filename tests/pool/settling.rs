//! What is left of a task as it ends: its value, its errors, its closure and its waker.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use steadypool::FailureKind::{Cancelled, TimedOut};
use steadypool::{Group, Lifecycle, Retry, Spawner, WhenFull, is_cancelled};

use crate::support::*;

fn at_once(attempts: u32) -> Retry {
    Retry::attempts(attempts).backoff(Duration::ZERO, Duration::ZERO)
}

#[test]
fn a_value_that_is_returned_for_a_time_limit_reaches_the_handle_and_the_time_out_is_reported() {
    let rig = Rig::new(1);
    let (clock, mut attempts) = (rig.clock.clone(), 0);
    let search = rig.task("search").time_limit(SECOND).retry(at_once(2)).submit(move || {
        clock.advance(SECOND);
        attempts += 1;
        if is_cancelled() { Ok(attempts) } else { Err("it was not told") }
    });
    assert_eq!(search.join().unwrap(), 2);
    let stats = rig.settle();
    assert_eq!((stats.timed_out, stats.retries, rig.sink.kinds()), (1, 1, vec![TimedOut]));
    assert_contains(rig.sink.only(), &["\"search\"", "time limit of 1s"]);
}

#[test]
fn a_scope_fails_for_a_task_that_its_time_limit_cut_short_whoever_took_its_value() {
    let rig = Rig::new(1);
    let clock = &rig.clock;
    let outcome = rig.scope(|scope| {
        let task = scope.task("").time_limit(SECOND);
        assert!(task.compute(|| (clock.advance(SECOND), is_cancelled()).1).join().unwrap());
    });
    assert_eq!(Vec::from_iter(outcome.unwrap_err().iter().map(|it| it.kind())), [TimedOut]);
    assert_eq!((rig.settle().timed_out, rig.sink.len()), (1, 0));
}

#[test]
fn a_stop_anywhere_above_reaches_a_task_that_has_looked_before() {
    fn nest(pool: &Spawner, depth: usize, limited: usize, bottom: &(dyn Fn() + Sync)) {
        let Some(depth) = depth.checked_sub(1) else { return bottom() };
        let limit = if depth == limited { SECOND } else { Duration::MAX };
        _ = pool.scope(|scope| {
            scope.task("").time_limit(limit).submit(|| nest(pool, depth, limited, bottom));
        });
    }
    for limited in 0..6 {
        let (rig, seen) = (Rig::new(1), Log::new());
        let clock = &rig.clock;
        let look = || seen.push((is_cancelled(), clock.advance(SECOND), is_cancelled()));
        nest(&rig.spawner(), 6, limited, &look);
        assert_eq!(seen.only(), (false, (), true));
    }
}

#[test]
fn close_leaves_many_slow_destructors_behind() {
    let (rig, is_slow) = (Rig::new(1), Arc::new(AtomicBool::new(true)));
    for _ in 0..10_000 {
        let is_slow = Arc::clone(&is_slow);
        let guard = OnDrop(move || {
            if is_slow.load(SeqCst) {
                thread::park_timeout(20 * MILLISECOND);
            }
        });
        rig.after(HOUR, move || drop(guard));
    }
    let spawner = rig.spawner();
    assert_contains(rig.pool.close(Duration::ZERO), &["stuck between tasks"]);
    is_slow.store(false, SeqCst);
    wait_until("the pool has terminated", || spawner.lifecycle() == Lifecycle::Terminated);
    assert_eq!(spawner.stats().abandoned, 10_000);
}

#[test]
fn reading_failures_in_any_way_logs_the_errors_of_earlier_attempts_once() {
    let stderr = in_child(|| {
        let rig = Rig::new(1);
        let failing = |first| {
            let mut first = Some(first);
            move || Err::<(), _>(first.take().unwrap_or("no route"))
        };
        let failures = |first| {
            rig.scope(|scope| scope.task("").retry(at_once(2)).execute(failing(first))).unwrap_err()
        };
        let twice = failures("disk full");
        assert_eq!(twice.iter().chain(&twice).count(), 2);
        assert_eq!(failures("bad password").into_iter().count(), 1);
        assert_contains(failures("no such host"), &["no route"]);
        let group = Group::from_iter([rig.task("").retry(at_once(2)).submit(failing("too big"))]);
        assert_eq!(group.first_success().unwrap_err().iter().count(), 1);
    });
    for error in ["disk full", "bad password", "no such host", "too big"] {
        assert_occurs(&stderr, error, 1);
    }
}

#[test]
fn wait_idle_in_a_task_waits_for_a_cancel_on_another_thread() {
    let (rig, dropping) = (Rig::new(1), Gate::new());
    let guard = OnDrop(dropping.task());
    let (timer, pool) = (rig.after(HOUR, move || drop(guard)), &rig.pool);
    thread::scope(|threads| {
        threads.spawn(|| timer.cancel());
        dropping.await_arrivals(1);
        let outcome = pool.scope(|scope| {
            let waiting = Gate::new();
            let arrival = waiting.clone();
            scope.execute(|| {
                { arrival }.meet(0);
                pool.wait_idle();
                assert!(timer.is_finished());
            });
            waiting.await_arrivals(1);
            dropping.open();
        });
        outcome.unwrap();
    });
    assert_eq!(kind_of(timer), Cancelled);
}

#[test]
fn wait_idle_does_not_wait_for_its_own_cancel_or_submission() {
    let rig = Rig::narrow(0, WhenFull::CallerRuns);
    let pool = &rig.pool;
    let outcome = pool.scope(|scope| {
        scope.execute(|| {
            let guard = OnDrop(|| pool.wait_idle());
            scope.after(HOUR, move || drop(guard)).cancel();
            scope.execute(|| pool.wait_idle());
        });
    });
    outcome.unwrap();
}

#[test]
fn a_dropped_handle_lets_go_of_its_waker() {
    let (rig, wakes) = (Rig::new(1), Wakes::new());
    let mut timer = rig.after(HOUR, || ());
    assert!(wakes.poll(Pin::new(&mut timer)).is_pending());
    drop(timer);
    assert_eq!(Arc::strong_count(&wakes), 1);
    rig.step(HOUR);
    assert_eq!((wakes.count(), rig.stats().succeeded), (0, 1));
}
