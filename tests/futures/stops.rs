//! What a cancel or a time limit does to a future.

use std::future::pending;
use std::pin::pin;
use std::task::Context;

use steadypool::{FailureKind::*, TaskState, cancelled, is_cancelled};
use tokio::sync::oneshot;
use tokio::task::yield_now;

use crate::stage::{Stage, hang, panicking_waker};
use crate::support::{Drops, Log, MILLISECOND, SECOND, assert_contains};

#[test]
fn a_cancel_before_the_first_poll_prevents_it() {
    let (stage, log) = (Stage::new(), Log::new());
    let run = log.task(());
    let handle = stage.spawn(async move { run() });
    assert!(handle.cancel());
    assert_eq!((stage.outcome(handle).unwrap_err().kind(), log.len()), (Cancelled, 0));
}

#[test]
fn a_cancel_drops_the_future_and_is_not_reported() {
    let (stage, drops) = (Stage::new(), Drops::new());
    let (handle, dropped) =
        (stage.spawn(hang(&drops)), stage.task("").cancel_on_drop().spawn(hang(&drops)));
    stage.turn();
    assert_eq!((handle.state(), handle.cancel()), (TaskState::Running, false));
    drop(dropped);
    assert_eq!((stage.outcome(handle).unwrap_err().kind(), drops.count()), (Cancelled, 2));
    assert_eq!((stage.settle().cancelled, stage.sink.len()), (2, 0));
}

#[test]
fn a_time_limit_drops_the_future_and_is_reported_once() {
    let (stage, drops) = (Stage::new(), Drops::new());
    stage.task("call").time_limit(SECOND).spawn(hang(&drops));
    stage.turn();
    stage.advance(SECOND);
    assert_eq!(drops.count(), 1);
    stage.step(10 * SECOND);
    assert_contains(stage.sink.only(), &["\"call\"", "timed out", "time limit of 1s"]);
}

#[test]
fn one_that_awaits_cancelled_can_finish() {
    let stage = Stage::new();
    let handle = stage.spawn(async {
        cancelled().await;
        yield_now().await;
        Ok::<_, ()>(is_cancelled())
    });
    stage.turn();
    handle.cancel();
    assert!(stage.outcome(handle).unwrap());
}

#[test]
fn it_has_one_second_for_that() {
    let (stage, drops) = (Stage::new(), Drops::new());
    let (cleanup, late_cleanup) = (hang(&drops), hang(&drops));
    let handle = stage.spawn(async { (cancelled().await, cleanup.await).1 });
    let late = stage
        .task("")
        .time_limit(SECOND)
        .spawn(async { (cancelled().await, late_cleanup.await).1 });
    stage.turn();
    stage.advance(SECOND);
    handle.cancel();
    stage.turn();
    stage.advance(SECOND - MILLISECOND);
    assert_eq!(drops.count(), 0);
    stage.advance(MILLISECOND);
    assert_eq!(stage.outcome(handle).unwrap_err().kind(), Cancelled);
    assert_eq!(stage.outcome(late).unwrap_err().kind(), TimedOut);
    assert_eq!((drops.count(), stage.settle().finished(), stage.sink.len()), (2, 2, 0));
}

#[test]
fn one_that_has_ceased_to_await_it_is_dropped_at_once() {
    let stage = Stage::new();
    let handle = stage.spawn(async {
        tokio::select! { () = cancelled() => {}, () = yield_now() => {} }
        pending::<()>().await;
    });
    stage.turn();
    handle.cancel();
    assert_eq!(stage.outcome(handle).unwrap_err().kind(), Cancelled);
}

#[test]
fn it_can_be_handed_to_another_task() {
    let stage = Stage::new();
    let server = stage.spawn(async { tokio::spawn(cancelled()).await });
    stage.turn();
    server.cancel();
    stage.outcome(server).unwrap();
}

#[test]
fn a_closure_can_block_on_it() {
    let (stage, (began, has_begun)) = (Stage::new(), oneshot::channel());
    let handle = stage.submit(|| began.send(()).map(|()| futures_executor::block_on(cancelled())));
    has_begun.blocking_recv().unwrap();
    handle.cancel();
    handle.join().unwrap();
}

#[test]
fn a_closure_that_has_handed_it_on_is_cut_short_all_the_same() {
    let (stage, (began, has_begun)) = (Stage::new(), oneshot::channel());
    let handle = stage.submit(|| {
        let stop = cancelled();
        began.send(()).unwrap();
        std::thread::spawn(|| futures_executor::block_on(stop)).join()
    });
    has_begun.blocking_recv().unwrap();
    stage.shutdown_now();
    handle.join().unwrap();
    assert_eq!((stage.settle().abandoned, stage.sink.kinds()), (1, vec![Abandoned]));
}

#[test]
fn outside_a_task_it_never_resolves() {
    let stage = Stage::new();
    let stranger = stage.runtime.spawn(cancelled());
    stage.shutdown_now();
    stage.turn();
    assert!(!stranger.is_finished());
}

#[test]
fn a_listener_whose_waker_panics_is_reported() {
    let stage = Stage::new();
    let handle = stage.spawn(async {
        let mut stop = pin!(cancelled());
        assert!(stop.as_mut().poll(&mut Context::from_waker(&panicking_waker())).is_pending());
        pending::<()>().await;
    });
    stage.turn();
    handle.cancel();
    stage.await_reports(1);
    assert_contains(&stage.sink.all()[0], &["a waker", "panicked", "boom"]);
}
