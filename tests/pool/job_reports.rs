//! A job that falls behind, goes without success or stops says so, and says when it has recovered.

use std::time::{SystemTime, UNIX_EPOCH};

use steadypool::{FailureKind::*, JobState, Schedule};

use crate::jobs::{gated_job, pass_seconds, timed_job};
use crate::schedules::{rig_at, second, seconds_of};
use crate::support::*;

#[test]
fn falling_behind_is_reported_ever_more_rarely_with_every_worker_stuck() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    let (job, starts) = timed_job(&rig, Schedule::every(SECOND));
    (0..40).for_each(|_| rig.clock.advance(SECOND));
    rig.sink.await_len(2);
    assert_eq!(job.status().missed_ticks, 39);
    gate.open();
    rig.settle();
    assert_eq!((starts.all(), rig.sink.kinds()), (vec![40], vec![JobBehind; 2]));
    assert_contains(&rig.sink.all()[0], &["3 occasions", "still waiting to start"]);
    assert_contains(&rig.sink.all()[1], &["30 occasions", "30 ticks"]);
}

#[test]
fn a_job_that_gets_no_worker_is_overdue_once_in_each_span() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    timed_job(&rig, Schedule::fixed_delay(SECOND).expect_success_within(5 * SECOND));
    (0..14).for_each(|_| rig.clock.advance(SECOND));
    rig.sink.await_len(2);
    gate.open();
    pass_seconds(&rig, 20);
    assert_eq!(rig.sink.kinds(), [JobOverdue; 2]);
    assert_contains(&rig.sink.all()[1], &["no success for 10.0s", "waiting to start"]);
}

#[test]
fn an_overdue_report_says_whether_the_job_hangs_fails_or_is_paused() {
    let (rig, gate) = (Rig::new(2), Gate::new());
    let schedule = || Schedule::fixed_delay(3 * SECOND).expect_success_within(4 * SECOND);
    rig.schedule("hangs", schedule(), gate.task()).unwrap();
    rig.schedule("fails", schedule(), fail).unwrap();
    rig.schedule("rests", schedule(), || ()).unwrap().pause();
    rig.clock.advance(3 * SECOND);
    gate.await_arrivals(1);
    rig.sink.await_len(1);
    rig.clock.advance(SECOND);
    rig.sink.await_len(4);
    gate.open();
    for (name, cause) in [("hangs", "still running"), ("fails", "no route"), ("rests", "paused")] {
        let report = rig.sink.all().into_iter().rfind(|report| report.task_name() == Some(name));
        assert_contains(report.unwrap(), &["is overdue", cause]);
    }
}

#[test]
fn only_failures_in_a_row_stop_a_job_and_the_stop_is_reported() {
    let (rig, mut results) = (Rig::new(1), [fail(), Ok(()), fail(), fail()].into_iter());
    let schedule = Schedule::every(SECOND).stop_after_failures(2).expect_success_within(HOUR);
    let job = rig.schedule("poll", schedule, move || results.next().unwrap()).unwrap();
    pass_seconds(&rig, 6);
    rig.step(HOUR);
    assert_eq!(rig.sink.kinds(), [Errored, Errored, Errored, JobStopped]);
    assert_eq!(job.status().state, JobState::Stopped);
    assert_contains(job.status().stop_reason.unwrap(), &["2 failures in a row"]);
}

#[test]
fn a_calendar_that_ends_or_goes_back_has_its_last_run_and_is_reported() {
    for (then, state, reason) in [
        (None, JobState::Finished, "no further times"),
        (Some(UNIX_EPOCH), JobState::Stopped, "not after the one"),
    ] {
        let rig = rig_at(UNIX_EPOCH);
        let next = move |after| if after < second(2) { Some(second(2)) } else { then };
        let (job, starts) = timed_job(&rig, Schedule::from_fn(next));
        let (_, other) = timed_job(&rig, Schedule::every(SECOND));
        pass_seconds(&rig, 4);
        assert_eq!((starts.all(), other.all()), (vec![2], vec![1, 2, 3, 4]));
        assert_eq!((job.status().state, rig.sink.only().kind()), (state, JobStopped));
        assert_contains(rig.sink.only(), &[reason]);
    }
}

/// Every second, until it is asked about the third.
fn breaking_calendar() -> Schedule {
    Schedule::from_fn(|after: SystemTime| {
        assert!(after < second(3), "no calendar");
        Some(second(seconds_of(after) + 1))
    })
}

#[test]
fn a_calendar_that_panics_stops_its_own_job_alone_with_every_worker_stuck() {
    let rig = rig_at(UNIX_EPOCH);
    let gate = rig.occupy(1);
    let (job, _) = timed_job(&rig, breaking_calendar());
    let (_, other) = timed_job(&rig, Schedule::every(4 * SECOND));
    rig.clock.advance(3 * SECOND);
    rig.sink.await_len(1);
    gate.open();
    pass_seconds(&rig, 5);
    assert_eq!((job.status().state, other.all()), (JobState::Stopped, vec![4, 8]));
    assert_contains(rig.sink.only(), &["next-time function", "no calendar", "will not run again"]);
}

#[test]
fn a_calendar_that_panics_during_a_backoff_does_not_hide_the_failed_run() {
    let rig = rig_at(UNIX_EPOCH);
    rig.schedule("poll", breaking_calendar().backoff(HOUR, HOUR), fail).unwrap();
    rig.step(SECOND);
    // Either thread may call the function, so the reports have no order.
    assert!(matches!(rig.sink.kinds()[..], [Errored, Panicked] | [Panicked, Errored]));
}

#[test]
fn each_recovery_is_logged_once_and_not_sent_to_the_handler() {
    let stderr = in_child(|| {
        let (rig, mut results) = (Rig::new(1), [fail(), fail()].into_iter());
        let run = move || results.next().unwrap_or(Ok(()));
        rig.schedule("poll", Schedule::every(SECOND), run).unwrap();
        pass_seconds(&rig, 5);
        assert_eq!(rig.sink.kinds(), [Errored; 2]);
        rig.shutdown();

        let (rig, gate) = (Rig::new(1), Gate::new());
        gated_job(&rig, Schedule::every(2 * SECOND).expect_success_within(9 * SECOND), &gate);
        (0..9).for_each(|_| rig.clock.advance(SECOND));
        gate.open();
        pass_seconds(&rig, 20);
        assert_eq!(rig.sink.kinds(), [JobBehind, JobOverdue]);
        rig.shutdown();
    });
    for news in ["has recovered after 2 failures", "no longer overdue", "on time again"] {
        assert_occurs(&stderr, news, 1);
    }
}
