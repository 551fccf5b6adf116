//! The reporter of last resort cannot write, or blocks when it tries.

use std::time::Duration;
use std::{mem, panic, thread};

use steadypool::{Pool, Schedule};

use crate::os::{break_stderr, close_stderr, fill_stderr, in_bounded_memory};
use crate::support::{Gate, HOUR, MILLISECOND, PATIENCE, Sink, fail, run_child, wait_until};

/// Runs `body` in a child whose stderr is spoilt, and expects that child to exit with success.
#[track_caller]
fn with_stderr(spoil: fn(), body: impl FnOnce()) {
    let child = run_child(|| {
        panic::set_hook(Box::new(|panic| println!("{panic}")));
        spoil();
        body();
        println!("only the exit is left");
    });
    let stdout = String::from_utf8_lossy(&child.stdout);
    assert!(child.status.success(), "the child ended with {}:\n{stdout}", child.status);
}

fn hang(pool: &Pool) {
    let started = Gate::new();
    let arrival = started.clone();
    pool.task("hung").execute(move || {
        arrival.meet(0);
        loop {
            thread::park();
        }
    });
    started.await_arrivals(1);
}

fn fail_in_every_way() {
    let pool = Pool::builder().threads(2).queue_capacity(64).build().unwrap();
    in_bounded_memory(|| (0..50_000).for_each(|_| pool.execute(fail)));
    pool.execute(|| panic!("boom"));
    pool.after(MILLISECOND, || ()).join().unwrap();
    pool.wait_idle();
    assert_eq!((pool.stats().errored, pool.stats().panicked), (50_000, 1));
    assert!(!pool.dump().recent_failures.is_empty());
    hang(&pool);
    assert_eq!(pool.close(MILLISECOND).still_running().len(), 1);
}

#[test]
fn closed_it_stops_nothing() {
    with_stderr(close_stderr, fail_in_every_way);
}

#[test]
fn with_its_reader_gone_it_stops_nothing() {
    with_stderr(break_stderr, fail_in_every_way);
}

#[test]
fn full_it_does_not_stop_timers_when_the_watchdog_reports() {
    with_stderr(fill_stderr, || {
        let pool = Pool::builder().threads(2).stall_after(MILLISECOND).build().unwrap();
        hang(&pool);
        wait_until("the stall is reported", || !pool.dump().recent_failures.is_empty());
        pool.after(MILLISECOND, || ()).join().unwrap();
        println!("the timer has fired");
        // Ends the process without the exit handlers, which another test covers.
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(0) }
    });
}

#[test]
fn full_it_does_not_stop_timers_when_tasks_fail() {
    with_stderr(fill_stderr, || {
        let pool = Pool::new(2);
        (0..10).for_each(|_| pool.execute(fail));
        pool.after(MILLISECOND, || ()).join().unwrap();
        println!("the timer has fired");
        mem::forget(pool);
    });
}

#[test]
fn full_it_does_not_stop_a_job_that_fails() {
    with_stderr(fill_stderr, || {
        let pool = Pool::new(2);
        let job = pool.schedule("refresh", Schedule::every(MILLISECOND), fail).unwrap();
        wait_until("the job has run again", || job.status().failures >= 10);
        mem::forget(pool);
    });
}

#[test]
fn full_it_does_not_make_a_flood_of_reports_fill_memory() {
    with_stderr(fill_stderr, || {
        let pool = Pool::builder().threads(2).queue_capacity(64).build().unwrap();
        in_bounded_memory(|| (0..50_000).for_each(|_| pool.execute(fail)));
        println!("the flood is submitted");
        mem::forget(pool);
    });
}

#[test]
fn full_it_does_not_keep_close_from_ending() {
    with_stderr(fill_stderr, || {
        let pool = Pool::new(1);
        hang(&pool);
        pool.task("queued").execute(|| ());
        let report = pool.close(Duration::ZERO);
        println!("the pool is closed");
        assert_eq!((report.still_running().len(), report.abandoned().len()), (1, 1));
    });
}

#[test]
fn full_it_does_not_keep_the_process_from_exiting() {
    with_stderr(fill_stderr, || {
        let pool = Pool::new(1);
        mem::forget(pool.after(HOUR, || ()));
        mem::forget(pool);
    });
}

#[test]
fn full_it_is_no_matter_to_a_pool_with_a_handler() {
    with_stderr(fill_stderr, || {
        let sink = Sink::new();
        let pool = Pool::builder().on_failure(sink.handler()).build().unwrap();
        (0..10).for_each(|_| pool.execute(fail));
        assert!(pool.close(PATIENCE).is_clean());
        assert_eq!(sink.len(), 10);
    });
}
