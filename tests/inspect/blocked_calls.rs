//! Many of the calls that are made for the clock thread block at once.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use steadypool::FailureKind::QueueStuck;
use steadypool::{Job, Schedule};

use crate::support::*;

/// Jobs whose next-time functions each pass `gate` when their first time has come.
fn slow_jobs(rig: &Rig, count: usize, gate: &Gate) -> Vec<Job> {
    let job = |_| {
        let (gate, is_scheduled) = (gate.clone(), AtomicBool::new(false));
        let caller = std::thread::current().id();
        let schedule = Schedule::from_fn(move |after| {
            let is_offloaded = std::thread::current().name() == Some("steadypool-call");
            if is_offloaded && !is_scheduled.swap(true, SeqCst) {
                gate.pass();
            }
            let is_first = std::thread::current().id() == caller || !is_scheduled.load(SeqCst);
            Some(after + if is_first { MILLISECOND } else { HOUR })
        });
        rig.schedule("", schedule, || ()).unwrap()
    };
    (0..count).map(job).collect()
}

#[test]
fn blocked_functions_hold_up_no_other() {
    let (rig, gate) = (Rig::in_real_time(|pool| pool.threads(1)), Gate::new());
    let _jobs = slow_jobs(&rig, 100, &gate);
    gate.await_arrivals(100);
    gate.open();
}

#[test]
fn nor_do_blocked_destructors() {
    struct Slow(Gate);

    impl Drop for Slow {
        fn drop(&mut self) {
            self.0.pass();
        }
    }

    let (rig, gate) = (Rig::in_real_time(|pool| pool.threads(1)), Gate::new());
    let busy = rig.occupy(1);
    for slow in (0..40).map(|_| Slow(gate.clone())) {
        rig.task("").start_within(MILLISECOND).execute(move || drop(slow));
    }
    gate.await_arrivals(40);
    gate.open();
    busy.open();
    assert_eq!(rig.settle().timed_out, 40);
}

#[test]
fn calls_beyond_the_most_threads_are_reported_and_are_a_problem() {
    let (rig, gate) = (Rig::in_real_time(|pool| pool.threads(1).stall_after(SECOND)), Gate::new());
    let _jobs = slow_jobs(&rig, 260, &gate);
    gate.await_arrivals(256);
    let text = "it has 4 calls behind blocked ones";
    wait_until("they are a problem", || rig.health().to_string().contains(text));
    wait_until("they are reported", || rig.sink.kinds().contains(&QueueStuck));
    gate.open();
    gate.await_arrivals(260);
}
