//! No task waits while a worker could run it, and none is lost or run twice.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use steadypool::{FailureKind::*, Spawner};

use crate::support::*;

#[test]
fn tasks_that_wait_for_each_other_each_get_a_thread() {
    // Workers are in turn yet to start, parked, still searching, and retired.
    let rig = Rig::with(|pool| pool.core_threads(1).max_threads(8).keep_alive(SECOND));
    for round in 0..60 {
        let gate = Gate::new();
        let handles = [(); 8].map(|()| gate.clone()).map(|gate| rig.submit(move || gate.meet(8)));
        handles.into_iter().for_each(|handle| handle.join().unwrap());
        match round % 3 {
            0 => rig.wait_idle(),
            1 => {}
            _ => rig.step(SECOND),
        }
    }
    assert_eq!(rig.settle().peak_threads, 8);
}

#[test]
fn a_child_is_not_hidden_behind_the_parent_that_waits_for_it() {
    let rig = Rig::new(2);
    for round in 0..200 {
        let spawner = rig.spawner();
        let parent = rig.submit(move || spawner.compute(move || round).join());
        assert_eq!(parent.join().unwrap(), round);
    }
}

#[test]
fn a_worker_that_blocks_takes_no_queued_task_with_it() {
    let (rig, stuck, ran) = (Rig::new(2), Gate::new(), Log::new());
    let gate = rig.occupy(2);
    rig.execute(stuck.task());
    (0..1000).for_each(|index| rig.execute(ran.task(index)));
    gate.open();
    ran.await_len(1000);
    assert_eq!(ran.all(), Vec::from_iter(0..1000));
    stuck.open();
}

#[test]
fn a_task_that_arrives_as_the_worker_goes_to_sleep_is_run() {
    let rig = Rig::new(1);
    for round in 0..1500 {
        assert_eq!(rig.compute(move || round).join().unwrap(), round);
        (0..round % 100 * 20).for_each(|_| std::hint::spin_loop());
    }
}

#[test]
fn a_task_that_arrives_as_the_last_worker_retires_is_run() {
    for keep_alive in [Duration::ZERO, Duration::from_micros(50)] {
        let rig =
            Rig::in_real_time(|pool| pool.core_threads(0).max_threads(1).keep_alive(keep_alive));
        for round in 0..300 {
            assert_eq!(rig.compute(move || round).join().unwrap(), round);
            match round % 3 {
                0 => rig.wait_idle(),
                1 => wait_until("the worker has retired", || rig.stats().threads == 0),
                _ => {}
            }
        }
        assert_eq!(rig.settle().peak_threads, 1);
    }
}

/// Has 16 threads submit 500 numbered tasks each, and returns the order in which those ran.
fn flood(workers: usize) -> Vec<(usize, usize)> {
    let (rig, start, ran) = (Rig::new(workers), Gate::new(), Log::new());
    thread::scope(|scope| {
        for producer in 0..16 {
            let (rig, start, ran) = (&rig, &start, &ran);
            scope.spawn(move || {
                start.meet(16);
                (0..500).for_each(|index| rig.execute(ran.task((producer, index))));
            });
        }
    });
    assert_eq!(rig.settle().succeeded, 16 * 500);
    ran.all()
}

fn each_task_in_order() -> impl Iterator<Item = (usize, usize)> {
    (0..16).flat_map(|producer| (0..500).map(move |index| (producer, index)))
}

#[test]
fn with_more_threads_than_cores_every_task_runs_once() {
    let mut ran = flood(8);
    ran.sort();
    assert!(ran.into_iter().eq(each_task_in_order()));
}

#[test]
fn each_submitters_tasks_start_in_the_order_it_gave_them() {
    let mut ran = flood(1);
    ran.sort_by_key(|&(producer, _)| producer);
    assert!(ran.into_iter().eq(each_task_in_order()));
}

#[test]
fn tasks_that_keep_submitting_do_not_starve_an_outside_task() {
    fn relay(spawner: Spawner, stop: Arc<AtomicBool>) {
        if !stop.load(SeqCst) {
            spawner.clone().execute(move || relay(spawner, stop));
        }
    }
    let (rig, stop) = (Rig::new(1), Arc::new(AtomicBool::new(false)));
    relay(rig.spawner(), Arc::clone(&stop));
    wait_until("the relay is under way", || rig.stats().succeeded > 100);
    let outsider = rig.submit(move || stop.store(true, SeqCst));
    assert!(outsider.join_timeout(PATIENCE).is_ok());
}

#[test]
fn a_worker_that_joins_runs_no_unrelated_task_under_its_lock() {
    let (rig, lock) = (Rig::new(1), Arc::new(Mutex::new(())));
    let spawner = rig.spawner();
    let parent = rig.compute(move || {
        let (_held, lock) = (lock.lock().unwrap(), Arc::clone(&lock));
        let unrelated = spawner.compute(move || lock.try_lock().is_ok());
        spawner.after(HOUR, || ()).join_timeout(5 * MILLISECOND).unwrap_err().cancel();
        (unrelated,)
    });
    assert!(parent.join().unwrap().0.join().unwrap());
}

#[test]
fn a_thread_outside_the_pool_never_runs_a_task() {
    let rig = Rig::with(|pool| pool.name("own").threads(1).queue_capacity(0));
    (0..100).for_each(|_| assert_eq!(rig.compute(thread_name).join().unwrap(), "own-1"));
}

#[test]
fn a_task_that_plays_with_its_park_token_disturbs_nothing() {
    let rig = Rig::new(1);
    for _ in 0..50 {
        rig.execute(|| thread::current().unpark());
        rig.wait_idle();
        rig.execute(|| thread::park_timeout(Duration::ZERO));
    }
    assert_eq!(rig.settle().succeeded, 100);
}

#[test]
fn a_task_that_races_with_shutdown_has_exactly_one_outcome() {
    for round in 0..60 {
        let rig = Rig::with(|pool| pool.threads(2).queue_capacity([0, 4, 1000][round % 3]));
        let ran = Log::new();
        let outcomes: Vec<_> = thread::scope(|scope| {
            let submit = || Vec::from_iter((0..50).map(|_| rig.submit(ran.task(()))));
            let submitters = [(); 3].map(|()| scope.spawn(submit));
            ran.await_len(round / 2);
            if round % 2 == 0 {
                rig.shutdown();
            } else {
                rig.shutdown_now();
            }
            let handles = submitters.into_iter().flat_map(|submitter| submitter.join().unwrap());
            handles.map(|handle| handle.join().map_err(|error| error.kind())).collect()
        });
        assert!(rig.await_termination(PATIENCE));
        let stats = rig.settle();
        let count = |wanted| outcomes.iter().filter(|&&outcome| outcome == wanted).count() as u64;
        assert_eq!(
            [Ok(()), Err(Rejected), Err(Abandoned)].map(count),
            [stats.succeeded, stats.rejected, stats.abandoned]
        );
        assert_eq!((stats.submitted, stats.succeeded), (150, ran.len() as u64));
        assert!(round % 2 == 1 || stats.abandoned == 0, "a plain shutdown finishes the queue");
    }
}

#[test]
fn a_failure_that_races_with_the_drop_of_its_handle_is_reported_once() {
    let rig = Rig::new(2);
    for round in 0..1000 {
        let _handle = rig.submit(fail);
        (0..round % 50 * 10).for_each(|_| std::hint::spin_loop());
    }
    assert_eq!((rig.settle().errored, rig.sink.len()), (1000, 1000));
}
