//! The cron dialect, and what is said about a bad expression.

use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use steadypool::Schedule;

use crate::support::*;

/// Reads a UTC time such as `2026-01-05T17:00`, with or without seconds.
pub fn utc(time: &str) -> SystemTime {
    format!("{time}Z").parse::<Timestamp>().unwrap().try_into().unwrap()
}

#[track_caller]
pub fn assert_next(expression: &str, zone: &str, start: &str, next: &[&str]) {
    let show = |time| Timestamp::try_from(time).unwrap();
    let found = Schedule::cron(expression, zone).unwrap().upcoming(utc(start)).take(next.len());
    let expected = Vec::from_iter(next.iter().map(|time| show(utc(time))));
    assert_eq!(Vec::from_iter(found.map(show)), expected, "{expression} in {zone}");
}

/// The days of January 2026, which begins on a Thursday, on which `expression` runs.
fn january_days(expression: &str) -> Vec<u64> {
    let (start, end) = (utc("2025-12-31T23:59:59"), utc("2026-01-31T23:59"));
    let times = Schedule::cron(expression, "UTC").unwrap().until(end).upcoming(start);
    times.map(|time| time.duration_since(start).unwrap().as_secs() / 86_400 + 1).collect()
}

#[test]
fn weekdays_count_from_monday_and_sunday_is_both_0_and_7() {
    let next = ["2026-05-07T23:00", "2026-05-10T23:00"];
    assert_next("0 7 * * 1-5", "Asia/Taipei", "2026-05-07T22:00", &next);
    for sunday in ["0 0 * * 0", "0 0 * * 7"] {
        assert_next(sunday, "UTC", "2026-08-01T00:00", &["2026-08-02T00:00"]);
    }
}

#[test]
fn either_of_two_restricted_day_fields_is_enough() {
    assert_eq!(january_days("0 0 13 * 5"), [2, 9, 13, 16, 23, 30]);
    assert_eq!(january_days("0 0 1-31/10 * 5"), [1, 2, 9, 11, 16, 21, 23, 30, 31]);
}

#[test]
fn both_day_fields_must_match_after_a_plus_or_if_one_is_a_star() {
    assert_eq!(january_days("0 0 */2 * +5"), [9, 23]);
    assert_eq!(january_days("0 0 0 */2 * 5"), [9, 23]);
    assert_eq!(january_days("0 0 1-7 * +*/2"), [1, 3, 4, 6]);
    assert_eq!(january_days("0 0 */10 * *"), [1, 11, 21, 31]);
}

#[test]
fn seconds_years_last_days_and_nth_weekdays_work() {
    let next = ["2026-01-01T00:00:20", "2026-01-01T00:00:40"];
    assert_next("*/20 * * * * *", "UTC", "2026-01-01T00:00:00.5", &next);
    assert_next("0 0 0 1 1 * 2030", "UTC", "2026-01-01T00:00", &["2030-01-01T00:00"]);
    assert_eq!(["0 0 L * *", "0 0 * * 5#2", "0 0 * * 5L"].map(january_days), [[31], [9], [30]]);
}

#[test]
fn rare_dates_are_found() {
    assert_next("0 0 31 4,5 *", "UTC", "2029-03-26T09:22:30", &["2029-05-31T00:00"]);
    assert_next("0 9 29 2 *", "UTC", "2016-02-29T09:00", &["2020-02-29T09:00"]);
    assert_next("0 9 29 2 *", "UTC", "2096-02-29T09:00", &["2104-02-29T09:00"]);
}

#[test]
fn an_expression_as_people_type_it_gives_the_times_of_a_clean_one() {
    let times = |expression, zone| {
        let schedule = Schedule::cron(expression, zone).unwrap();
        Vec::from_iter(schedule.upcoming(utc("2026-01-01T00:00")).take(10))
    };
    for (typed, clean) in [
        ("  30   2\t*\t* 1-5 ", "30 2 * * 1-5"),
        ("30 2 * * 1-5\r\n", "30 2 * * 1-5"),
        ("\u{feff}30\u{a0}2 * * 1-5\n", "30 2 * * 1-5"),
        ("05 02 * * mon-fri", "5 2 * * 1-5"),
        ("0 0 * Jan,JUL Sat-sun", "0 0 * 1,7 0,6"),
        ("0 0 ? * MON", "0 0 * * 1"),
        ("@hourly", "0 * * * *"),
        (" @Daily\n", "0 0 * * *"),
        ("@weekly", "0 0 * * 0"),
        ("@monthly", "0 0 1 * *"),
        ("@yearly", "0 0 1 1 *"),
    ] {
        assert_eq!(times(typed, " europe/berlin\n"), times(clean, "Europe/Berlin"), "{typed:?}");
    }
}

#[test]
fn a_bad_expression_is_refused_with_the_cause() {
    for (expression, cause) in [
        ("", "has 0 fields, but needs 5"),
        ("* * * *", "has 4 fields, but needs 5"),
        ("0 0 0 * * * * *", "has 8 fields"),
        ("60 * * * * *", "bad second field, \"60\""),
        ("60 * * * *", "bad minute field, \"60\""),
        ("*/0 * * * *", "bad minute field, \"*/0\""),
        ("0 24 * * *", "bad hour field, \"24\""),
        ("0 5-25 * * *", "bad hour field, \"5-25\""),
        ("0 0 0 * *", "bad day of month field, \"0\""),
        ("0 0 * 13 *", "bad month field, \"13\""),
        ("0 0 * * 8", "bad day of week field, \"8\""),
        ("0 0 * * mön", "bad day of week field, \"mön\""),
        ("0 0 0 * * * soon", "bad year field, \"soon\""),
        ("@reboot", "@hourly, @daily"),
        ("0 0 30 2 *", "a date that never comes"),
        ("0 0 31 4,6 *", "a date that never comes"),
    ] {
        let error = Schedule::cron(expression, "UTC").expect_err(expression);
        assert_contains(error, &[&format!("{expression:?}"), cause]);
    }
}

#[test]
fn an_unknown_zone_is_refused_by_name() {
    for zone in ["Europe/Berln", "", "+02:00", "Etc/Unknown"] {
        let error = Schedule::cron("@daily", zone).expect_err(zone);
        assert_contains(error, &["time zone", &format!("{zone:?}"), "IANA"]);
    }
}

#[test]
fn a_year_that_has_passed_is_refused_when_the_job_is_scheduled() {
    let past = Schedule::cron("0 0 0 1 1 * 1999", "UTC").unwrap();
    assert_eq!(past.upcoming(UNIX_EPOCH).count(), 1);
    let error = Rig::new(1).schedule("party", past, || ()).unwrap_err();
    assert_contains(error, &["no time in the future"]);
}
