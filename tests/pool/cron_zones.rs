//! Cron in time zones, across their transitions.

use std::path::Path;
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs, thread};

use jiff::Timestamp;
use jiff::tz::{self, TimeZone};
use steadypool::Schedule;

use crate::cron::assert_next;
use crate::schedules::{second, seconds_of};
use crate::support::*;

const DAY: i64 = 86_400;

#[test]
fn a_fixed_time_in_a_gap_runs_as_the_gap_ends() {
    let next = ["2025-03-09T07:00", "2025-03-10T06:00"];
    assert_next("0 2 * * *", "America/New_York", "2025-03-09T06:30", &next);
    let next = ["2022-03-27T01:00", "2022-03-28T00:30"];
    assert_next("30 2 * * *", "Europe/Zurich", "2022-03-27T00:59:30", &next);
    let next = ["2025-03-30T01:00", "2026-03-30T00:00"];
    assert_next("0 1 30 3 *", "Europe/Lisbon", "2024-11-15T00:00", &next);
    let next = ["2025-03-30T01:00", "2025-03-30T12:15"];
    assert_next("15,45 2,14 * * *", "Europe/Berlin", "2025-03-30T00:00", &next);
}

#[test]
fn a_fixed_time_in_an_overlap_runs_on_the_first_pass_alone() {
    let next = ["2025-10-26T00:30", "2025-10-26T02:30"];
    assert_next("30 2-3 * * *", "Europe/Berlin", "2025-10-26T00:00", &next);
    assert_next("30 2 * * *", "Europe/Berlin", "2025-10-26T01:10", &["2025-10-27T01:30"]);
}

#[test]
fn a_wildcard_follows_real_time_through_an_overlap_and_a_gap() {
    let next = ["2017-10-29T02:30", "2017-10-29T03:30"];
    assert_next("30 * * * *", "Europe/Helsinki", "2017-10-29T01:45", &next);
    let next = ["2025-10-26T01:31", "2025-10-26T01:32"];
    assert_next("* * * * *", "Europe/Berlin", "2025-10-26T01:30", &next);
    let next = ["2025-10-26T00:00", "2025-10-26T01:00", "2025-10-26T02:00"];
    assert_next("0 * * * *", "Europe/Berlin", "2025-10-25T23:30", &next);
    assert_next("*/30 2 * * *", "Europe/Berlin", "2025-03-30T00:00", &["2025-03-31T00:00"]);
}

#[test]
fn the_zone_applies_from_the_first_run_and_after_a_change_of_offset() {
    let next = ["2025-03-30T17:00", "2025-03-31T17:00"];
    assert_next("0 18 * * *", "Europe/Dublin", "2025-03-29T18:00", &next);
    let next = ["2025-10-28T00:00", "2025-10-29T00:00"];
    assert_next("0 8 * * *", "Asia/Shanghai", "2025-10-27T03:00", &next);
}

/// A change of offset, in seconds.
#[derive(Clone, Copy, Debug)]
struct Transition {
    at: i64,
    before: i64,
    after: i64,
}

/// For every zone, its largest transition from 1973 to 2037 and a seeded few of the others.
fn transitions(random: &mut fastrand::Rng) -> Vec<(String, Transition)> {
    let mut chosen = Vec::new();
    for name in tz::db().available().map(|name| name.to_string()) {
        let zone = TimeZone::get(&name).unwrap();
        let instant = |at| Timestamp::new(at, 0).unwrap();
        let offset = |at| i64::from(zone.to_offset(instant(at)).seconds());
        let times = zone.following(instant(3 * 366 * DAY)).map(|next| next.timestamp().as_second());
        let times = Vec::from_iter(times.take_while(|&at| at < 68 * 365 * DAY));
        let is_alone = |at: &i64| times.iter().filter(|&to| (to - at).abs() < 5 * DAY).count() == 1;
        let change = |at| Transition { at, before: offset(at - 1), after: offset(at) };
        let all = Vec::from_iter(times.iter().copied().filter(is_alone).map(change));
        let largest = all.iter().copied().max_by_key(|it| (it.after - it.before).abs());
        let some = random.choose_multiple(all, 4).into_iter().chain(largest);
        chosen.extend(some.map(|transition| (name.clone(), transition)));
    }
    assert!(chosen.len() > 1000, "only {} transitions", chosen.len());
    chosen
}

fn time(seconds: i64) -> SystemTime {
    second(seconds.try_into().unwrap())
}

#[test]
fn a_daily_job_runs_once_a_day_across_the_transitions_of_every_zone() {
    let mut random = fastrand::Rng::with_seed(1);
    for (zone, transition) in transitions(&mut random) {
        let Transition { at, before, after } = transition;
        // A local time in the gap or the overlap, or just beside it.
        let local = (at + random.i64(before.min(after) - 600..before.max(after) + 600)) / 60 * 60;
        let expression = format!("{} {} * * *", local / 60 % 60, local / 3600 % 24);
        let due = |local| if local - before < at { local - before } else { at.max(local - after) };
        let mut days = Vec::from_iter((-2..=2).map(|day| time(due(local + day * DAY))));
        days.dedup();
        let found = Schedule::cron(&expression, &zone).unwrap().upcoming(days[0]);
        let found = Vec::from_iter(found.take(days.len() - 1));
        assert_eq!(found, days[1..], "{expression} in {zone} at {transition:?}");
    }
}

#[test]
fn times_strictly_increase_from_any_start_near_a_transition() {
    let mut random = fastrand::Rng::with_seed(2);
    for (zone, Transition { at, .. }) in transitions(&mut random) {
        let minutes = random.choice(["*", "*/20", "0", "30", "15,45", "0-2"]).unwrap();
        let hours = random.choice(["*", "*/2", "0", "2", "1-3", "0,23"]).unwrap();
        let expression = format!("{minutes} {hours} * * *");
        let start = time(at + random.i64(-7200..7200)) + random.u32(..1000) * MILLISECOND;
        let found = Schedule::cron(&expression, &zone).unwrap().upcoming(start).take(4);
        let times = Vec::from_iter([start].into_iter().chain(found).map(seconds_of));
        // `upcoming` ends at a time that goes back, so the count matters too.
        let increases = times.len() == 5 && times.is_sorted_by(|a, b| a < b);
        assert!(increases, "{expression} in {zone}: {times:?}");
    }
}

/// Runs the calling test again with `TZDIR` set to a folder of `files`, and looks up a zone there.
fn assert_zones_work_with(files: &[&str]) {
    let test = thread::current().name().unwrap().to_owned();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test.replace(':', "_"));
    if env::var_os("TZDIR").is_some_and(|set| set == folder) {
        return assert_next("0 8 * * *", "Asia/Taipei", "2025-10-27T03:00", &["2025-10-28T00:00"]);
    }
    fs::create_dir_all(&folder).unwrap();
    files.iter().for_each(|file| fs::write(folder.join(file), "TZif").unwrap());
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args([&test, "--exact"]).env("TZDIR", folder).output().unwrap();
    assert_contains(String::from_utf8_lossy(&output.stdout), &["ok. 1 passed"]);
}

#[test]
fn zones_work_with_an_empty_system_database() {
    assert_zones_work_with(&[]);
}

#[test]
fn zones_work_with_a_system_database_that_lacks_them() {
    assert_zones_work_with(&["UTC"]);
}
