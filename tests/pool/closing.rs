//! What a shutdown owes to open scopes, what `close` does about code that blocks, and how a shared
//! pool ends.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use steadypool::{FailureKind, Lifecycle, Pool, Schedule, WhenFull};

use crate::support::*;

#[test]
fn a_shutdown_takes_the_tasks_of_a_scope_that_was_open() {
    let (rig, log) = (Rig::narrow(1, WhenFull::Block), Log::new());
    let outcome = rig.scope(|scope| {
        rig.shutdown();
        (0..50).for_each(|_| scope.execute(log.task(())));
        rig.scope(|inner| inner.execute(log.task(()))).unwrap();
        rig.wait_idle();
        assert!(!rig.await_termination(HOUR));
        assert_eq!(rig.spawner().lifecycle(), Lifecycle::ShuttingDown);
    });
    outcome.unwrap();
    assert_eq!(log.len(), 51);
    assert!(rig.pool.close(HOUR).is_clean());
}

#[test]
fn any_thread_may_feed_the_scope_of_a_running_task_but_not_a_late_one() {
    let (rig, gate) = (Rig::new(2), Gate::new());
    let pool = rig.spawner();
    let task = rig.submit(gate.before(move || {
        pool.scope(|scope| thread::scope(|it| _ = it.spawn(|| scope.execute(|| ()))))
    }));
    rig.shutdown();
    assert!(rig.scope(|late| late.execute(|| ())).is_err());
    gate.open();
    task.join().unwrap();
    assert!(rig.pool.close(HOUR).is_clean());
}

#[test]
fn an_open_scope_holds_up_neither_its_own_thread_nor_a_close_beyond_its_grace() {
    let ends: [fn(Pool); 3] = [
        drop,
        |pool| assert!(pool.close(HOUR).is_clean()),
        |pool| drop(thread::spawn(move || pool.close(MILLISECOND)).join()),
    ];
    for end in ends {
        let rig = Rig::new(1);
        let spawner = rig.spawner();
        spawner.scope(|_| end(rig.pool)).unwrap();
        assert_eq!(spawner.lifecycle(), Lifecycle::Terminated);
    }
}

#[test]
fn a_close_names_the_parts_that_were_refused() {
    let (rig, gate) = (Rig::with(|pool| pool.threads(1).stall_after(SECOND)), Gate::new());
    let pool = rig.spawner();
    rig.execute(gate.before(move || {
        (0..2).for_each(|_| pool.task("second half").execute(|| ()));
        assert!(pool.task("handed back").try_execute(|| ()).is_err());
    }));
    let outcome = rig.scope(|scope| {
        rig.shutdown();
        scope.task("delayed").after(SECOND, || ());
    });
    assert!(outcome.is_err());
    rig.task("stranger").execute(|| ());
    rig.clock.advance(SECOND);
    gate.open();
    assert!(rig.await_termination(HOUR));

    let report = rig.pool.close(HOUR);
    let names = Vec::from_iter(report.rejected().iter().filter_map(|task| task.name()));
    assert_eq!(names, ["delayed", "second half", "second half"]);
    assert!(!report.is_clean());
    assert_contains(report, &["rejected: ", "second half"]);
}

/// Closes a pool in which `prepare` has left something that blocks at `gate`.
fn assert_close_leaves_behind(prepare: impl FnOnce(&Gate) -> Rig) {
    let gate = Gate::new();
    let rig = prepare(&gate);
    let spawner = rig.spawner();
    assert_contains(rig.pool.close(Duration::ZERO), &["stuck between tasks"]);
    assert!(rig.sink.kinds().contains(&FailureKind::Stalled));
    assert_eq!(spawner.lifecycle(), Lifecycle::Stopping);
    gate.open();
    wait_until("the pool has terminated", || spawner.lifecycle() == Lifecycle::Terminated);
}

fn blocks_when_dropped(gate: &Gate) -> impl Fn() + use<> {
    let guard = OnDrop(gate.task());
    move || _ = &guard
}

#[test]
fn close_leaves_a_blocked_hook_behind() {
    assert_close_leaves_behind(|gate| Rig::with(|pool| pool.on_terminated(gate.task())));
}

#[test]
fn close_leaves_the_blocked_destructors_of_tasks_behind() {
    assert_close_leaves_behind(|gate| {
        let rig = Rig::new(1);
        rig.execute(|| steadypool::sleep(Duration::MAX));
        rig.execute(blocks_when_dropped(gate));
        rig.after(HOUR, blocks_when_dropped(gate));
        rig
    });
}

#[test]
fn close_leaves_the_blocked_destructors_of_jobs_behind() {
    assert_close_leaves_behind(|gate| {
        let rig = Rig::new(1);
        for name in ["one", "two", "three"] {
            rig.schedule(name, Schedule::every(HOUR), blocks_when_dropped(gate)).unwrap();
        }
        rig
    });
}

#[test]
fn close_settles_a_long_backlog_whatever_its_grace() {
    let (rig, drops) = (Rig::new(1), Drops::new());
    (0..20_000).for_each(|_| drop(rig.after(HOUR, drops.task())));
    let report = rig.pool.close(Duration::ZERO);
    assert_eq!((report.abandoned().len(), drops.count()), (20_000, 20_000));
}

