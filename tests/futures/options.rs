//! Retries, keys and deadlines.

use std::future::pending;

use steadypool::{FailureKind::*, Retry};
use tokio::sync::oneshot;

use crate::stage::{Stage, hang};
use crate::support::{Drops, Log, OnDrop, SECOND, fail};

fn retry(attempts: u32) -> Retry {
    Retry::attempts(attempts).backoff(SECOND, SECOND).jitter(false)
}

#[test]
fn each_attempt_gets_a_new_future() {
    let (stage, log) = (Stage::new(), Log::new());
    let attempts = log.clone();
    let handle = stage.task("").retry(retry(3)).spawn(async move || (attempts.push(()), fail()).1);
    stage.turn();
    assert_eq!((log.len(), stage.settle().scheduled, handle.due_in()), (1, 1, Some(SECOND)));
    stage.advance(SECOND);
    stage.advance(SECOND);
    let error = stage.outcome(handle).unwrap_err();
    assert_eq!((error.failure().attempt(), error.failure().earlier_attempts().len()), (3, 2));
    assert_eq!((log.len(), stage.settle().retries), (3, 2));
}

#[test]
fn a_hung_attempt_is_dropped_and_tried_again() {
    let (stage, drops) = (Stage::new(), Drops::new());
    let tokens = drops.clone();
    let task = stage.task("").time_limit(SECOND).retry(retry(2));
    let handle = task.spawn(move || hang(&tokens));
    stage.turn();
    (0..3).for_each(|_| stage.advance(SECOND));
    assert_eq!((stage.outcome(handle).unwrap_err().kind(), drops.count()), (TimedOut, 2));
    stage.advance(10 * SECOND);
    assert_eq!((stage.settle().timed_out, stage.sink.len()), (1, 0));
}

#[test]
fn a_cancel_between_attempts_drops_the_body() {
    let (stage, drops) = (Stage::new(), Drops::new());
    let token = std::sync::Arc::new(drops.token());
    let handle = stage.task("").retry(retry(2)).spawn(async move || (drop(token), fail()).1);
    stage.turn();
    assert!(handle.cancel());
    assert_eq!((stage.outcome(handle).unwrap_err().kind(), drops.count()), (Cancelled, 1));
}

#[test]
fn futures_and_closures_of_one_key_take_turns() {
    let (stage, log) = (Stage::new(), Log::new());
    let (release, released) = oneshot::channel();
    let (first, third) = (log.task(1), log.task(3));
    stage.task("").key("k").spawn(async move { released.await.map(|()| first()) });
    let second = stage.task("").key("k").submit(log.task(2));
    let last = stage.task("").key("k").spawn(async move { third() });
    stage.turn();
    assert_eq!((log.len(), stage.stats().queued), (0, 2));
    release.send(()).unwrap();
    stage.runtime.block_on(last).unwrap();
    second.join().unwrap();
    assert_eq!(log.all(), [1, 2, 3]);
}

#[test]
fn a_key_passes_on_only_once_a_cancelled_future_is_dropped() {
    let (stage, log) = (Stage::new(), Log::new());
    let (guard, next) = (OnDrop(log.task("dropped")), log.task("next"));
    let holder = stage.task("").key(1).spawn(async move {
        let _guard = guard;
        pending::<()>().await;
    });
    stage.task("").key(1).spawn(async move { next() });
    stage.turn();
    holder.cancel();
    stage.turn();
    assert_eq!(log.all(), ["dropped", "next"]);
}

#[test]
fn one_that_is_not_polled_in_time_never_is() {
    let (stage, log) = (Stage::new(), Log::new());
    let run = log.task(());
    let late = stage.task("").start_within(SECOND).spawn(async move { run() });
    stage.clock.advance(SECOND);
    assert!(late.is_finished());
    assert_eq!((stage.outcome(late).unwrap_err().kind(), log.len()), (TimedOut, 0));
}
