//! Waits from inside the pool: what a worker runs meanwhile, and what it leaves alone.

use std::time::Duration;

use steadypool::{FailureKind::*, Handle, Retry, Spawner, WhenFull, WorkerLocal, is_cancelled};

use crate::support::*;

/// Runs `body` as a task, with a spawner for its children.
fn parent<T: Send + 'static>(
    rig: &Rig,
    body: impl FnOnce(Spawner) -> T + Send + 'static,
) -> Handle<T, &'static str> {
    let spawner = rig.spawner();
    rig.task("parent").submit(move || Ok(body(spawner)))
}

#[test]
fn the_only_worker_of_a_full_pool_runs_the_child_it_joins_and_no_other() {
    let (rig, ran) = (Rig::narrow(0, WhenFull::Block), Log::new());
    let log = ran.clone();
    parent(&rig, move |pool| {
        pool.execute(log.task("other"));
        pool.submit(log.task("child")).join().unwrap();
        log.push("parent");
    });
    assert_eq!(rig.settle().succeeded, 3);
    assert_eq!(ran.all(), ["child", "parent", "other"]);
    rig.assert_all_places_free();
}

#[test]
fn a_timed_join_never_runs_the_task() {
    let rig = Rig::new(1);
    let timed_out = parent(&rig, |pool| pool.submit(|| ()).join_timeout(MILLISECOND).is_err());
    assert!(timed_out.join().unwrap());
}

#[test]
fn a_worker_runs_no_task_of_another_pool() {
    let (rig, other) = (Rig::new(1), Rig::with(|pool| pool.name("other").threads(1)));
    let (gate, child) = (other.occupy(1), other.compute(thread_name));
    let ran_on = parent(&rig, move |_| {
        gate.open();
        child.join().unwrap()
    });
    assert_eq!(ran_on.join().unwrap(), "other-1");
}

#[test]
fn a_child_is_left_to_another_worker_while_worker_state_is_borrowed() {
    let rig = Rig::new(2);
    let gate = rig.occupy(1);
    let threads = parent(&rig, move |pool| {
        WorkerLocal::new(|| ()).with(|()| {
            let child = pool.compute(thread_name);
            gate.open();
            (thread_name(), child.join().unwrap())
        })
    });
    let (parents, childs) = threads.join().unwrap();
    assert_ne!(parents, childs);
}

#[test]
fn a_joined_child_waits_for_its_key_and_for_its_time() {
    let (rig, ran, gate) = (Rig::new(2), Log::new(), Gate::new());
    rig.task("").key(1).execute(gate.before(ran.task("holder")));
    gate.await_arrivals(1);
    let log = ran.clone();
    let parent = parent(&rig, move |pool| {
        let timer = pool.after(SECOND, log.task("timer"));
        pool.task("").key(1).submit(log.task("keyed")).join().unwrap();
        timer.join().unwrap();
    });
    wait_until("both children are in", || rig.stats().submitted == 4);
    gate.open();
    ran.await_len(2);
    ran.push("due");
    rig.clock.advance(SECOND);
    parent.join().unwrap();
    assert_eq!(ran.all(), ["holder", "keyed", "due", "timer"]);
}

#[test]
fn the_only_worker_runs_each_attempt_of_the_child_it_joins() {
    let rig = Rig::narrow(2, WhenFull::Block);
    let attempts = parent(&rig, |pool| {
        let child = pool.task("").retry(Retry::attempts(3).backoff(SECOND, SECOND)).submit(fail);
        child.join().unwrap_err().failure().attempt()
    });
    for retries in 1..=2 {
        let waits = |stats: steadypool::Stats| (stats.retries, stats.scheduled) == (retries, 1);
        wait_until("the child waits for its next attempt", || waits(rig.stats()));
        rig.clock.advance(SECOND);
    }
    assert_eq!(attempts.join().unwrap(), 3);
    rig.assert_all_places_free();
}

#[test]
fn a_panic_in_an_inline_child_retires_the_worker_only_after_the_parent() {
    let rig = Rig::new(1);
    let seen = parent(&rig, |pool| (kind_of(pool.submit(|| panic!("boom"))), thread_name()));
    assert_eq!(seen.join().unwrap(), (Panicked, "pool-1".to_owned()));
    assert_eq!(rig.compute(thread_name).join().unwrap(), "pool-2");
    assert_eq!((rig.settle().panicked, rig.sink.len()), (1, 0));
}

