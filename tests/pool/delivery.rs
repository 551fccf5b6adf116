//! A handler that makes progress gets every report, whichever thread makes it.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use steadypool::{Pool, Schedule};

use crate::support::*;

const MAILBOX: u64 = 4096;
const FLOOD: u64 = 3 * MAILBOX;

/// A pool whose handler counts its reports, once the gate is open.
fn with_held_handler() -> (Rig, Gate, Arc<AtomicU64>) {
    let (gate, handled) = (Gate::new(), Arc::new(AtomicU64::new(0)));
    let (pass, count) = (gate.task(), Arc::clone(&handled));
    let rig = Rig::in_real_time(|pool| {
        pool.threads(1).queue_capacity(usize::MAX).on_failure(move |_| {
            pass();
            count.fetch_add(1, SeqCst);
        })
    });
    (rig, gate, handled)
}

/// Abandons a flood of tasks by `end`, with the handler held until its mailbox overflows.
fn abandon(end: impl FnOnce(Pool) + Send) {
    let (rig, gate, handled) = with_held_handler();
    (0..FLOOD).for_each(|_| drop(rig.after(HOUR, || ())));
    let spawner = rig.spawner();
    thread::scope(|scope| {
        scope.spawn(|| end(rig.pool));
        wait_until("the mailbox is full", || spawner.stats().abandoned > MAILBOX + 1);
        gate.open();
    });
    assert_eq!(handled.load(SeqCst), FLOOD);
}

#[test]
fn at_shutdown_now() {
    abandon(|pool| drop(pool.shutdown_now()));
}

#[test]
fn at_close() {
    abandon(|pool| drop(pool.close(Duration::ZERO)));
}

#[test]
fn at_drop() {
    abandon(drop);
}

#[test]
fn from_a_submitter_which_waits_so_that_memory_is_bounded() {
    let (rig, gate, handled) = with_held_handler();
    rig.shutdown();
    thread::scope(|scope| {
        scope.spawn(|| (0..FLOOD).for_each(|_| rig.execute(|| ())));
        wait_until("the mailbox is full", || rig.stats().rejected > MAILBOX + 1);
        assert_eq!(rig.stats().rejected, MAILBOX + 2);
        gate.open();
    });
    drop(rig.pool);
    assert_eq!(handled.load(SeqCst), FLOOD);
}

#[test]
fn from_the_clock_thread_which_does_not_wait() {
    let (rig, gate, handled) = with_held_handler();
    (0..=MAILBOX).for_each(|_| rig.execute(fail));
    wait_until("the mailbox is full", || rig.stats().errored > MAILBOX);
    let schedule = Schedule::every(HOUR).expect_success_within(MILLISECOND);
    let busy = rig.occupy(1);
    let job = rig.schedule("sync", schedule, || ()).unwrap();
    let is_overdue = || rig.dump().recent_failures[0].0.task_name() == Some("sync");
    wait_until("the job is reported", is_overdue);
    job.cancel();
    gate.open();
    busy.open();
    drop(rig.pool);
    assert!(handled.load(SeqCst) > MAILBOX + 1);
}

#[test]
fn when_the_handler_itself_stops_the_pool() {
    let (pool, sink) = (Arc::new(OnceLock::<Weak<Pool>>::new()), Sink::new());
    let (own, collect) = (Arc::clone(&pool), sink.handler());
    let rig = Rig::with(|pool| {
        pool.on_failure(move |failure| {
            own.wait().upgrade().inspect(|pool| drop(pool.shutdown_now()));
            collect(failure);
        })
    });
    let shared = Arc::new(rig.pool);
    pool.set(Arc::downgrade(&shared)).unwrap();
    drop(shared.task("later").after(HOUR, || ()));
    shared.task("fatal").execute(fail);
    sink.await_len(2);
    assert_eq!(sink.names(), ["fatal", "later"]);
}

#[cfg(feature = "log")]
#[test]
fn a_slow_handler_and_a_slow_logger_do_not_feed_each_other() {
    struct Logger(Gate);

    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, _: &log::Record<'_>) {
            self.0.pass();
        }

        fn flush(&self) {}
    }

    let stderr = in_child(|| {
        let (logging, handling) = (Gate::new(), Gate::new());
        log::set_boxed_logger(Box::new(Logger(logging.clone()))).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
        let hold = handling.task();
        let rig = Rig::in_real_time(|pool| {
            pool.stall_after(20 * MILLISECOND).on_failure(move |failure| {
                if failure.worker() == Some("reader") {
                    hold();
                }
            })
        });
        // The warning of a failed attempt keeps the logger busy, and its stall the handler.
        let mut results = [fail()].into_iter();
        let task = rig.task("").stall_after(HOUR).retry(steadypool::Retry::attempts(2));
        let read = task.submit(move || results.next().unwrap_or(Err("other")));
        thread::scope(|scope| {
            thread::Builder::new()
                .name("reader".into())
                .spawn_scoped(scope, || read.join())
                .unwrap();
            handling.await_arrivals(1);
            logging.open();
        });
        // By the second report, the first has been written.
        wait_until("the handler is reported twice", || {
            let recent = rig.dump().recent_failures;
            let newer = recent.iter().map(|(report, _)| report.worker());
            let newer = newer.take_while(|&thread| thread != Some("reader"));
            newer.filter(|&thread| thread == Some("pool-report")).count() >= 2
        });
        handling.open();
    });
    assert_contains(stderr, &["steadypool: the failure handler in pool \"pool\" is still running"]);
}
