//! Holding a run against the other replicas, and losing it.

use std::time::Duration;

use steadypool::FailureKind::{Abandoned, JobOverdue, RunLost, StoreFailed, TimedOut};
use steadypool::store::RunOutcome;
use steadypool::{Schedule, sleep};

use crate::support::{Gate, HOUR, LEASE, Node, Server, assert_contains, hourly, tick, wait_until};

/// A server on which one tick of "sync" is due, and two replicas that have yet to schedule it.
fn due() -> (Server, Node, Node) {
    let server = Server::new();
    server.neglect(hourly(), 1);
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    (server, a, b)
}

#[test]
fn a_lease_is_renewed_while_the_only_worker_is_busy_and_through_a_shutdown() {
    let ((server, a, b), gate) = (due(), Gate::default());
    let job = a.begin(hourly(), gate.task());
    (0..4).for_each(|_| a.renew(&job));
    a.pool.shutdown();
    (0..4).for_each(|_| a.renew(&job));

    server.pass_hours(1);
    b.share(hourly());
    assert!(b.ticks().is_empty());
    gate.open();
    assert!(a.pool.await_termination(Duration::MAX));
    assert_eq!((server.history(), a.kinds()), (vec!["a succeeded".to_owned()], vec![]));
}

#[test]
fn a_run_that_close_leaves_behind_keeps_its_lease() {
    let ((server, a, _), gate) = (due(), Gate::default());
    let job = a.begin(hourly(), gate.task());
    assert_eq!(a.pool.close(Duration::ZERO).still_running().len(), 1);
    let before = Node::last_run(&job).until;
    a.clock.advance(LEASE / 3);
    wait_until("the lease is renewed", || Node::last_run(&job).until > before);
    gate.open();
    wait_until("the run is on record", || server.history() == ["a succeeded"]);
}

#[test]
fn a_queued_run_keeps_its_lease_and_is_given_back_if_it_never_starts() {
    let ((server, a, b), gate) = (due(), Gate::default());
    a.pool.execute(gate.task());
    wait_until("the worker is busy", || a.pool.stats().running == 1);
    let job = a.start(hourly(), || ());
    wait_until("the run is queued", || a.pool.stats().queued == 1);
    (0..4).for_each(|_| a.renew(&job));

    a.pool.shutdown_now();
    gate.open();
    assert!(a.pool.await_termination(Duration::MAX));
    b.share(hourly());
    assert_eq!((a.ticks(), a.kinds(), b.ticks()), (vec![], vec![Abandoned], vec![tick(0)]));
    assert_eq!(server.history(), ["a released", "b succeeded"]);
}

#[test]
fn a_paused_owner_is_reported_fenced_off_and_cancelled() {
    let (server, paused, b) = due();
    let job = paused.begin(hourly(), || while sleep(HOUR).is_ok() {});
    server.expire_leases();
    let gate = Gate::default();
    b.begin(hourly().rerun_if_interrupted(1), gate.task());
    wait_until("the loss is reported", || b.kinds() == [RunLost]);
    assert_contains(&b.reports()[0], &["lost a run", "on replica \"a\"", "will be run again"]);
    assert_eq!(b.ticks(), paused.ticks());
    assert!(b.tokens()[0] > paused.tokens()[0]);

    // It returns `Ok`, but that is no success, and does not end the run that has taken over.
    paused.clock.advance(LEASE / 3);
    paused.pool.wait_idle();
    assert_eq!((paused.kinds(), job.status().failures), (vec![RunLost], 1));
    assert_eq!((Node::last_run(&job).replica.as_str(), Node::last_run(&job).outcome), ("b", None));
    gate.open();
    b.pool.wait_idle();
    assert_eq!(server.history(), ["a lost", "b succeeded"]);
}

#[test]
fn a_lease_that_has_expired_cannot_be_renewed() {
    let (server, a, _) = due();
    a.begin(hourly(), || sleep(HOUR));
    server.expire_leases();
    a.clock.advance(LEASE / 3);
    wait_until("the run is lost", || server.history() == ["a lost"] && a.kinds() == [RunLost]);
}

