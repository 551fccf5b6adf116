//! Each policy for a full pool, alone and with a task's options.

use std::thread;
use std::time::Duration;

use steadypool::{FailureKind::*, Lifecycle, Priority, Retry, WhenFull};

use crate::support::*;

#[test]
fn a_rejection_names_the_task_and_the_limits_and_is_read_or_reported() {
    for policy in [WhenFull::Reject, WhenFull::BlockFor(MILLISECOND), WhenFull::EvictOldest] {
        let (rig, drops) = (Rig::narrow(0, policy), Drops::new());
        let gate = rig.occupy(1);
        let error = rig.task("read").submit(drops.task()).join().unwrap_err();
        assert_contains(error, &["\"read\"", "rejected", "queue_capacity is 0"]);
        rig.task("plain").execute(drops.task());
        rig.task("urgent").priority(Priority::High).execute(drops.task());
        assert_eq!((drops.count(), rig.stats().blocked_submitters), (3, 0));
        gate.open();
        assert_eq!(rig.settle().rejected, 3);
        assert_eq!(rig.sink.names(), ["plain", "urgent"]);
        rig.assert_all_places_free();
    }
}

#[test]
fn a_timed_wait_ends_when_there_is_room() {
    let rig = Rig::narrow(0, WhenFull::BlockFor(HOUR));
    let gate = rig.occupy(1);
    thread::scope(|scope| {
        let submitter = scope.spawn(|| rig.compute(|| 42).join().unwrap());
        wait_until("the submitter waits", || rig.stats().blocked_submitters == 1);
        gate.open();
        assert_eq!(submitter.join().unwrap(), 42);
    });
}

#[test]
fn under_every_policy_try_execute_only_refuses_and_a_shutdown_rejects_aloud() {
    use WhenFull::*;
    for policy in [Block, BlockFor(HOUR), Reject, CallerRuns, EvictOldest] {
        let (rig, ran) = (Rig::narrow(1, policy), Log::new());
        let gate = rig.occupy(1);
        rig.execute(ran.task("queued"));
        assert!(rig.try_execute(ran.task("tried")).is_err());
        assert!(rig.task("").key(1).try_execute(ran.task("tried")).is_err());
        rig.shutdown();
        rig.execute(ran.task("late"));
        rig.task("").key(1).execute(ran.task("late"));
        gate.open();
        assert!(rig.await_termination(PATIENCE));
        assert_eq!((ran.only(), rig.sink.kinds()), ("queued", vec![Rejected; 2]), "{policy:?}");
    }
}

#[test]
fn a_refused_task_may_be_offered_again() {
    let (rig, ran) = (Rig::narrow(0, WhenFull::Reject), Log::new());
    let gate = rig.occupy(1);
    let task = rig.try_execute(ran.task(())).unwrap_err().into_inner();
    gate.open();
    rig.settle();
    rig.try_execute(task).unwrap();
    assert_eq!((rig.settle().succeeded, ran.len()), (2, 1));
}

#[test]
fn a_worker_is_never_made_to_wait_even_for_a_time_or_with_options() {
    let rig = Rig::narrow(0, WhenFull::BlockFor(HOUR));
    let spawner = rig.spawner();
    rig.execute(move || (0..10).for_each(|key| spawner.task("").key(key % 2).execute(|| ())));
    assert_eq!(rig.settle().succeeded, 11);
    rig.assert_all_places_free();
}

#[test]
fn a_caller_run_task_has_the_same_hooks_counters_and_reports() {
    let hooked = Log::new();
    let rig = Rig::with(|pool| {
        let hooked = hooked.clone();
        let pool = pool.threads(1).queue_capacity(0).when_full(WhenFull::CallerRuns);
        pool.after_task(move |_, failure| hooked.push(failure.map(|failure| failure.kind())))
    });
    let gate = rig.occupy(1);
    let ran_on = rig.task("").priority(Priority::Low).compute(thread_name);
    assert!(ran_on.is_finished());
    assert_eq!(ran_on.join().unwrap(), thread_name());
    rig.execute(fail);
    rig.execute(|| panic!("boom"));
    assert_eq!(hooked.all(), [None, Some(Errored), Some(Panicked)]);
    gate.open();
    let stats = rig.settle();
    assert_eq!((stats.succeeded, stats.errored, stats.panicked, stats.rejected), (2, 1, 1, 0));
    assert_eq!(rig.sink.kinds(), [Errored, Panicked]);
    rig.assert_all_places_free();
}

#[test]
fn termination_waits_for_a_caller_run_task_and_shutdown_now_reaches_it() {
    let (rig, started, end) = (Rig::narrow(0, WhenFull::CallerRuns), Gate::new(), Gate::new());
    let gate = rig.occupy(1);
    thread::scope(|scope| {
        let (sleep, pass) = (until_cancelled(&started), end.task());
        let submitter =
            scope.spawn(|| kind_of(rig.submit(move || sleep().inspect_err(|_| pass()))));
        started.await_arrivals(1);
        gate.open();
        rig.shutdown_now();
        end.await_arrivals(1);
        wait_until("the worker has left", || rig.stats().threads == 0);
        assert_eq!(rig.lifecycle(), Lifecycle::Stopping);
        end.open();
        assert_eq!(submitter.join().unwrap(), Cancelled);
    });
    assert!(rig.await_termination(PATIENCE));
}

