//! What a client can see and change.

use serde_json::json;
use steadypool::{JobState, Pool, Schedule};

use super::{ask, served};
use crate::scenes::*;
use crate::support::*;

#[test]
fn dump_gives_every_pool_or_the_named_one_as_data_and_as_text() {
    served(|rig, socket| {
        let (_disk, gate) = (Pool::builder().name("disk").build().unwrap(), rig.occupy(1));
        let all = ask(socket, json!({ "command": "dump" })).unwrap();
        let mail =
            ask(socket, json!({ "command": "dump", "pool": "mail", "stacks": "none" })).unwrap();
        gate.open();

        assert_eq!(all["protocol"], 1);
        assert_eq!([&all["pools"][0]["name"], &all["pools"][1]["name"]], ["mail", "disk"]);
        assert_contains(
            all["text"].as_str().unwrap(),
            &["running task \"blocker\"", "pool \"disk\""],
        );
        assert!(all["pools"][0]["workers"][0]["stack"].is_object());
        assert_eq!(mail["pools"].as_array().unwrap().len(), 1);
        assert!(mail["pools"][0]["workers"][0]["stack"].is_null());
    });
}

#[test]
fn dump_gives_the_times_of_sampled_tasks() {
    served(|rig, socket| {
        let gate = rig.occupy(1);
        rig.clock.advance(3 * SECOND);
        gate.open();
        rig.settle();
        let reply = ask(socket, json!({ "command": "dump" })).unwrap();
        assert_eq!(reply["pools"][0]["sampled"], json!({ "count": 1, "wait": 0.0, "run": 3.0 }));
    });
}

#[test]
fn resize_changes_what_it_is_given_and_is_logged() {
    let stderr = served(|rig, socket| {
        ask(socket, json!({ "command": "resize", "max": 5, "queue_capacity": 9 })).unwrap();
        let limits = rig.limits();
        assert_eq!((limits.core_threads, limits.max_threads, limits.queue_capacity), (2, 5, 9));
    });
    assert_contains(
        stderr,
        &["\"mail\" now has core 2, max 5, queue 9, by way of the control socket"],
    );
}

#[test]
fn a_resize_that_is_wrong_or_ambiguous_changes_nothing() {
    served(|rig, socket| {
        let _disk = Pool::builder().name("disk").build().unwrap();
        for (mut request, why) in [
            (json!({ "max": 4 }), "name one of the process's 2 pools"),
            (json!({ "pool": "web", "max": 4 }), "there is no pool \"web\""),
            (json!({ "pool": "mail", "core": 9, "max": 4 }), "core_threads is 9"),
            (json!({ "pool": "mail", "core": 1, "max": -1 }), "max is -1"),
            (json!({ "pool": "mail", "max": "4" }), "must be a whole number"),
        ] {
            request["command"] = "resize".into();
            assert_contains(ask(socket, request).unwrap_err(), &[why]);
        }
        assert_eq!((rig.limits().core_threads, rig.limits().max_threads), (2, 2));
    });
}

#[test]
fn a_job_can_be_paused_resumed_and_run() {
    let stderr = served(|rig, socket| {
        let job = rig.schedule("sync", Schedule::every(HOUR), || ()).unwrap();
        let order =
            |action| ask(socket, json!({ "command": "job", "name": "sync", "action": action }));
        order("pause").unwrap();
        assert_eq!(job.status().state, JobState::Paused);
        order("resume").unwrap();
        assert_eq!(job.status().state, JobState::Active);
        order("run").unwrap();
        rig.settle();
        assert_eq!(job.status().runs, 1);
        assert_contains(order("stop").unwrap_err(), &["must be pause, resume or run"]);
    });
    assert_occurs(&stderr, "had a request on the control socket: job \"sync\"", 3);
}

#[test]
fn a_job_that_is_unknown_or_in_two_pools_is_refused() {
    served(|rig, socket| {
        let disk = Rig::with(|pool| pool.name("disk"));
        let jobs =
            [rig, &disk].map(|rig| rig.schedule("sync", Schedule::every(HOUR), || ()).unwrap());
        let pause = |name, pool: Option<&str>| {
            ask(socket, json!({ "command": "job", "action": "pause", "name": name, "pool": pool }))
        };
        assert_contains(pause("sink", None).unwrap_err(), &["no job \"sink\"", "\"sync\""]);
        assert_contains(pause("sync", None).unwrap_err(), &["2 pools have a job"]);
        pause("sync", Some("disk")).unwrap();
        assert_eq!(jobs.map(|job| job.status().state), [JobState::Active, JobState::Paused]);
    });
}

#[test]
fn names_stay_text_in_replies_and_in_the_log() {
    let stderr = served(|rig, socket| {
        rig.schedule(HOSTILE, Schedule::every(HOUR), || ()).unwrap();
        let pause = json!({ "command": "job", "action": "pause", "name": HOSTILE });
        assert_harmless(ask(socket, pause).unwrap().as_str().unwrap());
        assert_harmless(
            ask(socket, json!({ "command": "dump" })).unwrap()["text"].as_str().unwrap(),
        );
        for request in
            [json!({ "command": HOSTILE }), json!({ "command": "resize", "max": HOSTILE })]
        {
            assert_harmless(&ask(socket, request).unwrap_err());
        }
    });
    assert_contains(&stderr, &[r"\nforged"]);
    assert_harmless(&stderr);
}
