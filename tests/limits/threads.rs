//! The kernel refuses new threads: workers, and the pool's own helpers too.

use std::time::Duration;

use steadypool::{FailureKind, Pool, RejectReason, Schedule};

use crate::os::{ThreadLimit, in_bounded_memory};
use crate::support::{
    Gate, HOUR, MILLISECOND, PATIENCE, Sink, assert_contains, fail, failures_written, in_child,
    kind_of, wait_until,
};

/// EAGAIN.
const REFUSAL: &str = "os error 11";

#[test]
fn with_no_worker_each_task_is_rejected_with_the_reason_until_the_limit_lifts() {
    const TASKS: usize = 20_000;
    let stderr = in_child(|| {
        let limit = ThreadLimit::impose();
        let pool = Pool::new(4);
        assert!(pool.prestart().is_err());
        assert_eq!(pool.try_execute(|| ()).unwrap_err().reason(), RejectReason::NoThread);
        in_bounded_memory(|| (0..TASKS).for_each(|_| pool.execute(|| ())));
        drop(limit);
        assert_eq!(pool.compute(|| 42).join().unwrap(), 42);
    });
    assert_contains(&stderr, &["was rejected", "no thread could be started", REFUSAL, file!()]);
    assert_eq!(failures_written(&stderr), TASKS, "{stderr}");
}

#[test]
fn the_workers_that_there_are_finish_the_queue() {
    in_child(|| {
        let (sink, gate) = (Sink::new(), Gate::new());
        let pool = Pool::builder().threads(4).on_failure(sink.handler()).build().unwrap();
        pool.execute(gate.task());
        gate.await_arrivals(1);

        let _limit = ThreadLimit::impose();
        (0..1000).for_each(|_| pool.execute(|| ()));
        assert_contains(pool.health(), &["cannot start one"]);
        gate.open();
        pool.wait_idle();
        assert_eq!((pool.stats().succeeded, pool.stats().threads), (1001, 1));
        assert_eq!(sink.only().kind(), FailureKind::ThreadRefused);
        assert_contains(sink.only(), &[REFUSAL, "with 1 worker"]);
    });
}

#[test]
fn the_pool_grows_by_itself_once_the_limit_lifts() {
    let stderr = in_child(|| {
        let (pool, gate) = (Pool::new(2), Gate::new());
        pool.execute(gate.task());
        gate.await_arrivals(1);
        let limit = ThreadLimit::impose();
        pool.execute(gate.task());
        drop(limit);
        gate.await_arrivals(2);
        gate.open();
    });
    assert_contains(stderr, &["could not be started", REFUSAL]);
}

#[test]
fn a_worker_that_cannot_be_replaced_after_a_panic_stays() {
    let stderr = in_child(|| {
        let pool = Pool::new(1);
        pool.prestart().unwrap();
        let _limit = ThreadLimit::impose();
        pool.execute(|| panic!("boom"));
        assert_eq!(pool.compute(|| 42).join().unwrap(), 42);
    });
    assert_contains(stderr, &["panicked: boom", REFUSAL, "the one that panicked stays on"]);
}

#[test]
fn a_handle_or_job_that_gets_no_thread_says_so() {
    let stderr = in_child(|| {
        let limit = ThreadLimit::impose();
        let pool = Pool::new(1);
        assert_eq!(kind_of(pool.submit(|| ())), FailureKind::Rejected);
        let timer = pool.after(MILLISECOND, || ()).join().unwrap_err();
        assert_eq!(timer.kind(), FailureKind::Rejected);
        assert_contains(timer, &[REFUSAL]);
        let job = pool.schedule("refresh", Schedule::every(MILLISECOND), || ());
        assert_contains(job.unwrap_err(), &["job \"refresh\" cannot be scheduled", REFUSAL]);
        drop(limit);
        pool.after(MILLISECOND, || ()).join().unwrap();
    });
    assert_contains(stderr, &["was rejected", REFUSAL]);
}

#[test]
fn a_running_pool_keeps_its_timers_and_reports_a_stall() {
    let stderr = in_child(|| {
        let (pool, runs, gate) = (Pool::new(2), Gate::new(), Gate::new());
        runs.open();
        pool.prestart().unwrap();
        pool.schedule("refresh", Schedule::every(MILLISECOND), runs.task()).unwrap();

        let _limit = ThreadLimit::impose();
        pool.task("slow").stall_after(MILLISECOND).execute(gate.task());
        wait_until("the stall is reported", || {
            pool.dump()
                .recent_failures
                .iter()
                .any(|(failure, _)| failure.task_name() == Some("slow"))
        });
        pool.after(MILLISECOND, || ()).join().unwrap();
        runs.await_arrivals(runs.arrivals() + 3);
        gate.open();
        assert!(pool.close(PATIENCE).is_clean());
    });
    assert_contains(stderr, &["\"slow\"", "is still running"]);
}

#[test]
fn a_job_whose_runs_get_no_worker_goes_on_once_the_limit_lifts() {
    let stderr = in_child(|| {
        let (pool, runs) = (Pool::new(1), Gate::new());
        runs.open();
        let job = pool.schedule("refresh", Schedule::every(HOUR), runs.task()).unwrap();
        let limit = ThreadLimit::impose();
        job.reschedule(Schedule::every(MILLISECOND)).unwrap();
        wait_until("two runs are refused", || job.status().failures >= 2);
        drop(limit);
        runs.await_arrivals(2);
        job.cancel();
    });
    assert_contains(stderr, &["refresh", REFUSAL]);
}

#[test]
fn a_handler_with_no_thread_leaves_reports_to_stderr_until_it_has_one() {
    let stderr = in_child(|| {
        let (limit, sink) = (ThreadLimit::impose(), Sink::new());
        let pool = Pool::builder().on_failure(sink.handler()).build().unwrap();
        pool.task("early").execute(|| ());
        drop(limit);
        pool.task("late").execute(fail);
        pool.wait_idle();
        assert_eq!(sink.names(), ["late"]);
    });
    assert_contains(&stderr, &["early", REFUSAL]);
    assert_eq!(failures_written(&stderr), 1, "{stderr}");
}

#[test]
fn close_ends_and_names_what_was_left() {
    in_child(|| {
        let (sink, gate) = (Sink::new(), Gate::new());
        let pool = Pool::builder().threads(1).on_failure(sink.handler()).build().unwrap();
        pool.task("hung").execute(gate.task());
        gate.await_arrivals(1);
        pool.task("queued").execute(|| ());
        drop(pool.task("timer").after(HOUR, || ()));

        let _limit = ThreadLimit::impose();
        let report = futures_executor::block_on(pool.close_async(Duration::ZERO));
        assert_contains(report, &["still running: task \"hung\"", "queued", "timer"]);
        assert_eq!(sink.names(), ["hung", "queued", "timer"]);
    });
}
