//! Stopping one task: by a deadline, a token or the drop of its handle.

use std::time::Duration;

use steadypool::{FailureKind::*, TaskState, WhenFull, is_cancelled};

use crate::support::*;

#[test]
fn a_task_that_misses_its_start_is_settled_on_time_while_the_worker_is_still_held() {
    let (rig, drops) = (Rig::narrow(1, WhenFull::Reject), Drops::new());
    let gate = rig.occupy(1);
    let late = rig.task("late").start_within(SECOND).submit(drops.task());
    rig.clock.advance(SECOND - MILLISECOND);
    assert_eq!(late.state(), TaskState::Waiting);
    rig.clock.advance(MILLISECOND);
    assert_eq!((kind_of(late), drops.count()), (TimedOut, 1));
    rig.task("unread").start_within(SECOND).try_execute(|| ()).unwrap();
    rig.clock.advance(SECOND);
    gate.open();
    assert_eq!(rig.settle().timed_out, 2);
    assert_contains(rig.sink.only(), &["\"unread\"", "did not start within 1s"]);
    rig.assert_all_places_free();
}

#[test]
fn a_deadline_to_start_does_not_touch_a_task_that_has_started() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let task = rig.task("").start_within(SECOND).compute(gate.before(is_cancelled));
    gate.await_arrivals(1);
    rig.clock.advance(2 * SECOND);
    gate.open();
    assert!(!task.join().unwrap());
}

#[test]
fn a_delayed_tasks_deadline_counts_from_when_it_is_due_and_holds_through_a_shutdown() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    let timer = rig.task("").start_within(SECOND).after(5 * SECOND, || ());
    rig.clock.advance(5 * SECOND);
    rig.shutdown();
    assert!(!timer.is_finished());
    rig.clock.advance(SECOND);
    assert_eq!(kind_of(timer), TimedOut);
    gate.open();
}

#[test]
fn a_time_limit_counts_from_the_start_wakes_the_task_and_spares_the_next() {
    let (rig, started) = (Rig::new(1), Gate::new());
    let gate = rig.occupy(1);
    let slow = rig.task("slow").time_limit(SECOND).submit(until_cancelled(&started));
    let next = rig.compute(is_cancelled);
    rig.clock.advance(5 * SECOND);
    gate.open();
    started.await_arrivals(1);
    rig.clock.advance(SECOND - MILLISECOND);
    assert_eq!(slow.state(), TaskState::Running);
    rig.clock.advance(MILLISECOND);
    assert_eq!((kind_of(slow), next.join().unwrap()), (TimedOut, false));
    assert_eq!((rig.settle().timed_out, rig.sink.len()), (1, 0));
}

#[test]
fn a_task_that_ignores_its_limit_is_reported_while_it_runs_and_its_value_is_dropped() {
    let (rig, gate, drops) = (Rig::new(1), Gate::new(), Drops::new());
    let token = drops.token();
    let deaf = rig.task("deaf").time_limit(SECOND).compute(gate.before(|| token));
    gate.await_arrivals(1);
    (0..2).for_each(|_| rig.clock.advance(SECOND));
    rig.sink.await_len(1);
    assert_eq!((rig.sink.only().kind(), deaf.is_finished()), (Stalled, false));
    gate.open();
    assert_eq!((kind_of(deaf), drops.count()), (TimedOut, 1));
}

#[test]
fn a_time_limit_hides_neither_a_late_error_nor_a_late_panic() {
    let (rig, gate) = (Rig::new(2), Gate::new());
    let errs = rig.task("").time_limit(SECOND).submit(gate.before(fail));
    let panics = rig.task("").time_limit(SECOND).compute(gate.before(|| -> u8 { panic!("boom") }));
    gate.await_arrivals(2);
    rig.clock.advance(SECOND);
    gate.open();
    assert_contains(errs.join().unwrap_err().failure(), &["timed out", "no route"]);
    assert_eq!(kind_of(panics), Panicked);
}

#[test]
fn deadlines_that_were_met_or_are_endless_never_strike_nor_delay_termination() {
    let rig = Rig::new(1);
    for span in [SECOND, 9 * HOUR, Duration::MAX] {
        rig.task("").start_within(span).time_limit(span).submit(|| ()).join().unwrap();
    }
    (0..2).for_each(|_| rig.step(HOUR));
    rig.shutdown();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!((rig.settle().succeeded, rig.sink.len()), (3, 0));
}

#[test]
fn cancel_on_drop_stops_a_running_a_queued_and_a_delayed_task_without_a_report() {
    let (rig, started, drops) = (Rig::narrow(1, WhenFull::Reject), Gate::new(), Drops::new());
    let running = rig.task("").cancel_on_drop().submit(until_cancelled(&started));
    started.await_arrivals(1);
    drop(rig.task("").cancel_on_drop().submit(drops.task()));
    drop(rig.task("").cancel_on_drop().after(HOUR, drops.task()));
    assert_eq!(drops.count(), 2);
    drop(running);
    assert_eq!((rig.settle().cancelled, rig.sink.len()), (3, 0));
    rig.assert_all_places_free();
}

#[test]
fn cancel_on_drop_hides_no_failure_and_spares_a_task_that_has_no_handle() {
    let rig = Rig::new(1);
    let failed = rig.task("failed").cancel_on_drop().submit(fail);
    rig.task("").cancel_on_drop().execute(|| assert!(!is_cancelled()));
    rig.wait_idle();
    drop(failed);
    assert_eq!((rig.settle().succeeded, rig.sink.kinds()), (1, vec![Errored]));
}

#[test]
fn a_token_asks_a_task_to_stop_and_the_handle_tells_when_it_has() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let task = rig.compute(gate.before(is_cancelled));
    let token = task.cancel_token();
    gate.await_arrivals(1);
    assert!(!token.is_cancelled() && !token.clone().cancel() && token.is_cancelled());
    assert_eq!(task.state(), TaskState::Cancelling);
    gate.open();
    assert!(task.join().unwrap());
    drop(rig);
    assert!(!token.cancel());
}
