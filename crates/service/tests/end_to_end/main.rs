//! The service as its clients and its operator see it.

#![cfg(unix)]

mod background;
mod service;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use serde_json::Value;
use service::{Client, PATIENCE, Service, wait_for};

const WORKERS: usize = 4;
const QUEUE: usize = 64;
const QUEUE_DEPTH: &str = "steadypool_queue_depth";

/// How many failures of `kind` the log accounts for, in full or in a folded count.
fn failures_logged(log: &[Value], kind: &str) -> u64 {
    let folded =
        |event: &Value| event["message"].as_str()?.split_once(" more fail")?.0.parse().ok();
    log.iter().filter(|event| event["kind"] == kind).map(|event| folded(event).unwrap_or(1)).sum()
}

/// Checks the log of a service that has exited against the pool's own counters.
#[track_caller]
fn assert_each_failure_logged_once(service: &Service) {
    let (log, stopped) = (service.log(), service.await_event("stopped"));
    for kind in ["Errored", "Rejected", "Abandoned"] {
        let counted = &stopped[format!("stats.{}", kind.to_lowercase())];
        assert_eq!(Some(failures_logged(&log, kind)), counted.as_u64(), "{kind}");
    }
}

fn post_many(service: &Service, count: usize) -> Vec<(String, Client)> {
    let post = |title: String| (title.clone(), service.post(&title).unwrap());
    (0..count).map(|number| format!("note-{number}")).map(post).collect()
}

