//! What a `Job` can be told and asked.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use steadypool::{FailureKind::*, Job, JobState, MissedTicks, Schedule, current_run, sleep};

use crate::jobs::{gated_job, pass_seconds, timed_job};
use crate::schedules::{multiples_of, rig_at, second};
use crate::support::*;

#[test]
fn a_paused_job_resumes_on_its_grid_unless_it_has_none() {
    let cases: [(Schedule, &[u64]); 5] = [
        (Schedule::every(4 * SECOND), &[12, 16]),
        (multiples_of(4), &[12, 16]),
        (Schedule::fixed_delay(4 * SECOND), &[10, 14]),
        (Schedule::once_after(4 * SECOND), &[10]),
        (Schedule::once_at(second(4)), &[10]),
    ];
    for (schedule, times) in cases {
        let rig = rig_at(UNIX_EPOCH);
        let (job, starts) = timed_job(&rig, schedule);
        job.pause();
        pass_seconds(&rig, 10);
        assert_eq!((job.status().state, job.status().next_run), (JobState::Paused, None));
        job.resume();
        pass_seconds(&rig, 6);
        assert_eq!((starts.all(), job.status().missed_ticks), (times.to_vec(), 0));
    }
}

#[test]
fn a_single_run_that_came_due_behind_an_extra_one_survives_a_pause() {
    for schedule in [Schedule::once_after(SECOND), Schedule::once_at(second(1))] {
        let (rig, gate) = (rig_at(UNIX_EPOCH), Gate::new());
        let (job, starts) = gated_job(&rig, schedule, &gate);
        job.run_now();
        gate.await_arrivals(1);
        rig.clock.advance(SECOND);
        job.pause();
        gate.open();
        pass_seconds(&rig, 2);
        job.resume();
        rig.settle();
        assert_eq!((starts.all(), job.status().state), (vec![0, 3], JobState::Finished));
    }
}

#[test]
fn an_extra_run_leaves_the_schedule_its_count_and_a_pause_as_they_are() {
    for schedule in [Schedule::every(4 * SECOND), Schedule::fixed_delay(4 * SECOND)] {
        let rig = Rig::new(1);
        let (job, starts) = timed_job(&rig, schedule.times(2));
        job.pause();
        assert!(job.run_now());
        pass_seconds(&rig, 1);
        assert_eq!(job.status().state, JobState::Paused);
        job.resume();
        assert!(job.run_now());
        pass_seconds(&rig, 12);
        assert_eq!(starts.all(), [0, 1, 4, 8]);
    }
}

#[test]
fn extra_runs_asked_for_during_a_run_follow_it_as_one() {
    let (rig, gate) = (Rig::new(2), Gate::new());
    let (job, starts) = gated_job(&rig, Schedule::every(HOUR), &gate);
    job.run_now();
    gate.await_arrivals(1);
    assert!(job.run_now() && job.run_now());
    assert_eq!(rig.stats().submitted, 1);
    gate.open();
    rig.settle();
    assert_eq!(starts.len(), 2);
}

#[test]
fn a_new_schedule_counts_from_now_even_during_a_run_and_a_bad_one_changes_nothing() {
    let (rig, gate) = (rig_at(UNIX_EPOCH), Gate::new());
    let (job, starts) = gated_job(&rig, Schedule::once_after(SECOND), &gate);
    rig.clock.advance(SECOND);
    gate.await_arrivals(1);
    job.reschedule(Schedule::every(3 * SECOND)).unwrap();
    gate.open();
    assert_contains(job.reschedule(Schedule::every(Duration::ZERO)).unwrap_err(), &["period"]);
    pass_seconds(&rig, 7);
    job.reschedule(multiples_of(5).times(2)).unwrap();
    pass_seconds(&rig, 20);
    assert_eq!(starts.all(), [1, 4, 7, 10, 15]);
}

