//! Cron expressions as they are pasted from crontab, Kubernetes, Quartz and Spring.

use std::time::SystemTime;

use steadypool::Schedule;

use crate::cron::{assert_next, utc};
use crate::support::*;

/// They span a change of the clocks.
fn times(expression: &str) -> Vec<SystemTime> {
    let schedule = Schedule::cron(expression, "Europe/Berlin").unwrap();
    schedule.upcoming(utc("2026-10-24T22:00")).take(40).collect()
}

#[track_caller]
fn assert_same(pairs: &[(&str, &str)]) {
    for (pasted, plain) in pairs {
        assert_eq!(times(pasted), times(plain), "{pasted:?}");
    }
}

#[track_caller]
fn assert_refused(cases: &[(&str, &[&str])]) {
    for (expression, causes) in cases {
        assert_contains(Schedule::cron(expression, "UTC").expect_err(expression), causes);
    }
}

#[test]
fn a_step_may_have_only_a_start() {
    assert_same(&[
        ("0/5 * * * *", "*/5 * * * *"),
        ("5/15 * * * *", "5,20,35,50 * * * *"),
        ("0 0 0/1 * * ?", "0 * * * *"),
        ("0 /5 * * * ?", "*/5 * * * *"),
        ("0 0 12 1/1 * ? *", "0 12 * * *"),
        ("0 0 1 feb/3 *", "0 0 1 2,5,8,11 *"),
        ("0 0 * * 1/2", "0 0 * * 1,3,5"),
        ("0 0 0 1 1 ? 2027/2", "0 0 0 1 1 * 2027-2199/2"),
        ("*/60 */24 * * *", "0 0 * * *"),
    ]);
}

#[test]
fn names_may_be_long_or_short_and_in_any_case() {
    assert_same(&[
        ("0 9 * * monday", "0 9 * * 1"),
        ("0 9 * * Tues-THURS,Sunday", "0 9 * * 0,2-4"),
        ("0 9 1 April,july,Sept *", "0 9 1 4,7,9 *"),
        ("0 0 9 ? * MON-FRI", "0 9 * * 1-5"),
        ("0 0 9 ? * friday#3", "0 9 * * 5#3"),
        ("0 0 9 ? * FriL *", "0 9 * * 5L"),
        ("0 0 9 ? * L", "0 9 * * 6"),
        ("@ANNUALLY", "0 0 1 1 *"),
        ("@midnight", "0 0 * * *"),
    ]);
}

#[test]
fn ranges_wrap_and_keep_their_step() {
    assert_same(&[
        ("0 9 * * fri-mon", "0 9 * * 0,1,5,6"),
        ("0 9 * * 7-2", "0 9 * * 0,1,2"),
        ("0 9 * * 5-7", "0 9 * * 0,5,6"),
        ("0 9 * * 0-7", "0 9 * * *"),
        ("0 9 * * sun-sun", "0 9 * * 0"),
        ("0 9 * * mon-sun/2", "0 9 * * 0,1,3,5"),
        ("0 22-2 * * *", "0 0,1,2,22,23 * * *"),
        ("0 21-5/2 * * *", "0 1-5/2,21,23 * * *"),
        ("50-10/7 * * * *", "4,50,57 * * * *"),
        ("0 0 30-2 nov-feb *", "0 0 1,2,30,31 1,2,11,12 *"),
    ]);
}

#[test]
fn days_may_be_counted_from_the_end_of_the_month() {
    let next = ["2028-01-28T09:00", "2028-02-26T09:00", "2028-03-28T09:00", "2028-04-27T09:00"];
    assert_next("0 0 9 L-3 * ?", "UTC", "2028-01-01T00:00", &next);
    let next = ["2026-01-01T00:00", "2026-03-01T00:00", "2026-05-01T00:00"];
    assert_next("0 0 L-30 * *", "UTC", "2025-12-02T00:00", &next);
    assert_next("* * * L-1 2 ?", "UTC", "2026-02-28T00:00", &["2027-02-27T00:00"]);
    assert_next("0 0 L-30 * mon", "UTC", "2026-02-01T00:00", &["2026-02-02T00:00"]);
    // The 30th of May 2026 is a Saturday, and the 15th of March a Sunday.
    assert_next("0 0 0 L-1W * ?", "UTC", "2026-05-01T00:00", &["2026-05-29T00:00"]);
    assert_next("0 0 0 lw * ?", "UTC", "2026-05-01T00:00", &["2026-05-29T00:00"]);
    assert_next("0 0 0 15W * ?", "UTC", "2026-03-01T00:00", &["2026-03-16T00:00"]);
}

