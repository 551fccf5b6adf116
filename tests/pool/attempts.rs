//! Failed attempts are seen: while they go on, and however their task ends.

use std::time::Duration;

use steadypool::FailureKind::{Cancelled, KeepsFailing};
use steadypool::{Retry, TaskResult};

use crate::support::*;

fn each_second() -> Retry {
    Retry::attempts(u32::MAX).backoff(SECOND, SECOND).jitter(false)
}

fn at_once(attempts: u32) -> Retry {
    Retry::attempts(attempts).backoff(Duration::ZERO, Duration::ZERO)
}

/// A task that returns each of `errors` in turn, and then succeeds.
fn failing_with(errors: &[&'static str]) -> impl FnMut() -> Result<(), &'static str> + use<> {
    let mut errors = Vec::from(errors).into_iter();
    move || errors.next().map_or(Ok(()), Err)
}

#[test]
fn a_task_that_keeps_failing_is_reported_at_doubling_ages_until_it_succeeds() {
    let rig = Rig::with(|pool| pool.threads(1).stall_after(10 * SECOND));
    rig.task("sync").retry(each_second()).execute(failing_with(&["no route"; 50]));
    rig.wait_idle();
    let is_reported = |_: &u32| {
        let before = rig.sink.len();
        rig.step(SECOND);
        let is_failing = (10..50).contains(&rig.clock.elapsed().as_secs());
        assert_eq!(rig.health().is_healthy(), !is_failing);
        assert_eq!(rig.dump().to_string().contains("problem: task \"sync\""), is_failing);
        rig.sink.len() > before
    };
    assert_eq!(Vec::from_iter((1..200).filter(is_reported)), [10, 20, 40]);
    assert_eq!(rig.sink.kinds(), [KeepsFailing; 3]);
    assert_contains(&rig.sink.all()[0], &["\"sync\"", "keeps failing", "10.0s", "no route"]);
    assert!(rig.health().is_healthy());
}

#[test]
fn its_own_threshold_counts_and_so_does_the_time_between_attempts() {
    let rig = Rig::with(|pool| pool.threads(1).stall_after(2 * HOUR));
    let retry = Retry::attempts(9).backoff(HOUR, HOUR).jitter(false);
    rig.task("").stall_after(HOUR + SECOND).retry(retry).execute(fail);
    rig.wait_idle();
    rig.step(HOUR);
    assert_eq!(rig.sink.len(), 0);
    rig.step(SECOND);
    assert_eq!(rig.sink.kinds(), [KeepsFailing]);
}

#[test]
fn a_task_that_may_run_for_ever_may_not_fail_for_ever() {
    let rig = Rig::with(|pool| pool.threads(1).stall_after(2 * SECOND));
    rig.task("").stall_after(std::time::Duration::MAX).retry(each_second()).execute(fail);
    rig.wait_idle();
    (0..2).for_each(|_| rig.step(SECOND));
    assert_eq!(rig.sink.kinds(), [KeepsFailing]);
}

#[test]
fn a_cancel_during_a_later_attempt_loses_no_error() {
    let stderr = in_child(|| {
        let (rig, gate) = (Rig::new(1), Gate::new());
        let (mut first, started) = (failing_with(&["disk full"]), gate.clone());
        let task = rig.task("").retry(at_once(9)).submit(move || -> TaskResult {
            first()?;
            started.meet(0);
            Ok(steadypool::sleep(HOUR)?)
        });
        gate.await_arrivals(1);
        task.cancel();
        assert_eq!(kind_of(task), Cancelled);
    });
    assert_occurs(&stderr, "was cancelled after attempt 1, which returned an error: disk full", 1);
}

#[test]
fn a_success_tells_of_each_error_even_in_a_flood_and_the_rest_are_counted() {
    let stderr = in_child(|| {
        let rig = Rig::new(1);
        for n in 0..100 {
            let errors = [if n == 80 { "disk full" } else { "no route" }, "no route"];
            rig.task("").retry(at_once(9)).submit(failing_with(&errors)).join().unwrap();
        }
    });
    assert_occurs(&stderr, "disk full", 1);
    assert_contains(stderr, &["(30 earlier notices skipped)", "(19 earlier notices skipped)"]);
}

#[test]
fn reading_the_last_error_does_not_stand_for_a_different_one() {
    let stderr = in_child(|| {
        let rig = Rig::new(1);
        let task = failing_with(&["disk full", "no route", "no route"]);
        rig.task("").retry(at_once(3)).submit(task).join().unwrap_err();
    });
    assert_occurs(&stderr, "disk full", 1);
    assert_occurs(&stderr, "no route", 0);
}

#[test]
fn a_rare_error_outlasts_any_number_of_repeats() {
    let (rig, mut errors) = (Rig::new(1), ["no route"; 300]);
    errors[50] = "disk full";
    rig.task("").retry(at_once(300)).execute(failing_with(&errors));
    rig.settle();
    assert_contains(rig.sink.only(), &["attempt 51 returned an error: disk full"]);
}

#[test]
fn an_exit_between_attempts_gives_the_error() {
    let stderr = in_child(|| {
        let rig = Rig::new(1);
        rig.task("sync").retry(each_second()).execute(fail);
        rig.wait_idle();
        std::mem::forget(rig.pool);
    });
    assert_occurs(&stderr, "no route", 1);
}

#[cfg(feature = "tracing")]
#[test]
fn they_are_logged_as_warnings() {
    let stderr = in_child(|| {
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr);
        log.with_max_level(tracing::Level::WARN).init();
        Rig::new(1).task("").retry(at_once(2)).submit(failing_with(&["disk full"])).join().unwrap();
    });
    assert_occurs(&stderr, "error: disk full", 1);
    assert_contains(stderr, &["WARN steadypool: a task"]);
}
