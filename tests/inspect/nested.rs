//! Tasks that run inside something else: a task that joins them, or the call that submits them.

use std::thread;
use std::time::Duration;

use steadypool::FailureKind::Stalled;
use steadypool::{WhenFull, WorkerState};

use crate::scenes::*;
use crate::support::*;

#[test]
fn a_child_that_hangs_inline_is_reported_though_its_parent_may_run_for_ever() {
    let (rig, gate) = (watched(1), Gate::new());
    let (spawner, child) = (rig.spawner(), gate.task());
    let parent = move || spawner.task("child").submit(child).join().unwrap();
    rig.task("parent").stall_after(Duration::MAX).execute(parent);
    gate.await_arrivals(1);
    rig.clock.advance(MINUTE);
    let health = rig.health();
    gate.open();
    assert_eq!(rig.settle().succeeded, 2);

    let report = rig.sink.only();
    assert_eq!((report.kind(), report.task_name()), (Stalled, Some("child")));
    assert_eq!(report.worker(), Some("mail-1"));
    assert_contains(health, &["unhealthy", "task \"child\""]);
}

/// A full pool, and a thread named "caller" that is held at `gate` in the task "overflow".
/// The only worker is held there too, in a task that is never reported as stalled.
fn hung_on_its_submitter(gate: &Gate) -> (Rig, thread::JoinHandle<()>) {
    let rig = Rig::with(|pool| {
        pool.threads(1).queue_capacity(0).when_full(WhenFull::CallerRuns).stall_after(MINUTE)
    });
    rig.task("listener").stall_after(Duration::MAX).execute(gate.task());
    gate.await_arrivals(1);
    let (spawner, task) = (rig.spawner(), gate.task());
    let caller = thread::Builder::new().name("caller".to_owned());
    let caller = caller.spawn(move || spawner.task("overflow").execute(task)).unwrap();
    gate.await_arrivals(2);
    (rig, caller)
}

#[test]
fn a_task_that_hangs_on_its_submitter_is_reported() {
    let gate = Gate::new();
    let (rig, caller) = hung_on_its_submitter(&gate);
    rig.clock.advance(MINUTE);
    gate.open();
    caller.join().unwrap();
    assert_eq!(rig.settle().succeeded, 2);

    let report = rig.sink.only();
    assert_eq!((report.kind(), report.task_name()), (Stalled, Some("overflow")));
    assert_eq!(report.worker(), Some("caller"));
}

#[test]
fn a_task_on_its_submitter_counts_as_running_and_is_in_the_dump() {
    let gate = Gate::new();
    let (rig, caller) = hung_on_its_submitter(&gate);
    let dump = rig.dump();
    gate.open();
    caller.join().unwrap();

    assert_eq!((dump.stats.running, dump.stats.queued, dump.stats.threads), (2, 0, 1));
    let state = dump.workers.iter().find(|it| it.name == "caller").map(|it| &it.state);
    let Some(WorkerState::Running { task, .. }) = state else { panic!("{dump}") };
    assert_eq!(task.name(), Some("overflow"));
    assert!(rig.dump().workers.iter().all(|it| it.name != "caller"));
}

#[test]
fn close_names_a_task_that_it_leaves_running_on_its_submitter() {
    let gate = Gate::new();
    let (rig, caller) = hung_on_its_submitter(&gate);
    let report = rig.pool.close(Duration::ZERO);
    gate.open();
    caller.join().unwrap();

    let mut running = Vec::from_iter(report.still_running().iter().map(|task| task.name()));
    running.sort();
    assert_eq!(running, [Some("listener"), Some("overflow")]);
    assert_eq!(rig.sink.names(), ["listener", "overflow"]);
}
