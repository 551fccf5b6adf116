//! No call loses a job's tick or silences its alarm, and a job that keeps not running says so.

use std::time::{Duration, UNIX_EPOCH};

use steadypool::FailureKind::{self, *};
use steadypool::{Job, MissedTicks, Schedule};

use crate::jobs::{gated_job, pass_seconds, timed_job};
use crate::schedules::{multiples_of, rig_at};
use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

fn problems(rig: &Rig) -> Vec<FailureKind> {
    rig.health().problems().iter().map(|problem| problem.kind).collect()
}

fn impatient() -> Rig {
    Rig::with(|pool| pool.threads(2).stall_after(MINUTE))
}

/// The starts in 40 s of a job that is given `schedule(round)` every 4 s, perhaps while paused.
fn starts_when_reloaded(schedule: impl Fn(u32) -> Schedule, pauses: bool) -> Vec<u64> {
    let rig = rig_at(UNIX_EPOCH);
    let (job, starts) = timed_job(&rig, schedule(0));
    for round in 1..=10 {
        pass_seconds(&rig, 4);
        pauses.then(|| job.pause());
        job.reschedule(schedule(round)).unwrap();
        job.resume();
    }
    rig.settle();
    assert_eq!((rig.sink.kinds(), job.status().missed_ticks), (vec![], 0));
    starts.all()
}

#[test]
fn the_same_schedule_again_moves_no_tick() {
    let ten = 10 * SECOND;
    let relative = Schedule::from_fn(move |after| Some(after + ten));
    for pauses in [false, true] {
        for same in [Schedule::every(ten), Schedule::fixed_delay(ten), relative.clone()] {
            let same = |_| same.clone().expect_success_within(2 * ten);
            assert_eq!(starts_when_reloaded(same, pauses), [10, 20, 30, 40]);
        }
        assert_eq!(starts_when_reloaded(|_| multiples_of(10), pauses), [10, 20, 30, 40]);
        let twice = |_| Schedule::every(16 * SECOND).initial_delay(ten).times(3);
        assert_eq!(starts_when_reloaded(twice, pauses), [10, 26]);
    }
}

#[test]
fn new_schedules_put_off_a_tick_only_once() {
    let span = |round: u32| (10 + round % 2) * SECOND;
    for pauses in [false, true] {
        assert_eq!(starts_when_reloaded(|it| Schedule::every(span(it)), pauses), [15, 27, 39]);
        assert_eq!(
            starts_when_reloaded(|it| Schedule::fixed_delay(span(it)), pauses),
            [15, 27, 39]
        );
        let fresh = |_| Schedule::from_fn(|after| Some(after + 10 * SECOND));
        assert_eq!(starts_when_reloaded(fresh, pauses), [14, 26, 38]);
    }
}

#[test]
fn a_single_run_can_be_put_off_for_ever_but_that_is_reported() {
    let rig = impatient();
    let (job, starts) = timed_job(&rig, Schedule::once_after(HOUR));
    for _ in 0..6 {
        rig.step(HOUR / 2);
        job.reschedule(Schedule::once_after(HOUR)).unwrap();
    }
    rig.settle();
    assert_eq!((starts.len(), problems(&rig)), (0, vec![JobBehind]));
    assert_contains(rig.sink.only(), &["keep putting off its run"]);
}

#[test]
fn an_owed_tick_outlasts_a_new_schedule_or_a_pause() {
    let every = |seconds: u32| Schedule::every(seconds * SECOND);
    let catching_up = |seconds| every(seconds).on_missed_ticks(MissedTicks::CatchUp);
    // With the runs and the missed ticks that the first three ticks come to.
    let cases = [
        (Some(catching_up(10)), 3, 0),
        (Some(catching_up(11)), 3, 0),
        (Some(every(11).times(1)), 2, 1),
        (None, 3, 0),
    ];
    for (schedule, runs, missed) in cases {
        let (rig, gate) = (Rig::new(1), Gate::new());
        let (job, _) = gated_job(&rig, catching_up(10), &gate);
        rig.clock.advance(10 * SECOND);
        gate.await_arrivals(1);
        rig.clock.advance(20 * SECOND);
        schedule.map_or_else(|| job.pause(), |schedule| job.reschedule(schedule).unwrap());
        job.resume();
        gate.open();
        rig.settle();
        assert_eq!((job.status().runs, job.status().missed_ticks), (runs, missed));
        rig.step(11 * SECOND);
        assert_eq!(job.status().runs, runs + 1);
    }
}

