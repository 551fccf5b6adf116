//! A process that exits says what it leaves behind.

use std::process;
use std::sync::LazyLock;

use steadypool::{ManualClock, Pool, Schedule};

use crate::support::*;

static POOL: LazyLock<Pool> = LazyLock::new(|| {
    Pool::builder().name("global").threads(1).clock(ManualClock::new()).build().unwrap()
});

#[test]
fn a_static_pool_names_its_unfinished_tasks() {
    let stderr = in_child(|| {
        let gate = Gate::new();
        POOL.task("upload").execute(gate.task());
        gate.await_arrivals(1);
        (0..3).for_each(|_| POOL.execute(|| ()));
        POOL.after(HOUR, || ());
    });
    assert_contains(stderr, &["5 tasks unfinished in pool \"global\"", "upload", "3 tasks from"]);
}

#[test]
fn a_static_pool_names_the_jobs_that_end_with_the_process() {
    let stderr = in_child(|| {
        POOL.schedule("refresh", Schedule::every(HOUR), || ()).unwrap();
    });
    assert_contains(stderr, &["refresh"]);
}

#[test]
fn a_pool_with_nothing_left_says_nothing() {
    let stderr = in_child(|| {
        POOL.submit(fail).join().unwrap_err();
        POOL.after(HOUR, || ()).cancel();
        POOL.compute(|| 42).join().unwrap();
    });
    assert_eq!(stderr, "");
}

#[test]
fn a_task_that_exits_the_process_is_named_and_keeps_its_exit_code() {
    let output = run_child(|| POOL.task("quit").submit(|| process::exit(3)).join().unwrap());
    assert_eq!(output.status.code(), Some(3));
    assert_contains(String::from_utf8_lossy(&output.stderr), &["1 task unfinished", "quit"]);
}

#[test]
fn an_unread_failure_is_written_at_exit() {
    let stderr = in_child(|| {
        let rig = Rig::new(1);
        let _unread = rig.submit(fail);
        rig.settle();
        process::exit(0);
    });
    assert_occurs(&stderr, "no route", 1);
    assert_contains(stderr, &["exits with its handle unread"]);
}

#[test]
fn reports_that_the_handler_has_not_finished_are_written_at_exit() {
    let stderr = in_child(|| {
        let gate = Gate::new();
        let pass = gate.task();
        let rig = Rig::with(|pool| pool.threads(1).on_failure(move |_| pass()));
        (0..3).for_each(|_| rig.execute(fail));
        rig.submit(|| ()).join().unwrap();
        gate.await_arrivals(1);
        process::exit(0);
    });
    assert_occurs(&stderr, "exits before it was dealt with", 3);
}

#[test]
fn folded_counts_are_written_at_exit() {
    let stderr = in_child(|| {
        (0..50).for_each(|_| POOL.execute(fail));
        POOL.wait_idle();
    });
    assert_occurs(&stderr, "45 more failures", 1);
}

#[test]
fn a_failure_still_on_its_way_to_the_reporter_is_not_lost_at_exit() {
    /// Holds the worker between counting the failure and reporting it.
    #[derive(Debug, thiserror::Error)]
    #[error("no route")]
    struct SlowToDrop(Gate);
    impl Drop for SlowToDrop {
        fn drop(&mut self) {
            self.0.pass();
        }
    }
    let stderr = in_child(|| {
        let gate = Gate::new();
        let error = SlowToDrop(gate.clone());
        POOL.task("upload").execute(move || Err::<(), _>(error));
        gate.await_arrivals(1);
    });
    assert_contains(stderr, &["upload"]);
}

#[test]
fn a_static_pool_that_was_closed_says_nothing() {
    let stderr = in_child(|| {
        POOL.schedule("refresh", Schedule::every(HOUR), || ()).unwrap();
        POOL.execute(|| ());
        assert!(POOL.close(HOUR).is_clean());
    });
    assert_eq!(stderr, "");
}

#[test]
fn a_detached_pool_names_what_the_exit_cuts_short() {
    let stderr = in_child(|| {
        let rig = Rig::new(1);
        let _never_opened = rig.occupy(1);
        rig.execute(|| ());
        rig.detach();
    });
    assert_contains(stderr, &["2 tasks unfinished", "shutting down", "blocker"]);
}

/// A pool that is never dropped, with a periodic job and an always-on one that is running.
fn library_pool() -> &'static Pool {
    static KEPT: std::sync::OnceLock<Pool> = std::sync::OnceLock::new();
    let builder = Pool::builder().clock(ManualClock::new()).report_jobs_at_exit(false);
    let (pool, gate) = (KEPT.get_or_init(|| builder.build().unwrap()), Gate::new());
    pool.schedule("reaper", Schedule::every(HOUR), || ()).unwrap();
    pool.schedule("listener", Schedule::always(), gate.task()).unwrap();
    gate.await_arrivals(1);
    pool
}

#[test]
fn a_pool_can_be_told_to_say_nothing_of_its_jobs() {
    assert_eq!(in_child(|| _ = library_pool()), "");
}

#[test]
fn such_a_pool_still_names_a_running_task() {
    let stderr = in_child(|| {
        let gate = Gate::new();
        library_pool().task("upload").execute(gate.task());
        gate.await_arrivals(1);
    });
    assert_contains(stderr, &["unfinished", "upload"]);
}

#[test]
fn such_a_pool_still_counts_a_delayed_task() {
    let stderr = in_child(|| drop(library_pool().after(HOUR, || ())));
    assert_contains(stderr, &["unfinished", "1 scheduled"]);
}
