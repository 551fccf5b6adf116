//! The bound on futures in flight.

use std::future::pending;
use std::pin::pin;
use std::task::Context;

use steadypool::{FailureKind::*, Pool};

use crate::stage::{Stage, panicking_waker};
use crate::support::assert_contains;

#[test]
fn past_it_a_future_is_rejected_and_a_closure_is_not() {
    let stage = Stage::with(|pool| pool.future_capacity(2));
    let [first, _behind_it] = [(); 2].map(|()| stage.task("").key(1).spawn(pending::<()>()));
    let error = stage.spawn(async {}).join().unwrap_err();
    assert_eq!(error.kind(), Rejected);
    assert_contains(error, &["future_capacity is 2"]);
    stage.submit(|| ()).join().unwrap();
    first.cancel();
    stage.outcome(stage.spawn(async {})).unwrap();
}

#[test]
fn a_full_queue_does_not_hold_up_a_future() {
    let stage = Stage::with(|pool| pool.queue_capacity(0));
    let gate = stage.occupy(1);
    stage.outcome(stage.spawn(async {})).unwrap();
    gate.open();
}

#[test]
fn reserve_waits_for_a_place() {
    let stage = Stage::with(|pool| pool.future_capacity(1));
    let (first, spawner) = (stage.spawn(pending::<()>()), stage.spawner());
    let waiter =
        stage.runtime.spawn(async move { spawner.task("").reserve().await.spawn(async {}).await });
    stage.turn();
    assert!(!waiter.is_finished());
    first.cancel();
    stage.runtime.block_on(waiter).unwrap().unwrap();
}

#[test]
fn a_place_that_is_not_used_is_given_back() {
    let stage = Stage::with(|pool| pool.future_capacity(1));
    stage.runtime.block_on(async {
        drop(stage.task("").reserve().await);
        stage.task("").reserve().await.execute(|| ());
        stage.task("").reserve().await.spawn(async {}).await.unwrap();
    });
}

#[test]
fn futures_that_hold_every_place_do_not_wait_for_each_other() {
    let stage = Stage::with(|pool| pool.future_capacity(3));
    let handles = [(); 3].map(|()| {
        let spawner = stage.spawner();
        stage.spawn(async move { spawner.task("").reserve().await.compute(|| 7).await })
    });
    for handle in handles {
        assert_eq!(stage.runtime.block_on(handle).unwrap(), 7);
    }
}

#[test]
fn a_shutdown_ends_the_wait() {
    let stage = Stage::with(|pool| pool.future_capacity(1));
    let (_first, spawner) = (stage.spawn(pending::<()>()), stage.spawner());
    let waiter =
        stage.runtime.spawn(async move { spawner.task("").reserve().await.spawn(async {}).await });
    stage.turn();
    stage.shutdown();
    assert_eq!(stage.runtime.block_on(waiter).unwrap().unwrap_err().kind(), Rejected);
}

#[test]
fn zero_is_refused() {
    assert_contains(Pool::builder().future_capacity(0).build().unwrap_err(), &["future_capacity"]);
}

#[test]
fn a_waiter_whose_waker_panics_is_reported_and_harms_nothing() {
    let (stage, waker) = (Stage::with(|pool| pool.future_capacity(1)), panicking_waker());
    let context = &mut Context::from_waker(&waker);
    let first = stage.spawn(async {});
    let mut waiter = pin!(stage.task("").reserve());
    assert!(waiter.as_mut().poll(context).is_pending());
    stage.outcome(first).unwrap();

    let second = stage.spawn(async {});
    assert!(waiter.as_mut().poll(context).is_pending());
    stage.shutdown();
    stage.outcome(second).unwrap();
    stage.await_reports(2);
    assert_eq!(stage.sink.kinds(), [Panicked; 2]);
}
