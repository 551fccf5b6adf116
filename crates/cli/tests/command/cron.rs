//! `cron`.

use crate::support::Place;

#[test]
fn lists_local_time_and_utc_across_a_change_of_offset() {
    let args =
        ["cron", "30 2 * * *", "--zone", "Europe/Berlin", "-n3", "--after=2024-03-30T00:00Z"];
    assert_eq!(
        Place::new().run(&args).exits(0).stdout,
        "Sat 2024-03-30 02:30:00 +01:00  2024-03-30T01:30:00Z\n\
         Sun 2024-03-31 03:00:00 +02:00  2024-03-31T01:00:00Z\n\
         Mon 2024-04-01 02:30:00 +02:00  2024-04-01T00:30:00Z\n"
    );
}

#[test]
fn says_what_is_wrong() {
    let cron = |expression, zone| Place::new().run(&["cron", expression, "--zone", zone]);
    cron("61 * * * *", "UTC").fails_with("bad minute field");
    cron("0 0 9 ? * 2-6", "UTC").fails_with("\"MON-FRI\" as in Quartz");
    cron("*/90 * * * *", "UTC").fails_with("@every 90m");
    cron("@daily", "Mars/Olympus").fails_with("IANA name");
    cron("0 0 0 1 1 * 2001", "UTC").fails_with("has no times left");
}

#[test]
fn reads_a_pasted_crontab_line() {
    let line = "CRON_TZ=UTC 5/30 22-2 * * friday-mon /usr/bin/backup # weekends";
    let args = ["cron", line, "--zone", "UTC", "-n2", "--after=2026-01-05T23:30Z"];
    assert_eq!(
        Place::new().run(&args).exits(0).stdout,
        "Mon 2026-01-05 23:35:00 +00:00  2026-01-05T23:35:00Z\n\
         Fri 2026-01-09 00:05:00 +00:00  2026-01-09T00:05:00Z\n"
    );
}

#[test]
fn reads_the_text_of_a_configuration() {
    let list = |text| {
        let args = ["cron", text, "--zone", "UTC", "-n1", "--after=2026-01-05T00:00Z"];
        Place::new().run(&args).exits(0).stdout.clone()
    };
    for text in ["Every 1 hour, 30 minutes", "30 1 * * * utc"] {
        assert_eq!(list(text), "Mon 2026-01-05 01:30:00 +00:00  2026-01-05T01:30:00Z\n");
    }
}