#[test]
fn a_stopped_job_cannot_be_brought_back() {
    let rig = Rig::new(1);
    let (job, starts) = timed_job(&rig, Schedule::every(SECOND));
    job.cancel();
    job.pause();
    job.resume();
    assert!(!job.run_now());
    assert_contains(job.reschedule(Schedule::every(SECOND)).unwrap_err(), &["it is cancelled"]);
    pass_seconds(&rig, 2);
    assert_eq!((starts.len(), job.status().stop_reason.unwrap()), (0, "it was cancelled".into()));
}

#[test]
fn cancel_and_wait_returns_whether_the_run_has_ended_and_let_go_of_its_closure() {
    let (rig, gate, drops) = (Rig::new(1), Gate::new(), Drops::new());
    let (pass, own) = (gate.task(), drops.task());
    let job = rig.schedule("slow", Schedule::every(SECOND), move || (pass(), own()).0).unwrap();
    rig.clock.advance(SECOND);
    gate.await_arrivals(1);
    assert!(!job.cancel_and_wait(MILLISECOND));
    gate.open();
    assert!(job.cancel_and_wait(Duration::MAX));
    assert_eq!((drops.count(), job.status().in_flight), (1, false));
}

#[test]
fn a_run_that_cancels_its_own_job_does_not_wait_for_itself() {
    let (rig, own, answers) = (Rig::new(1), Arc::new(OnceLock::<Job>::new()), Log::new());
    let (job, log) = (Arc::clone(&own), answers.clone());
    let run = move || log.push(job.get().unwrap().cancel_and_wait(Duration::MAX));
    own.set(rig.schedule("self", Schedule::every(SECOND), run).unwrap()).unwrap();
    pass_seconds(&rig, 3);
    assert_eq!(answers.all(), [false]);
}

#[test]
fn a_run_that_fails_after_a_cancel_is_still_reported() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let pass = gate.task();
    let job = rig.schedule("slow", Schedule::every(SECOND), move || (pass(), fail()).1).unwrap();
    rig.clock.advance(SECOND);
    gate.await_arrivals(1);
    job.cancel();
    gate.open();
    rig.settle();
    assert_eq!(rig.sink.kinds(), [Errored]);
}

#[test]
fn a_run_can_end_its_job_and_still_finish_its_work() {
    let rig = Rig::new(1);
    let run = || {
        current_run().unwrap().end_job();
        sleep(Duration::ZERO)
    };
    let job = rig.schedule("migrate", Schedule::every(SECOND), run).unwrap();
    pass_seconds(&rig, 3);
    assert_eq!((job.status().state, rig.settle().succeeded), (JobState::Finished, 1));
    assert!(rig.compute(|| current_run().is_none()).join().unwrap());
    assert_eq!(rig.sink.kinds(), []);
}

#[test]
fn the_status_tells_the_latest_start_success_failure_and_the_next_run() {
    let (rig, mut results) = (rig_at(UNIX_EPOCH), [fail(), Ok(()), fail(), fail()].into_iter());
    let run = move || results.next().unwrap();
    let job = rig.schedule("poll", Schedule::every(2 * SECOND), run).unwrap();
    assert_eq!((job.status().last_start, job.status().next_run), (None, Some(second(2))));
    pass_seconds(&rig, 9);
    let status = job.status();
    assert_eq!((status.job.name(), status.job.submitted_at().file()), (Some("poll"), file!()));
    assert_eq!((status.runs, status.failures, status.failures_in_a_row), (4, 3, 2));
    let times = [status.last_success, status.last_start, status.next_run];
    assert_eq!(times, [4, 8, 10].map(|count| Some(second(count))));
    assert_eq!(status.last_failure.unwrap().message(), "no route");
}

#[test]
fn a_new_schedule_inherits_no_more_runs_than_the_old_one_had_left() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let catching_up = |period| Schedule::every(period).on_missed_ticks(MissedTicks::CatchUp);
    let job = rig.schedule("sync", catching_up(SECOND).times(3), gate.task()).unwrap();
    rig.clock.advance(100 * SECOND);
    gate.await_arrivals(1);
    job.reschedule(catching_up(HOUR)).unwrap();
    gate.open();
    rig.wait_idle();
    assert_eq!(job.status().runs, 3);
}
