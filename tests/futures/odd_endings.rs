//! Endings that meet keys, or that come from inside the pool.

use std::future::pending;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use steadypool::FailureKind::{Abandoned, ShutdownHeldUp};
use steadypool::{JoinError, Lifecycle, Retry};

use crate::stage::{Stage, threaded};
use crate::support::{HOUR, Log, PATIENCE, Rig, assert_contains, wait_until};

#[test]
fn a_drop_abandons_a_line_of_any_length_behind_a_future_or_a_closure() {
    const LINE: usize = 10_000;
    let stage = Stage::new();
    let (spawner, gate) = (stage.spawner(), stage.occupy(1));
    stage.task("").key(1).execute(|| ());
    let spawn = |index| stage.task("").key(index % 2).spawn(pending::<()>());
    let handles = Vec::from_iter((0..2 * LINE).map(spawn));
    let dropper = std::thread::spawn(move || drop(stage.rig.pool));
    wait_until("all are settled", || spawner.stats().abandoned == 2 * LINE as u64);
    gate.open();
    dropper.join().unwrap();
    for error in handles.into_iter().map(|handle| handle.join().unwrap_err()) {
        assert_eq!(error.kind(), Abandoned);
        assert_contains(error.failure().message(), &["`Pool` was dropped"]);
    }
    assert_eq!(spawner.stats().succeeded, 2);
}

#[test]
fn the_body_of_a_retried_future_can_hold_the_last_reference_to_its_pool() {
    let Stage { rig, runtime } = Stage::new();
    let (spawner, pool) = (rig.spawner(), Arc::new(rig.pool));
    let handle = spawner.task("").retry(Retry::attempts(2)).spawn(async move || drop(pool));
    runtime.block_on(handle).unwrap();
    wait_until("the pool has ended", || spawner.lifecycle() == Lifecycle::Terminated);
}

#[test]
fn the_hook_after_a_future_can_drop_the_pool() {
    let slot = Arc::new(Mutex::new(None));
    let theirs = Arc::clone(&slot);
    let Stage { rig, runtime } =
        Stage::with(|pool| pool.after_task(move |_, _| drop(theirs.lock().unwrap().take())));
    let handle = rig.spawn(async {});
    *slot.lock().unwrap() = Some(rig.pool);
    runtime.block_on(handle).unwrap();
}

#[test]
fn futures_have_the_grace_of_a_close_from_inside_the_pool() {
    for from_future in [false, true] {
        let runtime = threaded();
        let rig = Rig::with(|pool| pool.runtime(runtime.handle().clone()));
        let (spawner, pool, closed) = (rig.spawner(), rig.pool, Log::new());
        let (ours, note) = (spawner.clone(), closed.task(()));
        // It has much left to do once the shutdown has begun.
        let other = spawner.spawn(async move {
            while ours.lifecycle() == Lifecycle::Running {
                tokio::task::yield_now().await;
            }
            for _ in 0..2000 {
                ours.spawn(async {}).await?;
            }
            Ok::<_, JoinError>(())
        });
        let close = move || (pool.close(HOUR), note()).1;
        match from_future {
            true => drop(spawner.spawn(async { tokio::task::block_in_place(close) })),
            false => spawner.execute(close),
        }
        other.join().unwrap();
        closed.await_len(1);
    }
}

#[test]
fn what_a_runtime_abandoned_earlier_is_not_kept_for_the_shutdown() {
    let Stage { rig, runtime } = Stage::new();
    drop(runtime);
    assert_eq!(rig.spawn(async {}).join().unwrap_err().kind(), Abandoned);
    let report = rig.pool.close(HOUR);
    assert_eq!((report.abandoned().len(), report.stats().abandoned), (0, 1));
}

#[test]
fn a_shutdown_wakes_the_watchdog_for_a_future_that_is_meant_to_last() {
    let (runtime, (report, reports)) = (threaded(), mpsc::channel());
    let rig = Rig::in_real_time(|pool| {
        let pool = pool.runtime(runtime.handle().clone()).stall_after(HOUR);
        pool.on_failure(move |failure| _ = report.send(failure.kind()))
    });
    rig.task("connection").stall_after(Duration::MAX).spawn(pending::<()>());
    wait_until("the watchdog has seen it", || !rig.dump().futures[0].age.is_zero());
    rig.shutdown();
    assert_eq!(reports.recv_timeout(PATIENCE), Ok(ShutdownHeldUp));
}
