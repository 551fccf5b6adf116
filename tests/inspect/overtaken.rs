//! Starvation behind inline runs is judged task by task, whatever the call sites.

use std::time::Duration;

use steadypool::FailureKind::{self, QueueStuck};
use steadypool::{Handle, Spawner};

use crate::scenes::*;
use crate::support::*;

/// The one call site of every child.
fn child(pool: &Spawner, gate: &Gate) -> Handle<()> {
    pool.compute(gate.task())
}

fn one_by_one(pool: &Spawner, gates: &[Gate]) {
    gates.iter().for_each(|gate| child(pool, gate).join().unwrap());
}

/// The only worker runs `parent`, whose children take 20 s each. `meanwhile` is called as each
/// begins. Returns the kinds of the reports.
fn reports_of(
    parent: fn(&Spawner, &[Gate]),
    mut meanwhile: impl FnMut(&Rig, usize),
) -> Vec<FailureKind> {
    let (rig, gates) = (watched(1), [(); 7].map(|()| Gate::new()));
    let (spawner, theirs) = (rig.spawner(), gates.clone());
    rig.task("parent").stall_after(Duration::MAX).execute(move || parent(&spawner, &theirs));
    for (step, gate) in gates.iter().enumerate() {
        gate.await_arrivals(1);
        meanwhile(&rig, step);
        rig.clock.advance(20 * SECOND);
        assert_eq!(rig.health().is_healthy(), reports(&rig).is_empty(), "{}", rig.dump());
        gate.open();
    }
    rig.settle();
    rig.sink.kinds()
}

#[test]
fn a_task_is_starved_by_others_from_its_own_call_site() {
    let open = Gate::new();
    open.open();
    let submit = |rig: &Rig, step| drop((step == 1).then(|| child(&rig.spawner(), &open)));
    assert_eq!(reports_of(one_by_one, submit), [QueueStuck]);
}

#[test]
fn a_cancelled_task_is_not_starved() {
    let mut handle = None;
    let kinds = reports_of(one_by_one, |rig, step| match step {
        0 => drop(handle.replace(rig.compute(|| ()))),
        2 => assert!(handle.take().unwrap().cancel()),
        _ => {}
    });
    assert_eq!(kinds, []);
}

#[test]
fn nor_is_it_while_the_parent_has_others_queued() {
    let all_at_once = |pool: &Spawner, gates: &[Gate]| {
        assert!(pool.compute(|| ()).cancel());
        let children = Vec::from_iter(gates.iter().rev().map(|gate| child(pool, gate)));
        children.into_iter().rev().for_each(|child| child.join().unwrap());
    };
    assert_eq!(reports_of(all_at_once, |_, _| ()), []);
}

#[test]
fn a_scope_whose_tasks_have_several_call_sites_is_not_starved() {
    let scope = |pool: &Spawner, gates: &[Gate]| {
        let parts = pool.scope(|scope| {
            gates.iter().for_each(|gate| scope.execute(gate.task()));
            scope.execute(|| ());
        });
        parts.unwrap();
    };
    assert_eq!(reports_of(scope, |_, _| ()), []);
}