#[test]
fn it_serves_notes_a_cached_count_health_and_metrics() {
    let mut service = Service::start(PATIENCE);
    assert_eq!(service.get("/notes/a").0, 404);
    assert_eq!(service.post("a").unwrap().status(), Some(201));
    assert_eq!(service.post("a").unwrap().status(), Some(409));
    assert_eq!(service.get("/notes/a"), (200, "text of a".to_owned()));
    assert_eq!(service.get("/health"), (200, "healthy".to_owned()));
    wait_for("the cache to be refreshed", || (service.get("/count").1 == "1").then_some(()));
    service.await_metric(r#"steadypool_tasks_total{pool="db",outcome="errored"}"#, 1);

    service.terminate();
    assert!(service.await_exit().success());
    let report = service.await_event("stopped")["report"].to_string();
    assert!(report.contains("every task finished") && report.contains("vacuum"), "{report}");
}

#[test]
fn a_broken_database_shows_in_answers_in_health_and_in_the_log() {
    let service = Service::start(PATIENCE);
    service.database().execute_batch("ALTER TABLE notes RENAME TO lost").unwrap();
    assert_eq!(service.post("a").unwrap().status(), Some(500));
    let (_, why) = wait_for("ill health", || Some(service.get("/health")).filter(|it| it.0 == 503));
    assert!(why.contains("refresh count") && why.contains("no such table"), "{why}");
    let log = service.log();
    let report = log.iter().find(|event| event["task"] == "refresh count").unwrap();
    assert_eq!(report["span"], serde_json::json!({ "name": "job", "task": "refresh count" }));
    assert_eq!([service.get("/live").0, service.get("/ready").0], [200, 200]);

    service.database().execute_batch("ALTER TABLE lost RENAME TO notes").unwrap();
    wait_for("the job to recover", || (service.get("/health").0 == 200).then_some(()));
}

#[test]
fn a_full_pool_answers_503_and_stores_only_what_it_acknowledged() {
    const TOO_MANY: usize = 20;
    let mut service = Service::start(PATIENCE);
    let held = service.hold_writes();
    let clients = post_many(&service, WORKERS + QUEUE + TOO_MANY);
    service.await_metric(r#"steadypool_tasks_total{pool="db",outcome="rejected"}"#, TOO_MANY);
    drop(held);

    let mut acknowledged = BTreeSet::new();
    for (title, client) in clients {
        match client.status() {
            Some(201) => drop(acknowledged.insert(title)),
            status => assert_eq!(status, Some(503)),
        }
    }
    // A run of a job may have taken a place.
    assert!((QUEUE..=WORKERS + QUEUE).contains(&acknowledged.len()), "{acknowledged:?}");
    service.terminate();
    assert!(service.await_exit().success());
    assert_eq!(service.stored(), acknowledged);
    assert_each_failure_logged_once(&service);
}

#[test]
fn the_drain_finishes_the_queue_and_logs_a_failure_whose_client_has_gone() {
    let mut service = Service::start(PATIENCE);
    assert_eq!(service.post("taken").unwrap().status(), Some(201));
    let held = service.hold_writes();
    let staying = post_many(&service, 10);
    let leaving = ["taken", "orphan"].map(|title| service.post(title).unwrap());
    await_submitted(&service, staying.len() + leaving.len());
    leaving.into_iter().for_each(Client::hang_up);

    service.terminate();
    service.await_event("draining");
    drop(held);
    staying.into_iter().for_each(|(_, client)| assert_eq!(client.status(), Some(201)));
    assert!(service.await_exit().success());

    assert_eq!(service.stored().len(), 12);
    let log = service.log();
    let reports: Vec<_> = log.iter().filter(|event| event["kind"] == "Errored").collect();
    let [report] = reports[..] else { panic!("expected one report: {reports:#?}") };
    assert_eq!(report["target"], "steadypool");
    assert_eq!(report["span"]["title"], "taken");
    let message = report["message"].as_str().unwrap();
    assert!(message.contains("UNIQUE constraint") && message.contains("routes.rs"), "{message}");
}

#[test]
fn an_upload_that_ends_well_after_sigterm_is_stored() {
    const TEXT: &str = "text of slow";
    let mut service = Service::start(PATIENCE);
    let client = service.begin_upload("slow", TEXT.len());
    service.terminate();
    service.await_event("draining");
    client.assert_unanswered_for(Duration::from_millis(300));
    assert_eq!(client.end_upload(TEXT).status(), Some(201));
    assert!(service.await_exit().success());
    assert_eq!(service.await_event("stopped")["stats.rejected"], 0);
    assert!(service.stored().contains("slow"));
}

/// Waits until the pool has all of `writes`, which are held, and more than it has workers.
fn await_submitted(service: &Service, writes: usize) {
    // Once no worker is free, one run of each of the two frequent jobs gets stuck in the queue too.
    service.await_metric(QUEUE_DEPTH, writes - WORKERS + 2);
}

#[test]
fn the_drain_ends_at_its_deadline_and_names_what_was_left() {
    let mut service = Service::start(Duration::from_secs(1));
    let _held = service.hold_writes();
    let clients = post_many(&service, 10);
    await_submitted(&service, clients.len());

    service.terminate();
    assert_eq!(service.await_exit().code(), Some(1));
    for (_, client) in clients {
        assert!(matches!(client.status(), None | Some(503)));
    }
    let log = service.log();
    assert_eq!(failures_logged(&log, "Stalled"), WORKERS as u64);
    assert!(failures_logged(&log, "Abandoned") >= (10 - WORKERS) as u64);
    let report = service.await_event("stopped")["report"].to_string();
    assert!(report.contains(r#"still running: task \"add note\""#), "{report}");
    assert_each_failure_logged_once(&service);
}

#[test]
fn sigterm_under_load_loses_no_acknowledged_write_and_no_failure() {
    const CLIENTS: usize = 16;
    const REQUESTS: usize = 2000;
    let mut service = Service::start(PATIENCE);
    assert_eq!(service.post("taken").unwrap().status(), Some(201));

    let (next, answers) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let request = |number: usize| -> std::io::Result<()> {
        if number == REQUESTS / 2 {
            service.terminate();
        }
        let fresh = format!("note-{number}");
        let title = if number.is_multiple_of(3) { "taken" } else { &fresh };
        match number % 7 {
            0 => drop(service.send(&format!("POST /notes/{title}"), "half", 4)?),
            1 | 2 => {
                // Hangs up a round trip later, which is before, during or after its task.
                let _leaving = service.post(title)?;
                service.send("GET /count", "", 0)?.answer();
            }
            _ => {
                let status = service.post(title)?.status();
                assert!(status.is_some() || next.load(SeqCst) > REQUESTS / 2, "no answer");
                answers.lock().unwrap().push((title.to_owned(), status));
            }
        }
        Ok(())
    };
    let client = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, SeqCst));
        let outcome = numbers.take_while(|&number| number < REQUESTS).try_for_each(request);
        assert!(outcome.is_ok() || next.load(SeqCst) > REQUESTS / 2, "{outcome:?}");
    };
    thread::scope(|scope| (0..CLIENTS).for_each(|_| drop(scope.spawn(client))));
    assert!(service.await_exit().success());

    let (stored, log) = (service.stored(), service.log());
    let (mut created, mut conflicts) = (0, 0);
    for (title, status) in answers.into_inner().unwrap() {
        match (title.as_str(), status) {
            ("taken", Some(409)) => conflicts += 1,
            ("taken", status) => assert!(matches!(status, None | Some(503)), "{status:?}"),
            (_, Some(201)) => {
                assert!(stored.contains(&title), "{title} was acknowledged and lost");
                created += 1;
            }
            (_, None | Some(503)) => assert!(!stored.contains(&title), "{title} got no 201"),
            (_, status) => panic!("{title} got {status:?}"),
        }
    }
    assert!(created > 0 && conflicts > 0);
    assert!(failures_logged(&log, "Errored") >= conflicts);
    assert_each_failure_logged_once(&service);
    let unread = log.iter().filter(|event| event["target"] == "steadypool");
    let unread = failures_logged(&unread.cloned().collect::<Vec<_>>(), "Errored");
    println!("{created} writes acknowledged, {conflicts} conflicts answered, {unread} unread");
}
