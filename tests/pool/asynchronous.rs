//! Waiting for room, and for the pool's end, without blocking a thread.

use std::pin::pin;
use std::task::Poll;

use futures_executor::block_on;
use steadypool::{FailureKind::*, WhenFull};

use crate::support::*;

#[test]
fn reserve_is_pending_until_there_is_room_whatever_the_policy() {
    for policy in [WhenFull::Block, WhenFull::Reject, WhenFull::CallerRuns, WhenFull::EvictOldest] {
        let (rig, wakes) = (Rig::narrow(1, policy), Wakes::new());
        let (gate, queued) = (rig.occupy(1), rig.submit(|| ()));
        let mut place = pin!(rig.task("patient").reserve());
        assert!(wakes.poll(place.as_mut()).is_pending());
        assert_eq!((wakes.count(), rig.stats().blocked_submitters), (0, 1));
        gate.open();
        wait_until("the future is woken", || wakes.count() > 0);
        assert_eq!(block_on(async { place.await.compute(thread_name).await }).unwrap(), "pool-1");
        queued.join().unwrap();
        rig.assert_all_places_free();
    }
}

#[test]
fn a_reserved_place_is_kept_from_others_until_it_is_used_or_dropped() {
    let rig = Rig::narrow(1, WhenFull::Reject);
    let reserve = || block_on(rig.task("").reserve());
    let (used, dropped) = (reserve(), block_on(reserve().reserve()));
    assert!(rig.try_execute(|| ()).is_err());
    used.key(1).try_execute(|| ()).unwrap();
    drop(dropped);
    reserve().after(SECOND, || ());
    rig.step(SECOND);
    assert_eq!(rig.stats().succeeded, 2);
    rig.assert_all_places_free();
}

#[test]
fn a_future_dropped_after_its_wake_up_passes_that_on() {
    let (rig, first_wakes, second_wakes) =
        (Rig::narrow(1, WhenFull::Block), Wakes::new(), Wakes::new());
    let held = [(); 2].map(|()| block_on(rig.task("").reserve()));
    // A worker that is still starting would wake them too.
    rig.wait_idle();
    let [mut first, mut second] = [(); 2].map(|()| Box::pin(rig.task("").reserve()));
    assert!(first_wakes.poll(first.as_mut()).is_pending());
    assert!(second_wakes.poll(second.as_mut()).is_pending());
    let [given_back, _kept] = held;
    drop(given_back);
    assert_eq!((first_wakes.count(), second_wakes.count()), (1, 0));
    drop(first);
    assert_eq!(second_wakes.count(), 1);
    assert!(second_wakes.poll(second.as_mut()).is_ready());
}

#[test]
fn a_shutdown_rejects_both_those_who_hold_a_place_and_those_who_wait_for_one() {
    let (rig, wakes) = (Rig::narrow(0, WhenFull::Block), Wakes::new());
    let held = block_on(rig.task("held").reserve());
    let mut waiting = pin!(rig.task("waiting").reserve());
    assert!(wakes.poll(waiting.as_mut()).is_pending());
    rig.shutdown();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!(wakes.count(), 1);
    let Poll::Ready(woken) = wakes.poll(waiting) else { panic!("it still waits") };
    assert_eq!([held, woken].map(|task| kind_of(task.submit(|| ()))), [Rejected; 2]);
    assert_eq!(rig.settle().rejected, 2);
}

#[test]
fn close_async_refuses_work_at_once_and_resolves_when_the_queue_is_done() {
    let (rig, wakes) = (Rig::new(1), Wakes::new());
    let (gate, queued, spawner) = (rig.occupy(1), rig.compute(|| 42), rig.spawner());
    let mut closing = pin!(rig.pool.close_async(HOUR));
    assert!(spawner.try_execute(|| ()).is_err());
    assert!(wakes.poll(closing.as_mut()).is_pending());
    gate.open();
    wait_until("the future is woken", || wakes.count() > 0);
    assert!(matches!(wakes.poll(closing), Poll::Ready(report) if report.is_clean()));
    assert_eq!(queued.join().unwrap(), 42);
}

#[test]
fn close_async_stops_the_pool_after_the_grace_even_if_its_future_is_dropped() {
    let (rig, started) = (Rig::new(1), Gate::new());
    let (running, queued) = (rig.submit(until_cancelled(&started)), rig.submit(|| ()));
    started.await_arrivals(1);
    drop(rig.pool.close_async(MILLISECOND));
    assert_eq!((kind_of(running), kind_of(queued)), (Cancelled, Abandoned));
}
