//! The dump as JSON, which programs rely on.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};
use steadypool::{Pool, Schedule};

use crate::scenes::*;
use crate::support::*;

fn json_of(pool: &Pool) -> Value {
    serde_json::from_str(&pool.dump().to_json()).unwrap()
}

/// Checks the fields that `expected` has, at any depth.
#[track_caller]
fn assert_has(found: &Value, expected: Value) {
    let Value::Object(fields) = expected else { return assert_eq!(*found, expected) };
    for (name, value) in fields {
        assert!(found.get(&name).is_some(), "{name} is missing from {found}");
        assert_has(&found[name], value);
    }
}

#[test]
fn spans_are_seconds_moments_count_from_1970_and_no_limit_is_null() {
    let rig = Rig::with(|pool| {
        pool.name("mail").threads(2).queue_capacity(usize::MAX).keep_alive(1500 * MILLISECOND)
    });
    rig.clock.set_wall(UNIX_EPOCH + HOUR);
    let settings =
        json!({ "max_threads": 2, "keep_alive": 1.5, "queue_capacity": null, "stall_after": null });
    assert_has(
        &json_of(&rig),
        json!({ "name": "mail", "lifecycle": "running", "taken_at": 3600.0, "settings": settings, "problems": [] }),
    );
}

#[test]
fn a_stuck_pool_shows_its_tasks_its_queue_and_its_problems() {
    let (rig, gate) = (watched(2), Gate::new());
    let fetch = rig.task("fetch").submit(gate.task());
    gate.await_arrivals(1);
    rig.task("render").execute(move || fetch.join());
    await_blocked(&rig, 1);
    (0..3).for_each(|_| rig.execute(|| ()));
    rig.clock.advance(MINUTE);
    let dump = json_of(&rig);
    gate.open();

    let workers = dump["workers"].as_array().unwrap();
    let running = |name| workers.iter().find(|worker| worker["task"]["name"] == name).unwrap();
    assert_has(running("fetch"), json!({ "state": "running", "age": 60.0, "blocked_on": null }));
    assert_has(running("render"), json!({ "blocked_on": { "task": { "name": "fetch" } } }));
    assert_contains(running("fetch")["task"]["submitted_at"].as_str().unwrap(), &[file!()]);
    assert_has(&dump["queue"][0], json!({ "count": 3, "oldest": 60.0 }));
    assert_has(
        &dump["stats"],
        json!({ "submitted": 5, "running": 2, "queued": 3, "timed_out": 0 }),
    );
    let kinds = dump["problems"].as_array().unwrap().iter().map(|problem| &problem["kind"]);
    assert_eq!(Vec::from_iter(kinds), ["Stalled", "Stalled", "QueueStuck"]);
}

#[test]
fn an_inline_task_and_a_full_queue_are_named() {
    let full = Rig::with(|pool| pool.name("disk").threads(1).queue_capacity(0));
    let (gate, disk, rig) = (full.occupy(1), full.spawner(), watched(1));
    let spawner = rig.spawner();
    rig.execute(move || spawner.task("archive").submit(move || disk.execute(|| ())).join());
    wait_until("the submitter is blocked", || full.stats().blocked_submitters == 1);
    await_blocked(&rig, 1);
    let worker = json_of(&rig)["workers"][0].take();
    gate.open();
    assert_has(
        &worker,
        json!({ "task": { "name": null }, "blocked_on": { "full_queue": "disk" } }),
    );
    assert_eq!(worker["inline"][0]["name"], "archive");
}

#[test]
fn failures_and_the_workers_that_they_ended_are_listed() {
    let rig = watched(1);
    rig.task("risky").execute(|| panic!("boom"));
    let held = rig.task("load").submit(|| Err::<(), _>(anyhow::anyhow!("inner").context("outer")));
    rig.settle();
    rig.step(2 * SECOND);
    let dump = json_of(&rig);
    held.join().unwrap_err();

    assert_has(&dump["workers"][0], json!({ "name": "mail-2", "state": "waiting", "stack": null }));
    assert_has(&dump["workers"][1], json!({ "name": "mail-1", "state": "terminated", "ago": 2.0 }));
    assert_has(
        &dump["recent_failures"][0],
        json!({ "kind": "Panicked", "task": "risky", "worker": "mail-1", "message": "boom", "ago": 2.0 }),
    );
    assert_contains(dump["recent_failures"][0]["panicked_at"].as_str().unwrap(), &[file!()]);
    assert_has(
        &dump["unread_failures"][0],
        json!({ "kind": "Errored", "task": "load", "message": "outer", "causes": ["inner"] }),
    );
}

#[test]
fn a_job_shows_its_counts_its_times_and_its_last_failure() {
    let rig = watched(1);
    rig.clock.set_wall(UNIX_EPOCH);
    rig.schedule("sync", Schedule::every(10 * SECOND), fail).unwrap();
    rig.step(10 * SECOND);
    let expected = json!({
        "name": "sync", "state": "active", "runs": 1, "failures": 1, "failures_in_a_row": 1,
        "last_start": 10.0, "last_success": null, "next_run": 20.0,
        "last_failure": { "message": "no route" },
    });
    assert_has(&json_of(&rig)["jobs"][0], expected);
}

#[test]
fn hostile_text_is_escaped_on_one_line_and_parses_back_unchanged() {
    let rig = watched(1);
    rig.task(HOSTILE).execute(|| Err::<(), _>(HOSTILE));
    rig.settle();
    let line = rig.dump().to_json();
    assert_harmless(&line);
    assert_eq!(line.lines().count(), 1);
    assert_has(
        &json_of(&rig)["recent_failures"][0],
        json!({ "task": HOSTILE, "message": HOSTILE }),
    );
}

#[cfg(feature = "serde")]
#[test]
fn serializing_a_dump_gives_the_same_json() {
    let rig = watched(1);
    rig.execute(fail);
    rig.settle();
    let dump = rig.dump();
    assert_eq!(serde_json::to_string(&dump).unwrap(), dump.to_json());
}

#[test]
fn a_long_line_for_the_command_is_not_clipped() {
    let line = "x".repeat(100_000);
    assert_eq!(steadypool::json::text(&line).to_string(), line);
}
