//! A million failures at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use steadypool::{Builder, Pool};

use crate::os::in_bounded_memory;
use crate::support::{PATIENCE, assert_contains, fail, failures_written, in_child};

const BURST: usize = if cfg!(debug_assertions) { 200_000 } else { 1_000_000 };

/// The queue is short, so that the memory measured is that of the reports.
fn burst(pool: Builder, submit: impl Fn(&Pool, usize)) {
    let pool = pool.threads(4).queue_capacity(1024).build().unwrap();
    in_bounded_memory(|| {
        (0..BURST).for_each(|number| submit(&pool, number));
        pool.wait_idle();
    });
    let stats = pool.stats();
    assert_eq!([stats.submitted, stats.errored, stats.finished()], [BURST as u64; 3]);
    assert!(pool.close(PATIENCE).is_clean());
}

#[track_caller]
fn assert_folded(stderr: &str) {
    assert_eq!(failures_written(stderr), BURST);
    assert_contains(stderr, &["no route", "more failures like this", file!()]);
    assert!(stderr.lines().count() < BURST / 10, "{} lines", stderr.lines().count());
}

#[test]
fn with_no_handler_it_is_folded_into_counts_that_add_up() {
    assert_folded(&in_child(|| burst(Pool::builder(), |pool, _| pool.execute(fail))));
}

#[test]
fn so_it_is_when_each_task_has_a_name_of_its_own() {
    assert_folded(&in_child(|| {
        burst(Pool::builder(), |pool, number| pool.task(format!("order {number}")).execute(fail));
    }));
}

#[test]
fn so_it_is_when_each_handle_is_dropped_unread() {
    assert_folded(&in_child(|| burst(Pool::builder(), |pool, _| drop(pool.submit(fail)))));
}

#[test]
fn a_handler_gets_every_failure() {
    let stderr = in_child(|| {
        let handled = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&handled);
        let pool = Pool::builder().on_failure(move |_| {
            counter.fetch_add(1, Relaxed);
        });
        burst(pool, |pool, _| pool.execute(fail));
        assert_eq!(handled.load(Relaxed), BURST);
    });
    assert_eq!(stderr, "");
}
