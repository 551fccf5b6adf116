//! Futures as the pool goes idle, shuts down or is dropped.

use std::future::pending;
use std::sync::{Arc, Mutex};

use steadypool::{FailureKind::*, Lifecycle, Retry, Schedule, cancelled};
use tokio::sync::oneshot;
use tokio::task::yield_now;

use crate::stage::{Stage, hang, threaded, turn};
use crate::support::{Drops, Gate, HOUR, Log, Rig, SECOND, assert_contains, fail, wait_until};

#[test]
fn a_graceful_shutdown_finishes_futures_with_their_parts() {
    let (stage, (release, released)) = (Stage::new(), oneshot::channel::<()>());
    let spawner = stage.spawner();
    let parent = stage.spawn(async move { (released.await, spawner.spawn(yield_now()).await).1 });
    stage.shutdown();
    assert_eq!(stage.spawn(async {}).join().unwrap_err().kind(), Rejected);
    stage.turn();
    assert_eq!(stage.lifecycle(), Lifecycle::ShuttingDown);
    release.send(()).unwrap();
    stage.outcome(parent).unwrap();
    assert_eq!(stage.lifecycle(), Lifecycle::Terminated);
}

#[test]
fn close_async_waits_for_them_on_a_runtime_of_one_thread() {
    let (Stage { rig, runtime }, log) = (Stage::new(), Log::new());
    let done = log.task(());
    rig.spawn(async move { (yield_now().await, done()).1 });
    assert!(runtime.block_on(rig.pool.close_async(HOUR)).is_clean());
    assert_eq!(log.len(), 1);
}

#[test]
fn after_the_grace_they_are_abandoned_by_name() {
    let runtime = threaded();
    let rig = Rig::in_real_time(|pool| pool.runtime(runtime.handle().clone()));
    let gate = Gate::new();
    let (hung, polite) = (gate.clone(), gate.clone());
    rig.task("hung").spawn(async move { (hung.meet(1), pending::<()>().await).1 });
    rig.task("polite").spawn(async move { (polite.meet(1), cancelled().await).1 });
    gate.await_arrivals(2);
    let report = rig.pool.close(std::time::Duration::ZERO);
    let mut names = Vec::from_iter(report.abandoned().iter().filter_map(|task| task.name()));
    names.sort_unstable();
    assert_eq!((names, report.still_running().len()), (vec!["hung", "polite"], 0));
    assert_eq!(rig.sink.kinds(), [Abandoned; 2]);
}

#[test]
fn shutdown_now_needs_no_runtime_but_lets_a_listener_finish() {
    let stage = Stage::new();
    let hung = stage.task("hung").spawn(pending::<()>());
    let polite = stage.task("polite").spawn(async { (cancelled().await, Ok::<_, ()>(7)).1 });
    stage.turn();
    let report = stage.shutdown_now();
    assert_eq!(report.abandoned()[0].name(), Some("hung"));
    assert_eq!(report.still_running()[0].name(), Some("polite"));
    assert_eq!(hung.join().unwrap_err().kind(), Abandoned);
    assert_eq!(stage.outcome(polite).unwrap(), 7);
    assert_eq!((stage.settle().abandoned, stage.sink.names()), (2, vec!["polite".to_owned()]));
}

#[test]
fn a_drop_settles_them_though_no_one_drives_the_runtime() {
    let (stage, drops) = (Stage::with(|pool| pool.finish_timers_at_shutdown(true)), Drops::new());
    stage.task("begun").key(1).spawn(hang(&drops));
    stage.task("between attempts").retry(Retry::attempts(2)).spawn(async || fail());
    stage.turn();
    stage.task("behind a key").key(1).spawn(hang(&drops));
    let closure = stage.task("").key(1).submit(|| ());
    stage.task("never polled").spawn(hang(&drops));
    let Stage { rig, runtime } = stage;
    drop(rig.pool);
    // The future that has its key has not been dropped yet.
    assert_eq!(closure.join().unwrap_err().kind(), Abandoned);
    assert_eq!(rig.sink.names(), ["", "begun", "behind a key", "between attempts", "never polled"]);
    turn(&runtime);
    assert_eq!((drops.count(), rig.sink.kinds()), (3, vec![Abandoned; 5]));
}

#[test]
fn a_drop_does_not_wait_for_a_poll() {
    let (runtime, gate) = (threaded(), Gate::new());
    let rig = Rig::with(|pool| pool.runtime(runtime.handle().clone()));
    let pass = gate.task();
    rig.task("stuck").spawn(async move { pass() });
    gate.await_arrivals(1);
    drop(rig.pool);
    assert_contains(rig.sink.only(), &["\"stuck\"", "was abandoned", "`Pool` was dropped"]);
    gate.open();
    wait_until("the driver has ended", || runtime.metrics().num_alive_tasks() == 0);
}

