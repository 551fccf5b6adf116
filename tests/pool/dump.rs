//! What a dump shows.

use steadypool::{ExitReason, WorkerState};

use crate::support::*;

#[test]
fn a_dump_names_the_running_task_with_its_call_site_and_age() {
    let (rig, gate) = (Rig::with(|pool| pool.name("mail").threads(1)), Gate::new());
    let line = line!() + 1;
    rig.task("send").execute(gate.task());
    gate.await_arrivals(1);
    rig.clock.advance(5 * SECOND);
    let dump = rig.dump();
    gate.open();

    let WorkerState::Running { task, age, .. } = &dump.workers[0].state else { panic!("{dump}") };
    assert_eq!((task.name(), task.submitted_at().line(), *age), (Some("send"), line, 5 * SECOND));
    assert_contains(dump, &["pool \"mail\": running", "mail-1: running task \"send\"", "5.0s"]);
    rig.settle();
    assert!(matches!(rig.dump().workers[0].state, WorkerState::Waiting));
}

#[test]
fn a_task_inherits_neither_name_nor_age_from_the_one_before() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let earlier = rig.occupy(1);
    rig.execute(gate.task());
    rig.clock.advance(HOUR);
    earlier.open();
    gate.await_arrivals(1);
    let dump = rig.dump();
    gate.open();
    let WorkerState::Running { task, age, .. } = &dump.workers[0].state else { panic!("{dump}") };
    assert!(task.name().is_none() && age.is_zero(), "{dump}");
}

#[test]
fn a_dump_groups_the_queue_by_call_site_oldest_first() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    let line = line!() + 1;
    (0..700).for_each(|_| rig.execute(|| ()));
    rig.clock.advance(3 * SECOND);
    (0..2).for_each(|_| rig.execute(|| ()));
    rig.clock.advance(SECOND);
    let queue = rig.dump().queue;
    gate.open();
    let groups = queue.iter().map(|group| (group.submitted_at.line(), group.count, group.oldest));
    assert_eq!(Vec::from_iter(groups), [(line, 700, 4 * SECOND), (line + 2, 2, SECOND)]);
}

#[test]
fn a_dump_says_why_each_recent_worker_ended() {
    let rig = Rig::with(|pool| pool.core_threads(0).max_threads(1).keep_alive(SECOND));
    rig.task("risky").execute(|| panic!("boom"));
    rig.settle();
    rig.step(SECOND);
    rig.execute(|| ());
    rig.shutdown();
    assert!(rig.await_termination(PATIENCE));

    let dump = rig.dump();
    let reasons = Vec::from_iter(dump.workers.iter().map(|worker| match &worker.state {
        WorkerState::Terminated { reason, .. } => reason,
        _ => panic!("{dump}"),
    }));
    let [ExitReason::Shutdown, ExitReason::Idle, ExitReason::Panicked(task)] = reasons[..] else {
        panic!("{dump}")
    };
    assert_eq!(task.name(), Some("risky"));
}

#[test]
fn counters_read_while_work_is_moving_never_count_a_task_twice() {
    let rig = Rig::new(2);
    std::thread::scope(|scope| {
        let producer = scope.spawn(|| (0..20_000).for_each(|_| rig.execute(|| ())));
        wait_until("the producer is done", || {
            let stats = rig.dump().stats;
            assert!(stats.finished() + stats.running <= stats.submitted, "{stats:?}");
            producer.is_finished()
        });
    });
    assert_eq!(rig.settle().succeeded, 20_000);
}
