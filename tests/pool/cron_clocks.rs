//! Cron jobs while the wall clock steps, drifts or passes through a year.

use std::time::SystemTime;

use steadypool::{FailureKind::JobStopped, Job, Schedule, current_run};

use crate::cron::utc;
use crate::jobs::pass_seconds;
use crate::schedules::rig_at;
use crate::support::*;

fn today(time: &str) -> SystemTime {
    utc(&format!("2026-01-05T{time}"))
}

/// Schedules a job that logs the time for which each run was due.
fn cron_job(rig: &Rig, expression: &str, zone: &str) -> (Job, Log<SystemTime>) {
    let (schedule, runs) = (Schedule::cron(expression, zone).unwrap(), Log::new());
    let log = runs.clone();
    let run = move || log.push(current_run().unwrap().scheduled_at());
    (rig.schedule(expression.to_owned(), schedule, run).unwrap(), runs)
}

#[test]
fn after_a_large_step_back_a_wildcard_follows_the_clock_and_a_fixed_time_does_not_repeat() {
    let rig = rig_at(today("16:59:59"));
    let (_, minutely) = cron_job(&rig, "* * * * *", "UTC");
    let (daily, _) = cron_job(&rig, "0 17 * * *", "UTC");
    rig.step(SECOND);
    rig.clock.set_wall(today("15:01:10"));
    pass_seconds(&rig, 110);
    assert_eq!(minutely.all(), ["17:00", "15:02", "15:03"].map(today));
    rig.step(3 * HOUR);
    assert_eq!((daily.status().runs, daily.status().next_run), (1, Some(utc("2026-01-06T17:00"))));
}

#[test]
fn a_small_step_back_repeats_nothing() {
    let rig = rig_at(today("16:59:59"));
    let runs = ["* * * * *", "0 17 * * *"].map(|expression| cron_job(&rig, expression, "UTC").1);
    pass_seconds(&rig, 2);
    rig.clock.set_wall(today("16:59:58"));
    pass_seconds(&rig, 10);
    assert_eq!(runs.map(|runs| runs.only()), [today("17:00"); 2]);
}

#[test]
fn a_clock_that_was_wrong_by_a_year_does_not_silence_a_job_for_one() {
    let rig = rig_at(today("08:00"));
    let (job, _) = cron_job(&rig, "0 9 * * *", "UTC");
    rig.clock.set_wall(utc("2027-01-05T08:00"));
    rig.settle();
    rig.clock.set_wall(today("08:01"));
    assert_eq!((job.status().runs, job.status().next_run), (1, Some(today("09:00"))));
}

#[test]
fn after_a_suspend_a_run_that_is_still_ahead_is_on_time() {
    let rig = rig_at(today("08:00"));
    let (_, runs) = cron_job(&rig, "0 9 * * *", "UTC");
    rig.clock.set_wall(today("08:59"));
    rig.step(59 * SECOND);
    assert_eq!(runs.len(), 0);
    rig.step(SECOND);
    assert_eq!(runs.all(), [today("09:00")]);
}

#[test]
fn after_a_suspend_a_run_that_was_missed_is_made_up_once() {
    let rig = rig_at(today("08:00"));
    let (job, runs) = cron_job(&rig, "0 9 * * *", "UTC");
    rig.clock.set_wall(today("09:30"));
    rig.settle();
    assert_eq!((runs.only(), job.status().last_lateness), (today("09:00"), HOUR / 2));
    assert_eq!(job.status().next_run, Some(utc("2026-01-06T09:00")));
}

#[test]
fn a_wall_clock_that_lags_makes_no_run_early_or_double() {
    let rig = rig_at(today("18:00"));
    let (job, runs) = cron_job(&rig, "0 * * * *", "UTC");
    rig.step(HOUR / 2);
    rig.clock.set_wall(today("18:29:58"));
    rig.step(HOUR / 2);
    assert_eq!(runs.len(), 0);
    pass_seconds(&rig, 5);
    assert_eq!((runs.only(), job.status().next_run), (today("19:00"), Some(today("20:00"))));
}

#[test]
fn a_job_whose_years_run_out_is_reported_after_its_last_run() {
    let rig = rig_at(today("08:00"));
    let (_, runs) = cron_job(&rig, "0 0 9 5 1 * 2026", "UTC");
    rig.step(HOUR);
    assert_eq!((runs.only(), rig.sink.only().kind()), (today("09:00"), JobStopped));
}

#[test]
fn a_year_on_the_manual_clock_gives_each_upcoming_time_one_run() {
    let start = utc("2026-01-01T00:00");
    let rig = rig_at(start);
    let (job, runs) = cron_job(&rig, "30 2 * * *", "Europe/Berlin");
    (0..365 * 4).for_each(|_| rig.step(6 * HOUR));
    let upcoming = Schedule::cron("30 2 * * *", "Europe/Berlin").unwrap().upcoming(start);
    assert_eq!(runs.all(), Vec::from_iter(upcoming.take(365)));
    assert_eq!((job.status().missed_ticks, rig.sink.len()), (0, 0));
}
