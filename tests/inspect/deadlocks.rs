//! Tasks that join each other.

use std::mem::forget;

use steadypool::{Failure, FailureKind};

use crate::scenes::*;
use crate::support::*;

/// Makes several rounds, and returns the one report that they must lead to.
#[track_caller]
fn only_deadlock(rigs: &[&Rig]) -> Failure {
    (0..3).for_each(|_| rigs.iter().for_each(|rig| rig.clock.advance(SECOND)));
    let reports = Vec::from_iter(rigs.iter().flat_map(|rig| reports(rig)));
    let [report] = &reports[..] else { panic!("expected one report: {reports:#?}") };
    assert_eq!(report.kind(), FailureKind::Deadlocked);
    report.clone()
}

#[test]
fn a_cycle_is_reported_once_with_every_task_in_it() {
    in_child(|| {
        let rig = watched(3);
        deadlock(&[(&rig, "a"), (&rig, "b"), (&rig, "c")]);
        let report = only_deadlock(&[&rig]).to_string();
        for task in ["task \"a\"", "task \"b\"", "task \"c\""] {
            assert_occurs(&report, task, 1);
        }
        forget(rig);
    });
}

#[test]
fn a_cycle_across_pools_is_reported_once_and_makes_both_unhealthy() {
    in_child(|| {
        let (mail, disk) = (watched(1), Rig::with(|pool| pool.name("disk").threads(1)));
        deadlock(&[(&mail, "send"), (&disk, "save")]);
        let parts = ["task \"send\"", "pool \"mail\"", "task \"save\"", "pool \"disk\""];
        assert_contains(only_deadlock(&[&mail, &disk]), &parts);
        for rig in [&mail, &disk] {
            assert_occurs(&rig.health().to_string(), "is deadlocked", 1);
        }
        forget((mail, disk));
    });
}

#[test]
fn a_task_that_joins_itself_is_reported_once_and_again_after_a_minute() {
    in_child(|| {
        let rig = Rig::new(1);
        deadlock(&[(&rig, "selfish")]);
        assert_contains(only_deadlock(&[&rig]), &["task \"selfish\"", "it waits on this task"]);
        rig.clock.advance(MINUTE);
        assert_eq!(reports(&rig).len(), 2);
        forget(rig);
    });
}

#[test]
fn a_cycle_through_a_task_that_runs_inline_is_found() {
    in_child(|| {
        let rig = Rig::new(1);
        let (spawner, (give, own)) = (rig.spawner(), std::sync::mpsc::channel());
        let child = move || steadypool::Handle::<()>::join(own.recv().unwrap()).unwrap();
        let parent = move || spawner.task("child").submit(child).join().unwrap();
        give.send(rig.task("parent").compute(parent)).unwrap();
        await_blocked(&rig, 1);
        assert_eq!(only_deadlock(&[&rig]).task_name(), Some("child"));
        forget(rig);
    });
}

#[test]
fn a_ring_with_one_timed_join_is_no_deadlock() {
    in_child(|| {
        let rig = Rig::new(2);
        ring(&[(&rig, "a"), (&rig, "b")], |next| match thread_name().as_str() {
            "pool-1" => drop(next.join_timeout(HOUR)),
            _ => drop(next.join()),
        });
        await_blocked(&rig, 2);
        rig.clock.advance(HOUR);
        assert!(reports(&rig).is_empty() && rig.health().is_healthy(), "{}", rig.dump());
        forget(rig);
    });
}

#[test]
fn a_chain_of_joins_is_no_deadlock() {
    let (rig, gate) = (Rig::new(3), Gate::new());
    let mut last = rig.compute(gate.task());
    gate.await_arrivals(1);
    for blocked in 1..=2 {
        last = rig.compute(move || last.join().unwrap());
        await_blocked(&rig, blocked);
    }
    rig.clock.advance(HOUR);
    gate.open();
    assert_eq!(rig.settle().succeeded, 3);
    assert_eq!(rig.sink.kinds(), []);
}
