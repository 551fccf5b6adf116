//! Workers start on demand, retire, and are replaced; the OS may refuse them.

use std::cell::{Cell, RefCell};

use steadypool::{FailureKind::*, RejectReason};

use crate::support::*;

#[test]
fn an_idle_worker_comes_before_a_new_one_and_a_new_one_before_the_queue() {
    let rig = Rig::with(|pool| pool.core_threads(1).max_threads(4).queue_capacity(usize::MAX));
    assert_eq!(rig.stats().threads, 0);
    let first = rig.occupy(1);
    first.open();
    let started = rig.settle().threads;
    rig.occupy(1).open();
    assert_eq!((started, rig.settle().threads), (1, 1));

    let gate = rig.occupy(4);
    rig.execute(|| ());
    let stats = rig.stats();
    assert_eq!((stats.threads, stats.running, stats.queued), (4, 4, 1));
    gate.open();
}

#[test]
fn workers_above_the_core_retire_after_the_keep_alive() {
    let rig = Rig::with(|pool| pool.core_threads(2).max_threads(5).keep_alive(SECOND));
    rig.occupy(5).open();
    rig.settle();
    rig.step(SECOND - MILLISECOND);
    assert_eq!(rig.stats().threads, 5);
    rig.step(MILLISECOND);
    assert_eq!(rig.stats().threads, 2);
    rig.step(HOUR);
    assert_eq!((rig.stats().threads, rig.stats().peak_threads), (2, 5));
}

#[test]
fn work_restarts_the_keep_alive_and_a_fully_retired_pool_starts_again() {
    let rig = Rig::with(|pool| pool.core_threads(0).max_threads(1).keep_alive(2 * SECOND));
    for _ in 0..3 {
        assert_eq!(rig.compute(thread_name).join().unwrap(), "pool-1");
        rig.settle();
        rig.step(SECOND);
    }
    rig.step(SECOND);
    assert_eq!(rig.stats().threads, 0);
    assert_eq!(rig.compute(thread_name).join().unwrap(), "pool-2");
}

#[test]
fn a_trickle_of_tasks_does_not_keep_every_worker_alive() {
    let rig = Rig::with(|pool| pool.core_threads(0).max_threads(4).keep_alive(10 * SECOND));
    rig.occupy(4).open();
    for _ in 0..12 {
        rig.settle();
        rig.step(SECOND);
        rig.execute(|| ());
    }
    assert_eq!(rig.settle().threads, 1);
}

#[test]
fn a_panic_replaces_the_worker_and_its_thread_locals_but_an_error_does_not() {
    thread_local!(static DIRTY: Cell<bool> = const { Cell::new(false) });
    let rig = Rig::new(1);
    rig.execute(|| DIRTY.set(true));
    rig.execute(fail);
    assert!(rig.compute(|| DIRTY.get()).join().unwrap());
    rig.execute(|| panic!("boom"));
    assert!(!rig.compute(|| DIRTY.get()).join().unwrap());
    let stats = rig.settle();
    assert_eq!((stats.threads, stats.peak_threads), (1, 1));
    assert_eq!(rig.sink.kinds(), [Errored, Panicked]);
}

#[test]
fn dropping_the_pool_waits_for_the_thread_locals_of_every_worker_it_ever_had() {
    thread_local!(static KEPT: RefCell<Option<Box<dyn Send>>> = const { RefCell::new(None) });
    let (rig, drops) = (Rig::new(1), Drops::new());
    for _ in 0..10 {
        let token = drops.token();
        rig.execute(move || {
            KEPT.set(Some(Box::new(token)));
            panic!("boom");
        });
    }
    drop(rig.pool);
    assert_eq!(drops.count(), 10);
}

#[test]
fn with_no_worker_a_refused_thread_rejects_the_task_for_good() {
    let (rig, ran) = (Rig::new(2), Log::new());
    rig.threads.refuse();
    rig.execute(ran.task("refused"));
    assert_eq!(rig.submit(ran.task("refused")).join().unwrap_err().kind(), Rejected);
    assert_eq!(rig.try_execute(ran.task("refused")).unwrap_err().reason(), RejectReason::NoThread);
    assert_eq!(rig.settle().rejected, 3);
    assert_contains(rig.sink.only(), &["was rejected", ThreadSwitch::REFUSAL]);

    rig.threads.allow();
    rig.execute(ran.task("accepted"));
    rig.settle();
    assert_eq!(ran.all(), ["accepted"]);
}

#[test]
fn with_one_worker_a_refused_thread_is_reported_and_growth_resumes_later() {
    let rig = Rig::new(3);
    let gate = rig.occupy(1);
    rig.threads.refuse();
    let handles = [(); 5].map(|()| rig.compute(thread_name));
    gate.open();
    assert_eq!(handles.map(|handle| handle.join().unwrap()), ["pool-1"; 5]);
    rig.settle();
    let failure = rig.sink.only();
    assert_eq!((failure.kind(), failure.message()), (ThreadRefused, ThreadSwitch::REFUSAL));

    rig.threads.allow();
    rig.occupy(3).open();
}

#[test]
fn a_refused_thread_is_asked_for_again_without_a_further_submit() {
    let rig = Rig::new(2);
    let gate = rig.occupy(1);
    rig.threads.refuse();
    let handle = rig.compute(|| 42);
    rig.threads.allow();
    rig.clock.advance(SECOND);
    assert_eq!(handle.join_timeout(PATIENCE / 2).unwrap().unwrap(), 42);
    gate.open();
}

#[test]
fn a_worker_that_panicked_stays_if_no_successor_can_start() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    rig.threads.refuse();
    rig.execute(|| panic!("boom"));
    let next = rig.compute(thread_name);
    gate.open();
    assert_eq!(next.join().unwrap(), "pool-1");
    assert_eq!(rig.settle().threads, 1);
    assert_eq!(rig.sink.kinds(), [Panicked, ThreadRefused]);
}

#[test]
fn a_thread_spawner_that_panics_counts_as_a_refusal() {
    let rig = Rig::with(|pool| pool.thread_spawner(|_, _| panic!("bad spawner")));
    assert_eq!(rig.submit(|| ()).join().unwrap_err().kind(), Rejected);
    assert_eq!(rig.settle().threads, 0);
    assert_eq!(rig.sink.only().message(), "bad spawner");
}

#[test]
#[cfg(all(target_os = "linux", not(miri)))]
fn a_name_that_the_kernel_cuts_keeps_its_number() {
    let kernels_name = || std::fs::read_to_string("/proc/thread-self/comm").unwrap();
    let rig = Rig::with(|pool| pool.name("thumbnail-maker"));
    assert_eq!(rig.compute(kernels_name).join().unwrap(), "thumbnail-mak-1\n");

    for (name, cut) in [
        ("fits-exactly-12", "fits-exactly-12"),
        ("one-too-many-123", "one-too-man-123"),
        ("r2d2-connection-worker", "r2d2-connection"),
        ("image-thumbnails/07-io", "image-thumbn/07"),
        ("миниатюры-12", "миниат-12"),
        ("xминиатюры12", "xминиат12"),
        ("1234567890123456", "123456789012345"),
    ] {
        let rig = Rig::with(|pool| pool.thread_name(move |_| name.to_owned()));
        let names = rig.compute(move || (thread_name(), kernels_name())).join().unwrap();
        assert_eq!(names, (name.to_owned(), format!("{cut}\n")));
    }
}
