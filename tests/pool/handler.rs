//! The rules for an `on_failure` handler.

use std::sync::{Arc, Mutex, OnceLock, mpsc};

use steadypool::{Pool, Spawner};

use crate::support::*;

const MAILBOX: usize = 4096;

/// A pool whose handler is held at the returned gate, with one report in hand.
fn with_busy_handler() -> (Rig, Gate, Sink) {
    let (gate, sink) = (Gate::new(), Sink::new());
    let (pass, collect) = (gate.task(), sink.handler());
    let rig = Rig::with(|pool| {
        pool.threads(1).on_failure(move |failure| {
            pass();
            collect(failure);
        })
    });
    rig.task("first").execute(fail);
    gate.await_arrivals(1);
    (rig, gate, sink)
}

#[test]
fn the_handler_has_one_thread_of_its_own_and_so_never_runs_under_a_users_lock() {
    let (lock, threads) = (Arc::new(Mutex::new(())), Log::new());
    let (handlers_lock, log) = (Arc::clone(&lock), threads.clone());
    let rig = Rig::with(|pool| {
        pool.threads(2).on_failure(move |_| {
            drop(handlers_lock.lock());
            log.push(thread_name());
        })
    });
    let unread = rig.submit(fail);
    rig.settle();
    let held = lock.lock().unwrap();
    drop(unread);
    rig.execute(fail);
    rig.shutdown();
    rig.execute(|| ());
    drop(held);
    rig.settle();
    assert_eq!(threads.all(), ["pool-report"; 3]);
}

#[test]
fn a_handler_gets_each_failure_unfolded_and_nothing_goes_to_stderr() {
    let stderr = in_child(|| {
        let rig = Rig::new(2);
        (0..100).for_each(|_| rig.execute(fail));
        drop(rig.pool);
        assert_eq!(rig.sink.len(), 100);
    });
    assert_eq!(stderr, "");
}

#[test]
fn a_handler_that_panics_is_reported_with_its_report_and_gets_the_next() {
    let stderr = in_child(|| {
        let sink = Sink::new();
        let collect = sink.handler();
        let rig = Rig::with(|pool| {
            pool.threads(1).on_failure(move |failure| match failure.task_name() {
                Some("poison") => panic!("bad handler"),
                _ => collect(failure),
            })
        });
        rig.task("poison").execute(fail);
        rig.task("next").execute(fail);
        rig.settle();
        assert_eq!(sink.names(), ["next"]);
    });
    assert_occurs(&stderr, "the failure handler in pool \"pool\" panicked: bad handler", 1);
    assert_occurs(&stderr, "task \"poison\"", 1);
}

#[test]
fn a_failure_raised_inside_the_handler_goes_to_the_default_reporter() {
    let stderr = in_child(|| {
        static SPAWNER: OnceLock<Spawner> = OnceLock::new();
        let calls = Log::new();
        let count = calls.task(());
        let rig = Rig::with(|pool| {
            pool.on_failure(move |_| {
                count();
                SPAWNER.get().unwrap().task("page").execute(|| ());
            })
        });
        SPAWNER.set(rig.spawner()).unwrap();
        rig.shutdown();
        rig.execute(|| ());
        assert_eq!((rig.settle().rejected, calls.len()), (2, 1));
    });
    assert_occurs(&stderr, "task \"page\" in pool \"pool\" was rejected", 1);
}

#[test]
fn a_worker_waits_for_a_full_mailbox_and_no_report_is_lost() {
    let (rig, gate, sink) = with_busy_handler();
    (0..MAILBOX + 100).for_each(|_| rig.execute(fail));
    // One report is in hand, and the worker holds one more than fits.
    let most = MAILBOX as u64 + 2;
    wait_until("the mailbox is full", || rig.stats().errored >= most);
    let behind = rig.submit(|| ()).join_timeout(10 * MILLISECOND).unwrap_err();
    assert_eq!(rig.stats().errored, most);
    gate.open();
    behind.join().unwrap();
    rig.settle();
    assert_eq!(sink.len(), MAILBOX + 101);
}

#[test]
fn a_report_that_finds_the_mailbox_of_a_stalled_handler_full_goes_to_the_default_reporter() {
    let stderr = in_child(|| {
        let (rig, gate, sink) = with_busy_handler();
        rig.shutdown();
        (0..MAILBOX).for_each(|_| rig.execute(|| ()));
        rig.task("overflow").execute(|| ());
        gate.open();
        rig.settle();
        assert_eq!(sink.len(), MAILBOX + 1);
    });
    assert_occurs(&stderr, "was rejected", 1);
    assert_contains(stderr, &["task \"overflow\""]);
}

#[test]
fn a_stalled_handler_stops_neither_the_workers_nor_the_drop_of_the_pool() {
    let stderr = in_child(|| {
        let (rig, _never_opened, _) = with_busy_handler();
        (0..MAILBOX + 100).for_each(|_| rig.execute(fail));
        assert!(rig.submit(|| ()).join_timeout(PATIENCE / 2).is_ok());
        drop(rig.pool);
    });
    assert_eq!(failures_written(&stderr), MAILBOX + 101, "{stderr}");
}

#[test]
fn reports_made_after_the_pool_is_gone_go_to_the_default_reporter() {
    let stderr = in_child(|| {
        let rig = Rig::new(1);
        let spawner = rig.spawner();
        drop(rig.pool);
        spawner.task("late").execute(|| ());
        assert_eq!(rig.sink.kinds(), []);
    });
    assert_occurs(&stderr, "task \"late\" in pool \"pool\" was rejected", 1);
}

#[test]
fn a_handler_may_wait_for_its_own_pool_and_drop_it() {
    let _watchdog = Watchdog::start();
    let ((give, take), done) = (mpsc::channel::<Pool>(), Log::new());
    let finish = done.task(());
    let handler = move |_: &_| {
        take.recv().unwrap().wait_idle();
        finish();
    };
    let pool = Pool::builder().on_failure(handler).build().unwrap();
    let spawner = pool.spawner();
    pool.execute(fail);
    give.send(pool).unwrap();
    done.await_len(1);
    assert_eq!(
        spawner.try_execute(|| ()).unwrap_err().reason(),
        steadypool::RejectReason::ShutDown
    );
}

#[test]
fn the_handler_is_dropped_when_a_pool_that_its_own_task_dropped_has_ended() {
    let drops = Drops::new();
    let token = drops.token();
    let pool = Pool::builder().threads(1).on_failure(move |_| _ = &token).build().unwrap();
    let spawner = pool.spawner();
    spawner.execute(move || drop(pool));
    wait_until("the handler is dropped", || drops.count() == 1);
}
