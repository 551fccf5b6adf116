//! What the pool allocates, and what it gives back. Each test measures in a process of its own.

// With `metrics`, each task that is timed costs one more allocation.
#![cfg(not(any(steadypool_loom, feature = "metrics")))]

mod allocator;
#[path = "../pool/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "this binary needs only part of it")]
mod support;

use std::hint::black_box;

use allocator::{allocations_during, count_this_thread, live_bytes};
use support::*;

/// Room for what a pool may keep for reuse, far below what the tests would leak.
const SLACK: usize = 512 << 10;
const TASKS: usize = 100_000;

/// The allocations of the submitter and the worker for 5,000 calls of `submit`, once warm.
fn steady_allocations(submit: impl Fn(&Rig)) -> usize {
    let rig = Rig::with(|pool| {
        pool.threads(1).thread_spawner(|thread, body| {
            thread.spawn(|| {
                count_this_thread();
                body();
            })
        })
    });
    let run = || {
        for _ in 0..50 {
            (0..100).for_each(|_| submit(&rig));
            rig.wait_idle();
        }
    };
    count_this_thread();
    run();
    allocations_during(run)
}

#[track_caller]
fn assert_back_to(before: usize) {
    let kept = live_bytes().saturating_sub(before);
    assert!(kept < SLACK, "{kept} bytes are still held");
}

#[test]
fn executing_a_small_closure_allocates_nothing() {
    in_child(|| {
        let words = [1_u64; 4];
        let execute = |rig: &Rig| rig.execute(move || assert_eq!(black_box(words), [1; 4]));
        assert_eq!(steady_allocations(execute), 0);
    });
}

#[test]
fn a_literal_name_allocates_nothing() {
    in_child(|| assert_eq!(steady_allocations(|rig| rig.task("named").execute(|| ())), 0));
}

#[test]
fn executing_a_huge_closure_allocates_once() {
    in_child(|| {
        let words = [1_u64; 256];
        let execute = |rig: &Rig| rig.execute(move || assert_eq!(black_box(words), [1; 256]));
        assert_eq!(steady_allocations(execute), 5000);
    });
}

#[test]
fn memory_kept_for_reuse_is_bounded() {
    in_child(|| {
        let rig = Rig::new(1);
        let (gate, before) = (rig.occupy(1), live_bytes());
        let words = [1_u64; 64];
        (0..TASKS / 10).for_each(|_| rig.execute(move || assert_eq!(black_box(words), [1; 64])));
        gate.open();
        rig.settle();
        assert_back_to(before);
    });
}

#[test]
fn submitting_allocates_once_whatever_the_size_of_closure_and_value() {
    in_child(|| {
        let words = [1_u64; 256];
        let allocations = steady_allocations(|rig| drop(rig.compute(move || words)));
        // A cell that the submitter frees goes through its cache, which holds 32 of these at most.
        assert!(allocations.abs_diff(5000) <= 32, "{allocations}");
    });
}

#[test]
fn the_memory_of_a_burst_is_given_back() {
    in_child(|| {
        let rig = Rig::new(1);
        let (gate, before) = (rig.occupy(1), live_bytes());
        (0..TASKS).for_each(|_| rig.execute(|| ()));
        assert!(live_bytes() > before + SLACK);
        gate.open();
        rig.settle();
        assert_back_to(before);
    });
}

#[test]
fn endless_cancels_behind_a_stuck_worker_take_bounded_memory() {
    in_child(|| {
        let rig = Rig::with(|pool| pool.threads(1).queue_capacity(200));
        let (gate, before) = (rig.occupy(1), live_bytes());
        for _ in 0..100 {
            rig.execute(|| ());
            (0..TASKS / 100).for_each(|_| assert!(rig.submit(|| ()).cancel()));
            assert_back_to(before);
        }
        gate.open();
    });
}

#[test]
fn the_memory_of_cancelled_timers_is_given_back() {
    in_child(|| {
        let (rig, before) = (Rig::new(1), live_bytes());
        let timers = Vec::from_iter((0..TASKS).map(|_| rig.after(HOUR, || ())));
        timers.into_iter().for_each(|timer| assert!(timer.cancel()));
        assert_back_to(before);
    });
}

#[test]
fn the_memory_of_timers_is_given_back_in_whatever_order_they_are_cancelled() {
    in_child(|| {
        let (rig, before) = (Rig::new(1), live_bytes());
        let mut timers = Vec::from_iter((0..TASKS).map(|_| rig.after(HOUR, || ())));
        fastrand::Rng::with_seed(1).shuffle(&mut timers);
        timers.into_iter().for_each(|timer| assert!(timer.cancel()));
        assert_back_to(before);
    });
}

