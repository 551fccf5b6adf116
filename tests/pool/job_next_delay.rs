//! A run chooses when its job runs next.

use std::time::Duration;

use steadypool::{ErrorKind, FailureKind::*, Job, JobState, Schedule, current_run};

use crate::support::*;

/// A job whose first run chooses `delay` and returns `result`, and the seconds at which runs start.
fn choosing(
    rig: &Rig,
    schedule: Schedule,
    delay: Duration,
    result: Result<(), &'static str>,
) -> (Job, Log<u64>) {
    let starts = Log::new();
    let (log, clock) = (starts.clone(), rig.clock.clone());
    let run = move || {
        log.push(clock.elapsed().as_secs());
        if log.len() > 1 {
            return Ok(());
        }
        current_run().unwrap().run_again_in(delay).unwrap();
        result
    };
    (rig.schedule("poll", schedule, run).unwrap(), starts)
}

fn starts_in_a_minute(schedule: Schedule, delay: u32) -> Vec<u64> {
    let rig = crate::schedules::rig_at(std::time::UNIX_EPOCH);
    let (job, starts) = choosing(&rig, schedule, delay * SECOND, Ok(()));
    (0..60).for_each(|_| rig.step(SECOND));
    assert_eq!((job.status().missed_ticks, rig.sink.len()), (0, 0));
    starts.all()
}

#[test]
fn an_interval_counts_on_from_the_chosen_run() {
    for schedule in [Schedule::every(20 * SECOND), Schedule::fixed_delay(20 * SECOND)] {
        assert_eq!(starts_in_a_minute(schedule.clone(), 0), [20, 20, 40, 60]);
        assert_eq!(starts_in_a_minute(schedule.clone(), 3), [20, 23, 43]);
        assert_eq!(starts_in_a_minute(schedule.clone(), 25), [20, 45]);
        assert_eq!(starts_in_a_minute(schedule.times(2), 3), [20, 23]);
    }
}

#[test]
fn a_calendar_goes_on_at_its_next_time() {
    use crate::schedules::{second, seconds_of};
    let calendar = Schedule::from_fn(|after| Some(second((seconds_of(after) / 20 + 1) * 20)));
    assert_eq!(starts_in_a_minute(calendar.clone(), 3), [20, 23, 40, 60]);
    assert_eq!(starts_in_a_minute(calendar, 25), [20, 45, 60]);
}

#[test]
fn it_takes_the_place_of_a_back_off() {
    let rig = Rig::new(1);
    let (_, starts) =
        choosing(&rig, Schedule::every(SECOND).backoff(HOUR, HOUR), 3 * SECOND, fail());
    (0..5).for_each(|_| rig.step(SECOND));
    assert_eq!(starts.all(), [1, 4, 5]);
    assert_contains(rig.sink.only(), &["its next run is in 3.0s"]);
}

#[test]
fn an_always_on_job_restarts_after_it_but_never_at_once() {
    for (delay, wait) in [(HOUR, HOUR), (Duration::ZERO, MILLISECOND)] {
        let rig = Rig::new(1);
        let (job, _) = choosing(&rig, Schedule::always(), delay, fail());
        rig.sink.await_len(1);
        assert_eq!(job.status().next_run, Some(rig.clock.wall() + wait));
    }
}

#[test]
fn a_tick_that_came_during_the_run_is_missed() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let pass = gate.task();
    let run = move || (pass(), current_run().unwrap().run_again_in(HOUR)).1;
    let job = rig.schedule("poll", Schedule::every(SECOND), run).unwrap();
    rig.clock.advance(SECOND);
    gate.await_arrivals(1);
    rig.clock.advance(SECOND);
    gate.open();
    rig.settle();
    let status = job.status();
    assert_eq!((status.runs, status.missed_ticks), (1, 1));
    assert_eq!(status.next_run, Some(rig.clock.wall() + HOUR));
}

#[test]
fn a_long_wait_is_logged_and_can_make_the_job_overdue() {
    let stderr = in_child(|| {
        let (rig, schedule) = (Rig::new(1), Schedule::every(SECOND).expect_success_within(HOUR));
        choosing(&rig, schedule, 2 * HOUR, Ok(()));
        [SECOND, HOUR].into_iter().for_each(|by| rig.step(by));
        assert_eq!(rig.sink.kinds(), [JobOverdue]);
    });
    assert_contains(stderr, &["job \"poll\"", "has chosen to wait 7200s"]);
}

#[test]
fn what_cannot_be_done_is_refused() {
    for (schedule, delay, why, state) in [
        (Schedule::every(SECOND), Duration::MAX, "more than 366 days", JobState::Active),
        (Schedule::once_after(SECOND), SECOND, "no further run", JobState::Finished),
    ] {
        let rig = Rig::new(1);
        let run = move || current_run().unwrap().run_again_in(delay);
        let job = rig.schedule("poll", schedule, run).unwrap();
        rig.step(SECOND);
        assert_contains(rig.sink.only(), &["job \"poll\" cannot run again in", why]);
        assert_eq!(job.status().state, state);
    }
}

#[test]
fn a_run_that_has_ended_cannot_choose_for_a_later_one() {
    let (rig, answers, mut first) = (Rig::new(1), Log::new(), None);
    let log = answers.clone();
    let run = move || {
        let run = first.get_or_insert(current_run().unwrap());
        log.push(run.run_again_in(SECOND).map_err(|error| error.kind()));
    };
    rig.schedule("poll", Schedule::every(SECOND), run).unwrap();
    (0..2).for_each(|_| rig.step(SECOND));
    assert_eq!(answers.all(), [Ok(()), Err(ErrorKind::Stopped)]);
}
