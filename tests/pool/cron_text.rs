//! Schedules from text, as people type it and as files save it.

use std::time::{Duration, SystemTime};

use steadypool::{ErrorKind, Schedule};

use crate::cron::utc;
use crate::support::*;

fn times(schedule: &Schedule) -> Vec<SystemTime> {
    schedule.upcoming(utc("2026-03-27T12:00")).take(4).collect()
}

#[track_caller]
fn assert_all_mean(schedule: Schedule, texts: &[&str]) {
    for text in texts {
        let saved = [
            text.to_string(),
            format!("\u{feff}{text}\r\n"),
            format!("  \"{text}\"\t# as agreed"),
            format!("# nightly\n\n“{text}”\n"),
            text.replace(' ', "\u{a0} "),
        ];
        for text in saved {
            let parsed = text.parse().unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(times(&parsed), times(&schedule), "{text:?}");
        }
    }
}

#[test]
fn a_period_has_many_spellings() {
    let texts = [
        "every 1h 30m",
        "@every 1h30m",
        "Every 90 Minutes",
        "EVERY 1H 30M",
        "every 1 hour and 30 minutes",
        "every 1h, 30min",
        "every 1.5h",
        "every 1,5 hours",
        "every 5400s",
        "every 01:30:00",
        "every PT1H30M",
        "every 90m UTC",
    ];
    assert_all_mean(Schedule::every(HOUR * 3 / 2), &texts);
    assert_all_mean(Schedule::every(HOUR), &["every hour"]);
    assert_all_mean(Schedule::every(168 * HOUR), &["every week", "every 7d", "every 6 days 24h"]);
    assert_all_mean(Schedule::every(Duration::from_millis(250)), &["every 250ms"]);
}

#[test]
fn a_cron_expression_brings_its_zone() {
    let texts = [
        "30 2 * * * Europe/Berlin",
        "30 02 * * * europe/berlin",
        "0 30 2 * * ? Europe/Berlin",
        "30 2 * * * Europe/Berlin /usr/bin/backup --all",
        "CRON_TZ=Europe/Berlin 30 2 * * *",
        "cron_tz='Europe/Berlin'\n30 2 * * * /usr/bin/backup",
        "TZ=Europe/Berlin 30 2 * * * Europe/Berlin",
    ];
    assert_all_mean(Schedule::cron("30 2 * * *", "Europe/Berlin").unwrap(), &texts);
    assert_all_mean(Schedule::cron("0 0 * * *", "UTC").unwrap(), &["@daily UTC", "TZ=utc @DAILY"]);
}

#[test]
fn an_error_names_the_cause() {
    for (text, cause) in [
        ("", "must be a period such as"),
        ("nightly", "must be a period such as"),
        ("90s", "needs \"every\" in front"),
        ("every", "needs a period"),
        ("every 90", "has no unit"),
        ("every 0s", "more than zero"),
        ("every 5m ago", "more than zero"),
        ("every 1 month", "vary in length"),
        ("every 1M", "minutes or months"),
        ("every 1,000 s", "thousands or a fraction"),
        ("every day at 3", "\"at\" is no unit"),
        ("every Monday", "\"monday\" is no unit"),
        ("every 5 minuets", "\"minuets\" is no unit"),
        ("every 30m 1h", "from largest to smallest"),
        ("every 5m\nevery 6m", "needs a period"),
        ("every 99999999999999999999h", "needs a period"),
        ("every 5\u{1b}[2Jm", "needs a period"),
        ("30 2 * * *", "has no time zone"),
        ("0 30 2 * * MON", "has no time zone"),
        ("@daily", "has no time zone"),
        ("0 0 * * 0 Europe/Berln", "ends in \"Europe/Berln\""),
        ("0 9 * * * America/New York", "ends in \"America/New York\""),
        ("0 0 9 * * MON Pacific Standard Time", "ends in \"Pacific Standard Time\""),
        ("30 2 * * * CEST", "ends in \"CEST\""),
        ("30 2 * * * +02:00", "ends in \"+02:00\""),
        ("CRON_TZ=Mars/Olympus @daily", "the time zone is \"Mars/Olympus\""),
        ("TZ=UTC 30 2 * * * Asia/Tokyo", "two time zones"),
        ("30 2 * * * UTC echo hi", "has \"echo hi\" after its time zone"),
        ("61 2 * * * UTC", "bad minute field"),
        ("30 2 * * UTC", "has 4 fields"),
    ] {
        let error = text.parse::<Schedule>().expect_err(text);
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_contains(&error, &[cause]);
        assert!(!error.to_string().contains(char::is_control), "{error:?}");
    }
}

#[cfg(unix)]
fn set_system_zone(name: &str) {
    // SAFETY: in this child process, no other thread reads the environment.
    unsafe { std::env::set_var("TZ", name) };
}

#[test]
#[cfg(unix)]
fn local_is_the_zone_of_the_system() {
    in_child(|| {
        set_system_zone("Asia/Tokyo");
        let tokyo = Schedule::cron("30 2 * * *", "Asia/Tokyo").unwrap();
        assert_eq!(times(&Schedule::cron("30 2 * * *", "local").unwrap()), times(&tokyo));
        assert_all_mean(tokyo, &["30 2 * * * local", "CRON_TZ=Local 30 2 * * *"]);
    });
}

#[test]
#[cfg(unix)]
fn an_unknown_local_zone_is_not_taken_for_utc() {
    in_child(|| {
        set_system_zone("Mars/Olympus");
        let error = "30 2 * * * local".parse::<Schedule>().unwrap_err();
        assert_contains(error, &["the local time zone is unknown"]);
    });
}

#[test]
#[cfg(feature = "serde")]
fn it_is_deserialized_from_a_string() {
    let read = |json: &str| serde_json::from_reader::<_, Schedule>(json.as_bytes());
    assert_eq!(times(&read(r#""every\t1h""#).unwrap()), times(&Schedule::every(HOUR)));
    assert_contains(read(r#""@daily""#).unwrap_err(), &["has no time zone", "line 1"]);
    assert_contains(read("90").unwrap_err(), &["expected a period such as"]);
}
