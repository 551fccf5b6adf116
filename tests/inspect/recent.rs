//! What a pool remembers of the past is small, and keeps the news.

use steadypool::{ExitReason, WorkerState};

use crate::support::*;

#[test]
fn a_lone_error_stays_among_many_that_all_differ() {
    let cases = [
        ("{} failed", "disk full"),
        ("user {} is missing", "user table is corrupt"),
        ("cannot save the order of {}: timed out", "cannot save the order of bob: disk full"),
    ];
    for (pattern, lone) in cases {
        let rig = Rig::new(1);
        for number in 0..200_u8 {
            let word = String::from_iter([number / 20, number % 20].map(|it| (b'g' + it) as char));
            let error = if number == 50 { lone.to_owned() } else { pattern.replace("{}", &word) };
            rig.execute(|| Err::<(), _>(error));
        }
        rig.settle();
        assert_contains(rig.dump(), &[lone]);
    }
}

#[test]
fn a_huge_name_is_kept_nowhere() {
    let (rig, gate, name) = (Rig::new(1), Gate::new(), || "n".repeat(1 << 20));
    rig.task(name()).execute(|| panic!("boom"));
    rig.settle();
    rig.task(name()).execute(gate.task());
    rig.task(&*name().leak()).execute(|| ());
    gate.await_arrivals(1);
    let (dump, report) = (rig.dump(), rig.shutdown_now());
    gate.open();
    let tasks = dump.workers.iter().filter_map(|worker| match &worker.state {
        WorkerState::Running { task, .. } => Some(task),
        WorkerState::Terminated { reason: ExitReason::Panicked(task), .. } => Some(task),
        _ => None,
    });
    let names = tasks.chain(report.abandoned()).map(|task| task.name());
    let names = names.chain([dump.recent_failures[0].0.task_name()]);
    assert_eq!(Vec::from_iter(names.map(|name| name.unwrap().len() <= 8 << 10)), [true; 4]);
}
