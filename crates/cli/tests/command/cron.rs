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
    cron("@daily", "Mars/Olympus").fails_with("IANA name");
    cron("0 0 0 1 1 * 2001", "UTC").fails_with("has no times left");
}
