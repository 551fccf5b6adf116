//! The watchdog raises no false alarm, and health says what the reports do.

use steadypool::FailureKind::{QueueStuck, Stalled};

use crate::scenes::*;
use crate::support::*;

#[test]
fn tasks_that_start_inline_are_a_queue_that_moves() {
    let (rig, gates) = (watched(1), [(); 4].map(|()| Gate::new()));
    let (spawner, parts) = (rig.spawner(), gates.each_ref().map(Gate::task));
    rig.task("parent").stall_after(std::time::Duration::MAX).execute(move || {
        spawner.scope(|scope| parts.into_iter().for_each(|part| scope.execute(part))).unwrap();
    });
    assert_moves_unreported(&rig, &gates);
}

#[test]
fn a_queue_is_not_stuck_behind_a_task_that_is_within_its_own_threshold() {
    let (rig, gate) = (watched(1), Gate::new());
    rig.task("backup").stall_after(HOUR).execute(gate.task());
    gate.await_arrivals(1);
    rig.execute(|| ());
    rig.clock.advance(HOUR - SECOND);
    assert!(reports(&rig).is_empty() && rig.health().is_healthy(), "{}", rig.dump());
    rig.clock.advance(SECOND);
    let problems = Vec::from_iter(rig.health().problems().iter().map(|it| it.kind));
    gate.open();
    rig.settle();
    assert_eq!(problems, [Stalled, QueueStuck]);
    assert_eq!(rig.sink.kinds(), problems);
}

#[test]
fn a_task_that_is_reported_for_ignoring_its_time_limit_is_a_problem_until_it_ends() {
    let (rig, gate) = (watched(1), Gate::new());
    let task = rig.task("deaf").time_limit(SECOND).submit(gate.task());
    gate.await_arrivals(1);
    rig.clock.advance(SECOND);
    assert!(rig.health().is_healthy());
    (0..2).for_each(|_| rig.clock.advance(SECOND));
    assert_eq!(Vec::from_iter(reports(&rig).iter().map(|it| it.kind())), [Stalled]);
    assert_contains(rig.health(), &["task \"deaf\"", "time limit"]);
    gate.open();
    assert!(task.join().is_err());
    assert!(rig.health().is_healthy());
}
