//! Always-on jobs whose runs are futures.

use std::future::pending;

use steadypool::{FailureKind::*, Lifecycle, Schedule, cancelled, heartbeat};
use tokio::sync::{Notify, watch};

use crate::stage::{Stage, hang};
use crate::support::{Drops, HOUR, Log, SECOND, assert_contains};

#[test]
fn each_end_is_reported_and_followed_by_a_restart() {
    let stage = Stage::new();
    stage.schedule_async("consume", Schedule::always().backoff(SECOND, HOUR), async || ()).unwrap();
    stage.turn();
    (0..3).for_each(|_| stage.advance(SECOND));
    stage.settle();
    assert_eq!(stage.sink.kinds(), [RunEnded; 3]);
}

#[test]
fn a_long_run_is_no_stall_and_leaves_the_pool_idle() {
    let (stage, drops) = (Stage::with(|pool| pool.stall_after(SECOND)), Drops::new());
    let tokens = drops.clone();
    stage.schedule_async("consume", Schedule::always(), move || hang(&tokens)).unwrap();
    stage.turn();
    (0..3).for_each(|_| stage.advance(HOUR));
    stage.wait_idle();
    assert!(stage.health().is_healthy());
    assert_eq!((stage.stats().running, stage.stats().peak_threads), (1, 0));
    let Stage { rig, runtime } = stage;
    assert!(runtime.block_on(rig.pool.close_async(HOUR)).is_clean());
    assert_eq!((drops.count(), rig.sink.len()), (1, 0));
}

#[test]
fn silence_is_reported_with_its_await() {
    const AWAIT: u32 = line!() + 2;
    async fn next_message() {
        Notify::new().notified().await;
    }
    let (stage, (beat, beats)) = (Stage::new(), watch::channel(()));
    let body = async move || {
        let mut beats = beats;
        while beats.changed().await.is_ok() {
            heartbeat();
        }
        next_message().await;
    };
    let schedule = Schedule::always().expect_success_within(3 * SECOND);
    stage.schedule_async("consume", schedule, body).unwrap();
    for _ in 0..5 {
        beat.send_replace(());
        stage.advance(2 * SECOND);
    }
    assert!(stage.health().is_healthy());
    drop(beat);
    stage.turn();
    stage.advance(3 * SECOND);
    stage.await_reports(1);
    let place = format!("{}:{AWAIT}:", file!());
    assert_contains(stage.sink.only(), &["is overdue", "no heartbeat", &place]);
}

#[test]
fn one_that_listens_has_the_shutdowns_grace() {
    let (stage, log, (flush, flushed)) = (Stage::new(), Log::new(), watch::channel(()));
    let done = log.clone();
    let body = async move || {
        cancelled().await;
        flushed.clone().changed().await.map(|()| done.push(()))
    };
    stage.schedule_async("consume", Schedule::always(), body).unwrap();
    stage.turn();
    stage.shutdown();
    (0..10).for_each(|_| stage.advance(SECOND));
    flush.send_replace(());
    stage.turn();
    assert_eq!((log.len(), stage.lifecycle(), stage.sink.len()), (1, Lifecycle::Terminated, 0));
}

#[test]
fn shutdown_now_is_clean_too() {
    let stage = Stage::new();
    stage.schedule_async("consume", Schedule::always(), pending::<()>).unwrap();
    stage.turn();
    assert!(stage.shutdown_now().is_clean());
}