#[test]
fn the_claim_of_a_dead_replica_expires_and_by_default_its_tick_is_not_repeated() {
    let ((server, dead, b), gate) = (due(), Gate::default());
    dead.begin(hourly(), gate.task());
    server.expire_leases();
    b.share(hourly());
    b.look();
    assert_eq!((b.ticks(), b.kinds()), (vec![], vec![RunLost]));

    server.pass_hours(1);
    b.look();
    gate.open();
    dead.pool.wait_idle();
    assert_eq!(server.history(), ["a lost", "b succeeded"]);
}

#[test]
fn a_tick_that_kills_each_replica_is_given_up() {
    let ((server, a, b), gate) = (due(), Gate::default());
    let schedule = hourly().rerun_if_interrupted(1);
    for node in [&a, &b] {
        node.begin(schedule.clone(), gate.task());
        server.expire_leases();
    }
    let c = Node::new(&server, "c");
    c.share(schedule);
    gate.open();
    assert_eq!((c.ticks(), c.kinds()), (vec![], vec![RunLost]));
    assert_eq!(server.history(), ["a lost", "b lost"]);
}

#[test]
fn a_run_that_a_shutdown_cancels_can_be_run_again() {
    let (server, a, b) = due();
    a.begin(hourly(), || sleep(HOUR));
    a.pool.shutdown_now();
    drop(a);
    b.share(hourly().rerun_if_interrupted(1));
    assert_eq!(server.history(), ["a cancelled", "b succeeded"]);
}

#[test]
fn a_run_is_cancelled_before_its_lease_can_expire_though_the_server_says_nothing() {
    let (server, a, _) = due();
    let job = a.begin(hourly(), || sleep(HOUR));
    server.freeze();
    a.clock.advance(LEASE / 2);
    assert!(job.status().in_flight);
    a.clock.advance(LEASE / 3);
    wait_until("the run has ended", || job.status().failures == 1 && !a.kinds().is_empty());
    assert_eq!(a.kinds(), [RunLost]);

    server.thaw();
    a.pool.wait_idle();
    assert_eq!(server.history(), ["a lost"]);
}

#[test]
fn a_run_outlasts_a_restart_of_the_server() {
    let ((mut server, a, _), gate) = (due(), Gate::default());
    let job = a.begin(hourly(), gate.task());
    server.stop();
    a.clock.advance(LEASE / 3);
    wait_until("that is reported", || a.kinds() == [StoreFailed]);
    server.start();
    (0..3).for_each(|_| a.renew(&job));
    gate.open();
    a.pool.wait_idle();
    assert_eq!((server.history(), a.kinds()), (vec!["a succeeded".to_owned()], vec![StoreFailed]));
}

#[test]
fn a_hung_run_keeps_its_lease_only_until_its_time_limit_stops_it() {
    let (_server, a, _) = due();
    let task = a.pool.task("sync").time_limit(LEASE / 2);
    let job = task.schedule(hourly().shared(&a.replica), a.noting(|| sleep(HOUR))).unwrap();
    wait_until("the run has begun", || a.ticks().len() == 1);
    a.renew(&job);
    a.clock.advance(LEASE / 4);
    a.pool.wait_idle();
    assert_eq!(a.kinds(), [TimedOut]);
    let Some(RunOutcome::Failed(why)) = Node::last_run(&job).outcome else { panic!("{job:?}") };
    assert_contains(why, &["past its time limit"]);
}

#[test]
fn the_alarm_on_time_since_a_success_hears_of_all_replicas_and_outlasts_restarts() {
    let ((server, a, watcher), alarmed) = (due(), Schedule::expect_success_within);
    a.share(hourly());
    watcher.share(alarmed(hourly(), 3 * LEASE / 2));
    for _ in 0..3 {
        server.pass_hours(1);
        a.look();
        watcher.look();
    }
    assert_eq!((watcher.ticks(), watcher.kinds()), (vec![], vec![]));

    server.run("UPDATE steadypool_jobs SET last_success = now() - interval '5 hours'");
    let restarted = Node::new(&server, "restarted");
    assert!(restarted.share(alarmed(hourly(), 2 * HOUR)).status().overdue);
    assert_eq!(restarted.kinds(), [JobOverdue]);
    assert_contains(
        &restarted.reports()[0],
        &["no success for 180", "on replica \"a\": succeeded"],
    );
}
