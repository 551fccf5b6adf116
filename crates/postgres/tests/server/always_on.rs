//! An always-on job, on one replica at a time.

use std::time::Duration;

use steadypool::FailureKind::{JobOverdue, RunEnded, RunLost};
use steadypool::{Cancelled, Job, Schedule, sleep};

use crate::support::{Gate, LEASE, Node, Server, assert_contains, wait_until};

const SECOND: Duration = Duration::from_secs(1);

fn listen() -> Result<(), Cancelled> {
    sleep(Duration::MAX)
}

fn stand_by(node: &Node, schedule: Schedule) -> Job {
    let job = node.start(schedule, listen);
    node.pool.wait_idle();
    assert!(!job.status().in_flight);
    job
}

/// Lets as much time pass as a standby leaves between its looks.
fn take_over(node: &Node) {
    node.clock.advance(LEASE / 6);
    wait_until("it has taken over", || node.ticks().len() == 1);
}

#[test]
fn a_standby_is_quiet_and_takes_over_after_a_shutdown() {
    let server = Server::new();
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    let schedule = Schedule::always().expect_success_within(LEASE / 4);
    let running = a.begin(schedule.clone(), || _ = listen());
    let standby = stand_by(&b, schedule);
    (0..5).for_each(|_| b.look());
    let status = standby.status();
    assert!(!status.overdue && !status.behind && b.pool.health().is_healthy());
    assert_eq!((b.kinds(), b.ticks(), status.missed_ticks), (vec![], vec![], 0));

    // Silence is for the replica that runs it to report.
    a.renew(&running);
    a.pool.shutdown();
    assert!(a.pool.await_termination(Duration::MAX));
    assert_eq!((a.kinds(), server.history()), (vec![JobOverdue], vec!["a cancelled".to_owned()]));

    take_over(&b);
    assert!(b.tokens()[0] > a.tokens()[0] && b.kinds().is_empty());
    b.renew(&standby);
    b.pool.wait_idle();
    assert_eq!(b.kinds(), [JobOverdue]);
}

#[test]
fn it_moves_when_its_replica_dies_which_then_stands_by() {
    let server = Server::new();
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    let job = a.begin(Schedule::always(), listen);
    stand_by(&b, Schedule::always());
    server.expire_leases();
    take_over(&b);
    b.pool.wait_idle();
    assert_eq!((b.kinds(), server.history()), (vec![RunLost], vec!["a lost".to_owned()]));
    assert_contains(&b.reports()[0], &["replica \"a\"", "another replica takes over"]);

    a.clock.advance(LEASE / 3);
    wait_until("the old run has stopped", || !job.status().in_flight);
    (0..3).for_each(|_| a.look());
    assert_eq!((a.kinds(), a.ticks().len()), (vec![RunLost], 1));
    assert!(a.pool.health().is_healthy());
}

#[test]
fn a_replica_backs_off_and_is_healthy_once_another_runs_the_job() {
    let server = Server::new();
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    let job = a.start(Schedule::always(), || ());
    let await_runs = |runs| {
        wait_until("the run has ended", || job.status().runs == runs);
        a.pool.wait_idle();
    };
    for (runs, delay) in [(1, SECOND), (2, 2 * SECOND)] {
        await_runs(runs);
        a.clock.advance(delay * 9 / 10);
        a.pool.wait_idle();
        assert!(!job.status().in_flight && job.status().runs == runs);
        a.clock.advance(delay / 10);
    }
    await_runs(3);
    assert_eq!((a.kinds(), server.history()), (vec![RunEnded; 3], vec!["a failed".to_owned(); 3]));
    assert!(!a.pool.health().is_healthy());

    let gate = Gate::default();
    let other = b.begin(Schedule::always(), gate.task());
    a.look();
    assert!(a.pool.health().is_healthy());

    // That run has not lasted, so the streak goes on.
    gate.open();
    wait_until("it is on record", || Node::last_run(&other).outcome.is_some());
    a.look();
    await_runs(4);
    assert_eq!(job.status().failures_in_a_row, 4);
}

#[test]
fn a_pause_hands_the_job_to_another_replica() {
    let server = Server::new();
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    let job = a.begin(Schedule::always(), listen);
    stand_by(&b, Schedule::always());
    job.pause();
    wait_until("it is on record", || server.history() == ["a cancelled"]);
    a.look();
    take_over(&b);
    job.resume();
    a.look();
    assert_eq!((a.ticks().len(), a.kinds(), b.kinds()), (1, vec![], vec![]));
}
