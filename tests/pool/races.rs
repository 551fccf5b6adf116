//! Things that happen to a pool at the same moment, from different threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use steadypool::{FailureKind, Lifecycle, RejectReason, Schedule};

use crate::support::*;

#[test]
fn a_keyed_task_that_is_accepted_as_the_pool_shuts_down_runs() {
    for _ in 0..300 {
        let rig = Rig::new(1);
        let ran = Arc::new(AtomicUsize::new(0));
        let offer = |key: &usize| {
            let ran = Arc::clone(&ran);
            let offered =
                rig.task("keyed").key(key).try_execute(move || _ = ran.fetch_add(1, SeqCst));
            offered.inspect_err(|it| assert_ne!(it.reason(), RejectReason::NoThread)).is_ok()
        };
        let accepted = thread::scope(|scope| {
            let submitter = scope.spawn(|| (0..).take_while(offer).count());
            wait_until("a task has run", || ran.load(SeqCst) > 0);
            rig.shutdown();
            submitter.join().unwrap()
        });
        assert!(rig.await_termination(PATIENCE));
        assert_eq!(ran.load(SeqCst), accepted);
        assert_eq!(rig.sink.kinds(), []);
    }
}

#[test]
fn wait_idle_waits_for_the_callers_own_task_while_others_wait_too() {
    let rig = Rig::new(2);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for _ in 0..10_000 {
                    let handle = rig.submit(|| ());
                    rig.wait_idle();
                    assert!(handle.is_finished());
                }
            });
        }
    });
}

#[test]
fn a_cancel_under_way_on_another_thread_is_settled_before_the_pool_closes() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let slow_to_drop = OnDrop(gate.task());
    let handle = rig.after(HOUR, move || drop(slow_to_drop));
    let token = handle.cancel_token();
    let canceller = thread::spawn(move || token.cancel());
    gate.await_arrivals(1);

    // The pool has no worker and no timer left, so only the cancel can keep it from ending.
    rig.shutdown();
    let meanwhile = rig.lifecycle();
    gate.open();
    let report = rig.pool.close(PATIENCE);
    assert_eq!(meanwhile, Lifecycle::ShuttingDown);
    assert!(handle.is_finished() && report.is_clean(), "{report}");
    assert_eq!((report.stats().submitted, report.stats().cancelled), (1, 1));
    assert!(canceller.join().unwrap());
}

#[test]
fn a_run_that_obeys_its_time_limit_amid_a_flood_of_timers_is_reported_once() {
    let (rig, started) = (Rig::new(2), Gate::new());
    let arrival = started.clone();
    // It polls, so it can end as soon as it is marked, with timers still to be fired.
    let run = move || {
        arrival.meet(0);
        wait_until("the run is asked to stop", steadypool::is_cancelled);
    };
    let hourly = Schedule::every(HOUR).initial_delay(HOUR);
    let job = rig.task("sync").time_limit(2 * SECOND).schedule(hourly, run).unwrap();
    assert!(job.run_now());
    started.await_arrivals(1);
    for delay in [SECOND, 3 * SECOND] {
        (0..25_000).for_each(|_| drop(rig.after(delay, || ())));
    }

    rig.clock.advance(3 * SECOND);
    let stats = rig.settle();
    assert_eq!((stats.succeeded, stats.timed_out, job.status().failures), (50_000, 1, 1));
    let report = rig.sink.only();
    assert_eq!((report.kind(), report.task_name()), (FailureKind::TimedOut, Some("sync")));
}

#[cfg(target_os = "linux")]
#[test]
fn cancelling_a_sleeping_task_wakes_no_other() {
    const CANCELS: usize = 400;

    /// How often the current thread has blocked. Being preempted does not count.
    fn times_blocked() -> usize {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse().unwrap()
    }

    let (rig, started) = (Rig::new(2), Gate::new());
    let sleep = until_cancelled(&started);
    let bystander = rig.compute(move || {
        let before = times_blocked();
        sleep().unwrap_err();
        times_blocked() - before
    });
    started.await_arrivals(1);
    for earlier in 1..=CANCELS {
        let sleeper = rig.submit(until_cancelled(&started));
        started.await_arrivals(earlier + 1);
        sleeper.cancel();
        assert_eq!(kind_of(sleeper), FailureKind::Cancelled);
    }
    bystander.cancel();
    // Once for the sleep, and perhaps a few times for a lock on the way in and out.
    let blocked = bystander.join().unwrap();
    assert!(blocked < CANCELS / 10, "it blocked {blocked} times");
}
