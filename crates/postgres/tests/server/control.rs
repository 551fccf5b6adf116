//! What a `Job` and its options do when the job is shared.

use std::time::Duration;

use steadypool::{JobState, ManualClock, Replica, Retry, Schedule};

use crate::support::{Gate, HOUR, LEASE, Node, Server, assert_contains, hourly, store, tick};

#[test]
fn pause_and_cancel_leave_the_job_to_the_other_replicas() {
    let server = Server::new();
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    let (paused, cancelled) = (a.share(hourly()), b.share(hourly()));
    paused.pause();
    server.pass_hours(1);
    a.look();
    b.look();
    assert_eq!(server.history(), ["b succeeded"]);

    cancelled.cancel();
    server.pass_hours(1);
    b.look();
    paused.resume();
    a.pool.wait_idle();
    assert_eq!(server.history(), ["b succeeded", "a succeeded"]);
}

#[test]
fn run_now_waits_for_a_run_elsewhere_and_takes_no_tick() {
    let (server, gate) = (Server::new(), Gate::default());
    server.neglect(hourly(), 1);
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    a.begin(hourly(), gate.task());
    assert!(b.share(hourly()).run_now());
    b.look();
    assert!(b.ticks().is_empty());

    gate.open();
    a.pool.wait_idle();
    (0..2).for_each(|_| b.look());
    assert_eq!(server.history(), ["a succeeded", "b succeeded"]);
    assert_eq!(server.column::<i64>("SELECT runs FROM steadypool_jobs"), [1]);
}

#[test]
fn a_rescheduled_job_stays_shared() {
    let server = Server::new();
    let node = Node::new(&server, "a");
    let job = node.share(Schedule::every(1_000_000 * HOUR));
    job.reschedule(hourly()).unwrap();
    node.pool.wait_idle();
    server.pass_hours(1);
    node.look();
    assert_eq!((node.ticks(), server.history().len()), (vec![tick(0)], 1));

    let local = node.pool.schedule("local", hourly(), || ()).unwrap();
    let error = local.reschedule(hourly().shared(&node.replica)).unwrap_err();
    assert_contains(error, &["not scheduled as shared"]);
}

#[test]
fn all_attempts_of_a_run_are_under_one_lease() {
    let server = Server::new();
    server.neglect(hourly(), 1);
    let node = Node::new(&server, "a");
    let retry = Retry::attempts(2).backoff(LEASE * 7 / 6, HOUR).jitter(false);
    let mut results = [Err("no route"), Ok(())].into_iter();
    let body = node.noting(move || results.next().unwrap());
    let job = node.pool.task("sync").retry(retry).schedule(hourly().shared(&node.replica), body);
    let job = job.unwrap();
    node.pool.wait_idle();
    (0..3).for_each(|_| node.renew(&job));
    node.clock.advance(LEASE / 6);
    node.pool.wait_idle();
    assert_eq!(server.history(), ["a succeeded"]);
    assert_eq!(node.tokens(), [Node::last_run(&job).token; 2]);
}

#[test]
fn a_replica_that_backs_off_leaves_ticks_to_the_others() {
    let server = Server::new();
    server.neglect(hourly(), 1);
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    a.start(hourly().backoff(5 * HOUR, 5 * HOUR), || Err::<(), _>("no route"));
    a.pool.wait_idle();
    server.pass_hours(1);
    a.look();
    b.share(hourly());
    assert_eq!(server.history(), ["a failed", "b succeeded"]);
}

#[test]
fn ticks_after_the_end_of_a_schedule_are_not_caught_up() {
    let server = Server::new();
    server.neglect(hourly(), 3);
    let long_ago = ManualClock::starting_at(tick(-9));
    let node = Node::build(store(&server.url()), "a", Some(long_ago));
    let job = node.share(hourly().until(tick(-1)));
    assert_eq!((node.ticks(), job.status().state), (vec![tick(-1)], JobState::Finished));
}

#[test]
fn bad_names_and_leases_are_refused() {
    let server = Server::stopped();
    let node = Node::new(&server, "a");
    for name in [String::new(), "nul\0".to_owned(), "x".repeat(201)] {
        let error = node.pool.schedule(name.clone(), hourly().shared(&node.replica), || ());
        assert_contains(error.unwrap_err(), &["a shared job's name", "1 to 200 bytes"]);
        let error = Replica::builder().name(name).build(store(&server.url()));
        assert_contains(error.unwrap_err(), &["the replica's name"]);
    }
    for lease in [Duration::ZERO, Duration::MAX] {
        let error = Replica::builder().lease(lease).build(store(&server.url()));
        assert_contains(error.unwrap_err(), &["lease is", "from 100ms to a day"]);
    }
}
