//! Work that is cut short is no success, and a graceful shutdown finishes work with its parts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use steadypool::FailureKind::{self, Abandoned, Cancelled, Errored, Rejected, Stalled, TimedOut};
use steadypool::{Failures, Lifecycle, Retry, Schedule, Spawner, is_cancelled, sleep};

use crate::support::*;

/// A task that arrives at `started`, polls until it is asked to stop, and then returns `value`.
fn polling<T>(started: &Gate, value: T) -> impl FnOnce() -> T + use<T> {
    let started = started.clone();
    move || {
        started.meet(0);
        wait_until("it is asked to stop", is_cancelled);
        value
    }
}

fn kinds(failures: Failures) -> Vec<FailureKind> {
    failures.into_iter().map(|error| error.kind()).collect()
}

#[test]
fn a_task_that_a_shutdown_cuts_short_is_abandoned_whatever_it_returns() {
    let (rig, started) = (Rig::new(5), Gate::new());
    rig.task("plain").execute(polling(&started, ()));
    let value = rig.task("value").compute(polling(&started, 7));
    let error = rig.task("error").submit(polling(&started, fail()));
    let asleep = rig.task("asleep").submit(until_cancelled(&started));
    let arrival = started.clone();
    rig.schedule("job", Schedule::once_after(Duration::ZERO), move || polling(&arrival, ())())
        .unwrap();
    started.await_arrivals(5);
    rig.shutdown_now();
    assert!(rig.await_termination(PATIENCE));

    assert_eq!(value.join().unwrap(), 7);
    let error = error.join().unwrap_err();
    assert_eq!((error.kind(), error.into_error().is_some()), (Errored, true));
    assert_eq!(kind_of(asleep), Cancelled);
    let mut names = rig.sink.names();
    names.sort();
    assert_eq!(names, ["asleep", "error", "job", "plain", "value"]);
    assert_eq!(rig.sink.kinds(), [Abandoned; 5]);
    assert_eq!((rig.stats().abandoned, rig.stats().finished()), (5, 5));
}

#[test]
fn close_names_the_task_that_it_interrupts() {
    let (rig, started) = (Rig::new(1), Gate::new());
    rig.task("charge card").execute(until_cancelled(&started));
    started.await_arrivals(1);
    let report = rig.pool.close(Duration::ZERO);
    assert!(!report.is_clean());
    assert_contains(report, &["charge card"]);
}

#[test]
fn a_task_that_never_sees_the_stop_keeps_its_outcome() {
    let rig = Rig::new(1);
    let busy = rig.occupy(1);
    rig.shutdown_now();
    busy.open();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!((rig.stats().succeeded, rig.sink.len()), (1, 0));
    assert!(rig.pool.close(PATIENCE).is_clean());
}

#[test]
fn a_stop_that_only_an_inline_task_sees_is_not_its_joiners() {
    let (rig, started) = (Rig::new(1), Gate::new());
    let (pool, child) = (rig.spawner(), polling(&started, ()));
    let parent = rig.submit(move || pool.task("child").submit(child).join());
    started.await_arrivals(1);
    rig.shutdown_now();
    parent.join().unwrap();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!((rig.sink.names(), rig.stats().succeeded), (vec!["child".to_owned()], 1));
}

#[test]
fn a_scope_whose_tasks_are_cut_short_fails() {
    let (rig, started) = (Rig::new(2), Gate::new());
    let outcome = thread::scope(|threads| {
        threads.spawn(|| (started.await_arrivals(2), rig.shutdown_now()));
        rig.scope(|scope| {
            scope.execute(until_cancelled(&started));
            scope.submit(polling(&started, ())).join().unwrap();
        })
    });
    assert_eq!(kinds(outcome.unwrap_err()), [Abandoned; 2]);
}

