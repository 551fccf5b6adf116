//! A store that fails is reported, and never passes for "another replica has it".

use std::fs;
use std::io::Read;
use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use steadypool::FailureKind::StoreFailed;
use steadypool::store::{Claim, Finish, JobStore, Record, Renewal, StoreError};
use steadypool::{Job, Schedule};
use steadypool_postgres::PostgresStore;

use crate::support::{
    Gate, LEASE, Node, PATIENCE, Server, assert_contains, hourly, in_full, store, tick, wait_until,
};

type Done = Result<(), StoreError>;

/// Leaves each claim to a function, which can pass it on to the real store.
struct Meddler<F>(PostgresStore, F);

fn meddling(
    server: &Server,
    claim: impl FnMut(&mut PostgresStore, &[Claim]) -> Done + Send + 'static,
) -> Node {
    Node::on(Meddler(store(&server.url()), claim), "a")
}

impl<F: FnMut(&mut PostgresStore, &[Claim]) -> Done + Send + 'static> JobStore for Meddler<F> {
    fn read(&mut self, jobs: &[&str]) -> Result<Vec<Record>, StoreError> {
        self.0.read(jobs)
    }

    fn claim(&mut self, claims: &[Claim]) -> Done {
        self.1(&mut self.0, claims)
    }

    fn renew(&mut self, renewals: &[Renewal]) -> Done {
        self.0.renew(renewals)
    }

    fn finish(&mut self, finishes: &[Finish]) -> Done {
        self.0.finish(finishes)
    }
}

fn is_failing(job: &Job) -> bool {
    job.status().shared.unwrap().store_failure.is_some()
}

#[test]
fn a_server_that_is_down_is_reported_less_and_less_and_the_job_resumes() {
    let mut server = Server::new();
    server.neglect(hourly(), 1);
    server.stop();
    let node = Node::new(&server, "a");
    let job = node.share(hourly().stop_after_failures(1));
    (0..20).for_each(|_| node.look());
    assert_eq!((node.kinds(), is_failing(&job)), (vec![StoreFailed; 2], true));
    assert_contains(
        &node.reports()[0],
        &["\"sync\"", "cannot use its store", "Connection refused"],
    );

    server.start();
    node.look();
    assert_eq!((node.ticks(), is_failing(&job)), (vec![tick(0)], false));
}

#[test]
fn a_frozen_server_holds_up_no_local_job_and_the_shared_ones_resume() {
    let (server, soon) = (Server::new(), Schedule::every(Duration::from_millis(5)));
    server.freeze();
    // These wait for the server for longer than the test does.
    let waiting = Node::build(store(&server.url()).timeout(2 * PATIENCE), "waiting", None);
    let share =
        |name| waiting.pool.schedule(name, soon.clone().times(1).shared(&waiting.replica), || ());
    let jobs = Vec::from_iter((0..200).map(|number| share(format!("job {number}")).unwrap()));
    let local = waiting.pool.schedule("local", soon.clone(), || ()).unwrap();
    wait_until("the local job has run", || local.status().runs >= 20);
    waiting.pool.wait_idle();
    assert!(jobs.iter().all(|job| job.status().runs == 0));

    let hasty = Node::build(store(&server.url()).timeout(Duration::from_secs(1)), "hasty", None);
    let job = hasty.start(soon, || ());
    wait_until("that is reported", || hasty.kinds().contains(&StoreFailed));
    assert_contains(&hasty.reports()[0], &["did not answer within 1s"]);

    server.thaw();
    wait_until("all have run", || jobs.iter().chain([&job]).all(|job| job.status().runs > 0));
}

#[test]
fn connections_that_are_never_answered_are_closed() {
    let mut server = Server::stopped();
    let silent = TcpListener::bind((server.address, server.port)).unwrap();
    let mut store = store(&server.url()).timeout(Duration::from_millis(100));
    silent.set_nonblocking(true).unwrap();
    let mut sockets = Vec::new();
    wait_until("a dozen are unanswered", || {
        assert_contains(in_full(store.connect().unwrap_err()), &["did not answer within 100ms"]);
        sockets.extend(silent.accept().map(|(socket, _)| socket));
        sockets.len() == 12
    });
    for mut socket in &sockets {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.read_to_end(&mut Vec::new()).expect("the store has closed it");
    }

    drop((silent, sockets));
    server.start();
    store.timeout(PATIENCE).connect().unwrap();
}

