//! Which queued task goes first.

use steadypool::Priority::{self, *};
use steadypool::WhenFull;

use crate::support::*;

/// Queues a task of each priority given, and returns their indices in the order they ran.
fn order_of(priorities: &[Priority]) -> Vec<usize> {
    let (rig, ran) = (Rig::new(1), Log::new());
    let gate = rig.occupy(1);
    for (index, &priority) in priorities.iter().enumerate() {
        rig.task("").priority(priority).execute(ran.task(index));
    }
    gate.open();
    rig.settle();
    ran.all()
}

#[test]
fn higher_goes_first_and_equals_keep_their_order() {
    assert_eq!(order_of(&[Low, Normal, High, Low, High, Normal]), [2, 4, 1, 5, 0, 3]);
}

#[test]
fn no_waiting_task_is_passed_over_more_than_32_times() {
    for waiting in [&[Low][..], &[Normal], &[Low, Normal]] {
        let order = order_of(&[waiting, &[High; 100]].concat());
        for (index, priority) in waiting.iter().enumerate() {
            let passed_over = order.iter().position(|&ran| ran == index).unwrap();
            assert!((1..=32).contains(&passed_over), "{priority:?} of {waiting:?}: {passed_over}");
        }
    }
}

#[test]
fn all_priorities_share_one_capacity() {
    let rig = Rig::narrow(3, WhenFull::Reject);
    let gate = rig.occupy(1);
    let offer = |priority| rig.task("").priority(priority).try_execute(|| ()).is_ok();
    let low = rig.task("").priority(Low).submit(|| ());
    assert_eq!([High, Normal, High, Normal, Low].map(offer), [true, true, false, false, false]);
    assert!(rig.try_execute(|| ()).is_err());
    assert!(low.cancel());
    assert_eq!([High, High].map(offer), [true, false]);
    gate.open();
    rig.assert_all_places_free();
}

#[test]
fn a_timer_and_a_retry_keep_their_priority() {
    let (rig, ran) = (Rig::new(1), Log::new());
    let attempt = ran.task("attempt");
    let retry = steadypool::Retry::attempts(2);
    rig.task("").priority(High).retry(retry).execute(move || {
        attempt();
        fail()
    });
    rig.task("").priority(High).after(SECOND, ran.task("timer"));
    rig.wait_idle();
    let gate = rig.occupy(1);
    rig.execute(ran.task("plain"));
    rig.clock.advance(SECOND);
    gate.open();
    rig.settle();
    assert_eq!(ran.all(), ["attempt", "attempt", "timer", "plain"]);
}

#[test]
fn shutdown_now_abandons_every_priority() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    for (name, priority) in [("low", Low), ("normal", Normal), ("high", High)] {
        rig.task(name).priority(priority).execute(|| ());
    }
    let report = rig.shutdown_now();
    gate.open();
    let names = Vec::from_iter(report.abandoned().iter().filter_map(|task| task.name()));
    assert_eq!((names, rig.settle().abandoned), (vec!["high", "normal", "low"], 3));
}