#[test]
fn a_job_does_not_keep_the_memory_of_timers_that_were_cancelled_or_have_run() {
    in_child(|| {
        let (rig, before) = (Rig::new(1), live_bytes());
        let job = rig.schedule("job", steadypool::Schedule::every(HOUR), || ()).unwrap();
        let burst = || Vec::from_iter((0..TASKS).map(|_| rig.after(HOUR, || ())));
        burst().into_iter().for_each(|timer| assert!(timer.cancel()));
        assert_back_to(before);
        drop(burst());
        rig.step(HOUR);
        assert_back_to(before);
        assert_eq!(job.status().runs, 1);
        rig.shutdown();
    });
}

#[test]
fn a_handle_that_is_kept_holds_no_memory_but_its_own() {
    in_child(|| {
        let (rig, before) = (Rig::new(1), live_bytes());
        let timers = Vec::from_iter((0..TASKS).map(|_| rig.after(HOUR, || ())));
        timers.iter().for_each(|timer| assert!(timer.cancel()));
        let mut kept = Vec::from_iter(timers.into_iter().step_by(64));
        kept.shrink_to_fit();
        assert_back_to(before);
    });
}

#[test]
fn threads_that_end_keep_no_memory() {
    in_child(|| {
        let (rig, before) = (Rig::new(1), live_bytes());
        let submit = || rig.submit(|| ()).join().unwrap();
        (0..500).for_each(|_| std::thread::scope(|scope| scope.spawn(submit).join().unwrap()));
        assert_back_to(before);
    });
}

#[test]
fn a_dropped_pool_leaves_nothing_behind() {
    in_child(|| {
        let before = live_bytes();
        for _ in 0..200 {
            let rig = Rig::new(2);
            rig.schedule("job", steadypool::Schedule::every(HOUR), || ()).unwrap();
            rig.after(HOUR, || ());
            rig.submit(fail);
        }
        let rig = Rig::new(2);
        drop((Vec::from_iter((0..TASKS / 10).map(|_| rig.submit(|| ()))), rig));
        let kept = live_bytes().saturating_sub(before);
        assert!(kept < 200 * 200, "{kept} bytes are still held");
    });
}

#[test]
fn handles_that_outlive_their_pool_leave_nothing_behind_once_their_thread_ends() {
    in_child(|| {
        let (before, rig) = (live_bytes(), Rig::new(2));
        let handles = Vec::from_iter((0..TASKS / 10).map(|_| rig.submit(|| ())));
        drop(rig);
        std::thread::spawn(|| drop(handles)).join().unwrap();
        let kept = live_bytes().saturating_sub(before);
        assert!(kept < 32 << 10, "{kept} bytes are still held");
    });
}

#[test]
fn idle_keys_take_no_memory() {
    in_child(|| {
        let rig = Rig::new(1);
        let (gate, before) = (rig.occupy(1), live_bytes());
        (0..TASKS).for_each(|key| rig.task("").key(key / 2).execute(|| ()));
        assert!(live_bytes() > before + SLACK);
        gate.open();
        rig.settle();
        assert_back_to(before);
    });
}

#[test]
fn endless_cancels_behind_a_held_key_or_with_deadlines_take_bounded_memory() {
    in_child(|| {
        let rig = Rig::new(1);
        let (gate, before) = (rig.occupy(1), live_bytes());
        rig.task("").key(1).execute(|| ());
        for _ in 0..TASKS / 5 {
            assert!(rig.task("").key(1).submit(|| ()).cancel());
            let task = rig.task("").priority(steadypool::Priority::Low).start_within(HOUR);
            assert!(task.submit(|| ()).cancel());
        }
        // The queue sweeps by whole segments, and tasks with options are larger than most.
        assert_back_to(before + SLACK);
        gate.open();
    });
}

#[test]
fn a_map_of_endless_input_takes_bounded_memory() {
    in_child(|| {
        let (rig, before) = (Rig::new(2), live_bytes());
        let map = || rig.map(0_u64.., |n| [n; 16]);
        for mut map in [map(), map().unordered()] {
            assert_eq!(map.by_ref().take(TASKS / 5).flatten().count(), TASKS / 5);
            assert_back_to(before);
        }
    });
}

#[test]
fn endless_inline_joins_take_bounded_memory_even_inside_a_scope() {
    in_child(|| {
        let (rig, before) = (Rig::new(1), live_bytes());
        let spawner = rig.spawner();
        let parent = rig.submit(move || {
            spawner.scope(|scope| {
                (0..TASKS / 5).for_each(|_| scope.submit(|| ()).join().unwrap());
                assert_back_to(before);
            })
        });
        parent.join().unwrap();
    });
}
