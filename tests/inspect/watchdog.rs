//! Stalled tasks, queues that do not move and shutdowns that are held up.

use std::time::Duration;

use steadypool::FailureKind::{QueueStuck, ShutdownHeldUp, Stalled};
use steadypool::{ManualClock, Pool};

use crate::scenes::*;
use crate::support::*;

#[test]
fn by_default_a_stall_is_reported_at_one_minute_and_at_each_doubling() {
    let (_watchdog, clock, gate) = (Watchdog::start(), ManualClock::new(), Gate::new());
    let pool = Pool::builder().clock(clock.clone()).on_failure(|_| ()).build().unwrap();
    pool.execute(gate.task());
    gate.await_arrivals(1);
    (0..500).for_each(|_| clock.advance(SECOND));
    let reports = pool.dump().recent_failures;
    gate.open();
    let times = reports.iter().rev().map(|(failure, ago)| (failure.kind(), 500 - ago.as_secs()));
    assert_eq!(Vec::from_iter(times), [60, 120, 240, 480].map(|second| (Stalled, second)));
}

#[test]
fn a_stall_report_names_the_task_its_call_site_its_worker_and_its_age() {
    let (rig, gate) = (watched(1), Gate::new());
    let line = line!() + 1;
    rig.task("send").execute(gate.task());
    gate.await_arrivals(1);
    rig.clock.advance(MINUTE);
    gate.open();
    assert_eq!(rig.settle().succeeded, 1);

    let report = rig.sink.only();
    assert_eq!((report.submitted_at().line(), report.worker()), (line, Some("mail-1")));
    assert_contains(&report, &["task \"send\" in pool \"mail\" is still running", "60.0s"]);
    let stack = report.stack().unwrap();
    assert!(!stack.frames.is_empty() || stack.note.is_some(), "no stack and no reason");
}

#[test]
fn each_stalled_task_of_a_worker_is_reported_afresh() {
    let rig = watched(1);
    for _ in 0..2 {
        let gate = rig.occupy(1);
        rig.clock.advance(MINUTE);
        gate.open();
        rig.settle();
    }
    assert_eq!(rig.sink.kinds(), [Stalled, Stalled]);
}

#[test]
fn a_tasks_own_threshold_overrides_the_pools() {
    let (rig, gate) = (watched(3), Gate::new());
    rig.task("quick").stall_after(SECOND).execute(gate.task());
    rig.task("slow").stall_after(HOUR).execute(gate.task());
    rig.task("listener").stall_after(Duration::MAX).execute(gate.task());
    gate.await_arrivals(3);
    for step in [SECOND, MINUTE, HOUR] {
        rig.clock.advance(step);
    }
    gate.open();
    rig.settle();
    assert_eq!(rig.sink.names(), ["quick", "quick", "quick", "slow"]);
}

#[test]
fn with_stall_reports_off_only_a_task_that_asks_is_reported() {
    let (rig, gate) = (Rig::with(|pool| pool.threads(2).stall_after(Duration::MAX)), Gate::new());
    rig.task("asks").stall_after(SECOND).execute(gate.task());
    rig.execute(gate.task());
    gate.await_arrivals(2);
    rig.execute(|| ());
    rig.shutdown();
    rig.clock.advance(1000 * HOUR);
    gate.open();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!(rig.sink.only().task_name(), Some("asks"));
}

#[test]
fn a_queue_that_does_not_move_is_reported_once_with_its_length() {
    let (rig, gate) = (watched(1), Gate::new());
    rig.task("listener").stall_after(Duration::MAX).execute(gate.task());
    gate.await_arrivals(1);
    rig.clock.advance(HOUR);
    (0..3).for_each(|_| rig.execute(|| ()));
    rig.clock.advance(MINUTE - SECOND);
    assert!(reports(&rig).is_empty());
    (0..5).for_each(|_| rig.clock.advance(SECOND));
    gate.open();
    rig.settle();
    assert_eq!(rig.sink.kinds(), [QueueStuck]);
    assert_contains(rig.sink.only(), &["is not moving", "3 tasks", "60.0s", "1 busy worker"]);
}

#[test]
fn a_long_queue_that_moves_is_not_reported() {
    let (rig, gates) = (watched(1), [(); 4].map(|()| Gate::new()));
    gates.iter().for_each(|gate| rig.execute(gate.task()));
    assert_moves_unreported(&rig, &gates);
}

