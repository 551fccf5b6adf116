//! Shutting down, closing and dropping.

use std::panic::{self, AssertUnwindSafe};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use steadypool::{FailureKind::*, JobState, Lifecycle, Pool, RejectReason, Schedule, TaskInfo};
use steadypool::{is_cancelled, sleep};

use crate::support::*;

fn names(tasks: &[TaskInfo]) -> Vec<&str> {
    tasks.iter().map(|task| task.name().unwrap_or_default()).collect()
}

/// Ends `pool` on another thread, and returns once that has begun. It knows by a job that stops.
fn begin_ending<R: Send + 'static>(pool: Pool, end: fn(Pool) -> R) -> JoinHandle<R> {
    let job = pool.schedule("canary", Schedule::every(Duration::MAX), || ()).unwrap();
    let ender = thread::spawn(move || end(pool));
    wait_until("the shutdown has begun", || job.status().state == JobState::ShutDown);
    ender
}

#[test]
fn the_lifecycle_only_moves_forward() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    assert!(!rig.await_termination(Duration::ZERO));
    assert_eq!(rig.lifecycle(), Lifecycle::Running);
    rig.shutdown();
    assert_eq!(rig.lifecycle(), Lifecycle::ShuttingDown);
    rig.shutdown_now();
    rig.shutdown();
    assert!(!rig.await_termination(MILLISECOND));
    assert_eq!(rig.lifecycle(), Lifecycle::Stopping);
    gate.open();
    assert!(rig.await_termination(PATIENCE));
    rig.shutdown_now();
    assert_eq!((rig.lifecycle(), rig.stats().threads), (Lifecycle::Terminated, 0));
}

#[test]
fn shutdown_finishes_the_queue_and_refuses_every_verb() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    rig.execute(|| panic!("boom"));
    let queued = rig.compute(is_cancelled);
    rig.shutdown();
    rig.task("late").execute(|| ());
    assert_eq!(rig.submit(|| ()).join().unwrap_err().kind(), Rejected);
    assert_eq!(rig.after(SECOND, || ()).join().unwrap_err().kind(), Rejected);
    assert_eq!(rig.try_execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
    let error = rig.schedule("tick", Schedule::every(SECOND), || ()).unwrap_err();
    assert_contains(error, &["tick", "shut down"]);
    gate.open();
    assert!(!queued.join().unwrap());
    assert_eq!(rig.settle().rejected, 4);
    assert_eq!(rig.sink.kinds(), [Rejected, Panicked]);
}

#[test]
fn shutdown_now_lists_the_queue_in_order_and_signals_the_running_task() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let running = rig.task("running").compute(gate.before(is_cancelled));
    gate.await_arrivals(1);
    rig.task("b").execute(|| ());
    rig.task("cancelled").submit(|| ()).cancel();
    rig.task("a").submit(|| ());
    let report = rig.shutdown_now();
    gate.open();
    assert_eq!(names(report.abandoned()), ["b", "a"]);
    assert_eq!(names(report.still_running()), ["running"]);
    assert!(running.join().unwrap());
    assert_eq!(rig.settle().abandoned, 3);
    assert_eq!(rig.sink.names(), ["a", "b", "running"]);
}

#[test]
fn dropping_the_pool_finishes_the_queue_though_a_spawner_lives_on() {
    let (rig, ran) = (Rig::new(2), Log::new());
    let spawner = rig.spawner();
    (0..1000).for_each(|_| spawner.execute(ran.task(())));
    drop(rig.pool);
    assert_eq!(ran.len(), 1000);
    assert_eq!(spawner.submit(|| ()).join().unwrap_err().kind(), Rejected);
}

#[test]
fn wait_idle_covers_tasks_that_tasks_submit_but_not_timers() {
    let (rig, ran) = (Rig::new(2), Log::new());
    let (spawner, child) = (rig.spawner(), ran.task(()));
    rig.after(HOUR, || ());
    rig.execute(move || spawner.execute(child));
    assert_eq!((rig.settle().scheduled, ran.len()), (1, 1));
}

#[test]
fn far_off_timers_and_jobs_do_not_delay_a_close_and_are_listed() {
    let rig = Rig::new(1);
    rig.schedule("hourly", Schedule::every(HOUR), || ()).unwrap();
    rig.task("reminder").after(HOUR, || ());
    let report = rig.pool.close(Duration::MAX);
    assert_eq!(names(report.stopped_jobs()), ["hourly"]);
    assert_eq!(names(report.abandoned()), ["reminder"]);
    assert_contains(report, &["hourly", "reminder"]);
    assert_eq!(rig.sink.kinds(), [Abandoned]);
}

#[test]
fn close_returns_when_the_work_ends_and_does_not_interrupt_it() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let task = rig.compute(gate.before(is_cancelled));
    let closer = begin_ending(rig.pool, |pool| pool.close(HOUR));
    rig.clock.advance(SECOND);
    gate.open();
    assert!(closer.join().unwrap().is_clean());
    assert!(!task.join().unwrap());
}

