//! Shared jobs whose runs are futures.

use std::future::pending;
use std::sync::Arc;

use steadypool::FailureKind::RunLost;
use steadypool::{Job, Schedule, current_run};
use tokio::runtime::Runtime;

use crate::support::{LEASE, Node, Server, hourly, wait_until};

/// Schedules the job "sync", whose runs hang. Each holds a reference to `runs` until it is dropped.
fn hang(node: &Node, runtime: &Runtime, schedule: Schedule, runs: &Arc<()>) -> Job {
    let (_inside, runs) = (runtime.enter(), Arc::downgrade(runs));
    let body = async move || {
        assert!(current_run().unwrap().fencing_token().is_some());
        let _held = runs.upgrade();
        pending::<()>().await;
    };
    node.pool.schedule_async("sync", schedule.shared(&node.replica), body).unwrap()
}

fn under_way(runs: &Arc<()>) -> usize {
    Arc::strong_count(runs) - 1
}

#[test]
fn a_lost_lease_drops_the_future() {
    let (server, runtime, runs) = (Server::new(), Runtime::new().unwrap(), Arc::new(()));
    server.neglect(hourly(), 1);
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    let job = hang(&a, &runtime, hourly(), &runs);
    wait_until("the run has begun", || under_way(&runs) == 1);
    a.renew(&job);
    server.expire_leases();
    b.share(hourly());
    a.clock.advance(LEASE / 3);
    wait_until("the run has ended", || !job.status().in_flight);
    a.pool.wait_idle();
    assert_eq!((under_way(&runs), a.kinds()), (0, vec![RunLost]));
}

#[test]
fn an_always_on_future_moves_at_a_shutdown() {
    let (server, runtime) = (Server::new(), Runtime::new().unwrap());
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    let (on_a, on_b) = (Arc::new(()), Arc::new(()));
    hang(&a, &runtime, Schedule::always(), &on_a);
    wait_until("it runs on the first", || under_way(&on_a) == 1);
    let standby = hang(&b, &runtime, Schedule::always(), &on_b);
    b.pool.wait_idle();
    assert!(!standby.status().in_flight);

    a.pool.shutdown();
    assert!(a.pool.await_termination(std::time::Duration::MAX));
    b.clock.advance(LEASE / 6);
    wait_until("it runs on the second", || under_way(&on_b) == 1);
    assert_eq!((under_way(&on_a), a.kinds(), b.kinds()), (0, vec![], vec![]));
}