#[test]
fn a_tick_that_waits_out_its_jitter_outlasts_a_new_schedule_or_a_pause() {
    let changes: [fn(&Job); 2] =
        [Job::pause, |job| job.reschedule(Schedule::every(9 * HOUR)).unwrap()];
    for change in changes {
        let rig = Rig::new(1);
        let (job, starts) = timed_job(&rig, Schedule::every(HOUR).jitter(HOUR / 2));
        rig.step(HOUR);
        change(&job);
        rig.step(MILLISECOND);
        job.resume();
        rig.step(HOUR / 2);
        assert_eq!(starts.len(), 1);
    }
}

#[test]
fn no_call_but_a_success_resets_the_overdue_alarm() {
    fn every(hours: u32) -> Schedule {
        Schedule::every(hours * HOUR).expect_success_within(10 * SECOND)
    }
    let calls: [fn(&Job); 5] = [
        |job| job.reschedule(every(1)).unwrap(),
        |job| [2, 3].into_iter().for_each(|hours| job.reschedule(every(hours)).unwrap()),
        |job| {
            [Schedule::every(HOUR), every(1)].into_iter().for_each(|it| job.reschedule(it).unwrap())
        },
        |job| (job.pause(), job.resume()).1,
        |job| _ = job.run_now(),
    ];
    for call in calls {
        let rig = Rig::new(1);
        let job = rig.schedule("sync", every(1), fail).unwrap();
        for _ in 0..7 {
            pass_seconds(&rig, 3);
            call(&job);
        }
        rig.settle();
        assert_eq!(rig.sink.kinds().iter().filter(|&&kind| kind == JobOverdue).count(), 2);
        assert_eq!(problems(&rig), [JobOverdue]);
    }
}

#[test]
fn a_run_that_waits_long_for_its_key_is_behind_until_it_starts() {
    let daily = Schedule::every(24 * HOUR).initial_delay(SECOND);
    for schedule in [Schedule::fixed_delay(SECOND), Schedule::once_after(SECOND), daily] {
        let (rig, gate) = (impatient(), Gate::new());
        rig.task("holder").key("table").stall_after(Duration::MAX).execute(gate.task());
        gate.await_arrivals(1);
        rig.task("sync").key("table").schedule(schedule, || ()).unwrap();
        rig.clock.advance(SECOND);
        rig.clock.advance(MINUTE - SECOND);
        assert!(!problems(&rig).contains(&JobBehind));
        rig.clock.advance(SECOND);
        assert!(problems(&rig).contains(&JobBehind));
        assert_contains(rig.dump(), &["job \"sync\"", "is falling behind"]);
        (0..4).for_each(|_| rig.clock.advance(MINUTE));
        gate.open();
        rig.settle();
        let reports = rig.sink.all().into_iter().filter(|report| report.kind() == JobBehind);
        let reports = Vec::from_iter(reports);
        assert_eq!((reports.len(), problems(&rig)), (3, vec![]));
        assert_contains(&reports[2], &["has waited 240.0s"]);
    }
}

#[test]
fn a_job_that_keeps_missing_ticks_is_a_problem_until_it_is_on_time_again() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let (job, _) = gated_job(&rig, Schedule::every(SECOND), &gate);
    (0..3).for_each(|_| rig.clock.advance(SECOND));
    assert_eq!(problems(&rig), []);
    rig.clock.advance(SECOND);
    job.reschedule(Schedule::every(SECOND)).unwrap();
    assert_eq!((problems(&rig), job.status().behind), (vec![JobBehind], true));
    gate.open();
    pass_seconds(&rig, 2);
    assert_eq!(problems(&rig), []);
}