#[test]
fn dropping_a_pool_finishes_a_recursive_walk() {
    fn walk(pool: Spawner, depth: u32, visited: Arc<AtomicUsize>) {
        visited.fetch_add(1, SeqCst);
        for _ in 0..depth.min(1) * 2 {
            let (again, visited) = (pool.clone(), Arc::clone(&visited));
            pool.execute(move || walk(again, depth - 1, visited));
        }
    }
    let (rig, visited) = (Rig::with(|pool| pool.threads(2).queue_capacity(4)), Arc::default());
    let (busy, pool, count) = (rig.occupy(2), rig.spawner(), Arc::clone(&visited));
    rig.execute(move || walk(pool, 9, count));
    rig.shutdown();
    busy.open();
    drop(rig.pool);
    assert_eq!((visited.load(SeqCst), rig.sink.len()), (1023, 0));
}

#[test]
fn during_a_shutdown_a_task_may_submit_until_stall_after_and_to_its_scope_for_good() {
    let rig = Rig::with(|pool| pool.threads(1).stall_after(HOUR));
    let (pool, early, late) = (rig.spawner(), Gate::new(), Gate::new());
    let gates = (early.clone(), late.clone());
    let task = rig.task("long").stall_after(Duration::MAX).compute(move || {
        gates.0.pass();
        let first = pool.submit(|| ()).join().is_ok();
        let delayed = kind_of(pool.after(SECOND, || ()));
        gates.1.pass();
        let parts = pool.scope(|scope| (0..10).for_each(|_| scope.execute(|| ()))).is_ok();
        (first, delayed, parts, kind_of(pool.submit(|| ())))
    });
    early.await_arrivals(1);
    rig.shutdown();
    assert_eq!(kind_of(rig.submit(|| ())), Rejected);
    early.open();
    late.await_arrivals(1);
    rig.clock.advance(HOUR);
    late.open();
    assert_eq!(task.join().unwrap(), (true, Rejected, true, Rejected));
}

#[test]
fn a_task_that_renews_itself_does_not_hang_a_drop() {
    fn renew(pool: Spawner) {
        pool.clone().task("renewed").execute(move || renew(pool));
    }
    let rig = Rig::with(|pool| pool.threads(1).stall_after(20 * MILLISECOND));
    let pool = rig.spawner();
    renew(pool.clone());
    drop(rig.pool);
    assert_eq!((rig.sink.kinds(), pool.stats().rejected), (vec![Rejected], 1));
}

#[test]
fn a_cancel_reaches_the_tasks_of_a_scope_wherever_they_wait() {
    let (rig, other, started) = (Rig::new(2), Rig::new(1), Gate::new());
    let (pool, elsewhere, arrival, ran) =
        (rig.spawner(), other.spawner(), started.clone(), Log::new());
    let log = ran.clone();
    let parent = rig.submit(move || {
        pool.scope(|scope| {
            scope.after(HOUR, log.task("delayed"));
            scope.task("").retry(Retry::attempts(9).backoff(HOUR, HOUR)).execute(|| {
                arrival.meet(0);
                if is_cancelled() { Ok(()) } else { fail() }
            });
            scope.execute(|| elsewhere.scope(|inner| inner.execute(until_cancelled(&arrival))));
            scope.task("").key(1).execute(until_cancelled(&arrival));
            scope.task("").key(1).execute(log.task("keyed"));
            (0..100).for_each(|_| scope.execute(log.task("queued")));
        })
    });
    started.await_arrivals(3);
    parent.cancel();
    assert_eq!(kind_of(parent), Cancelled);
    assert_eq!((ran.len(), rig.settle().cancelled, other.settle().cancelled), (0, 106, 1));
    assert_eq!((rig.sink.kinds(), other.sink.kinds()), (vec![], vec![]));
}

#[test]
fn a_cancel_reaches_a_task_of_a_scope_that_its_parent_joins() {
    let (rig, started) = (Rig::new(1), Gate::new());
    let (pool, arrival) = (rig.spawner(), started.clone());
    let parent = rig.submit(move || {
        pool.scope(|scope| {
            let delayed = scope.after(HOUR, || ());
            arrival.meet(0);
            assert_eq!(kind_of(delayed), Cancelled);
        })
    });
    started.await_arrivals(1);
    parent.cancel();
    assert_eq!((kind_of(parent), rig.settle().cancelled), (Cancelled, 2));
}