#[test]
fn a_drop_waits_no_longer_than_stall_after_for_a_scope_that_waits_for_it() {
    let rig = Rig::with(|pool| pool.threads(1).stall_after(20 * MILLISECOND));
    let (pool, dropped) = (rig.spawner(), Gate::new());
    std::thread::scope(|threads| {
        let scope = threads.spawn(|| pool.scope(|scope| (dropped.pass(), scope.execute(|| ()))));
        dropped.await_arrivals(1);
        drop(rig.pool);
        dropped.open();
        assert_contains(scope.join().unwrap().unwrap_err(), &["was rejected"]);
    });
}

#[test]
fn each_of_two_closers_hears_what_the_shorter_grace_left_undone() {
    let (rig, started) = (Rig::new(1), Gate::new());
    rig.task("running").execute(until_cancelled(&started));
    started.await_arrivals(1);
    rig.task("queued").execute(|| ());
    rig.schedule("hourly", Schedule::every(HOUR), || ()).unwrap();
    let patient = rig.close_async(HOUR);
    let hurried = rig.close(Duration::ZERO);
    for report in [hurried, futures_executor::block_on(patient), rig.close(HOUR)] {
        assert_contains(report, &["abandoned: task \"queued\"", "\"running\"", "\"hourly\""]);
    }
    assert_eq!(rig.sink.names().iter().filter(|name| *name == "queued").count(), 1);
}

#[test]
fn tasks_that_close_their_pool_wait_for_the_others_but_not_for_each_other() {
    let Rig { pool, sink, .. } = Rig::new(3);
    let (pool, both, gate) = (Arc::new(pool), Gate::new(), Gate::new());
    let other = pool.compute(gate.before(steadypool::is_cancelled));
    let closers = [(); 2].map(|()| {
        let (own, both) = (Arc::clone(&pool), both.clone());
        pool.compute(move || (both.meet(3), own.close(Duration::MAX)).1)
    });
    both.meet(3);
    wait_until("the shutdown has begun", || pool.lifecycle() == Lifecycle::ShuttingDown);
    gate.open();
    assert!(pool.await_termination(PATIENCE));
    assert!(!other.join().unwrap());
    for closer in closers {
        assert_contains(closer.join().unwrap(), &["every task finished"]);
    }
    assert_eq!(sink.len(), 0);
}

#[test]
fn a_drop_waits_for_nothing_once_the_pool_is_closed_or_detached() {
    let ends: [fn(&Pool); 3] = [
        |pool| assert_eq!(pool.close(Duration::ZERO).still_running().len(), 1),
        |pool| drop(pool.close_async(HOUR)),
        Pool::detach,
    ];
    for end in ends {
        let rig = Rig::new(1);
        let (gate, spawner) = (rig.occupy(1), rig.spawner());
        end(&rig);
        drop(rig.pool);
        assert_eq!(spawner.stats().running, 1);
        gate.open();
        assert!(spawner.await_termination(PATIENCE));
    }
}

#[test]
fn a_detached_pool_finishes_its_queue_and_reports_its_failures() {
    let rig = Rig::new(1);
    let (gate, spawner) = (rig.occupy(1), rig.spawner());
    rig.schedule("hourly", Schedule::every(HOUR), || ()).unwrap();
    rig.task("queued").execute(fail);
    rig.task("reminder").after(HOUR, || ());
    rig.detach();
    drop(rig.pool);
    assert!(spawner.try_execute(|| ()).is_err());
    gate.open();
    assert!(spawner.await_termination(PATIENCE));
    assert_eq!(rig.sink.names(), ["queued", "reminder"]);
}

#[test]
fn a_detached_pool_lasts_until_its_last_timer_and_no_longer() {
    let (drops, ran) = (Drops::new(), Log::new());
    let held = std::sync::Mutex::new(drops.task());
    let rig =
        Rig::with(|pool| pool.finish_timers_at_shutdown(true).on_thread_start(move || _ = &held));
    rig.after(HOUR, ran.task(()));
    rig.detach();
    drop(rig.pool);
    rig.clock.advance(HOUR);
    ran.await_len(1);
    wait_until("the pool is freed", || drops.count() == 1);
}

#[test]
fn a_detached_pool_is_held_up_only_by_what_is_not_meant_to_end_until_someone_waits() {
    let (rig, gate) = (Rig::with(|pool| pool.threads(2).stall_after(HOUR)), Gate::new());
    rig.task("upload").execute(gate.task());
    rig.task("listener").stall_after(Duration::MAX).execute(gate.task());
    gate.await_arrivals(2);
    rig.detach();
    (0..12).for_each(|_| rig.clock.advance(SECOND));
    rig.sink.await_len(1);
    let health = rig.health().to_string();
    assert_occurs(&health, "holds up the shutdown", 1);
    assert_contains(health, &["listener"]);

    let closing = rig.close_async(HOUR);
    wait_until("the upload holds it up", || rig.health().to_string().contains("upload"));
    gate.open();
    assert!(futures_executor::block_on(closing).is_clean());
}
