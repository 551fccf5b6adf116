//! A bad outcome is read or reported, once.

use std::mem;

use steadypool::{FailureKind::*, Handle, Schedule};

use crate::support::*;

/// Runs `check` on a fresh pool with a task that errs, and again with one that panics. The task
/// waits at the gate.
fn for_each_way_to_fail(
    check: impl Fn(Rig, Gate, Handle<(), &'static str>, steadypool::FailureKind),
) {
    let panic: fn() -> Result<(), &'static str> = || panic!("boom");
    for (task, kind) in [(panic, Panicked), (fail, Errored)] {
        let (rig, gate) = (Rig::new(1), Gate::new());
        let handle = rig.submit(gate.before(task));
        check(rig, gate, handle, kind);
    }
}

#[test]
fn a_handle_dropped_before_the_failure_gives_one_report() {
    for_each_way_to_fail(|rig, gate, handle, kind| {
        drop(handle);
        gate.open();
        rig.settle();
        assert_eq!(rig.sink.kinds(), [kind]);
        drop(rig.pool);
        assert_eq!(rig.sink.kinds(), [kind]);
    });
}

#[test]
fn a_handle_dropped_after_the_failure_gives_one_report() {
    for_each_way_to_fail(|rig, gate, handle, kind| {
        gate.open();
        rig.settle();
        assert_eq!(rig.sink.kinds(), []);
        drop(handle);
        rig.settle();
        assert_eq!(rig.sink.kinds(), [kind]);
        drop(rig.pool);
        assert_eq!(rig.sink.kinds(), [kind]);
    });
}

#[test]
fn a_failure_that_is_read_is_not_reported() {
    for_each_way_to_fail(|rig, gate, handle, kind| {
        gate.open();
        rig.settle();
        assert_eq!(handle.join().unwrap_err().kind(), kind);
        rig.step(HOUR);
        drop(rig.pool);
        assert_eq!(rig.sink.kinds(), []);
    });
}

#[test]
fn a_failure_unread_at_shutdown_is_counted_and_reported_once() {
    for_each_way_to_fail(|rig, gate, handle, kind| {
        gate.open();
        rig.shutdown();
        assert!(rig.await_termination(PATIENCE));
        assert_eq!(rig.sink.kinds(), [kind]);
        drop(handle);
        let stats = rig.settle();
        assert_eq!((stats.errored + stats.panicked, rig.sink.len()), (1, 1));
    });
}

#[test]
fn a_held_failure_is_reported_ten_seconds_after_it_happened_and_can_still_be_read() {
    for_each_way_to_fail(|rig, gate, handle, kind| {
        rig.clock.advance(HOUR);
        gate.open();
        rig.settle();
        rig.step(10 * SECOND - MILLISECOND);
        assert_eq!(rig.sink.kinds(), []);
        rig.step(MILLISECOND);
        assert_eq!(rig.sink.kinds(), [kind]);
        assert_eq!(handle.join().unwrap_err().kind(), kind);
        drop(rig.pool);
        assert_eq!(rig.sink.kinds(), [kind]);
    });
}

#[test]
fn a_leaked_handle_does_not_hide_a_failure() {
    let rig = Rig::new(1);
    mem::forget(rig.task("early").submit(fail));
    rig.settle();
    rig.step(10 * SECOND);
    assert_contains(rig.sink.only(), &["early", "no one read its handle for 10 s"]);
    mem::forget(rig.task("late").submit(fail));
    drop(rig.pool);
    assert_eq!(rig.sink.names(), ["early", "late"]);
}

#[test]
fn looking_at_a_handle_or_timing_out_on_it_is_not_reading_it() {
    for_each_way_to_fail(|rig, gate, handle, kind| {
        let handle = handle.join_timeout(MILLISECOND).unwrap_err();
        gate.open();
        wait_until("the task has finished", || handle.is_finished());
        rig.step(10 * SECOND);
        assert_eq!(rig.sink.kinds(), [kind]);
    });
}

#[test]
fn every_entry_point_reports_to_the_same_handler_with_its_own_call_site() {
    let rig = Rig::new(2);
    let first_line = line!() + 1;
    rig.execute(fail);
    rig.try_execute(fail).unwrap();
    rig.submit(fail);
    rig.compute(|| -> u8 { panic!("boom") });
    rig.after(SECOND, fail);
    rig.schedule("rate", Schedule::every(SECOND), fail).unwrap();
    rig.schedule("delay", Schedule::fixed_delay(SECOND), fail).unwrap();
    rig.task("named").execute(fail);
    rig.task("named").try_execute(fail).unwrap();
    rig.task("named").submit(fail);
    rig.task("named").compute(|| -> u8 { panic!("boom") });
    rig.task("named").after(SECOND, fail);
    rig.spawner().execute(fail);
    rig.spawner().submit(fail);
    rig.spawner().after(SECOND, fail);
    rig.spawner().schedule("other", Schedule::every(SECOND), fail).unwrap();
    let expected: Vec<_> = (first_line..line!()).map(|line| (file!(), line)).collect();
    rig.step(SECOND);

    let sites = rig.sink.all().into_iter().map(|failure| failure.submitted_at());
    let mut sites: Vec<_> = sites.map(|site| (site.file(), site.line())).collect();
    sites.sort();
    assert_eq!(sites, expected);
}

#[test]
fn a_report_says_what_failed_why_where_and_what_comes_next() {
    let rig = Rig::with(|pool| pool.name("billing").threads(1));
    let line = line!() + 1;
    rig.task("invoice").execute(|| Err::<(), _>(anyhow::anyhow!("timed out").context("no total")));
    rig.settle();
    assert_contains(
        rig.sink.only(),
        &[
            "task \"invoice\" in pool \"billing\" returned an error: no total",
            "caused by: timed out",
            &format!("submitted at: {}:{line}", file!()),
            "worker: billing-1, attempt 1",
            "next: the worker goes on",
        ],
    );
}

#[test]
fn each_outcome_has_its_counter_and_only_a_cancel_goes_unreported() {
    let rig = Rig::new(1);
    (0..2).for_each(|_| rig.execute(fail));
    (0..3).for_each(|_| rig.execute(|| panic!("boom")));
    let gate = rig.occupy(1);
    (0..4).for_each(|_| assert!(rig.submit(|| ()).cancel()));
    (0..5).for_each(|_| rig.execute(|| ()));
    rig.after(HOUR, || ());
    let busy = rig.stats();
    assert_eq!((busy.submitted, busy.scheduled, busy.queued, busy.running), (16, 1, 5, 1));

    rig.shutdown_now();
    (0..7).for_each(|_| rig.execute(|| ()));
    gate.open();
    let stats = rig.settle();
    assert_eq!((stats.succeeded, stats.errored, stats.panicked), (1, 2, 3));
    assert_eq!((stats.cancelled, stats.abandoned, stats.rejected), (4, 6, 7));
    let expected = [&[Errored; 2][..], &[Panicked; 3], &[Abandoned; 6], &[Rejected; 7]].concat();
    assert_eq!(rig.sink.kinds(), expected);
}