#[test]
fn a_future_can_drop_its_own_pool() {
    let Stage { rig, runtime } = Stage::new();
    let (spawner, pool) = (rig.spawner(), Arc::new(Mutex::new(Some(rig.pool))));
    let handle = spawner.spawn(async move { drop(pool.lock().unwrap().take()) });
    assert_eq!(runtime.block_on(handle).unwrap_err().kind(), Abandoned);
}

#[test]
fn a_future_can_close_its_own_pool_and_go_on() {
    let (Stage { rig, runtime }, log) = (Stage::new(), Log::new());
    let (spawner, pool, done) = (rig.spawner(), rig.pool, log.task(()));
    let closer = spawner.spawn(async move {
        pool.spawn(async move { (yield_now().await, done()).1 });
        Ok::<_, ()>(pool.close_async(HOUR).await.is_clean() && !steadypool::is_cancelled())
    });
    assert!(runtime.block_on(closer).unwrap());
    assert_eq!((log.len(), spawner.stats().succeeded, rig.sink.len()), (1, 2, 0));
}

#[test]
fn so_may_the_run_of_an_always_on_job() {
    let (Stage { rig, runtime }, log) = (Stage::new(), Log::new());
    let (pool, (send, mut ended)) = (Arc::new(rig.pool), tokio::sync::mpsc::unbounded_channel());
    let (own, done) = (Arc::clone(&pool), log.task(()));
    pool.spawn(async move { (yield_now().await, done()).1 });
    let run = async move || {
        let closing = own.close_async(HOUR);
        yield_now().await;
        send.send(closing.await.is_clean())
    };
    pool.schedule_async("signals", Schedule::always(), run).unwrap();
    assert_eq!(runtime.block_on(ended.recv()), Some(true));
    assert_eq!((log.len(), rig.sink.len()), (1, 0));
}

#[test]
fn one_that_a_detached_pool_is_finishing_holds_up_nobody() {
    let stage = Stage::with(|pool| pool.stall_after(HOUR));
    stage.task("upload").spawn(pending::<()>());
    stage.detach();
    (0..12).for_each(|_| stage.advance(SECOND));
    assert!(!stage.health().to_string().contains("upload"));
    (0..2).for_each(|_| stage.advance(HOUR));
    stage.await_reports(1);
    assert_contains(&stage.sink.all()[0], &["upload", "is still running"]);
    stage.shutdown_now();
}

#[test]
fn a_shutdown_that_they_hold_up_is_reported() {
    let stage = Stage::with(|pool| pool.stall_after(HOUR));
    stage.task("connection").spawn(pending::<()>());
    stage.shutdown();
    (0..12).for_each(|_| stage.advance(SECOND));
    stage.await_reports(1);
    assert_contains(stage.sink.only(), &["\"connection\"", "holds up the shutdown"]);
}

#[test]
fn a_run_that_has_timed_out_is_not_abandoned_as_well() {
    let stage = Stage::new();
    let schedule = Schedule::once_after(SECOND);
    let _job =
        stage.task("sync").time_limit(SECOND).schedule_async(schedule, pending::<()>).unwrap();
    stage.advance(SECOND);
    stage.clock.advance(SECOND);
    assert!(stage.shutdown_now().abandoned().is_empty());
    assert!(stage.await_termination(HOUR));
    assert_eq!(stage.sink.kinds(), [TimedOut]);
    assert_eq!((stage.stats().timed_out, stage.stats().abandoned), (1, 0));
}

#[test]
fn a_detached_pool_lets_its_futures_finish_and_reports_them() {
    let Stage { rig, runtime } = Stage::new();
    rig.task("late").spawn(async { (yield_now().await, fail()).1 });
    rig.detach();
    drop(rig.pool);
    turn(&runtime);
    wait_until("it is reported", || rig.sink.len() == 1);
    assert_contains(rig.sink.only(), &["\"late\"", "no route"]);
}

#[test]
fn close_async_borrows_nothing_from_a_shared_pool() {
    let Stage { rig, runtime } = Stage::new();
    let pool = Arc::new(rig.pool);
    let task = pool.spawn(yield_now());
    let closers = [(); 2].map(|()| runtime.spawn(pool.close_async(HOUR)));
    drop(pool);
    for closer in closers {
        assert!(runtime.block_on(closer).unwrap().is_clean());
    }
    task.join().unwrap();
}
