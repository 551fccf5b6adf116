//! Cycles through a wait for a whole pool: to go idle, to end, or to deliver its reports.

use std::mem::forget;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use steadypool::{Builder, Handle, ManualClock, Pool, WhenFull};

use crate::scenes::*;
use crate::support::*;

type Join = Box<dyn Fn() + Send + Sync>;

/// A way to join a task that is yet to be submitted, and where to send its handle.
fn joiner() -> (mpsc::Sender<Handle<()>>, Join) {
    let (give, handle) = mpsc::channel::<Handle<()>>();
    let handle = Mutex::new(handle);
    (give, Box::new(move || handle.lock().unwrap().recv().unwrap().join().unwrap()))
}

/// A task of pool "a" has `wait` wait for pool "b", which `build` has made join that task.
fn deadlocks(build: fn(Builder, Join, &Pool) -> Pool, wait: fn(Pool), parts: &[&str]) {
    let stderr = in_child(|| {
        let (clock, (give, join)) = (ManualClock::new(), joiner());
        let pool = |name| Pool::builder().name(name).threads(2).clock(clock.clone());
        let own = pool("a").build().unwrap();
        let (other, started) = (build(pool("b"), join, &own), Gate::new());
        let waiter = own.task("waiter").compute(started.before(move || wait(other)));
        started.await_arrivals(1);
        started.open();
        give.send(waiter).unwrap();
        wait_until("the cycle is closed", || !own.health().is_healthy());
        assert_contains(own.health(), &[&["is deadlocked"], parts].concat());
        (0..3).for_each(|_| clock.advance(MILLISECOND));
        forget(own);
    });
    // Either pool may be the one to report it.
    let is_it = |line: &&str| line.starts_with("steadypool: ") && line.contains("is deadlocked");
    assert_eq!(stderr.lines().filter(is_it).count(), 1, "{stderr}");
}

fn in_a_task(pool: Builder, join: Join, _: &Pool) -> Pool {
    let pool = pool.build().unwrap();
    pool.task("joiner").execute(join);
    pool
}

fn terminate(pool: Pool) {
    pool.shutdown();
    pool.await_termination(Duration::MAX);
}

const ENDS: &str = "the end of pool \"b\", which waits on task \"joiner\"";

#[test]
fn wait_idle() {
    deadlocks(in_a_task, |pool| pool.wait_idle(), &["the tasks of pool \"b\"", "joiner"]);
}

#[test]
fn await_termination() {
    deadlocks(in_a_task, terminate, &[ENDS]);
}

#[test]
fn close() {
    deadlocks(in_a_task, |pool| drop(pool.close(Duration::MAX)), &[ENDS]);
}

#[test]
fn a_drop() {
    deadlocks(in_a_task, drop, &[ENDS]);
}

#[test]
fn a_hook_that_the_end_waits_for() {
    let build = |pool: Builder, join, _: &Pool| {
        let pool = pool.threads(1).on_thread_stop(join).build().unwrap();
        pool.prestart().unwrap();
        pool
    };
    deadlocks(build, drop, &["the end of pool \"b\", which waits on a hook"]);
}

#[test]
fn a_handler_that_wait_idle_waits_for() {
    let build = |pool: Builder, join: Join, _: &Pool| {
        let pool = pool.on_failure(move |_| join()).build().unwrap();
        pool.execute(fail);
        pool
    };
    deadlocks(build, |pool| pool.wait_idle(), &["the reports of pool \"b\""]);
}

#[test]
fn a_scope_that_the_end_waits_for() {
    let build = |pool: Builder, join: Join, own: &Pool| {
        let (pool, opened) = (pool.build().unwrap(), Gate::new());
        let (spawner, join) = (pool.spawner(), opened.before(join));
        own.task("joiner").execute(move || spawner.scope(|_| join()).unwrap());
        opened.await_arrivals(1);
        opened.open();
        pool
    };
    deadlocks(build, terminate, &["the end of pool \"b\"", "joiner"]);
}

#[test]
fn a_task_that_its_submitter_runs() {
    let build = |pool: Builder, join: Join, own: &Pool| {
        let pool = pool.threads(1).queue_capacity(0).when_full(WhenFull::CallerRuns);
        let (pool, gate) = (pool.build().unwrap(), Gate::new());
        pool.execute(gate.task());
        let (spawner, join) = (pool.spawner(), gate.before(join));
        own.task("joiner").execute(move || spawner.execute(join));
        gate.await_arrivals(2);
        gate.open();
        pool
    };
    deadlocks(build, |pool| pool.wait_idle(), &["the tasks of pool \"b\"", "joiner"]);
}

#[test]
fn wait_idle_in_a_task_that_another_of_its_pool_joins() {
    in_child(|| {
        let (rig, (give, join), gate) = (Arc::new(named("a", 3)), joiner(), Gate::new());
        let own = Arc::clone(&rig);
        rig.task("joiner").execute(gate.before(join));
        give.send(rig.task("waiter").compute(gate.before(move || own.wait_idle()))).unwrap();
        gate.await_arrivals(2);
        gate.open();
        wait_until("the cycle is closed", || !rig.health().is_healthy());
        assert_deadlock(&[&rig], &["joiner", "waiter", "the tasks of pool \"a\""]);
    });
}

#[test]
fn waits_for_a_pool_that_can_move_are_no_deadlock() {
    let (a, b) = (named("a", 1), Arc::new(named("b", 3)));
    let busy = b.occupy(1);
    for rig in [&*b, &*b, &a] {
        let b = Arc::clone(&b);
        rig.execute(move || b.wait_idle());
    }
    wait_until("all have started", || a.stats().running + b.stats().running == 4);
    (0..10).for_each(|_| assert_none(&[&a, &b]));
    busy.open();
    a.settle();
}

#[test]
fn a_cycle_with_a_timeout_is_no_deadlock() {
    in_child(|| {
        let (a, b, (give, join)) = (named("a", 1), Arc::new(named("b", 1)), joiner());
        let other = Arc::clone(&b);
        b.execute(join);
        give.send(a.compute(move || _ = other.await_termination(HOUR))).unwrap();
        await_blocked(&b, 1);
        (0..10).for_each(|_| assert_none(&[&a, &b]));
        forget(a);
    });
}
