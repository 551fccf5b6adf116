//! Intervals follow monotonic time, and calendars the wall clock.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use steadypool::{JobState, Schedule};

use crate::jobs::{pass_seconds, timed_job};
use crate::schedules::{multiples_of, rig_at, second};
use crate::support::*;

#[test]
fn steps_of_the_wall_clock_move_no_interval() {
    for schedule in [Schedule::every(10 * SECOND), Schedule::fixed_delay(10 * SECOND)] {
        let rig = rig_at(second(10_000));
        let (_, starts) = timed_job(&rig, schedule);
        timed_job(&rig, multiples_of(60));
        for wall in [second(50_000), UNIX_EPOCH] {
            rig.clock.set_wall(wall);
            pass_seconds(&rig, 15);
        }
        assert_eq!(starts.all(), [10, 20, 30]);
    }
}

#[test]
fn a_run_at_an_instant_follows_the_wall_clock_both_ways() {
    let rig = rig_at(second(100));
    let (_, starts) = timed_job(&rig, Schedule::once_at(second(105)));
    rig.clock.set_wall(second(50));
    pass_seconds(&rig, 10);
    rig.clock.set_wall(second(103));
    pass_seconds(&rig, 10);
    assert_eq!(starts.all(), [12]);
}

#[test]
fn a_step_back_cuts_short_neither_an_initial_delay_nor_a_backoff() {
    let rig = rig_at(second(100));
    let (_, starts) = timed_job(&rig, multiples_of(2).initial_delay(21 * SECOND));
    let backed_off = multiples_of(2).backoff(19 * SECOND, HOUR);
    let failing = rig.schedule("failing", backed_off, fail).unwrap();
    pass_seconds(&rig, 6);
    rig.clock.set_wall(second(104));
    pass_seconds(&rig, 14);
    assert_eq!((starts.len(), failing.status().runs), (0, 1));
    pass_seconds(&rig, 2);
    assert_eq!((starts.all(), failing.status().runs), (vec![22], 2));
}

#[test]
fn a_long_gap_gives_one_run_and_then_the_grid() {
    for schedule in [Schedule::every(60 * SECOND), multiples_of(60)] {
        for (gap, at_least) in [(8 * HOUR, 479), (10 * 365 * 24 * HOUR, 10_000)] {
            let rig = rig_at(UNIX_EPOCH);
            let (job, starts) = timed_job(&rig, schedule.clone());
            rig.step(gap);
            assert!((at_least..gap.as_secs() / 60).contains(&job.status().missed_ticks));
            rig.step(60 * SECOND);
            assert_eq!(starts.all(), [gap.as_secs(), gap.as_secs() + 60]);
        }
    }
}

#[test]
fn a_step_of_a_second_or_more_is_logged_while_a_job_follows_the_wall_clock() {
    let stderr = in_child(|| {
        let rig = rig_at(second(1000));
        timed_job(&rig, Schedule::every(HOUR));
        let (calendar, _) = timed_job(&rig, multiples_of(3600));
        for wall in [second(1060), second(1055), second(1055) + 999 * MILLISECOND] {
            rig.clock.set_wall(wall);
        }
        calendar.cancel();
        rig.clock.set_wall(UNIX_EPOCH);
        rig.settle();
        assert_eq!(rig.sink.kinds(), []);
        rig.shutdown();
    });
    assert_contains(&stderr, &["step forward by 60.0s", "step back by 5.0s"]);
    assert_occurs(&stderr, "wall clock", 2);
}

#[test]
fn in_real_time_no_run_of_an_interval_is_early() {
    let (rig, period) = (Rig::in_real_time(|pool| pool.threads(2)), 5 * MILLISECOND);
    for schedule in [Schedule::every(period), Schedule::fixed_delay(period)] {
        let (start, starts) = (Instant::now(), Log::new());
        let log = starts.clone();
        let run = move || log.push(start.elapsed());
        let job = rig.task(format!("{schedule:?}")).schedule(schedule.times(4), run).unwrap();
        wait_until("the job has finished", || job.status().state == JobState::Finished);
        assert_eq!(starts.len(), 4);
        assert!(starts.all().into_iter().zip(1..).all(|(start, run)| start >= run * period));
    }
}

#[test]
fn in_real_time_a_run_at_an_instant_is_not_early() {
    let (rig, starts) = (Rig::in_real_time(|pool| pool.threads(1)), Log::new());
    let (due, log) = (SystemTime::now() + 20 * MILLISECOND, starts.clone());
    rig.schedule("once", Schedule::once_at(due), move || log.push(SystemTime::now())).unwrap();
    starts.await_len(1);
    assert!(starts.only() >= due);
}

#[test]
fn in_real_time_stuck_workers_stop_neither_timekeeping_nor_reports() {
    use steadypool::FailureKind::{JobBehind, JobOverdue};

    let rig = Rig::in_real_time(|pool| pool.threads(1));
    let gate = rig.occupy(1);
    let schedule = Schedule::every(2 * MILLISECOND).expect_success_within(10 * MILLISECOND);
    let job = rig.schedule("poll", schedule, || ()).unwrap();
    for kind in [JobBehind, JobOverdue] {
        wait_until("the job is reported", || rig.sink.kinds().contains(&kind));
    }
    assert_eq!(job.status().runs, 0);
    gate.open();
}