#[test]
fn a_queue_of_cancelled_tasks_is_not_reported() {
    let (rig, gate) = (watched(1), Gate::new());
    rig.task("listener").stall_after(Duration::MAX).execute(gate.task());
    gate.await_arrivals(1);
    assert!(rig.submit(|| ()).cancel());
    rig.clock.advance(HOUR);
    gate.open();
    rig.settle();
    assert_eq!(rig.sink.kinds(), []);
}

#[test]
fn a_shutdown_held_up_for_ten_seconds_names_the_task() {
    let rig = watched(1);
    let gate = rig.occupy(1);
    rig.clock.advance(20 * SECOND);
    rig.shutdown();
    rig.clock.advance(9 * SECOND);
    assert!(reports(&rig).is_empty());
    (0..5).for_each(|_| rig.clock.advance(SECOND));
    gate.open();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!(rig.sink.kinds(), [ShutdownHeldUp]);
    assert_contains(rig.sink.only(), &["task \"blocker\"", "holds up the shutdown", "10.0s"]);
}

#[test]
fn on_the_real_clock_a_stall_is_reported_unprompted() {
    let rig = Rig::in_real_time(|pool| pool.threads(1).stall_after(20 * MILLISECOND));
    let gate = rig.occupy(1);
    let is_it = |report: &steadypool::Failure| report.task_name() == Some("blocker");
    wait_until("the task is reported", || rig.sink.all().iter().any(is_it));
    gate.open();
    assert_eq!(rig.sink.all().into_iter().find(is_it).unwrap().kind(), Stalled);
}

#[test]
fn a_worker_stuck_in_a_hook_is_reported_and_shown() {
    let gate = Gate::new();
    let rig = Rig::in_real_time(|pool| {
        pool.threads(1).stall_after(20 * MILLISECOND).on_thread_start(gate.task())
    });
    rig.execute(|| ());
    wait_until("the hook is reported", || rig.sink.kinds().contains(&Stalled));
    let dump = rig.dump();
    gate.open();
    assert_contains(dump, &["pool-1: in a hook, destructor or logger, for at least"]);
}

#[cfg(feature = "log")]
#[test]
fn a_logger_stuck_on_a_stall_report_does_not_stop_timers() {
    struct Stuck(Gate);

    impl log::Log for Stuck {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, _: &log::Record<'_>) {
            self.0.pass();
        }

        fn flush(&self) {}
    }

    in_child(|| {
        let gate = Gate::new();
        log::set_boxed_logger(Box::new(Stuck(gate.clone()))).unwrap();
        log::set_max_level(log::LevelFilter::Error);
        let pool = Pool::new(2);
        pool.task("hung").stall_after(MILLISECOND).execute(gate.task());
        gate.await_arrivals(2);
        // Less than the gate's patience, which would free the logger.
        let timer = pool.after(MILLISECOND, || ()).join_timeout(PATIENCE / 2);
        gate.open();
        assert!(matches!(timer, Ok(Ok(()))));
    });
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn the_watchdog_of_an_idle_pool_sleeps_with_no_timeout() {
    let rig = Rig::in_real_time(|pool| pool.name("idler").threads(1).stall_after(MINUTE));
    rig.execute(|| ());
    rig.settle();
    wait_until("the timekeeper sleeps for good", || {
        std::fs::read_dir("/proc/self/task").unwrap().flatten().any(|thread| {
            let read = |file| std::fs::read_to_string(thread.path().join(file)).unwrap_or_default();
            // Call 0 is `read`, whose first argument is the timer that the thread sleeps on.
            let call = read("syscall");
            let timer = call.strip_prefix("0 0x").and_then(|it| it.split(' ').next());
            let timer = timer.and_then(|fd| u32::from_str_radix(fd, 16).ok());
            let state = timer
                .and_then(|fd| std::fs::read_to_string(format!("/proc/self/fdinfo/{fd}")).ok());
            read("comm") == "idler-clock\n"
                && state
                    .is_some_and(|it| it.contains("ticks: 0") && it.contains("it_value: (0, 0)"))
        })
    });
}

#[test]
fn a_stop_hook_that_hangs_is_reported() {
    let gate = Gate::new();
    let hook = gate.task();
    let rig = Rig::in_real_time(|pool| pool.stall_after(MILLISECOND).on_thread_stop(hook));
    rig.prestart().unwrap();
    rig.shutdown();
    gate.await_arrivals(1);
    let is_stall = |failure: &steadypool::Failure| {
        failure.to_string().starts_with("a hook, destructor or logger")
    };
    let reports_before = rig.sink.len();
    wait_until("the hook is reported", || rig.sink.all()[reports_before..].iter().any(is_stall));
    gate.open();
}
