//! Tasks that get no turn, although the pool's workers are not stalled.

use std::thread;
use std::time::Duration;

use steadypool::FailureKind::{self, QueueStuck, Stalled};

use crate::scenes::*;
use crate::support::*;

fn problems(rig: &Rig) -> Vec<FailureKind> {
    rig.health().problems().iter().map(|it| it.kind).collect()
}

/// Has the only worker run a scope of `size` tasks again and again, with 20 s for every
/// hundredth. Returns the problems after 100 s.
fn inline_for_long(rig: &Rig, size: usize, meanwhile: impl Fn()) -> Vec<FailureKind> {
    let spawner = rig.spawner();
    let (gates, ticket) = ([(); 7].map(|()| Gate::new()), std::sync::Mutex::new(0));
    let theirs = gates.clone();
    rig.task("loop").stall_after(Duration::MAX).execute(move || {
        let child = || {
            let mut ticket = ticket.lock().unwrap();
            if *ticket % 100 == 0 {
                theirs[*ticket / 100].pass();
            }
            *ticket += 1;
        };
        for _ in 0..700 / size {
            spawner.scope(|scope| (0..size).for_each(|_| scope.execute(child))).unwrap();
        }
    });
    let mut found = Vec::new();
    for (index, gate) in gates.iter().enumerate() {
        gate.await_arrivals(1);
        match index {
            0 => {}
            1 => meanwhile(),
            _ => rig.clock.advance(20 * SECOND),
        }
        found = problems(rig);
        gate.open();
    }
    rig.settle();
    found
}

#[test]
fn a_task_is_starved_although_others_start_inline() {
    let rig = watched(1);
    assert_eq!(inline_for_long(&rig, 1, || rig.execute(|| ())), [QueueStuck]);
    assert_contains(rig.sink.only(), &["is not moving", "starvation.rs", "others ran inline"]);
}

#[test]
fn a_scope_that_works_through_its_own_tasks_is_not_starved() {
    let rig = watched(1);
    assert_eq!(inline_for_long(&rig, 700, || ()), []);
    assert_eq!(rig.sink.kinds(), []);
}

/// A holder's threshold, and what is wrong once another task has waited a minute for it.
const HOLDERS: [(Duration, &[FailureKind]); 3] =
    [(Duration::MAX, &[QueueStuck]), (HOUR, &[]), (MINUTE, &[Stalled])];

#[test]
fn a_wait_for_a_key_is_reported_if_its_holder_never_will_be() {
    for (threshold, expected) in HOLDERS {
        let (rig, gate) = (watched(2), Gate::new());
        rig.task("holder").key(1).stall_after(threshold).execute(gate.task());
        gate.await_arrivals(1);
        assert!(rig.task("").key(1).submit(|| ()).cancel());
        if threshold == Duration::MAX {
            rig.clock.advance(HOUR);
        }
        rig.task("").key(1).execute(|| ());
        rig.clock.advance(MINUTE - SECOND);
        let early = problems(&rig);
        rig.clock.advance(SECOND);
        let found = problems(&rig);
        gate.open();
        rig.settle();
        assert_eq!((&*early, &*found, &*rig.sink.kinds()), (&[][..], expected, expected));
    }
}

#[test]
fn a_blocked_submitter_is_reported_if_the_task_ahead_never_will_be() {
    for (threshold, expected) in HOLDERS {
        let rig = Rig::with(|pool| pool.threads(1).queue_capacity(0).stall_after(MINUTE));
        let (gate, spawner) = (Gate::new(), rig.spawner());
        rig.task("holder").stall_after(threshold).execute(gate.task());
        gate.await_arrivals(1);
        let submitter = thread::spawn(move || spawner.execute(|| ()));
        wait_until("the submitter is blocked", || rig.stats().blocked_submitters == 1);
        rig.clock.advance(MINUTE);
        let found = problems(&rig);
        gate.open();
        submitter.join().unwrap();
        rig.settle();
        assert_eq!((&*found, &*rig.sink.kinds()), (expected, expected));
    }
}
