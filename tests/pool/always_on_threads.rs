//! The thread of an always-on run, and its part in a shutdown.

use std::time::Duration;

use steadypool::{FailureKind::*, *};

use crate::always_on::Puppet;
use crate::support::*;

/// Schedules a run that obeys a stop, and returns once it is under way.
fn listen(rig: &Rig, name: &'static str, returns_ok: bool) -> Job {
    let gate = Gate::new();
    let arrival = gate.clone();
    let body = move || {
        arrival.meet(1);
        sleep(Duration::MAX).or_else(|stop| if returns_ok { Ok(()) } else { Err(stop) })
    };
    let job = rig.schedule(name, Schedule::always(), body).unwrap();
    gate.await_arrivals(1);
    job
}

#[test]
fn runs_take_neither_a_worker_nor_a_place() {
    let rig = Rig::with(|pool| pool.threads(1).queue_capacity(0).when_full(WhenFull::Reject));
    listen(&rig, "before", true);
    let gate = rig.occupy(1);
    listen(&rig, "beside", true);
    assert!(rig.try_execute(|| ()).is_err());
    gate.open();
    rig.wait_idle();
    rig.submit(|| ()).join().unwrap();
    assert_eq!((rig.stats().peak_threads, rig.sink.len()), (1, 0));
    rig.shutdown();
}

#[test]
fn a_run_that_submits_to_a_full_pool_waits_for_room() {
    let rig = Rig::with(|pool| pool.threads(1).queue_capacity(0));
    let (gate, spawner, log) = (rig.occupy(1), rig.spawner(), Log::new());
    let handled = log.clone();
    let body = move || {
        spawner.execute(handled.task(()));
        sleep(Duration::MAX)
    };
    rig.schedule("consume", Schedule::always(), body).unwrap();
    wait_until("the run is blocked", || rig.stats().blocked_submitters == 1);
    gate.open();
    log.await_len(1);
    rig.shutdown();
}

#[test]
fn each_run_has_a_fresh_thread_with_the_hooks_and_settings() {
    let log = Log::new();
    let note = |what: &'static str| {
        let log = log.clone();
        move || log.push(format!("{what} {}", thread_name()))
    };
    let (before, after) = (note("before"), note("after"));
    let rig = Rig::with(|pool| {
        pool.thread_name(|number| format!("t{number}"))
            .on_thread_start(note("start"))
            .on_thread_stop(note("stop"))
            .before_task(move |_| before())
            .after_task(move |_, _| after())
    });
    let it = Puppet::begin(&rig, Schedule::always());
    it.end(&rig, || Ok(()));
    log.await_len(4);
    rig.step(SECOND);
    it.starts.await_len(2);
    let expected = ["start t1", "before t1", "after t1", "stop t1", "start t2", "before t2"];
    assert_eq!(log.all(), expected);
}

#[test]
fn a_refused_thread_is_a_failed_run() {
    let rig = Rig::new(1);
    rig.threads.refuse();
    let it = Puppet::start(rig.task("consume"), Schedule::always());
    rig.step(SECOND);
    assert_eq!(rig.sink.kinds(), [Rejected, Rejected]);
    assert_contains(&rig.sink.all()[1], &[ThreadSwitch::REFUSAL, "next run is in 2.0s"]);
    rig.threads.allow();
    rig.step(2 * SECOND);
    it.starts.await_len(1);
    rig.shutdown();
    it.end(&rig, || Ok(()));
    assert!(rig.await_termination(PATIENCE));
    assert_eq!(rig.settle().rejected, 2);
}

#[test]
fn a_run_that_is_stopped_while_its_thread_starts_never_begins() {
    let gate = Gate::new();
    let rig = Rig::with(|pool| pool.on_thread_start(gate.task()));
    let it = Puppet::start(rig.task("consume"), Schedule::always());
    gate.await_arrivals(1);
    rig.shutdown();
    assert!(!rig.await_termination(Duration::ZERO));
    gate.open();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!((it.starts.len(), rig.sink.len(), rig.settle().cancelled), (0, 0, 1));
}