#[test]
fn a_connection_that_was_closed_while_idle_is_no_failure() {
    let mut server = Server::new();
    let node = Node::new(&server, "a");
    node.share(hourly());
    server.stop();
    server.start();
    server.pass_hours(1);
    node.look();
    assert_eq!((node.ticks(), node.kinds()), (vec![tick(0)], vec![]));
}

#[test]
fn a_claim_whose_reply_is_lost_still_runs_once() {
    let server = Server::new();
    server.neglect(hourly(), 1);
    let node = meddling(&server, |store, claims| store.claim(claims).and(Err("reset".into())));
    node.share(hourly());
    assert_eq!((node.ticks(), node.kinds()), (vec![], vec![StoreFailed]));
    node.clock.advance(LEASE / 6);
    node.pool.wait_idle();
    assert_eq!((node.ticks(), server.history()), (vec![tick(0)], vec!["a succeeded".to_owned()]));
}

#[test]
fn a_claim_that_is_answered_too_late_to_run_is_given_back() {
    let server = Server::new();
    for (shuts_down, reports) in [(true, vec![]), (false, vec![StoreFailed])] {
        server.neglect(hourly(), 1);
        let (gate, (claimed, has_claimed)) = (Gate::default(), mpsc::channel());
        let wait = gate.task();
        let node = meddling(&server, move |store, claims| {
            store.claim(claims)?;
            claimed.send(())?;
            wait();
            Ok(())
        });
        let job = node.start(hourly(), || ());
        has_claimed.recv_timeout(PATIENCE).unwrap();
        if shuts_down {
            node.pool.shutdown();
        } else {
            job.pause();
            node.clock.advance(LEASE);
        }
        gate.open();
        node.pool.wait_idle();
        Node::new(&server, "b").share(hourly());
        assert_eq!(server.history(), ["a released", "b succeeded"]);
        assert_eq!(node.kinds(), reports);
        server.run("DELETE FROM steadypool_jobs");
    }
}

#[test]
fn a_claim_that_was_held_up_loses_to_a_run_that_has_come_and_gone() {
    let server = Server::new();
    server.neglect(hourly(), 1);
    let rival = Node::new(&server, "b");
    let node = meddling(&server, move |store, claims| {
        rival.share(hourly()).cancel();
        store.claim(claims)
    });
    node.share(hourly());
    assert_eq!((server.history(), node.kinds()), (vec!["b succeeded".to_owned()], vec![]));
}

#[test]
fn a_takeover_loses_to_a_renewal_that_was_on_its_way() {
    let (server, gate) = (Server::new(), Gate::default());
    server.neglect(hourly(), 1);
    let owner = Node::new(&server, "owner");
    owner.begin(hourly(), gate.task());
    server.expire_leases();
    let mut admin = server.client();
    let node = meddling(&server, move |store, claims| {
        admin.batch_execute("UPDATE steadypool_jobs SET ends_at = now() + interval '1 hour'")?;
        store.claim(claims)
    });
    node.share(hourly().rerun_if_interrupted(1));
    gate.open();
    owner.pool.wait_idle();
    assert_eq!(server.history(), ["owner succeeded"]);
}

#[test]
fn a_store_that_panics_is_reported() {
    let server = Server::new();
    let node = meddling(&server, |store, claims| store.claim(claims).map(|()| panic!("a bug")));
    let job = node.share(hourly());
    assert_contains(&node.reports()[0], &["the store panicked: a bug"]);
    node.look();
    assert!(!is_failing(&job));
}

