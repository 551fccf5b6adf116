//! `ps`, `dump` and `health`.

use std::io;

use serde_json::Value;

use crate::service::Service;
use crate::support::{HOSTILE, Place, Ran, wait_until};

#[test]
fn names_a_hung_task_a_join_cycle_and_a_failing_job() {
    let place = Place::new();
    let service = Service::start(&place, "troubled");
    wait_until("all three are problems", || {
        let problems = place.pool("shop")["problems"].to_string();
        ["Stalled", "Deadlocked", "Errored"].iter().all(|kind| problems.contains(kind))
    });

    for (args, code) in [(&["health"][..], 1), (&["dump"], 0), (&["dump", "--signal"], 0)] {
        (place.run(args).exits(code))
            .prints(&["fetch rates", "still running", "service.rs:"])
            .prints(&["charge card", "reserve item", "deadlocked"])
            .prints(&["sync stock", "in a row", "the warehouse answered 503"]);
    }
    (place.run(&["ps"]).exits(0))
        .prints(&[&service.pid().to_string(), "shop", "4/4", "problems, not live"])
        .prints(&["mail", "healthy"]);
    assert_eq!(
        place.run(&["health", "--pool", "mail"]).exits(0).stdout,
        "pool \"mail\": healthy\n"
    );
    assert!(!place.run(&["dump", "--pool", "mail"]).exits(0).stdout.contains("shop"));
    place
        .run(&["dump", "--pool", "post"])
        .fails_with(r#"no pool "post"; there are ["mail", "shop"]"#);
}

#[test]
fn names_and_messages_stay_text() {
    let place = Place::new();
    let _service = Service::start(&place, "hostile");
    wait_until("the job is a problem", || place.run(&["health"]).code == Some(1));

    for args in [&["health"][..], &["dump"], &["job", "pause", HOSTILE]] {
        place.run(args).prints(&[r"odd\u{1b}[2J"]).is_only_text();
    }
    let json = place.run(&["dump", "--json"]).prints(&[r"\u001b[2J\u009b\u202e"]);
    json.is_only_text();
    assert_eq!(
        serde_json::from_str::<Value>(&json.stdout).unwrap()["pools"][1]["jobs"][0]["name"],
        HOSTILE
    );
}

#[test]
fn a_closed_pipe_leaves_the_exit_code_alone() {
    let place = Place::new();
    let _service = Service::start(&place, "troubled");
    wait_until("it is unhealthy", || place.run(&["health"]).code == Some(1));
    for (subcommand, code) in [("dump", 0), ("health", 1)] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        assert_eq!(Ran::of(place.command(&[subcommand]).stdout(writer)).exits(code).stderr, "");
    }
}

#[test]
fn top_needs_a_terminal() {
    Place::new().run(&["top"]).fails_with("top needs a terminal");
}
