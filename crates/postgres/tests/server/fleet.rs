//! What an operator does to the jobs of all replicas.

use std::time::{Duration, SystemTime};

use steadypool::Schedule;
use steadypool::store::{JobStore, Record, RunOutcome};
use steadypool_postgres::PostgresStore;

use crate::support::{Gate, HOUR, Node, Server, assert_contains, hourly, store, tick};

fn record(store: &mut PostgresStore, key: &str) -> Record {
    store.read(&[key]).unwrap().remove(0)
}

fn names(store: &mut PostgresStore) -> Vec<String> {
    store.jobs().unwrap().into_iter().map(|job| job.name).collect()
}

/// As if every replica had been down for a week.
fn pass_a_week(server: &Server) {
    server.pass_hours(7 * 24);
    let back = |column| format!("{column} = {column} - interval '7 days'");
    let times = ["created_at", "seen_at", "retired_at"].map(back).join(", ");
    server.run(&format!("UPDATE steadypool_jobs SET {times}"));
}

#[test]
fn a_pause_and_its_end_each_change_the_record_once() {
    let server = Server::new();
    server.neglect(hourly(), 3);
    let mut store = store(&server.url());
    let before = record(&mut store, "sync");
    assert!(!store.resume(None, "sync").unwrap().was_paused);
    assert_eq!(Record { now: before.now, ..record(&mut store, "sync") }, before);

    assert!(store.pause(None, "sync").unwrap());
    let paused = record(&mut store, "sync");
    assert!(paused.paused_at >= Some(before.now) && paused.version > before.version);
    assert!(!store.pause(None, "sync").unwrap());
    assert_eq!(Record { now: paused.now, ..record(&mut store, "sync") }, paused);

    assert!(store.resume(None, "sync").unwrap().was_paused);
    let Record { paused_at, version, cursor, .. } = record(&mut store, "sync");
    assert!(paused_at.is_none() && version > paused.version && cursor.through >= paused.now);
    assert_eq!((cursor.next_due, cursor.missed), (before.cursor.next_due, before.cursor.missed));
}

#[test]
fn a_one_off_job_that_came_due_in_a_pause_runs_after_it() {
    let server = Server::new();
    let mut store = store(&server.url());
    store.read(&["sync"]).unwrap();
    store.pause(None, "sync").unwrap();
    let node = Node::new(&server, "a");
    node.share(Schedule::once_at(tick(0)));
    assert!(node.ticks().is_empty());

    assert!(store.resume(None, "sync").unwrap().was_paused);
    node.look();
    assert_eq!((node.ticks(), node.kinds()), (vec![tick(0)], vec![]));
}

#[test]
fn a_job_is_found_only_in_its_own_namespace() {
    let server = Server::new();
    let mut store = store(&server.url());
    store.read(&["billing\u{1f}sync", "mail\u{1f}sync"]).unwrap();
    store.pause(Some("billing"), "sync").unwrap();
    assert!(record(&mut store, "billing\u{1f}sync").paused_at.is_some());
    assert!(record(&mut store, "mail\u{1f}sync").paused_at.is_none());

    let refusals = [
        store.pause(None, "sync").unwrap_err(),
        store.resume(None, "sync").unwrap_err(),
        store.forget(None, "sync").unwrap_err(),
        store.runs(None, "sync").unwrap_err(),
    ];
    for refusal in refusals {
        assert_contains(refusal, &[r#"no shared job "sync" in the default"#, r#"pace "billing""#]);
    }
    assert_contains(store.pause(None, "mail\u{1f}sync").unwrap_err(), &[r"mail\u{1f}sync"]);
    assert_eq!(names(&mut store), ["sync", "sync"]);
}

#[test]
fn an_operator_on_the_wrong_database_makes_no_tables() {
    let server = Server::new();
    let error = store(&server.url()).jobs().unwrap_err();
    assert_contains(error, &["no steadypool tables in the schema public"]);
    assert_eq!(server.column::<bool>("SELECT to_regclass('steadypool_jobs') IS NULL"), [true]);
}

#[test]
fn a_running_job_is_in_the_history_and_is_neither_forgotten_nor_retired() {
    let (server, gate) = (Server::new(), Gate::default());
    server.neglect(hourly(), 1);
    let (node, mut store) = (Node::new(&server, "a"), store(&server.url()));
    let listed_before = store.jobs().unwrap();
    node.begin(hourly(), gate.task());
    let listed = store.jobs().unwrap();
    assert!(listed[0].is_running() && !listed[0].is_unseen_for(Duration::ZERO));
    assert_eq!(store.runs(None, "sync").unwrap()[0].outcome, None);
    assert_contains(store.forget(None, "sync").unwrap_err(), &["under way", "not forgotten"]);
    assert_eq!(store.retire(&listed).unwrap() + store.retire(&listed_before).unwrap(), 0);

    gate.open();
    node.leave();
    let [run] = &store.runs(None, "sync").unwrap()[..] else { panic!("one run") };
    assert_eq!((run.number, &*run.replica, run.scheduled_at), (1, "a", tick(0)));
    assert_eq!(run.outcome, Some(RunOutcome::Succeeded));
    store.forget(None, "sync").unwrap();
    assert_eq!((names(&mut store), server.history()), (vec![], vec![]));
}

#[test]
fn a_look_is_noted_only_when_the_last_note_is_old() {
    let server = Server::new();
    let mut store = store(&server.url());
    store.read(&["kept", "dropped"]).unwrap();
    pass_a_week(&server);
    store.read(&["kept"]).unwrap();
    let writes = || server.column::<String>("SELECT xmin::text FROM steadypool_jobs ORDER BY name");
    let before = writes();
    store.read(&["kept"]).unwrap();
    assert_eq!(writes(), before);

    let jobs = store.jobs().unwrap();
    let unseen = Vec::from_iter(jobs.iter().map(|job| (&*job.name, job.is_unseen_for(HOUR))));
    assert_eq!(unseen, [("dropped", true), ("kept", false)]);
}

#[test]
fn a_job_whose_tick_is_still_to_come_or_that_is_paused_is_not_taken_for_unseen() {
    let server = Server::new();
    server.neglect(Schedule::every(1_000_000 * HOUR), 0);
    let mut store = store(&server.url());
    store.read(&["paused"]).unwrap();
    store.pause(None, "paused").unwrap();
    pass_a_week(&server);
    for job in store.jobs().unwrap() {
        assert!(job.seen_at + HOUR < SystemTime::now() && !job.is_unseen_for(HOUR), "{job:?}");
    }
}

#[test]
fn a_finished_job_that_is_retired_does_not_run_again() {
    let server = Server::new();
    let mut store = store(&server.url());
    for schedule in [Schedule::once_after(Duration::ZERO), hourly().times(1)] {
        server.neglect(schedule.clone(), 1);
        Node::new(&server, "a").share(schedule.clone());
        assert_eq!(server.history().len(), 1);
        pass_a_week(&server);
        let jobs = store.jobs().unwrap();
        assert!(jobs[0].is_unseen_for(24 * HOUR));
        assert_eq!(store.retire(&jobs).unwrap(), 1);
        assert_eq!((names(&mut store), server.history()), (vec![], vec![]));

        let restarted = Node::new(&server, "b");
        restarted.share(schedule);
        assert_eq!((restarted.ticks(), names(&mut store)), (vec![], vec!["sync".to_owned()]));
        assert_eq!(store.retire(&jobs).unwrap(), 0, "it has been seen since");
        store.forget(None, "sync").unwrap();
    }
}