#[test]
fn a_missing_row_or_table_is_made_again_and_tokens_go_on_rising() {
    let server = Server::new();
    let node = Node::new(&server, "a");
    node.share(hourly());
    for damage in ["", "DELETE FROM steadypool_jobs", "DROP TABLE steadypool_runs, steadypool_jobs"]
    {
        server.run(damage);
        node.look();
        server.pass_hours(1);
        node.look();
    }
    assert_eq!((node.tokens().len(), node.kinds()), (3, vec![]));
    assert!(node.tokens().is_sorted_by(|earlier, later| earlier < later));
}

#[test]
fn a_locked_row_is_reported_and_holds_up_no_other_job() {
    let server = Server::new();
    let node = Node::new(&server, "a");
    let other = node.pool.schedule("other", hourly().shared(&node.replica), || ()).unwrap();
    node.share(hourly());
    server.pass_hours(1);
    let mut admin = server.client();
    admin
        .batch_execute("BEGIN; SELECT FROM steadypool_jobs WHERE name = 'sync' FOR UPDATE")
        .unwrap();
    (0..2).for_each(|_| node.look());
    assert_eq!((node.ticks(), other.status().runs, node.kinds()), (vec![], 1, vec![StoreFailed]));
    assert_contains(&node.reports()[0], &["is it locked?"]);

    admin.batch_execute("ROLLBACK").unwrap();
    node.look();
    assert_eq!(node.ticks(), [tick(0)]);
}

#[test]
fn a_result_is_recorded_once_the_server_is_back() {
    let (mut server, gate) = (Server::new(), Gate::default());
    server.neglect(hourly(), 1);
    let node = Node::new(&server, "a");
    node.begin(hourly(), gate.task());
    server.stop();
    gate.open();
    node.pool.wait_idle();
    server.start();
    node.look();
    assert_eq!(
        (server.history(), node.kinds()),
        (vec!["a succeeded".to_owned()], vec![StoreFailed])
    );
}

#[test]
fn a_claim_that_waited_for_a_lock_past_its_time_out_takes_no_tick() {
    let server = Server::new();
    server.neglect(hourly(), 1);
    let (mut admin, timeout) = (server.client(), Duration::from_millis(200));
    let (folder, port) = (server.folder(), server.port);
    let mut hasty = store(&format!("{}?host={}", server.url(), folder.display()));
    hasty.connect().unwrap();
    // So that the request to cancel it is lost.
    fs::remove_file(folder.join(format!(".s.PGSQL.{port}"))).unwrap();
    let mut hasty = hasty.timeout(timeout);
    admin.batch_execute("BEGIN; LOCK TABLE steadypool_runs").unwrap();
    let node = meddling(&server, move |_, claims| hasty.claim(claims));
    node.share(hourly());
    node.leave();

    let claims =
        "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'WITH won%'";
    let overdue =
        format!("{claims} AND xact_start < now() - interval '{} ms'", timeout.as_millis());
    wait_until("the claim has waited too long", || server.column::<i64>(&overdue) == [1]);
    admin.batch_execute("COMMIT").unwrap();
    wait_until("the claim has ended", || server.column::<i64>(claims) == [0]);
    Node::new(&server, "b").share(hourly());
    assert_eq!(server.history(), ["b succeeded"]);
}

#[test]
fn a_shutdown_waits_for_a_result_whose_row_is_locked() {
    let (server, gate) = (Server::new(), Gate::default());
    server.neglect(hourly(), 1);
    let node = Node::new(&server, "a");
    let job = node.begin(hourly(), gate.task());
    let mut admin = server.client();
    admin.batch_execute("BEGIN; SELECT FROM steadypool_jobs FOR UPDATE").unwrap();
    node.pool.shutdown();
    gate.open();
    wait_until("the run has ended", || !job.status().in_flight);
    drop(job);
    assert!(!node.pool.await_termination(Duration::from_millis(300)));

    admin.batch_execute("ROLLBACK").unwrap();
    wait_until("the pool has ended", || {
        node.clock.advance(Duration::from_millis(1));
        node.pool.await_termination(Duration::ZERO)
    });
    assert_eq!(server.history(), ["a succeeded"]);
}
