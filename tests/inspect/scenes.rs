//! Situations that several topics look at.

use std::sync::mpsc;
use std::time::Duration;

use steadypool::FailureKind::Deadlocked;
use steadypool::{Failure, Handle, Pool, WorkerState};

use crate::support::*;

pub const MINUTE: Duration = Duration::from_secs(60);

/// A screen wipe, a forged line, a C1 escape, a right-to-left override and a closing quote.
pub const HOSTILE: &str = "a\x1b[2J\nforged\r\u{9b}\u{202e}\"}";

/// A pool named "mail" that counts a minute as a stall.
pub fn watched(threads: usize) -> Rig {
    Rig::with(|pool| pool.name("mail").threads(threads).stall_after(MINUTE))
}

/// Every report that a busy pool has made, oldest first, once its handler has them too.
///
/// On a manual clock the watchdog has reported by the time that `advance` returns, and a dump lists
/// the latest ten reports at once. So a report that is not here was not made.
#[track_caller]
pub fn reports(rig: &Rig) -> Vec<Failure> {
    rig.sink.await_len(rig.dump().recent_failures.len());
    rig.sink.all()
}

/// Holds a task at each gate in turn for just under a minute, and expects no report.
#[track_caller]
pub fn assert_moves_unreported(rig: &Rig, gates: &[Gate]) {
    for gate in gates {
        gate.await_arrivals(1);
        rig.clock.advance(MINUTE - SECOND);
        gate.open();
    }
    rig.settle();
    assert_eq!(rig.sink.kinds(), []);
}

/// Waits until `count` workers are blocked in a call of the pool's.
#[track_caller]
pub fn await_blocked(pool: &Pool, count: usize) {
    wait_until("the workers are blocked", || {
        let states = pool.dump().workers.into_iter().map(|worker| worker.state);
        states.filter(|s| matches!(s, WorkerState::Running { blocked_on: Some(_), .. })).count()
            == count
    });
}

/// Starts a task of each name in the pool beside it. Each passes the next one's handle to `join`,
/// and the last one the first's.
pub fn ring(tasks: &[(&Pool, &'static str)], join: fn(Handle<()>)) {
    let started = Gate::new();
    started.open();
    let start = |&(pool, name): &(&Pool, &'static str)| {
        let (give, next) = mpsc::channel();
        (give, pool.task(name).compute(started.before(move || join(next.recv().unwrap()))))
    };
    let (givers, mut handles): (Vec<_>, Vec<_>) = tasks.iter().map(start).unzip();
    started.await_arrivals(tasks.len());
    handles.rotate_left(1);
    givers.iter().zip(handles).for_each(|(give, next)| give.send(next).unwrap());
}

/// Tasks that join each other for ever. Their pools cannot be dropped, so use a child process.
pub fn deadlock(tasks: &[(&Pool, &'static str)]) {
    ring(tasks, |next| next.join().unwrap());
    for &(pool, _) in tasks {
        await_blocked(pool, tasks.iter().filter(|(other, _)| std::ptr::eq(pool, *other)).count());
    }
}

#[track_caller]
pub fn assert_harmless(text: &str) {
    assert!(!text.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']), "{text:?}");
    assert!(!text.lines().any(|line| line.trim_start().starts_with("forged")), "{text:?}");
}

pub fn named(name: &str, threads: usize) -> Rig {
    Rig::with(|pool| pool.name(name).threads(threads))
}

/// Expects one report in all, with these `parts`, and every pool to be unhealthy.
#[track_caller]
pub fn assert_deadlock(rigs: &[&Rig], parts: &[&str]) {
    (0..3).for_each(|_| rigs.iter().for_each(|rig| rig.clock.advance(MILLISECOND)));
    let reports = Vec::from_iter(rigs.iter().flat_map(|rig| reports(rig)));
    let [report] = &reports[..] else { panic!("expected one report: {reports:#?}") };
    assert_eq!(report.kind(), Deadlocked);
    assert_contains(report, parts);
    rigs.iter().for_each(|rig| assert_occurs(&rig.health().to_string(), "is deadlocked", 1));
}

#[track_caller]
pub fn assert_none(rigs: &[&Rig]) {
    for rig in rigs {
        rig.clock.advance(MILLISECOND);
        assert!(reports(rig).is_empty() && rig.health().is_healthy(), "{}", rig.dump());
    }
}
