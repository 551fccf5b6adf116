//! One CPU, on which a thread that spins keeps the one that it waits for from running.

use std::thread;

use steadypool::{Pool, Schedule};

use crate::os::{in_bounded_memory, pin_to_one_cpu};
use crate::support::{Gate, MILLISECOND, PATIENCE, fail, failures_written, in_child};

#[test]
fn the_default_pool_has_one_worker_which_can_join_its_own_tasks() {
    let stderr = in_child(|| {
        pin_to_one_cpu();
        let pool = Pool::default();
        assert_eq!(pool.limits().max_threads, 1);
        let spawner = pool.spawner();
        assert_eq!(pool.submit(move || spawner.compute(|| 42).join()).join().unwrap(), 42);
    });
    assert_eq!(stderr, "");
}

#[test]
fn many_submitters_workers_and_timers_all_get_their_turn() {
    const SUBMITTERS: usize = 4;
    const ROUNDS: usize = 500;
    let stderr = in_child(|| {
        pin_to_one_cpu();
        let pool = Pool::builder().threads(8).queue_capacity(4).build().unwrap();
        let runs = Gate::new();
        runs.open();
        pool.schedule("tick", Schedule::every(MILLISECOND), runs.task()).unwrap();
        let submit = || {
            for round in 0..ROUNDS {
                pool.task("flood").execute(fail);
                assert_eq!(pool.compute(move || round).join().unwrap(), round);
            }
            pool.after(MILLISECOND, || ()).join().unwrap();
        };
        in_bounded_memory(|| {
            thread::scope(|scope| (0..SUBMITTERS).for_each(|_| drop(scope.spawn(submit))));
        });
        runs.await_arrivals(3);
        let spawner = pool.spawner();
        assert!(pool.close(PATIENCE).is_clean());
        assert_eq!(spawner.stats().submitted, spawner.stats().finished());
    });
    let flood: Vec<_> = stderr.lines().filter(|line| line.contains("\"flood\"")).collect();
    assert_eq!(failures_written(&flood.join("\n")), SUBMITTERS * ROUNDS, "{stderr}");
}
