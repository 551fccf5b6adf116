//! Waits behind a future that may run for ever, and so is never reported itself.

use std::future::pending;
use std::time::Duration;

use steadypool::FailureKind::{self, QueueStuck, Stalled};
use steadypool::{Handle, Pool, Schedule};

use crate::stage::{Stage, threaded};
use crate::support::{HOUR, Rig, SECOND, assert_contains};

const MINUTE: Duration = Duration::from_secs(60);

/// A holder's threshold, and what is wrong once another task has waited a minute for it.
const HOLDERS: [(Duration, &[FailureKind]); 3] =
    [(Duration::MAX, &[QueueStuck]), (HOUR, &[]), (MINUTE, &[Stalled])];

fn hold(pool: &Pool, threshold: Duration) -> Handle<()> {
    pool.task("holder").key(1).stall_after(threshold).spawn(pending::<()>())
}

fn problems(stage: &Stage) -> Vec<FailureKind> {
    stage.health().problems().iter().map(|it| it.kind).collect()
}

/// Checks what is wrong after a minute, and that all is well once `holder` has gone.
fn check(stage: &Stage, holder: &Handle<()>, expected: &[FailureKind]) {
    stage.turn();
    stage.advance(MINUTE - SECOND);
    assert_eq!(problems(stage), []);
    stage.advance(SECOND);
    assert_eq!(problems(stage), expected);
    assert!(stage.health().is_live());
    stage.await_reports(expected.len());
    holder.cancel();
    stage.turn();
    stage.settle();
    assert_eq!((&*problems(stage), &*stage.sink.kinds()), (&[][..], expected));
}

#[test]
fn a_wait_for_a_key_is_reported_if_its_holder_never_will_be() {
    for (threshold, expected) in HOLDERS {
        let stage = Stage::with(|pool| pool.stall_after(MINUTE));
        let holder = hold(&stage, threshold);
        assert!(stage.task("").key(1).submit(|| ()).cancel());
        if threshold == Duration::MAX {
            stage.advance(HOUR);
        }
        stage.task("").key(1).spawn(async {});
        check(&stage, &holder, expected);
    }
}

#[test]
fn so_is_a_wait_for_a_place() {
    for (threshold, expected) in HOLDERS {
        let stage = Stage::with(|pool| pool.stall_after(MINUTE).future_capacity(1));
        let (holder, spawner) = (hold(&stage, threshold), stage.spawner());
        stage.runtime.spawn(async move { drop(spawner.task("").reserve().await) });
        check(&stage, &holder, expected);
    }
}

#[test]
fn a_line_of_such_futures_that_moves_is_not() {
    let stage = Stage::with(|pool| pool.stall_after(MINUTE));
    for holder in [(); 4].map(|()| hold(&stage, Duration::MAX)) {
        stage.turn();
        stage.advance(MINUTE - SECOND);
        holder.cancel();
    }
    stage.turn();
    assert_eq!((stage.settle().cancelled, stage.sink.len()), (4, 0));
}

#[test]
fn a_wait_behind_an_always_on_future_is_reported_in_real_time() {
    let runtime = threaded();
    let rig =
        Rig::in_real_time(|pool| pool.runtime(runtime.handle().clone()).stall_after(SECOND / 20));
    let (begun, has_begun) = std::sync::mpsc::channel();
    let consume = async move || (begun.send(()).unwrap(), pending::<()>().await).1;
    rig.task("consume").key(1).schedule_async(Schedule::always(), consume).unwrap();
    has_begun.recv().unwrap();
    rig.task("").key(1).execute(|| ());
    let report = || rig.sink.all().into_iter().find(|it| it.kind() == QueueStuck);
    crate::support::wait_until("it is reported", || report().is_some());
    assert_contains(report().unwrap(), &["waits for a key", "\"consume\"", "starvation.rs"]);
}