#[test]
fn close_gives_up_on_a_stuck_task_when_the_grace_ends_and_names_it() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    let queued = rig.task("behind").submit(|| ());
    let closer = begin_ending(rig.pool, |pool| pool.close(HOUR));
    rig.clock.advance(HOUR - SECOND);
    let queued = queued.join_timeout(10 * MILLISECOND).unwrap_err();
    rig.clock.advance(SECOND);

    let report = closer.join().unwrap();
    assert_eq!(names(report.still_running()), ["blocker"]);
    assert_contains(report, &["still running: task \"blocker\"", "abandoned: task \"behind\""]);
    assert_eq!(rig.sink.names(), ["behind", "blocker"]);
    assert_eq!(queued.join().unwrap_err().kind(), Abandoned);
    gate.open();
}

#[test]
fn close_wakes_a_sleeping_task_and_does_not_call_that_clean() {
    // The task may end before or after `close` next looks at it.
    for _ in 0..200 {
        let (rig, gate) = (Rig::new(1), Gate::new());
        gate.open();
        let sleeper = rig.submit(gate.before(|| sleep(HOUR)));
        gate.await_arrivals(1);
        let report = rig.pool.close(Duration::ZERO);
        assert_eq!(sleeper.join().unwrap_err().kind(), Cancelled);
        assert!(!report.is_clean(), "{report}");
    }
}

/// Has the only worker end its own pool with three tasks queued, and returns how many of them ran.
fn end_from_inside(end: fn(Pool)) -> usize {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let spawner = rig.spawner();
    let ender = spawner.submit(gate.before(move || end(rig.pool)));
    let queued = [(); 3].map(|()| spawner.submit(|| ()));
    gate.open();
    ender.join().unwrap();
    queued.into_iter().filter_map(|handle| handle.join().ok()).count()
}

#[test]
fn a_task_may_drop_its_own_pool() {
    assert_eq!(end_from_inside(drop), 3);
}

#[test]
fn a_task_may_shut_down_its_own_pool_and_wait() {
    let end = |pool: Pool| {
        pool.wait_idle();
        pool.shutdown();
        assert!(!pool.await_termination(Duration::MAX));
    };
    assert_eq!(end_from_inside(end), 3);
}

#[test]
fn a_task_may_close_its_own_pool() {
    assert_eq!(end_from_inside(|pool| assert_eq!(pool.close(HOUR).abandoned().len(), 3)), 0);
}

#[test]
fn a_pool_dropped_by_a_panic_still_finishes_its_queue() {
    let (rig, ran) = (Rig::new(1), Log::new());
    let unwound = panic::catch_unwind(AssertUnwindSafe(|| {
        let pool = rig.pool;
        (0..100).for_each(|_| pool.execute(ran.task(())));
        panic!("the test fails");
    }));
    assert!(unwound.is_err());
    assert_eq!(ran.len(), 100);
}

#[test]
fn a_pool_dropped_by_a_panic_gives_a_stuck_task_five_seconds() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    let owner = begin_ending(rig.pool, |_pool| panic!("the test fails"));
    rig.clock.advance(5 * SECOND);
    assert!(owner.join().is_err());
    assert_eq!(rig.sink.kinds(), [JobStopped, Stalled]);
    assert_eq!(rig.sink.names(), ["blocker", "canary"]);
    gate.open();
}

#[test]
fn a_wait_for_idleness_can_time_out() {
    let rig = Rig::new(2);
    assert!(rig.wait_idle_timeout(Duration::ZERO));
    let (gate, spawner) = (rig.occupy(1), rig.spawner());
    assert!(!rig.wait_idle_timeout(MILLISECOND));
    assert!(!rig.compute(move || spawner.wait_idle_timeout(MILLISECOND)).join().unwrap());
    rig.execute(fail);
    gate.open();
    assert!(rig.wait_idle_timeout(PATIENCE));
    assert_eq!(rig.sink.kinds(), [Errored]);
}

#[test]
fn a_spawner_resizes_and_waits_and_outlives_its_pool() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let spawner = rig.spawner();
    spawner.resize(3, 3).unwrap();
    assert_eq!((spawner.prestart().unwrap(), rig.limits().max_threads), (3, 3));
    for gate in [gate.clone(), gate.clone(), gate] {
        spawner.execute(move || gate.meet(3));
    }
    spawner.wait_idle();
    assert_eq!(spawner.stats().succeeded, 3);
    assert!(!spawner.await_termination(Duration::ZERO));

    drop(rig.pool);
    spawner.resize(5, 5).unwrap();
    assert!(spawner.wait_idle_timeout(PATIENCE) && spawner.await_termination(PATIENCE));
    assert_eq!((spawner.prestart().unwrap(), spawner.lifecycle()), (0, Lifecycle::Terminated));
}

#[test]
fn a_drop_can_be_told_not_to_report_jobs_but_still_reports_tasks() {
    let rig = Rig::with(|pool| pool.report_jobs_at_exit(false));
    let job = rig.schedule("reaper", Schedule::every(HOUR), || ()).unwrap();
    rig.task("reminder").after(HOUR, || ());
    drop(rig.pool);
    assert_eq!(job.status().state, JobState::ShutDown);
    assert_eq!(rig.sink.names(), ["reminder"]);
}
