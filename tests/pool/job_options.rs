//! A task's options apply to each run of a job.

use std::time::Duration;

use steadypool::{FailureKind::*, JobState, Retry, Schedule, is_cancelled};

use crate::jobs::pass_seconds;
use crate::support::*;

fn retry_each_second(attempts: u32) -> Retry {
    Retry::attempts(attempts).backoff(SECOND, SECOND).jitter(false)
}

#[test]
fn running_out_of_attempts_is_one_failure_and_the_next_run_has_them_all_again() {
    let rig = Rig::new(1);
    let sync = rig.task("sync").retry(retry_each_second(3));
    let job = sync.schedule(Schedule::every(24 * HOUR), fail).unwrap();
    for day in 1..=2 {
        rig.step(24 * HOUR);
        pass_seconds(&rig, 2);
        assert_eq!((job.status().failures, job.status().state), (day, JobState::Active));
    }
    assert_eq!(Vec::from_iter(rig.sink.all().iter().map(|failure| failure.attempt())), [3, 3]);
}

#[test]
fn a_run_that_succeeds_on_a_later_attempt_is_no_failure() {
    let (rig, mut results) = (Rig::new(1), [fail(), Ok(())].into_iter());
    let sync = rig.task("sync").retry(retry_each_second(2));
    let job = sync.schedule(Schedule::every(10 * SECOND), move || results.next().unwrap()).unwrap();
    pass_seconds(&rig, 11);
    assert_eq!((job.status().runs, job.status().failures, rig.sink.len()), (1, 0, 0));
}

#[test]
fn a_cancel_ends_a_run_that_waits_for_its_next_attempt() {
    let rig = Rig::new(1);
    let retry = Retry::attempts(2).backoff(Duration::MAX, Duration::MAX);
    let job = rig.task("sync").retry(retry).schedule(Schedule::every(SECOND), fail).unwrap();
    rig.step(SECOND);
    assert!(job.status().in_flight);
    assert!(job.cancel_and_wait(PATIENCE));
    assert_eq!(rig.settle().scheduled, 0);
}

#[test]
fn a_hung_run_is_reported_once_at_its_limit_and_ticks_resume_after_it() {
    let (rig, gate, told_to_stop) = (Rig::new(1), Gate::new(), Log::new());
    let (pass, log) = (gate.task(), told_to_stop.clone());
    let run = move || {
        pass();
        log.push(is_cancelled());
    };
    let export = rig.task("export").time_limit(30 * SECOND);
    let job = export.schedule(Schedule::every(10 * SECOND), run).unwrap();
    rig.clock.advance(10 * SECOND);
    gate.await_arrivals(1);
    rig.clock.advance(30 * SECOND);
    rig.sink.await_len(1);
    assert_contains(rig.sink.only(), &["job \"export\"", "time limit of 30s"]);
    assert_contains(rig.dump(), &["export", "30.0s"]);
    gate.open();
    pass_seconds(&rig, 10);
    assert_eq!((told_to_stop.all(), rig.sink.kinds()), (vec![true, false, false], vec![TimedOut]));
    assert_eq!((job.status().failures, job.status().missed_ticks), (1, 2));
}

#[test]
fn a_run_that_wakes_too_late_to_start_is_reported_and_the_next_one_runs() {
    let (rig, ran) = (Rig::new(1), Log::new());
    let task = rig.task("digest").start_within(SECOND);
    task.schedule(Schedule::every(72 * HOUR), ran.task(())).unwrap();
    rig.step(72 * HOUR + 2 * SECOND);
    assert_eq!((ran.len(), rig.sink.kinds()), (0, vec![TimedOut]));
    rig.step(72 * HOUR - 2 * SECOND);
    assert_eq!((ran.len(), rig.sink.len()), (1, 1));
}

#[test]
fn each_run_that_gets_no_worker_in_time_is_reported_with_every_worker_stuck() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    let task = rig.task("digest").start_within(SECOND);
    let job = task.schedule(Schedule::every(4 * SECOND), || ()).unwrap();
    (0..10).for_each(|_| rig.clock.advance(SECOND));
    rig.sink.await_len(2);
    gate.open();
    pass_seconds(&rig, 2);
    assert_eq!((rig.sink.kinds(), job.status().runs), (vec![TimedOut; 2], 3));
    assert_eq!(job.status().failures_in_a_row, 0);
}

#[test]
fn time_spent_suspended_counts_against_the_deadline_to_start() {
    let (rig, ran) = (Rig::new(1), Log::new());
    let schedule = Schedule::once_at(rig.clock.wall() + HOUR);
    rig.task("digest").start_within(60 * SECOND).schedule(schedule, ran.task(())).unwrap();
    rig.clock.set_wall(rig.clock.wall() + 2 * HOUR);
    rig.settle();
    assert_eq!((ran.len(), rig.sink.kinds()), (0, vec![TimedOut]));
}
