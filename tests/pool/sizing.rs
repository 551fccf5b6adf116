//! The order of admission, and changes to a running pool's sizes.

use std::thread;
use std::time::Duration;

use steadypool::{Pool, is_cancelled};

use crate::support::*;

fn queue_first(core: usize, max: usize, capacity: usize) -> Rig {
    Rig::with(|pool| {
        pool.core_threads(core).max_threads(max).queue_capacity(capacity).queue_before_growing(true)
    })
}

/// A pool whose `max` workers have all started and gone idle.
fn grown(core: usize, max: usize) -> Rig {
    let rig = Rig::with(|pool| pool.core_threads(core).max_threads(max).keep_alive(HOUR));
    rig.occupy(max).open();
    rig.settle();
    rig
}

#[test]
fn by_default_the_maximum_is_reached_even_with_an_unbounded_queue() {
    let rig = Rig::with(|pool| pool.core_threads(1).max_threads(4).queue_capacity(usize::MAX));
    assert_eq!(rig.stats().threads, 0);
    let gate = rig.occupy(4);
    (0..100).for_each(|_| rig.try_execute(|| ()).unwrap());
    let stats = rig.stats();
    assert_eq!((stats.threads, stats.running, stats.queued), (4, 4, 100));
    gate.open();
}

#[test]
fn queue_first_grows_only_when_full_and_the_new_worker_takes_the_oldest_task() {
    let (rig, started) = (queue_first(1, 2, 2), Log::new());
    let gate = rig.occupy(1);
    let offer = |number| {
        let (note, pass) = (started.task(number), gate.task());
        rig.try_execute(move || {
            note();
            pass()
        })
        .is_ok()
    };
    assert!(offer(1) && offer(2));
    assert_eq!((rig.stats().threads, started.len()), (1, 0));
    assert!(offer(3));
    gate.await_arrivals(2);
    assert_eq!((rig.stats().threads, started.only()), (2, 1));
    assert!(!offer(4));
    gate.open();
    rig.assert_all_places_free();
}

#[test]
fn queue_first_admits_max_plus_capacity_from_any_core_and_after_retirement() {
    for (core, max, capacity) in [(0, 1, 2), (0, 3, 0), (2, 4, 3)] {
        let rig = queue_first(core, max, capacity);
        rig.assert_all_places_free();
        rig.step(HOUR);
        assert_eq!(rig.stats().threads, core);
        rig.assert_all_places_free();
    }
}

#[test]
fn queue_first_with_no_core_runs_one_task_at_a_time() {
    let (rig, ran) = (queue_first(0, 1, usize::MAX), Log::new());
    (0..20).for_each(|number| rig.execute(ran.task(number)));
    assert_eq!((rig.settle().peak_threads, ran.all()), (1, Vec::from_iter(0..20)));
}

#[test]
fn queue_first_refuses_a_maximum_that_it_could_never_reach() {
    let builder = || Pool::builder().core_threads(1).max_threads(4).queue_before_growing(true);
    for builder in [builder(), builder().queue_capacity(usize::MAX)] {
        assert_contains(builder.build().unwrap_err(), &["queue_capacity", "max_threads (4)"]);
    }
    let rig = queue_first(1, 4, 10);
    assert!(rig.reconfigure(|limits| limits.queue_capacity = usize::MAX).is_err());
    assert_eq!(rig.limits().queue_capacity, 10);
}

#[test]
fn prestart_fills_the_core_and_says_how_many_that_took() {
    let rig = Rig::with(|pool| pool.core_threads(3).max_threads(5));
    rig.threads.refuse();
    assert_contains(rig.prestart().unwrap_err(), &[ThreadSwitch::REFUSAL]);
    rig.threads.allow();
    rig.submit(|| ()).join().unwrap();
    let running = rig.settle().threads;
    assert_eq!((rig.prestart().unwrap(), rig.prestart().unwrap()), (3 - running, 0));
    assert_eq!(rig.settle().threads, 3);
    rig.shutdown();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!((rig.prestart().unwrap(), rig.stats().threads, rig.stats().peak_threads), (0, 0, 3));
}

#[test]
fn core_timeout_reaches_workers_that_are_already_idle() {
    let rig = grown(2, 4);
    rig.step(HOUR);
    assert_eq!(rig.stats().threads, 2);
    rig.reconfigure(|limits| limits.core_timeout = true).unwrap();
    assert_eq!(rig.settle().threads, 0);
    assert_eq!(rig.compute(|| 42).join().unwrap(), 42);
}

#[test]
fn core_timeout_with_no_keep_alive_strands_neither_task_nor_timer() {
    let rig = Rig::with(|pool| pool.threads(2).core_timeout(true).keep_alive(Duration::ZERO));
    let timer = rig.after(HOUR, || ());
    rig.submit(|| ()).join().unwrap();
    assert_eq!(rig.settle().threads, 0);
    rig.step(HOUR);
    timer.join().unwrap();
}

#[test]
fn core_and_max_change_in_one_step_and_a_refused_change_leaves_all_as_it_was() {
    let rig = Rig::new(10);
    for (core, max) in [(9, 9), (40, 60), (1, 2)] {
        rig.resize(core, max).unwrap();
        assert_eq!((rig.limits().core_threads, rig.limits().max_threads), (core, max));
    }
    let before = rig.limits();
    assert!(rig.resize(5, 3).is_err() && rig.resize(0, 0).is_err());
    assert!(rig.reconfigure(|new| (new.keep_alive, new.max_threads) = (HOUR, 0)).is_err());
    assert_eq!(rig.limits(), before);
}

