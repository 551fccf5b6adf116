//! Users' code other than tasks: it never runs on the clock thread, and is reported if it blocks.
//!
//! These run in real time, since a manual clock has no thread and ages only tasks.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, SystemTime};

use steadypool::FailureKind::{Stalled, TimedOut};
use steadypool::{Builder, Failure, Pool, Schedule};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::*;

const STALL: Duration = Duration::from_millis(20);

/// It has no thread yet, so a callback must start the watchdog itself.
fn fresh(configure: impl FnOnce(Builder) -> Builder) -> Rig {
    Rig::in_real_time(|pool| configure(pool.threads(2).stall_after(STALL)))
}

/// On a loaded machine anything may be reported as stalled, so each test looks for its own culprit.
fn is_stall_of(culprit: &str, report: &Failure) -> bool {
    report.kind() == Stalled && report.to_string().starts_with(culprit)
}

#[track_caller]
fn await_stall_of(culprit: &str, rig: &Rig) {
    let is_reported = || rig.sink.all().iter().any(|report| is_stall_of(culprit, report));
    wait_until(&format!("{culprit} is reported"), is_reported);
}

#[track_caller]
fn assert_timers_fire(pool: &Pool) {
    // Less than a gate's patience, which would free whatever is blocked.
    let timer = pool.after(MILLISECOND, || ()).join_timeout(PATIENCE / 2);
    assert!(matches!(timer, Ok(Ok(()))), "the timer was held up");
}

/// Calls a function whenever a gauge is published.
#[cfg(feature = "metrics")]
struct Recorder<F>(F);

#[cfg(feature = "metrics")]
mod recorder {
    use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};

    impl<F: Fn()> metrics::Recorder for super::Recorder<F> {
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

        fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
            Counter::noop()
        }

        fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
            self.0();
            Gauge::noop()
        }

        fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
            Histogram::noop()
        }
    }
}

/// Makes `on_record` the process's logger.
#[cfg(feature = "log")]
fn set_logger(on_record: impl Fn() + Send + Sync + 'static) {
    struct Logger<F>(F);

    impl<F: Fn() + Send + Sync> log::Log for Logger<F> {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, _: &log::Record<'_>) {
            self.0();
        }

        fn flush(&self) {}
    }

    log::set_boxed_logger(Box::new(Logger(on_record))).unwrap();
    log::set_max_level(log::LevelFilter::Error);
}

#[cfg(feature = "metrics")]
#[test]
fn a_blocked_metrics_recorder_is_reported_and_holds_up_no_timer() {
    in_child(|| {
        let (rig, gate) = (fresh(|pool| pool), Gate::new());
        assert!(metrics::set_global_recorder(Recorder(gate.task())).is_ok());
        rig.execute(|| ());
        gate.await_arrivals(1);
        assert_timers_fire(&rig);
        await_stall_of("the metrics recorder", &rig);
        gate.open();
    });
}

#[test]
fn a_blocked_next_time_function_is_reported_and_holds_up_no_timer() {
    let (rig, gate) = (fresh(|pool| pool), Gate::new());
    let (test, block) = (thread::current().id(), gate.task());
    let schedule = Schedule::from_fn(move |after| {
        if thread::current().id() != test {
            block();
        }
        Some(after + STALL)
    });
    // With the job's runs held back, it is a tick that asks for the next time, and not a worker.
    let runs = Gate::new();
    let job = rig.schedule("sync", schedule, runs.task()).unwrap();
    gate.await_arrivals(1);
    assert_timers_fire(&rig);
    await_stall_of("the next-time function of job \"sync\"", &rig);
    assert_contains(rig.health(), &["the next-time function"]);
    gate.open();
    runs.open();
    job.cancel();
}

#[test]
fn close_reports_a_destructor_that_holds_it_up_on_another_thread() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let slow_to_drop = OnDrop(gate.task());
    let handle = rig.after(HOUR, move || drop(slow_to_drop));
    let canceller = thread::spawn(move || handle.cancel());
    gate.await_arrivals(1);
    let report = rig.pool.close(Duration::ZERO);
    gate.open();
    assert!(canceller.join().unwrap() && !report.is_clean());
    assert_contains(report, &["stuck between tasks: 1 thread"]);
    assert_eq!(rig.sink.kinds(), [Stalled]);
}

#[test]
fn a_blocked_thread_spawner_is_reported_and_holds_up_no_timer() {
    let (gate, is_first) = (Gate::new(), AtomicBool::new(true));
    let block = gate.task();
    let rig = Rig::in_real_time(|pool| {
        pool.threads(2).stall_after(STALL).thread_spawner(move |thread, body| {
            if !is_first.swap(false, SeqCst) {
                block();
            }
            thread.spawn(body)
        })
    });
    let busy = rig.occupy(1);
    // It is a timer that calls for the second worker.
    drop(rig.after(MILLISECOND, || ()));
    gate.await_arrivals(1);

    // No worker is free, so the timer to watch is one that needs none.
    let hurried = rig.task("hurried").start_within(MILLISECOND).submit(|| ());
    let outcome = hurried.join_timeout(PATIENCE / 2).expect("the deadline was held up");
    assert_eq!(outcome.unwrap_err().kind(), TimedOut);
    await_stall_of("the thread spawner", &rig);
    gate.open();
    busy.open();
}

