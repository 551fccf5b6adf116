//! A task for each item of an iterator.

use std::cell::Cell;

use steadypool::{FailureKind::*, WhenFull};

use crate::support::*;

#[test]
fn outcomes_keep_the_items_order_though_the_first_ends_last() {
    let (rig, gate) = (Rig::new(2), Gate::new());
    let doubled = rig.map(0..10, move |n| {
        gate.meet(if n == 0 { 10 } else { 0 });
        2 * n
    });
    assert!(doubled.map(Result::unwrap).eq((0..20).step_by(2)));
}

#[test]
fn unordered_a_slow_item_holds_up_no_other() {
    let (rig, gate) = (Rig::new(2), Gate::new());
    let pass = gate.task();
    let mut map = rig
        .map(0..10, move |n| {
            if n == 0 {
                pass();
            }
            n
        })
        .unordered()
        .window(2);
    assert!(map.by_ref().take(9).map(Result::unwrap).eq(1..10));
    gate.open();
    assert!(map.map(Result::unwrap).eq([0]));
}

#[test]
fn endless_input_is_taken_only_a_window_ahead() {
    for (window, unordered) in [(0, false), (5, false), (5, true)] {
        let (rig, taken) = (Rig::new(2), Cell::new(0));
        let map = rig.map((1..).inspect(|&n| taken.set(n)), |n: usize| n).window(window);
        let mut map = if unordered { map.unordered() } else { map };
        assert_eq!(taken.get(), 0);
        for given in 0..50 {
            map.next().unwrap().unwrap();
            assert_eq!(taken.get(), given + window.max(1));
        }
    }
}

#[test]
fn a_failure_takes_its_items_place_and_stops_no_other() {
    let rig = Rig::new(2);
    let map = rig.try_map(["1", "x", "0", "4"], |text| text.parse::<u8>().map(|n| 8 / n));
    let outcomes = Vec::from_iter(map.map(|outcome| outcome.map_err(|error| error.kind())));
    assert_eq!(outcomes, [Ok(8), Err(Errored), Err(Panicked), Ok(2)]);
    assert_eq!((rig.settle().submitted, rig.sink.len()), (4, 0));
}

#[test]
fn dropping_a_map_cancels_what_is_queued_and_reports_each_failure_not_taken() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let pass = gate.task();
    let mut map = rig
        .task("row")
        .try_map(0.., move |n| {
            if n == 3 {
                pass();
            }
            fail()
        })
        .window(9);
    map.next().unwrap().unwrap_err();
    gate.await_arrivals(1);
    drop(map);
    gate.open();
    let stats = rig.settle();
    assert_eq!((stats.errored, stats.cancelled), (4, 5));
    assert_eq!(rig.sink.names(), ["row"; 3]);
}

#[test]
fn a_window_wider_than_the_pool_waits_for_room_and_options_apply_to_each_item() {
    let (rig, ran) = (Rig::with(|pool| pool.threads(3).queue_capacity(1)), Log::new());
    let log = ran.clone();
    let map = rig.task("").key(1).map(0..100, move |n| log.push(n)).unordered();
    assert_eq!((map.flatten().count(), ran.all()), (100, Vec::from_iter(0..100)));
    rig.assert_all_places_free();
}

#[test]
fn a_map_works_on_the_only_worker_in_either_order() {
    let rig = Rig::narrow(0, WhenFull::Block);
    let spawner = rig.spawner();
    let sums = rig.compute(move || -> [u32; 2] {
        let map = || spawner.map(1..=100, |n: u32| n).window(4);
        [map().flatten().sum(), map().unordered().flatten().sum()]
    });
    assert_eq!(sums.join().unwrap(), [5050; 2]);
    rig.assert_all_places_free();
}

#[test]
fn after_a_shutdown_each_further_item_is_rejected() {
    let rig = Rig::new(1);
    let mut map = rig.map(0..3, |n| n).window(1);
    assert_eq!(map.next().unwrap().unwrap(), 0);
    rig.shutdown();
    assert_eq!(Vec::from_iter(map.map(|outcome| outcome.unwrap_err().kind())), [Rejected; 2]);
}