#[test]
fn a_time_limit_reaches_the_tasks_of_a_scope() {
    let (rig, started, seen) = (Rig::new(1), Gate::new(), Log::new());
    let (pool, arrival, log) = (rig.spawner(), started.clone(), seen.clone());
    let parent = rig.task("parent").time_limit(SECOND).submit(move || {
        let outcome = pool.scope(|scope| {
            scope.execute(|| _ = (arrival.meet(0), sleep(HOUR)));
            scope.execute(|| ());
        });
        log.push(kinds(outcome.unwrap_err()));
    });
    started.await_arrivals(1);
    rig.clock.advance(SECOND);
    assert_eq!((kind_of(parent), seen.only()), (TimedOut, vec![TimedOut; 2]));
    assert_eq!(rig.settle().timed_out, 3);
}

#[test]
fn only_the_failures_of_a_scope_that_were_taken_count_as_read() {
    let rig = Rig::new(1);
    let failures = || rig.scope(|scope| (0..3).for_each(|_| scope.execute(fail))).unwrap_err();
    let reported = || (rig.settle(), rig.sink.len()).1;
    assert_contains(format!("{:?}", failures()), &["3 tasks failed"]);
    assert_eq!(reported(), 3);
    assert!(failures().into_iter().next().is_some() && failures().iter().next().is_some());
    assert_eq!(reported(), 7);
    assert_contains(failures(), &["3 tasks failed"]);
    assert_eq!(rig.sink.kinds(), vec![Errored; reported()]);
    assert_eq!(reported(), 7);
}

#[test]
fn close_leaves_behind_a_thread_local_whose_destructor_blocks() {
    type Slot = std::cell::Cell<Option<Box<dyn Send>>>;
    thread_local!(static SLOW: Slot = const { Slot::new(None) });
    let (rig, gate) = (Rig::new(1), Gate::new());
    let slow = OnDrop(gate.task());
    rig.execute(move || SLOW.set(Some(Box::new(slow))));
    rig.shutdown();
    gate.await_arrivals(1);
    assert_eq!(rig.lifecycle(), Lifecycle::Terminated);
    let report = rig.pool.close(Duration::ZERO);
    gate.open();
    assert_contains(report, &["stuck between tasks: 1 thread"]);
    assert_eq!(rig.sink.kinds(), [Stalled]);
}

#[test]
fn a_run_that_is_cut_short_and_then_overruns_is_reported_once() {
    let (rig, started, told) = (Rig::new(1), Gate::new(), Gate::new());
    let (arrival, lingering) = (started.clone(), told.clone());
    let run = move || {
        polling(&arrival, ())();
        lingering.pass();
    };
    rig.task("job").time_limit(SECOND).schedule(Schedule::once_after(Duration::ZERO), run).unwrap();
    started.await_arrivals(1);
    rig.shutdown_now();
    told.await_arrivals(1);
    rig.clock.advance(SECOND);
    told.open();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!(rig.sink.kinds(), [TimedOut]);
    assert_eq!((rig.stats().timed_out, rig.stats().abandoned), (1, 0));
}

#[test]
fn a_scope_fails_if_its_tasks_end_early_for_their_parents_cancel() {
    let (rig, started) = (Rig::new(1), Gate::new());
    let (pool, part) = (rig.spawner(), polling(&started, ()));
    let parent = rig.compute(move || pool.scope(|scope| scope.execute(part)).map_err(kinds).err());
    started.await_arrivals(1);
    parent.cancel();
    assert_eq!(parent.join().unwrap(), Some(vec![Cancelled]));
    assert_eq!((rig.settle().cancelled, rig.sink.len()), (1, 0));
}

#[test]
fn no_failure_is_lost_when_a_task_passes_on_very_many() {
    let rig = Rig::new(1);
    let pool = rig.spawner();
    let part = |index| move || Err::<(), _>(if index == 140 { "disk full" } else { "timed out" });
    rig.execute(move || pool.scope(|scope| (0..300).for_each(|index| scope.execute(part(index)))));
    rig.settle();
    assert!(rig.sink.all().iter().any(|report| report.to_string().contains("disk full")));
}