#[test]
fn a_destructor_that_blocks_a_cancel_is_reported_and_holds_up_no_timer() {
    let (rig, gate) = (fresh(|pool| pool), Gate::new());
    let slow_to_drop = OnDrop(gate.task());
    let handle = rig.after(HOUR, move || drop(slow_to_drop));
    let canceller = thread::spawn(move || handle.cancel());
    gate.await_arrivals(1);
    assert_timers_fire(&rig);
    await_stall_of("a destructor", &rig);
    gate.open();
    assert!(canceller.join().unwrap());
}

#[test]
fn a_blocked_on_terminated_hook_is_reported() {
    let gate = Gate::new();
    let rig = fresh(|pool| pool.on_terminated(gate.task()));
    thread::scope(|scope| {
        // The hook runs on the last worker, or on this thread if the workers end first.
        scope.spawn(|| rig.shutdown());
        gate.await_arrivals(1);
        await_stall_of("the `on_terminated` hook", &rig);
        gate.open();
    });
    assert!(rig.await_termination(PATIENCE));
}

/// Fails a task, waits until `culprit` is reported for blocking at `gate`, and ends the pool.
fn block_a_report(builder: Builder, culprit: &str, gate: &Gate) {
    let pool = builder.threads(2).stall_after(STALL).build().unwrap();
    pool.execute(fail);
    gate.await_arrivals(1);
    wait_until(&format!("{culprit} is reported"), || {
        pool.dump().recent_failures.iter().any(|(report, _)| is_stall_of(culprit, report))
    });
    gate.open();
}

#[test]
fn a_stuck_failure_handler_is_reported_to_the_log() {
    let stderr = in_child(|| {
        let gate = Gate::new();
        let block = gate.task();
        block_a_report(Pool::builder().on_failure(move |_| block()), "the failure handler", &gate);
    });
    assert_contains(stderr, &["the failure handler in pool \"pool\" is still running"]);
}

#[cfg(feature = "log")]
#[test]
fn a_stuck_logger_is_reported_on_stderr() {
    let stderr = in_child(|| {
        let gate = Gate::new();
        set_logger(gate.task());
        block_a_report(Pool::builder(), "the logger", &gate);
    });
    assert_contains(stderr, &["the logger in pool \"pool\" is still running"]);
}

#[test]
fn the_clock_thread_runs_no_spawner_recorder_logger_or_destructor_and_closes_no_span() {
    struct OnClose<F>(F);

    impl<S: tracing::Subscriber, F: Fn() + 'static> Layer<S> for OnClose<F> {
        fn on_close(&self, _: tracing::Id, _: Context<'_, S>) {
            self.0();
        }
    }

    in_child(|| {
        let calls = Log::new();
        let note = |what: &'static str| {
            let calls = calls.clone();
            move || calls.push((what, thread_name()))
        };
        let await_calls = |what, count| {
            let made = || calls.all().iter().filter(|call| call.0 == what).count();
            wait_until(&format!("there are {count} calls of a {what}"), || made() >= count);
        };
        let subscriber = tracing_subscriber::registry().with(OnClose(note("span close")));
        tracing::subscriber::set_global_default(subscriber).unwrap();
        #[cfg(feature = "log")]
        set_logger(note("logger"));
        let spawning = note("spawner");
        let builder = Pool::builder().name("mail").threads(1).stall_after(STALL);
        let builder = builder.thread_spawner(move |thread, body| {
            spawning();
            thread.spawn(body)
        });
        let pool = builder.build().unwrap();
        #[cfg(feature = "metrics")]
        assert!(metrics::set_global_recorder(Recorder(note("recorder"))).is_ok());

        // A timer calls for the first worker, whose task is then reported as stalled.
        let gate = Gate::new();
        drop(pool.after(MILLISECOND, gate.task()));
        gate.await_arrivals(1);
        await_calls("spawner", 1);
        #[cfg(feature = "log")]
        await_calls("logger", 1);
        #[cfg(feature = "metrics")]
        await_calls("recorder", 1);

        // Timers end a task that cannot start and a job with no time left. Each has a span to itself.
        let owner = || {
            let owned = OnDrop(note("destructor"));
            move || {
                let _owned = &owned;
            }
        };
        tracing::info_span!("task")
            .in_scope(|| pool.task("late").start_within(STALL).execute(owner()));
        tracing::info_span!("job").in_scope(|| {
            let once = Schedule::once_at(SystemTime::now() + STALL);
            drop(pool.task("last").start_within(STALL).schedule(once, owner()).unwrap());
        });
        await_calls("destructor", 2);
        gate.open();
        drop(pool);
        await_calls("span close", 2);

        let mut on_the_clock = calls.all();
        on_the_clock.retain(|(_, thread)| thread == "mail-clock");
        on_the_clock.dedup();
        assert_eq!(on_the_clock, []);
    });
}