#[test]
fn changes_from_several_threads_are_none_of_them_lost() {
    let rig = Rig::narrow(0, Default::default());
    let widen = || (0..50).for_each(|_| rig.reconfigure(|new| new.queue_capacity += 1).unwrap());
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(widen)));
    assert_eq!(rig.limits().queue_capacity, 150);
}

#[test]
fn a_change_from_inside_another_is_refused() {
    let rig = Rig::new(1);
    let change = rig.reconfigure(|limits| {
        assert_contains(rig.resize(3, 3).unwrap_err(), &["the closure of `reconfigure`"]);
        limits.max_threads = 2;
    });
    assert!(change.is_ok() && rig.limits().max_threads == 2);
    assert!(rig.resize(3, 3).is_ok());
}

#[test]
fn raising_a_size_starts_workers_for_the_backlog_and_none_without_one() {
    for (rig, core) in [(Rig::new(1), 1), (queue_first(1, 1, 10), 3)] {
        rig.resize(5, 5).unwrap();
        assert_eq!(rig.stats().threads, 0);
        rig.resize(1, 1).unwrap();
        let gate = rig.occupy(1);
        (0..5).for_each(|_| rig.execute(gate.task()));
        rig.resize(core, 3).unwrap();
        gate.await_arrivals(3);
        assert_eq!((rig.stats().threads, rig.stats().queued), (3, 3));
        gate.open();
    }
}

#[test]
fn lowering_max_ends_idle_workers_at_once() {
    let rig = grown(4, 4);
    rig.resize(1, 2).unwrap();
    let stats = rig.settle();
    assert_eq!((stats.threads, stats.peak_threads), (2, 4));
}

#[test]
fn lowering_max_ends_busy_workers_after_their_task_though_work_is_queued() {
    let (rig, first, second) = (Rig::new(3), Gate::new(), Gate::new());
    let busy = [(); 3].map(|()| rig.compute(first.before(is_cancelled)));
    first.await_arrivals(3);
    (0..5).for_each(|_| rig.execute(second.task()));
    rig.resize(1, 1).unwrap();
    first.open();
    assert_eq!(busy.map(|task| task.join().unwrap()), [false; 3]);
    second.await_arrivals(1);
    wait_until("the surplus has left", || rig.stats().threads == 1);
    assert_eq!(second.arrivals(), 1);
    second.open();
    assert_eq!(rig.settle().succeeded, 8);
}

#[test]
fn lowering_core_leaves_workers_their_keep_alive() {
    let rig = grown(4, 4);
    rig.resize(1, 4).unwrap();
    rig.step(HOUR - SECOND);
    assert_eq!(rig.stats().threads, 4);
    rig.step(SECOND);
    assert_eq!(rig.stats().threads, 1);
}

#[test]
fn a_new_keep_alive_reaches_idle_workers_whether_longer_or_shorter() {
    let rig = grown(1, 3);
    rig.reconfigure(|limits| limits.keep_alive = 9 * HOUR).unwrap();
    rig.step(2 * HOUR);
    assert_eq!(rig.stats().threads, 3);
    rig.reconfigure(|limits| limits.keep_alive = 3 * HOUR).unwrap();
    rig.step(HOUR);
    assert_eq!(rig.stats().threads, 1);
}

#[test]
fn a_task_may_resize_its_own_pool_and_is_not_disturbed() {
    let rig = Rig::new(2);
    let resize = || rig.resize(1, 1).map(|()| is_cancelled());
    assert!(!rig.scope(|scope| scope.submit(resize).join().unwrap()).unwrap());
    assert_eq!(rig.settle().threads, 1);
}

#[test]
fn a_larger_capacity_lets_a_waiting_submitter_in_and_a_smaller_one_evicts_nothing() {
    let rig = Rig::narrow(1, Default::default());
    let gate = rig.occupy(1);
    rig.execute(|| ());
    thread::scope(|scope| {
        scope.spawn(|| rig.execute(|| ()));
        wait_until("the submitter waits", || rig.stats().blocked_submitters == 1);
        rig.reconfigure(|limits| limits.queue_capacity = 5).unwrap();
    });
    rig.reconfigure(|limits| limits.queue_capacity = 1).unwrap();
    assert!(rig.try_execute(|| ()).is_err());
    gate.open();
    assert_eq!(rig.settle().succeeded, 3);
    rig.assert_all_places_free();
}

#[test]
fn a_cached_pool_gives_each_task_a_thread_and_a_single_one_keeps_order_through_a_panic() {
    let _watchdog = Watchdog::start();
    let (cached, gate) = (Pool::cached(), Gate::new());
    (0..12).for_each(|_| cached.try_execute(gate.task()).unwrap());
    gate.await_arrivals(12);
    gate.open();

    let (single, ran) = (Pool::single(), Log::new());
    single.execute(ran.task(1));
    let broken = single.submit(|| panic!("boom"));
    (2..10).for_each(|number| single.execute(ran.task(number)));
    broken.join().unwrap_err();
    drop(single);
    assert_eq!(ran.all(), Vec::from_iter(1..10));
}
