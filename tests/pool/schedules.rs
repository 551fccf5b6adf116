//! When each kind of schedule runs, and when it ends.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use steadypool::{FailureKind::*, JobState, MissedTicks, Schedule, current_run};

use crate::jobs::{gated_job, pass_seconds, starts_after_a_slow_run, timed_job};
use crate::support::*;

/// A calendar of the whole multiples of `seconds` since 1970.
pub fn multiples_of(seconds: u64) -> Schedule {
    Schedule::from_fn(move |after| Some(second((seconds_of(after) / seconds + 1) * seconds)))
}

pub fn second(count: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(count)
}

pub fn seconds_of(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap().as_secs()
}

/// A pool of one worker whose wall clock reads `wall`.
pub fn rig_at(wall: SystemTime) -> Rig {
    let rig = Rig::new(1);
    rig.clock.set_wall(wall);
    rig
}

#[test]
fn a_job_runs_at_its_upcoming_times_and_then_finishes_without_a_report() {
    let cases: [(Schedule, &[u64]); 9] = [
        (Schedule::once_after(3 * SECOND), &[3]),
        (Schedule::once_at(second(4)), &[4]),
        (Schedule::once_at(second(4)).initial_delay(6 * SECOND), &[6]),
        (Schedule::every(2 * SECOND).times(3), &[2, 4, 6]),
        (Schedule::every(3 * SECOND).until(second(9)), &[3, 6, 9]),
        (Schedule::fixed_delay(3 * SECOND).until(second(8)), &[3, 6]),
        (Schedule::fixed_delay(3 * SECOND).initial_delay(SECOND).times(2), &[1, 4]),
        (multiples_of(4).times(2), &[4, 8]),
        (multiples_of(2).initial_delay(5 * SECOND).until(second(9)), &[6, 8]),
    ];
    for (schedule, times) in cases {
        let upcoming = Vec::from_iter(schedule.upcoming(UNIX_EPOCH).map(seconds_of));
        assert_eq!(upcoming, times, "{schedule:?}");
        let rig = rig_at(UNIX_EPOCH);
        let (job, starts) = timed_job(&rig, schedule);
        pass_seconds(&rig, 15);
        let status = job.status();
        assert_eq!(starts.all(), times, "{status:?}");
        assert_eq!((status.state, status.next_run, rig.sink.len()), (JobState::Finished, None, 0));
    }
}

#[test]
fn a_single_run_that_is_already_due_needs_no_tick_of_the_clock() {
    let rig = rig_at(second(100));
    for schedule in [Schedule::once_at(second(1)), Schedule::once_after(Duration::ZERO)] {
        let (_, starts) = timed_job(&rig, schedule);
        rig.settle();
        assert_eq!(starts.all(), [0]);
    }
}

#[test]
fn a_schedule_that_cannot_run_is_refused_with_the_cause() {
    let (rig, every) = (rig_at(second(100)), || Schedule::every(SECOND));
    for (schedule, cause) in [
        (Schedule::every(Duration::ZERO), "period"),
        (Schedule::fixed_delay(Duration::ZERO), "delay"),
        (every().times(0), "times"),
        (every().stop_after_failures(0), "stop_after_failures"),
        (every().expect_success_within(Duration::ZERO), "expect_success_within"),
        (every().until(second(100)), "no time in the future"),
        (multiples_of(60).until(second(110)), "no time in the future"),
        (Schedule::from_fn(|_| None), "no time in the future"),
        (Schedule::from_fn(Some), "not in the future"),
    ] {
        assert_eq!(schedule.upcoming(second(100)).next(), None, "{schedule:?}");
        assert_contains(rig.schedule("bad", schedule, || ()).expect_err(cause), &[cause]);
    }
}

#[test]
fn a_name_is_taken_for_as_long_as_its_job_lives() {
    let rig = Rig::new(1);
    let schedule = || rig.schedule("poll", Schedule::every(SECOND), || ());
    let first = schedule().unwrap();
    for _ in 0..2 {
        assert_contains(schedule().unwrap_err(), &["\"poll\"", "of that name already"]);
    }
    first.cancel();
    schedule().unwrap();
}

#[test]
fn catching_up_runs_once_for_each_missed_tick() {
    let schedule = Schedule::every(10 * SECOND).on_missed_ticks(MissedTicks::CatchUp);
    assert_eq!(starts_after_a_slow_run(schedule, 35 * SECOND), [10, 45, 45, 45, 50, 60, 70]);
}

#[test]
fn a_late_run_knows_the_time_it_stands_for_and_stays_within_the_end() {
    for schedule in [Schedule::every(10 * SECOND), multiples_of(10)] {
        let catch_up = schedule.clone().on_missed_ticks(MissedTicks::CatchUp);
        let cases: [(Schedule, &[u64]); 5] = [
            (schedule.clone(), &[40]),
            (schedule.until(second(25)), &[20]),
            (catch_up.clone(), &[10, 20, 30, 40]),
            (catch_up.clone().times(2), &[10, 20]),
            (catch_up.until(second(35)), &[10, 20, 30]),
        ];
        for (schedule, times) in cases {
            let (rig, seen) = (rig_at(UNIX_EPOCH), Log::new());
            let log = seen.clone();
            let run = move || log.push(seconds_of(current_run().unwrap().scheduled_at()));
            rig.schedule("late", schedule, run).unwrap();
            rig.step(45 * SECOND);
            assert_eq!(seen.all(), times);
        }
    }
}

