//! Where the features of shared jobs meet.

use std::thread;

use steadypool::FailureKind::{Abandoned, JobBehind, RunLost};
use steadypool::{MissedTicks, Schedule, sleep};
use steadypool_postgres::PostgresStore;
use tokio::runtime::Runtime;

use crate::support::{
    Gate, HOUR, LEASE, Node, PASSWORD, PATIENCE, Server, assert_contains, hourly, in_full, store,
    tick, wait_until,
};

fn wait_for_a_lock(server: &Server) {
    let waiting = "SELECT pid FROM pg_locks WHERE NOT granted";
    wait_until("a statement waits", || !server.column::<i32>(waiting).is_empty());
}

#[test]
fn a_replica_whose_runtime_has_ended_leaves_the_tick_to_the_others() {
    let server = Server::new();
    server.neglect(hourly(), 1);
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    let ended = Runtime::new().unwrap().handle().clone();
    let inside = ended.enter();
    a.pool.schedule_async("sync", hourly().shared(&a.replica), async || ()).unwrap();
    drop(inside);
    wait_until("the tick is given back", || !server.history().is_empty());

    b.share(hourly());
    assert_eq!(server.history(), ["a released", "b succeeded"]);
    a.pool.wait_idle();
    assert_eq!((a.kinds(), b.ticks()), (vec![Abandoned], vec![tick(0)]));
}

#[test]
fn one_whose_workers_are_stuck_leaves_it_for_a_lease() {
    let (server, gate) = (Server::new(), Gate::default());
    server.neglect(hourly(), 1);
    let a = Node::new(&server, "a");
    a.pool.execute(gate.task());
    wait_until("the worker is busy", || a.pool.stats().running == 1);
    a.start(hourly().longest_lease(LEASE / 2), || ());
    wait_until("the run is queued", || a.pool.stats().queued == 1);
    a.clock.advance(LEASE / 2);
    wait_until("the tick is given back", || !server.history().is_empty());
    gate.open();
    a.pool.wait_idle();
    assert_eq!((a.kinds(), a.ticks()), (vec![RunLost], vec![]));

    a.look();
    assert_eq!(server.history(), ["a released", "a succeeded"]);
}

#[test]
fn a_pause_does_not_hide_the_ticks_that_were_missed_before_it() {
    for policy in [MissedTicks::default(), MissedTicks::Skip, MissedTicks::CatchUp] {
        let (server, schedule) = (Server::new(), hourly().on_missed_ticks(policy));
        server.neglect(schedule.clone(), 89);
        let (node, mut store) = (Node::new(&server, "a"), store(&server.url()));
        store.pause(None, "sync").unwrap();
        server.run("UPDATE steadypool_jobs SET paused_at = paused_at - interval '9 hours'");
        let job = node.share(schedule);
        assert!(store.resume(None, "sync").unwrap().was_paused);
        node.look();
        assert_eq!((node.ticks(), node.kinds()), (vec![], vec![JobBehind]));
        assert_eq!(job.status().missed_ticks, 80);
    }
}

#[test]
fn missed_ticks_are_reported_by_a_replica_that_shuts_down_while_it_counts_them() {
    let server = Server::new();
    server.neglect(hourly(), 89);
    let (node, mut holder) = (Node::new(&server, "a"), server.client());
    holder.batch_execute("BEGIN; LOCK steadypool_runs").unwrap();
    node.start(hourly(), || ());
    wait_for_a_lock(&server);
    node.pool.shutdown();
    holder.batch_execute("COMMIT").unwrap();
    assert!(node.pool.await_termination(PATIENCE));
    assert_eq!((node.kinds(), server.history()), (vec![JobBehind], vec!["a released".to_owned()]));
    assert_contains(&node.reports()[0], &["missed 88 ticks"]);
}

#[test]
fn a_pause_stops_an_always_on_run_whose_claim_overtook_it() {
    let server = Server::new();
    let (node, mut holder) = (Node::new(&server, "a"), server.client());
    node.begin(Schedule::always(), || sleep(HOUR));
    holder.batch_execute("BEGIN; SELECT FROM steadypool_jobs FOR UPDATE").unwrap();
    let url = server.url();
    let pausing = thread::spawn(move || store(&url).pause(None, "sync").unwrap());
    wait_for_a_lock(&server);
    let claim = "UPDATE steadypool_jobs SET started_at = clock_timestamp(); COMMIT";
    holder.batch_execute(claim).unwrap();
    assert!(pausing.join().unwrap());
    node.clock.advance(LEASE / 3);
    wait_until("the run has ended", || server.history() == ["a cancelled"]);
}

#[test]
fn a_url_in_the_place_of_a_name_is_refused_without_its_password() {
    for text in [
        format!("host=postgres://app:{PASSWORD}@db.test/shop"),
        format!("host=app:{PASSWORD}@db.test"),
        format!("dbname=postgres://app:{PASSWORD}@db.test/shop"),
        format!("service=postgres://app:{PASSWORD}@db.test/shop"),
        format!("postgres:///app:{PASSWORD}@db.test/shop"),
    ] {
        let error = in_full(PostgresStore::new(&text).unwrap_err());
        assert_contains(&error, &["password inside"]);
        assert!(!error.contains(PASSWORD), "{error}");
    }
    for text in ["host=/cloudsql/shop:eu:db user=app@shop.iam", "host=db.test password=a:b@c"] {
        assert!(PostgresStore::new(text).is_ok(), "{text}");
    }
}

#[test]
fn a_string_that_both_demands_tls_and_allows_plain_text_is_refused() {
    for query in
        ["sslmode=disable&ssl=true", "ssl=true&sslmode=prefer", "sslmode=allow&requiressl=1"]
    {
        let error = PostgresStore::new(&format!("postgres://db.test/shop?{query}")).unwrap_err();
        assert_contains(error, &["allows plain text"]);
    }
    for query in ["sslmode=disable&sslaccept=accept_invalid_certs", "sslmode=verify-full&ssl=true"]
    {
        assert!(PostgresStore::new(&format!("postgres://db.test/shop?{query}")).is_ok(), "{query}");
    }
}

#[test]
fn a_run_that_fails_at_the_end_of_its_longest_lease_is_on_record_as_lost() {
    let server = Server::new();
    server.neglect(hourly(), 1);
    let node = Node::new(&server, "a");
    node.begin(hourly().longest_lease(LEASE / 2), || sleep(HOUR).map_err(|_| "it was cut off"));
    node.clock.advance(LEASE / 2);
    node.pool.wait_idle();
    assert_eq!(server.history(), ["a lost"]);
}