#[test]
fn a_caller_run_task_keeps_its_time_limit() {
    let rig = Rig::narrow(0, WhenFull::CallerRuns);
    let (gate, clock) = (rig.occupy(1), rig.clock.clone());
    let slow = rig.task("slow").time_limit(SECOND).submit(move || {
        clock.advance(SECOND);
        steadypool::sleep(Duration::MAX)
    });
    assert_eq!(kind_of(slow), TimedOut);
    gate.open();
    rig.assert_all_places_free();
}

#[test]
fn a_caller_runs_only_the_first_attempt_and_a_worker_the_rest() {
    let (rig, threads) = (Rig::narrow(0, WhenFull::CallerRuns), Log::new());
    let (gate, log) = (rig.occupy(1), threads.clone());
    let retry = Retry::attempts(2).backoff(SECOND, SECOND);
    let flaky = rig.task("flaky").retry(retry).submit(move || {
        log.push(thread_name());
        fail()
    });
    gate.open();
    rig.step(SECOND);
    assert_eq!(kind_of(flaky), Errored);
    assert_eq!(threads.all(), [thread_name(), "pool-1".to_owned()]);
    rig.assert_all_places_free();
}

#[test]
fn a_keyed_task_waits_for_room_rather_than_overtake_on_its_caller() {
    let (rig, ran) = (Rig::narrow(1, WhenFull::CallerRuns), Log::new());
    let gate = rig.occupy(1);
    rig.task("").key(1).execute(ran.task(1));
    thread::scope(|scope| {
        scope.spawn(|| rig.task("").key(1).execute(ran.task(2)));
        wait_until("the submitter waits", || rig.stats().blocked_submitters == 1);
        gate.open();
    });
    rig.settle();
    assert_eq!(ran.all(), [1, 2]);
}

#[test]
fn an_evicted_task_is_settled_at_once_and_the_newest_runs() {
    let (rig, drops) = (Rig::narrow(1, WhenFull::EvictOldest), Drops::new());
    let gate = rig.occupy(1);
    let first = rig.submit(drops.task());
    rig.task("second").execute(drops.task());
    assert_eq!((kind_of(first), drops.count()), (Evicted, 1));
    let third = rig.compute(|| 3);
    assert_eq!((rig.stats().evicted, drops.count()), (2, 2));
    gate.open();
    assert_eq!(third.join().unwrap(), 3);
    rig.assert_all_places_free();
    assert_eq!((rig.sink.only().kind(), rig.sink.names()), (Evicted, vec!["second".to_owned()]));
}

#[test]
fn eviction_takes_the_oldest_of_the_lowest_priority_and_passes_over_the_cancelled() {
    use Priority::*;
    let (rig, ran) = (Rig::narrow(4, WhenFull::EvictOldest), Log::new());
    let gate = rig.occupy(1);
    assert!(rig.task("").priority(Low).submit(|| ()).cancel());
    for (name, priority) in [("high", High), ("normal", Normal), ("old", Low), ("new", Low)] {
        rig.task(name).priority(priority).execute(ran.task(name));
    }
    rig.execute(ran.task("last"));
    gate.open();
    assert_eq!(rig.settle().evicted, 1);
    assert_eq!(ran.all(), ["high", "normal", "last", "new"]);
    rig.assert_all_places_free();
}

#[test]
fn with_no_queue_a_task_that_was_handed_to_a_starting_worker_is_not_evicted() {
    let starting = Gate::new();
    let rig = Rig::with(|pool| {
        let pool = pool.threads(1).queue_capacity(0).when_full(WhenFull::EvictOldest);
        pool.on_thread_start(starting.task())
    });
    let (first, second) = (rig.submit(|| ()), rig.submit(|| ()));
    starting.open();
    assert_eq!(kind_of(second), Rejected);
    first.join().unwrap();
}

#[test]
fn a_task_that_floods_its_own_pool_loses_nothing_and_is_reported() {
    let (rig, gate, ran) = (Rig::narrow(16, WhenFull::Block), Gate::new(), Log::new());
    let (pool, flooded, counter) = (rig.spawner(), gate.task(), ran.clone());
    rig.execute(move || {
        (0..101_000).for_each(|_| pool.execute(counter.task(())));
        flooded();
    });
    gate.await_arrivals(1);
    assert_contains(rig.health(), &["beyond its queue_capacity of 16"]);
    gate.open();
    rig.settle();
    assert_eq!(rig.sink.kinds(), [steadypool::FailureKind::QueueOverfull; 2]);
    assert!(ran.len() == 101_000 && rig.health().is_healthy());
}
