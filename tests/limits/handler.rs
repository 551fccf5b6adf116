//! A failure handler that gets in the pool's way.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use steadypool::{FailureKind, Pool, Spawner};

use crate::os::in_bounded_memory;
use crate::support::{
    Gate, MILLISECOND, PATIENCE, assert_contains, fail, failures_written, in_child, wait_until,
};

/// Many times what the handler's queue holds.
const FLOOD: usize = 50_000;

fn pool_whose_handler_blocks(entered: &Gate) -> Pool {
    let entered = entered.clone();
    let pool = Pool::builder().threads(2).queue_capacity(64).on_failure(move |_| {
        entered.meet(0);
        loop {
            thread::park();
        }
    });
    pool.build().unwrap()
}

/// The first stack that a process prints, as for a stuck handler, takes much memory.
fn load_symbols() {
    let (pool, gate) = (Pool::new(1), Gate::new());
    pool.execute(gate.task());
    gate.await_arrivals(1);
    let dump = pool.dump_with_signal();
    gate.open();
    drop(dump.to_string());
}

#[test]
fn one_that_blocks_stops_no_work_and_loses_no_report() {
    let stderr = in_child(|| {
        load_symbols();
        let pool = pool_whose_handler_blocks(&Gate::new());
        in_bounded_memory(|| {
            (0..FLOOD).for_each(|_| pool.execute(fail));
            wait_until("all have failed", || pool.stats().errored == FLOOD as u64);
        });
        pool.after(MILLISECOND, || ()).join().unwrap();
        wait_until("the handler counts as stuck", || !pool.health().is_healthy());
        assert_contains(pool.health(), &["the failure handler", "is still running"]);
        assert!(pool.close(PATIENCE).is_clean());
    });
    let stalls = stderr.matches("steadypool: the failure handler in pool").count();
    assert_eq!(failures_written(&stderr) - stalls, FLOOD, "{stderr}");
}

#[test]
fn one_that_blocks_does_not_keep_the_process_from_exiting() {
    let stderr = in_child(|| {
        let entered = Gate::new();
        let pool = pool_whose_handler_blocks(&entered);
        pool.task("invoice").execute(fail);
        entered.await_arrivals(1);
        std::mem::forget(pool);
    });
    assert_contains(stderr, &["invoice", "no route", "exits before it was dealt with"]);
}

#[test]
fn one_that_submits_to_its_own_full_pool_loses_no_task_and_no_report() {
    let stderr = in_child(|| {
        static SPAWNER: OnceLock<Spawner> = OnceLock::new();
        static ALERTS: AtomicUsize = AtomicUsize::new(0);
        let (entered, blocker) = (Gate::new(), Gate::new());
        let handling = entered.clone();
        let pool = Pool::builder().threads(1).queue_capacity(1).on_failure(move |failure| {
            assert_eq!(failure.kind(), FailureKind::Errored);
            handling.pass();
            SPAWNER.get().unwrap().execute(|| {
                ALERTS.fetch_add(1, SeqCst);
            });
        });
        let pool = pool.build().unwrap();
        SPAWNER.set(pool.spawner()).unwrap();

        // The handler's first task certainly finds the pool full.
        pool.execute(fail);
        pool.execute(blocker.task());
        pool.execute(fail);
        blocker.await_arrivals(1);
        entered.open();
        wait_until("the handler has submitted or waits to", || {
            let stats = pool.stats();
            stats.submitted > 3 || stats.blocked_submitters > 0
        });
        blocker.open();

        in_bounded_memory(|| {
            (2..FLOOD).for_each(|_| pool.execute(fail));
            wait_until("each failure has raised an alert", || ALERTS.load(SeqCst) == FLOOD);
        });
        pool.wait_idle();
        assert_eq!((pool.stats().errored, pool.stats().rejected), (FLOOD as u64, 0));
    });
    assert_eq!(stderr, "");
}
