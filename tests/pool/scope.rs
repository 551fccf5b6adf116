//! Tasks that borrow from the stack.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use steadypool::{FailureKind, FailureKind::*, Failures, Retry, Spawner, WhenFull};

use crate::support::*;

fn kinds<T>(outcome: Result<T, Failures>) -> Vec<FailureKind> {
    outcome.err().into_iter().flatten().map(|error| error.kind()).collect()
}

#[test]
fn every_failure_is_returned_but_for_those_read_from_a_handle_and_cancels() {
    let rig = Rig::new(1);
    let outcome = rig.scope(|scope| {
        scope.execute(fail);
        drop(scope.submit(|| panic!("boom")));
        mem::forget(scope.submit(fail));
        scope.task("").priority(Default::default()).execute(fail);
        assert_eq!(kind_of(scope.submit(fail)), Errored);
        assert!(scope.after(HOUR, || ()).cancel());
    });
    assert_eq!(kinds(outcome), [Errored, Panicked, Errored, Errored]);
    rig.step(HOUR);
    assert_eq!(rig.sink.len(), 0);
}

#[test]
fn failures_that_no_one_looks_at_are_each_reported() {
    let rig = Rig::new(2);
    drop(rig.scope(|scope| ["a", "b", "c"].map(|name| scope.task(name).execute(fail))));
    rig.settle();
    assert_eq!(rig.sink.names(), ["a", "b", "c"]);
}

#[test]
fn a_scope_whose_body_panics_waits_for_its_tasks_and_reports_their_failures() {
    struct OpenOnDrop(Gate);
    impl Drop for OpenOnDrop {
        fn drop(&mut self) {
            self.0.open();
        }
    }

    let (rig, ran) = (Rig::new(1), AtomicUsize::new(0));
    let gate = OpenOnDrop(rig.occupy(1));
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        rig.scope(|scope| {
            let _opens_while_unwinding = gate;
            scope.execute(fail);
            (0..100).for_each(|_| scope.execute(|| _ = ran.fetch_add(1, SeqCst)));
            panic!("body");
        })
    }));
    assert_eq!((unwound.is_err(), ran.load(SeqCst)), (true, 100));
    rig.settle();
    assert_eq!(rig.sink.kinds(), [Errored]);
}

#[test]
fn a_scope_waits_for_leaked_handles_leaked_maps_and_the_tasks_of_its_tasks() {
    let (rig, ran) = (Rig::new(1), AtomicUsize::new(0));
    let count = || _ = ran.fetch_add(1, SeqCst);
    let outcome = rig.scope(|scope| {
        let mut map = scope.map(0..10, move |_| count());
        map.next();
        mem::forget(map);
        let gate = rig.occupy(1);
        mem::forget(scope.task("never submitted"));
        mem::forget(scope.task("").cancel_on_drop().submit(count));
        scope.execute(move || scope.execute(move || scope.execute(count)));
        gate.open();
    });
    assert_eq!((kinds(outcome), ran.load(SeqCst)), (vec![], 12));
}

#[test]
fn tasks_that_never_run_have_let_go_of_what_they_borrowed_when_the_scope_ends() {
    for (policy, kind) in [(WhenFull::EvictOldest, Evicted), (WhenFull::Reject, Rejected)] {
        let (rig, drops) = (Rig::narrow(1, policy), Drops::new());
        let gate = rig.occupy(1);
        let outcome = rig.scope(|scope| {
            scope.execute(drops.task());
            scope.task("").key(1).execute(drops.task());
            assert!(scope.try_execute(drops.task()).is_err());
            rig.shutdown_now();
            scope.execute(drops.task());
        });
        assert_eq!((kinds(outcome), drops.count()), (vec![kind, Abandoned, Rejected], 4));
        gate.open();
    }
}

#[test]
fn shutdown_now_ends_a_waiting_scope_only_when_its_running_task_has_ended() {
    let (rig, started, mut ended) = (Rig::new(1), Gate::new(), false);
    std::thread::scope(|threads| {
        let owner = threads.spawn(|| {
            kinds(rig.scope(|scope| {
                scope.execute(|| ended = until_cancelled(&started)().is_err());
                scope.execute(|| ());
                scope.after(HOUR, || ());
                started.meet(0);
            }))
        });
        started.await_arrivals(2);
        rig.shutdown_now();
        assert_eq!(owner.join().unwrap(), [Abandoned; 3]);
    });
    assert!(ended);
}

#[test]
fn a_full_pool_may_run_scoped_tasks_on_the_scopes_own_thread() {
    let (rig, mut ran_on) = (Rig::narrow(0, WhenFull::CallerRuns), String::new());
    let gate = rig.occupy(1);
    let outcome = rig.scope(|scope| {
        scope.execute(|| ran_on = thread_name());
        scope.execute(|| panic!("boom"));
    });
    assert_eq!((kinds(outcome), ran_on), (vec![Panicked], thread_name()));
    gate.open();
}

#[test]
fn scopes_nest_on_a_pool_of_any_size() {
    fn leaves(pool: &Spawner, depth: u32) -> u32 {
        let mut halves = [1, 1];
        if depth > 1 {
            pool.scope(|scope| {
                halves.iter_mut().for_each(|half| scope.execute(|| *half = leaves(pool, depth - 1)))
            })
            .unwrap();
        }
        halves.iter().sum()
    }

    for (threads, capacity) in [(1, 0), (1, 100), (3, 1)] {
        let rig = Rig::with(|pool| pool.threads(threads).queue_capacity(capacity));
        assert_eq!(leaves(&rig.spawner(), 7), 128);
        rig.assert_all_places_free();
    }
}

#[test]
fn a_scope_on_the_only_worker_sees_keys_retries_and_timers_through() {
    let (rig, ran) = (Rig::new(1), Log::new());
    let (spawner, log) = (rig.spawner(), ran.clone());
    let owner = rig.compute(move || {
        kinds(spawner.scope(|scope| {
            let retry = Retry::attempts(2).backoff(Duration::ZERO, Duration::ZERO);
            scope.task("").key(1).retry(retry).execute(|| {
                log.push("attempt");
                fail()
            });
            scope.task("").key(1).execute(|| log.push("next"));
            scope.after(SECOND, || log.push("timer"));
        }))
    });
    ran.await_len(3);
    rig.clock.advance(SECOND);
    assert_eq!(owner.join().unwrap(), [Errored]);
    assert_eq!(ran.all(), ["attempt", "attempt", "next", "timer"]);
}

#[test]
fn a_failure_that_is_read_only_after_its_task_has_ended_is_not_returned() {
    let rig = Rig::new(1);
    let outcome = rig.scope(|scope| {
        let task = scope.submit(fail);
        wait_until("the task has ended", || task.is_finished());
        assert_eq!(kind_of(task), Errored);
    });
    assert!(outcome.is_ok());
}