#[test]
fn skipping_drops_and_counts_the_ticks_that_come_during_a_run() {
    let (rig, gate) = (Rig::new(2), Gate::new());
    let schedule = Schedule::every(10 * SECOND).on_missed_ticks(MissedTicks::Skip);
    let (job, starts) = gated_job(&rig, schedule.initial_delay(Duration::ZERO), &gate);
    gate.await_arrivals(1);
    rig.clock.advance(15 * SECOND);
    assert!(!job.run_now());
    gate.open();
    pass_seconds(&rig, 15);
    assert_eq!((starts.all(), job.status().missed_ticks), (vec![0, 20, 30], 1));
}

#[test]
fn a_tick_that_is_merely_late_runs_under_every_policy_and_its_lateness_is_kept() {
    for policy in [MissedTicks::RunOnce, MissedTicks::Skip, MissedTicks::CatchUp] {
        let rig = Rig::new(1);
        let (job, _) = timed_job(&rig, Schedule::every(72 * HOUR).on_missed_ticks(policy));
        rig.step(72 * HOUR + 2 * SECOND);
        let status = job.status();
        assert_eq!((status.runs, status.missed_ticks, status.last_lateness), (1, 0, 2 * SECOND));
    }
}

#[test]
fn jitter_delays_each_run_within_its_bound_and_never_moves_the_grid() {
    for schedule in [Schedule::every(HOUR), multiples_of(3600)] {
        let rig = rig_at(UNIX_EPOCH);
        let (_, starts) = timed_job(&rig, schedule.jitter(120 * SECOND));
        rig.step(120 * SECOND);
        for _ in 0..100 {
            [3479, 1, 60, 60].into_iter().for_each(|seconds| rig.step(seconds * SECOND));
        }
        let starts = starts.all();
        assert!(starts.iter().map(|start| start / 3600).eq(1..=100), "{starts:?}");
        let latest = starts.iter().map(|start| start % 3600).max().unwrap();
        assert!((1..=120).contains(&latest), "{starts:?}");
    }
}

#[test]
fn a_backoff_doubles_up_to_its_cap_and_a_success_ends_it() {
    for schedule in [Schedule::every(SECOND), Schedule::fixed_delay(SECOND), multiples_of(1)] {
        let (rig, starts) = (rig_at(UNIX_EPOCH), Log::new());
        let (log, clock) = (starts.clone(), rig.clock.clone());
        let run = move || {
            log.push(clock.elapsed().as_secs());
            if log.len() == 5 { Ok(()) } else { fail() }
        };
        rig.schedule("poll", schedule.backoff(2 * SECOND, 6 * SECOND), run).unwrap();
        pass_seconds(&rig, 22);
        assert_eq!(starts.all(), [1, 3, 7, 13, 19, 20, 22]);
    }
}

#[test]
fn the_longest_duration_means_never_in_every_setting() {
    const MAX: Duration = Duration::MAX;
    let never = |grid: Schedule| [grid.clone().initial_delay(MAX), grid.jitter(MAX)];
    let rig = Rig::with(|pool| pool.threads(1).keep_alive(MAX).core_timeout(true));
    let mut schedules =
        vec![Schedule::every(MAX), Schedule::fixed_delay(MAX), Schedule::once_after(MAX)];
    schedules.extend([Schedule::every(SECOND), multiples_of(1)].into_iter().flat_map(never));
    let mut idle = Vec::new();
    for (index, schedule) in schedules.into_iter().enumerate() {
        let job = rig.schedule(index.to_string(), schedule.clone(), fail).unwrap();
        job.pause();
        job.reschedule(schedule).unwrap();
        job.resume();
        idle.push(job);
    }
    let (once, _) = timed_job(&rig, Schedule::every(MAX).initial_delay(SECOND));
    let failed = rig.schedule("failed", Schedule::every(SECOND).backoff(MAX, MAX), fail).unwrap();
    let patient = rig.task("patient").time_limit(MAX).start_within(MAX);
    let patient =
        patient.schedule(Schedule::every(SECOND).expect_success_within(MAX), || ()).unwrap();

    pass_seconds(&rig, 3);
    rig.step(100 * 365 * 24 * HOUR);
    assert_eq!([once, failed, patient].map(|job| job.status().runs), [1, 1, 4]);
    rig.step(MAX);
    assert_eq!(rig.sink.kinds(), [Errored]);
    assert!(idle.iter().all(|job| job.status().runs == 0 && job.cancel_and_wait(MAX)));
    assert!(rig.pool.close(MAX).still_running().is_empty());
}