#[test]
fn each_way_to_shut_down_is_clean() {
    for is_abrupt in [false, true] {
        let rig = Rig::new(1);
        let jobs = [listen(&rig, "returns", true), listen(&rig, "passes it on", false)];
        assert!(!is_abrupt || rig.shutdown_now().is_clean());
        if is_abrupt {
            assert!(rig.await_termination(PATIENCE));
        }
        let report = rig.pool.close(PATIENCE);
        assert!(report.is_clean() && report.stats().finished() == 2, "{report}");
        assert_eq!(rig.sink.kinds(), []);
        for status in jobs.iter().map(Job::status) {
            assert_eq!((status.state, status.failures), (JobState::ShutDown, 0));
        }
    }
}

#[test]
fn a_shutdown_that_races_the_start_is_clean() {
    for _ in 0..100 {
        let rig = Rig::in_real_time(|pool| pool);
        rig.schedule("listen", Schedule::always(), || sleep(Duration::MAX)).unwrap();
        assert!(rig.pool.close(PATIENCE).is_clean());
        assert_eq!(rig.sink.kinds(), []);
    }
}

#[test]
fn the_run_is_stopped_while_the_queue_still_drains() {
    let rig = Rig::new(1);
    let (gate, job) = (rig.occupy(1), listen(&rig, "listen", false));
    rig.shutdown();
    wait_until("the run has ended", || !job.status().in_flight);
    gate.open();
}

#[test]
fn termination_waits_for_the_run_and_reports_one_that_holds_it_up() {
    let rig = Rig::with(|pool| pool.stall_after(HOUR));
    let it = Puppet::begin(&rig, Schedule::always());
    rig.shutdown();
    rig.step(10 * SECOND);
    assert!(!rig.await_termination(Duration::ZERO));
    assert_eq!(rig.sink.kinds(), [ShutdownHeldUp]);
    it.end(&rig, || Ok(()));
    assert!(rig.await_termination(PATIENCE));
}

#[test]
fn close_leaves_behind_a_run_that_ignores_the_stop() {
    let rig = Rig::new(1);
    let _it = Puppet::begin(&rig, Schedule::always());
    let report = rig.pool.close(Duration::ZERO);
    assert_eq!(report.still_running()[0].name(), Some("consume"));
    assert_eq!(rig.sink.kinds(), [Stalled]);
}

#[test]
fn dropping_the_pool_stops_the_run_and_says_so() {
    let rig = Rig::new(1);
    let job = listen(&rig, "listen", false);
    drop(rig.pool);
    assert_eq!((job.status().in_flight, rig.sink.kinds()), (false, vec![JobStopped]));
}

#[test]
fn a_run_can_wait_for_and_close_its_own_pool() {
    let rig = Rig::new(1);
    let (it, pool) = (Puppet::begin(&rig, Schedule::always()), rig.pool);
    assert!(it.call(move || (pool.wait_idle(), pool.close(PATIENCE)).1.is_clean()));
}

#[test]
#[cfg(all(feature = "stacks", target_os = "linux", target_arch = "x86_64"))]
fn silence_is_reported_with_the_place_where_the_run_waits() {
    #[inline(never)]
    fn wait_for_a_message() {
        std::thread::park_timeout(HOUR);
        std::hint::black_box(());
    }
    let has_it = |stack: Option<&Stack>| {
        stack.is_some_and(|it| it.frames.iter().any(|it| it.function.contains("for_a_message")))
    };
    let (rig, threads) = (Rig::new(1), Log::new());
    let log = threads.clone();
    let body = move || {
        log.push(std::thread::current());
        while !is_cancelled() {
            wait_for_a_message();
        }
    };
    rig.schedule("consume", Schedule::always().expect_success_within(HOUR), body).unwrap();
    wait_until("the run waits", || rig.dump().workers.iter().any(|it| has_it(it.stack())));
    rig.step(HOUR);
    rig.shutdown();
    threads.only().unpark();
    assert!(has_it(rig.sink.only().stack()), "{}", rig.sink.only());
}