#[test]
fn a_parents_cancel_and_a_childs_time_limit_each_stay_with_their_own_task() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let (clock, pass) = (rig.clock.clone(), gate.task());
    let seen = parent(&rig, move |pool| {
        let slow = pool.task("").time_limit(SECOND).submit(move || clock.advance(SECOND));
        assert_eq!((kind_of(slow), is_cancelled()), (TimedOut, false));
        pass();
        (pool.compute(is_cancelled).join().unwrap(), is_cancelled())
    });
    gate.await_arrivals(1);
    seen.cancel();
    gate.open();
    assert_eq!(seen.join().unwrap(), (false, true));
}

#[test]
fn a_joined_child_still_runs_after_a_shutdown_but_not_after_shutdown_now() {
    for now in [false, true] {
        let (rig, gate) = (Rig::new(1), Gate::new());
        let pass = gate.task();
        let outcome = parent(&rig, move |pool| {
            let child = pool.submit(|| ());
            pass();
            [child, pool.submit(|| ())].map(|task| task.join().err().map(|error| error.kind()))
        });
        gate.await_arrivals(1);
        if now {
            drop(rig.shutdown_now())
        } else {
            rig.shutdown()
        }
        gate.open();
        assert_eq!(outcome.join().unwrap(), [now.then_some(Abandoned), now.then_some(Rejected)]);
    }
}

#[test]
fn tasks_on_every_worker_may_wait_for_idle_and_for_termination() {
    for threads in [1, 3] {
        let (rig, gate) = (Rig::new(threads), Gate::new());
        let wait = || {
            gate.meet(threads);
            rig.execute(|| ());
            rig.wait_idle();
            assert!(!rig.await_termination(Duration::MAX));
        };
        rig.scope(|scope| (0..threads).for_each(|_| scope.execute(wait))).unwrap();
        assert_eq!(rig.settle().succeeded, 2 * threads as u64);
    }
}

#[test]
fn wait_idle_inside_a_task_covers_what_other_workers_can_do() {
    let (rig, ran) = (Rig::new(2), Log::new());
    let wait = || {
        (0..50).for_each(|_| rig.execute(ran.task(())));
        rig.wait_idle();
        ran.len()
    };
    assert_eq!(rig.scope(|scope| scope.compute(wait).join().unwrap()).unwrap(), 50);
}

#[test]
fn a_caller_run_task_on_the_only_worker_may_join_a_queued_task() {
    let rig = Rig::narrow(1, WhenFull::CallerRuns);
    let parent = parent(&rig, |pool| {
        let queued = pool.compute(|| 42);
        pool.submit(|| queued.join()).join().unwrap()
    });
    let outcome = parent.join_timeout(PATIENCE);
    // Frees the worker if it waits for itself.
    rig.shutdown_now();
    assert_eq!(outcome.expect("the worker waits for itself").unwrap(), 42);
}

#[test]
fn the_only_worker_runs_the_tasks_that_hold_the_key_of_what_it_waits_for() {
    let ways: [fn(&steadypool::Spawner); 4] = [
        |pool| pool.task("").key(1).after(MILLISECOND, || ()).join().unwrap(),
        |pool| pool.task("").key(1).submit(|| ()).join().unwrap(),
        |pool| pool.scope(|scope| scope.task("").key(1).execute(|| ())).unwrap(),
        |pool| {
            let group = steadypool::Group::from_iter([pool.task("").key(1).submit(|| ())]);
            group.try_join_all().unwrap();
        },
    ];
    for wait in ways {
        let (rig, ran) = (Rig::in_real_time(|pool| pool.threads(1)), Log::new());
        let log = ran.clone();
        let parent = parent(&rig, move |pool| {
            pool.task("").key(2).execute(log.task("unrelated"));
            for name in ["first", "second"] {
                pool.task("").key(1).execute(log.task(name));
            }
            wait(&pool);
            log.all()
        });
        assert_eq!(parent.join().unwrap(), ["first", "second"]);
    }
}

#[test]
fn a_task_that_runs_inline_sees_neither_the_run_nor_the_span_of_its_joiner() {
    let (rig, seen) = (Rig::new(1), Log::new());
    let (pool, log) = (rig.spawner(), seen.clone());
    let context = || (steadypool::current_run().is_some(), tracing::Span::current().id().is_some());
    let run = move || {
        let _subscribed = tracing::subscriber::set_default(tracing_subscriber::registry());
        let child = pool.compute(context);
        let _entered = tracing::info_span!("tenant").entered();
        log.push([child.join().unwrap(), context()]);
    };
    rig.schedule("", steadypool::Schedule::once_after(SECOND), run).unwrap();
    rig.step(SECOND);
    assert_eq!(seen.only(), [(false, !cfg!(feature = "tracing")), (true, true)]);
}
