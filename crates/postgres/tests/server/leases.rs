//! Holding a run against the other replicas, and losing it.

use std::time::Duration;

use steadypool::FailureKind::{
    Abandoned, Errored, JobBehind, JobOverdue, RunLost, StoreFailed, TimedOut,
};
use steadypool::store::RunOutcome;
use steadypool::{Retry, Schedule, TaskResult, is_cancelled, sleep};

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

/// Once `a` has ended, its run is on record as interrupted, and `b` runs that tick again.
#[track_caller]
fn assert_is_run_again((server, a, b): &(Server, Node, Node), reports: &[steadypool::FailureKind]) {
    assert!(a.pool.await_termination(Duration::MAX));
    b.share(hourly().rerun_if_interrupted(1));
    assert_eq!((a.kinds(), b.ticks()), (reports.to_vec(), vec![tick(0)]));
    assert_eq!(server.history(), ["a cancelled", "b succeeded"]);
}

#[test]
fn a_run_that_a_deploy_cuts_short_is_interrupted_whatever_it_returns() {
    let bodies: [fn() -> TaskResult; 3] = [
        || Ok(sleep(HOUR)?),
        || {
            while !is_cancelled() {
                _ = sleep(HOUR);
            }
            Ok(())
        },
        || sleep(HOUR).map_err(|_| "the upload was cut off".into()),
    ];
    for body in bodies {
        let nodes @ (_, a, _) = &due();
        a.begin(hourly(), body);
        a.pool.shutdown_now();
        assert_is_run_again(nodes, &[Abandoned]);
    }
}

#[test]
fn close_waits_for_a_slow_server_to_record_that() {
    let (server, a, _) = due();
    a.begin(hourly(), || sleep(HOUR));
    server.run(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(0.5); RETURN NEW; END';
        CREATE TRIGGER slow BEFORE INSERT ON steadypool_runs FOR EACH ROW EXECUTE FUNCTION slow()",
    );
    // However late the worker is, the run ends before `close` looks.
    a.pool.shutdown_now();
    wait_until("the run has ended", || a.kinds() == [Abandoned]);
    a.pool.close(Duration::ZERO);
    assert_eq!((server.history(), a.kinds()), (vec!["a cancelled".to_owned()], vec![Abandoned]));
}

#[test]
fn so_is_one_that_fails_after_the_stop_without_having_seen_it() {
    let (nodes @ (_, a, _), gate) = (&due(), Gate::default());
    let pass = gate.task();
    a.begin(hourly(), move || (pass(), Err::<(), _>("the connection was closed")).1);
    a.pool.shutdown_now();
    gate.open();
    assert_is_run_again(nodes, &[Errored]);
}

#[test]
fn and_one_that_has_attempts_left() {
    for is_between_attempts in [true, false] {
        let (nodes @ (_, a, _), gate) = (&due(), Gate::default());
        let (pass, retry) = (gate.task(), Retry::attempts(2).backoff(HOUR, HOUR));
        let body = a.noting(move || (pass(), Err::<(), _>("no route")).1);
        a.pool.task("sync").retry(retry).schedule(hourly().shared(&a.replica), body).unwrap();
        wait_until("the run has begun", || a.ticks().len() == 1);
        if is_between_attempts {
            gate.open();
            wait_until("it waits for its next attempt", || a.pool.stats().scheduled == 1);
        }
        a.pool.shutdown();
        gate.open();
        assert_is_run_again(nodes, &[if is_between_attempts { Abandoned } else { Errored }]);
    }
}

#[test]
fn and_one_that_returns_early_because_its_job_is_cancelled() {
    let nodes @ (_, a, _) = &due();
    a.begin(hourly(), || while sleep(HOUR).is_ok() {}).cancel();
    a.pool.shutdown();
    assert_is_run_again(nodes, &[]);
}

#[test]
fn but_a_run_that_fails_by_itself_during_the_grace_is_not() {
    let ((server, a, b), gate) = (due(), Gate::default());
    let pass = gate.task();
    a.begin(hourly(), move || (pass(), Err::<(), _>("no route")).1);
    a.pool.shutdown();
    gate.open();
    assert!(a.pool.await_termination(Duration::MAX));
    b.share(hourly().rerun_if_interrupted(1));
    assert_eq!(server.history(), ["a failed"]);
}

#[test]
fn each_replica_reports_the_ticks_that_a_hung_run_costs() {
    let ((server, a, b), gate) = (due(), Gate::default());
    let job = a.begin(hourly(), gate.task());
    b.share(hourly());
    let pass_an_hour = || {
        server.pass_hours(1);
        server.run("UPDATE steadypool_jobs SET started_at = started_at - interval '1 hour'");
        a.renew(&job);
        b.look();
    };
    // The first tick will only be late.
    pass_an_hour();
    assert_eq!((a.kinds(), b.kinds()), (vec![], vec![]));
    (0..3).for_each(|_| pass_an_hour());
    for node in [&a, &b] {
        wait_until("it is reported, once", || node.kinds() == [JobBehind]);
        assert_contains(&node.reports()[0], &["on replica \"a\"", "overrun 1 tick"]);
        assert!(!node.pool.health().is_healthy());
    }

    gate.open();
    a.pool.wait_idle();
    b.look();
    assert_eq!((job.status().missed_ticks, a.kinds().len(), b.kinds().len()), (3, 1, 1));
    assert!(a.pool.health().is_healthy() && b.pool.health().is_healthy());
}

#[test]
fn a_hung_run_keeps_the_others_out_only_for_its_longest_lease() {
    let ((server, a, b), gate) = (due(), Gate::default());
    let job = a.begin(hourly().longest_lease(LEASE * 3 / 2), gate.task());
    let lease = "SELECT extract(epoch FROM ends_at - started_at)::float8 FROM steadypool_jobs";
    for _ in 0..2 {
        server.run(
            "UPDATE steadypool_jobs SET started_at = started_at - interval '200 s',
                ends_at = ends_at - interval '200 s'",
        );
        let before = Node::last_run(&job).started_at;
        a.clock.advance(LEASE / 3);
        wait_until("the lease is renewed", || Node::last_run(&job).started_at < before);
    }
    // Time has passed on the server's clock too, and none on the replica's.
    assert!((890.0..950.0).contains(&server.column::<f64>(lease)[0]));
    assert_eq!(a.kinds(), []);

    a.clock.advance(LEASE * 3 / 4);
    wait_until("the run is given up", || a.kinds() == [RunLost]);
    assert_contains(&a.reports()[0], &["longest_lease of 900s"]);
    server.expire_leases();
    server.pass_hours(1);
    b.share(hourly());
    gate.open();
    assert_eq!(server.history(), ["a lost", "b succeeded"]);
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
