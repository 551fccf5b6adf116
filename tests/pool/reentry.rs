//! User code that the pool calls between tasks may panic, or call back into the pool.

use std::error::Error;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use steadypool::{FailureKind, Group, Pool, Retry, Spawner, WhenFull};

use crate::support::*;

/// Submits a task if it is dropped before its own has run.
struct CleansUp(Option<Spawner>);

impl CleansUp {
    fn run(mut self) {
        self.0 = None;
    }
}

impl Drop for CleansUp {
    fn drop(&mut self) {
        self.0.iter().for_each(|spawner| spawner.execute(|| ()));
    }
}

#[test]
fn an_error_that_panics_when_a_retry_looks_at_it_costs_no_worker() {
    struct Touchy(AtomicBool, std::io::Error);
    impl Deref for Touchy {
        type Target = dyn Error + Send + Sync;

        fn deref(&self) -> &Self::Target {
            assert!(!self.0.swap(true, Relaxed), "looked at twice");
            &self.1
        }
    }

    let rig = Rig::new(1);
    let touchy = || Err::<(), _>(Touchy(AtomicBool::new(false), std::io::Error::other("no")));
    let handle = rig.task("").retry(Retry::attempts(2).when(|_| true)).submit(touchy);
    assert_eq!(handle.join().unwrap_err().kind(), FailureKind::Errored);
    assert_eq!(rig.compute(|| 42).join().unwrap(), 42);
    rig.settle();
    assert_contains(rig.sink.only(), &["the retry predicate", "looked at twice"]);
}

#[test]
fn a_cancelled_closure_may_hold_the_last_reference_to_its_pool() {
    let rig = Rig::new(1);
    let (gate, spawner) = (rig.occupy(1), rig.spawner());
    let pool: Arc<Pool> = Arc::new(rig.pool);
    let last = Arc::clone(&pool);
    let handle = pool.task("").key(1).submit(move || drop(last));
    drop(pool);
    assert!(handle.cancel());
    assert!(spawner.try_execute(|| ()).is_err());
    gate.open();
}

#[test]
fn an_evicted_closure_that_submits_as_it_is_dropped_evicts_no_other() {
    let rig = Rig::with(|pool| pool.threads(1).queue_capacity(5).when_full(WhenFull::EvictOldest));
    let gate = rig.occupy(1);
    for _ in 0..6 {
        let cleans_up = CleansUp(Some(rig.spawner()));
        rig.execute(move || cleans_up.run());
    }
    gate.open();
    let stats = rig.settle();
    assert_eq!((stats.evicted, stats.succeeded), (1, 7));
}

#[test]
fn a_worker_waiting_for_a_group_runs_its_other_tasks_while_one_backs_off() {
    let rig = Rig::new(1);
    let spawner = rig.spawner();
    let outer = rig.submit(move || {
        let never = Retry::attempts(2).backoff(Duration::MAX, Duration::MAX);
        let tasks = [spawner.task("").retry(never).submit(fail), spawner.submit(|| Ok(()))];
        Group::from_iter(tasks).first_success()
    });
    outer.join().unwrap();
    assert_eq!(rig.settle().cancelled, 1);
}

#[test]
fn a_thread_that_never_runs_its_worker_is_reported_and_replaced() {
    let dies = Arc::new(AtomicBool::new(false));
    let switch = Arc::clone(&dies);
    let rig = Rig::with(|pool| {
        pool.threads(2).thread_spawner(move |thread, body| match switch.swap(false, Relaxed) {
            true => thread.spawn(move || drop(body)),
            false => thread.spawn(body),
        })
    });
    let gate = rig.occupy(1);
    dies.store(true, Relaxed);
    let waiting = rig.compute(|| 42);
    rig.sink.await_len(1);
    assert_eq!(rig.sink.only().kind(), FailureKind::ThreadRefused);
    rig.clock.advance(SECOND);
    assert_eq!(waiting.join().unwrap(), 42);
    gate.open();
}

#[cfg(feature = "tracing")]
#[test]
fn a_report_that_a_layers_own_filter_refuses_goes_to_stderr() {
    use tracing_subscriber::{filter, fmt, prelude::*};

    let stderr = in_child(|| {
        let refuses_all = filter::dynamic_filter_fn(|_, _| false);
        tracing_subscriber::registry().with(fmt::layer().with_filter(refuses_all)).init();
        Pool::new(1).execute(fail);
    });
    assert_occurs(&stderr, "returned an error: no route", 1);
}