#[test]
fn what_surrounds_an_expression_is_ignored() {
    for pasted in [
        "30 2 * * 1,5 # backup, at 2 * 15",
        "# m h dom mon dow\r\n30\t2 * * 1,5\r\n",
        "\"30 2 * * 1,5\" #nightly",
        "' 30 2 * * 1,5 '",
        "“30 2 * * 1,5”",
        "30 2 ? * mon, fri",
        "30 2 * * 1,5 /usr/bin/backup --all > /dev/null 2>&1",
        "30 2 * * 1,5 root cd / && run-parts --report /etc/cron.daily",
        "30 2 * * 1,5 TZ=UTC $HOME/backup",
        "CRON_TZ=Europe/Berlin 30 2 * * 1,5",
        "TZ=\"europe/berlin\"\n30 2 * * 1,5 ./backup",
        "30 2 * * 1,5 Europe/Berlin",
    ] {
        assert_same(&[(pasted, "30 2 * * 1,5")]);
    }
    assert_same(&[("@daily ~/bin/backup", "0 0 * * *")]);
}

#[test]
fn every_is_a_fixed_rate() {
    let next = ["2026-01-01T01:30", "2026-01-01T03:00"];
    assert_next("@every 1h30m", "UTC", "2026-01-01T00:00", &next);
    assert_refused(&[("@every", &["90s"]), ("@every 0s", &["90s"]), ("@every -5m", &["90s"])]);
}

#[test]
fn where_dialects_disagree_the_error_spells_each_meaning() {
    assert_refused(&[
        ("0 0 9 ? * 2-6", &["\"MON-FRI\" as in Quartz", "\"TUE-SAT\" as in crontab"]),
        ("0 15 10 ? * 6L 2030", &["\"FRIL\" as in Quartz", "\"SATL\""]),
        ("0 15 10 ? * 6#3", &["\"FRI#3\" as in Quartz"]),
        ("0 0 9 ? * MON,4", &["as names"]),
        ("0 0 9 * * */2", &["Spring", "by name"]),
        ("0 0 9 ? * MON/2", &["Spring", "by name"]),
        ("0 0 9 1-7 * MON", &["\"+MON\" for both", "five fields"]),
        ("0 18 ? * MON-FRI *", &["put \"0\" in front"]),
        ("CRON_TZ=Asia/Tokyo 0 9 * * *", &["\"Asia/Tokyo\"", "\"UTC\""]),
        ("0 9 * * * Asia/Tokyo", &["\"Asia/Tokyo\"", "\"UTC\""]),
    ]);
    assert_same(&[("0 0 9 1-7 * +MON", "0 9 * * 1#1"), ("0 0 9 * * 1-5", "0 9 * * 1-5")]);
}

#[test]
fn a_step_longer_than_its_cycle_is_refused() {
    for expression in [
        "*/90 * * * *",
        "0/61 * * * * *",
        "0 */36 * * *",
        "0 0 1-31/45 * *",
        "0 0 1 */18 *",
        "0 0 * * */14",
        "*/99999999999 * * * *",
    ] {
        assert_refused(&[(expression, &["Schedule::every"])]);
    }
}

#[test]
fn a_slip_is_not_taken_for_another_schedule() {
    assert_refused(&[
        ("* /5 * * * *", &["\"*/5\", with no space"]),
        ("0 9 * * * /2", &["\"*/2\", with no space"]),
        ("0 0 9 * * mno", &["bad day of week field"]),
        ("0 9 * * * backup", &["leave out any command"]),
        ("@daily backup", &["leave out any command"]),
        ("0 9 * * * /bin/a\n0 10 * * * /bin/b", &["one expression"]),
        ("0 9 1-5W * *", &["single day"]),
        ("0 9 * * 5#6", &["1 to 5"]),
        ("0 9 L-30 2 *", &["never comes"]),
        ("H 9 * * *", &["0 to 59"]),
    ]);
}

#[test]
fn a_star_that_crontab_and_kubernetes_read_differently_is_refused() {
    assert_refused(&[
        ("0 0 */2 * MON", &["both day fields in crontab", "\"+MON\"", "\"1-31/2\" and \"MON\""]),
        ("0 0 1-7 * */2", &["either in Kubernetes", "\"+*/2\"", "\"1-7\" and \"0-6/2\""]),
        ("0 0 */2 * */3", &["\"1-31/2\" and \"0-6/3\""]),
        ("0 0 */10,15 * 1-5", &["\"1-31/10,15\""]),
        ("0 0 1,* * MON", &["both day fields in Kubernetes", "\"1,1-31\""]),
        ("0 0 13 * 5,*", &["either in crontab"]),
    ]);
    assert_same(&[
        ("0 0 */1 * MON", "0 0 * * MON"),
        ("0 0 *,1 * MON", "0 0 * * MON"),
        ("0 0 */2 * ?", "0 0 1-31/2 * *"),
        ("0 0 * * */2", "0 0 * * 0,2,4,6"),
        ("0 0 */2 * +MON", "0 0 1-31/2 * +MON"),
        ("0 0 1,1-31 * MON", "0 0 * * *"),
    ]);
}
