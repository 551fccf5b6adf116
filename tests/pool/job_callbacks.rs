//! A job's next-time function and its destructors run under no lock, and off the clock's thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use steadypool::{FailureKind::*, Job, JobState, Schedule};

use crate::jobs::{pass_seconds, timed_job};
use crate::schedules::{rig_at, second, seconds_of};
use crate::support::*;

/// Gives its first time at once, and every later one a `period` on, after passing `gate`.
fn gated_calendar(gate: &Gate, period: Duration) -> Schedule {
    let (gate, was_called) = (gate.clone(), AtomicBool::new(false));
    Schedule::from_fn(move |after| {
        if was_called.swap(true, Ordering::Relaxed) {
            gate.pass();
        }
        Some(after + period)
    })
}

#[test]
fn a_next_time_function_that_blocks_holds_up_nothing_else() {
    let (rig, gate) = (Rig::in_real_time(|pool| pool.threads(1)), Gate::new());
    let schedule = || gated_calendar(&gate, MILLISECOND);
    let cancelled = rig.schedule("cancelled", schedule(), || ()).unwrap();
    let closed = rig.schedule("closed", schedule(), || ()).unwrap();
    gate.await_arrivals(2);

    rig.after(MILLISECOND, || ()).join().unwrap();
    assert_eq!(cancelled.status().state, JobState::Active);
    assert_eq!((rig.dump().jobs.len(), rig.health().problems().len()), (2, 0));
    assert!(cancelled.cancel_and_wait(Duration::MAX));
    assert_eq!(rig.pool.close(Duration::ZERO).stopped_jobs().len(), 1);

    let states = [cancelled, closed].map(|job| job.status().state);
    assert_eq!((states, gate.arrivals()), ([JobState::Cancelled, JobState::ShutDown], 2));
    gate.open();
}

#[test]
fn a_process_exits_while_a_next_time_function_blocks() {
    in_child(|| {
        let (rig, gate) = (Rig::in_real_time(|pool| pool.threads(1)), Gate::new());
        rig.schedule("stuck", gated_calendar(&gate, MILLISECOND), || ()).unwrap();
        gate.await_arrivals(1);
        std::mem::forget(rig.pool);
    });
}

#[test]
fn a_job_is_reported_overdue_while_its_next_time_function_blocks() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let schedule = gated_calendar(&gate, HOUR).expect_success_within(HOUR + SECOND);
    let (_, starts) = timed_job(&rig, schedule);
    thread::scope(|scope| {
        scope.spawn(|| rig.clock.advance(HOUR));
        gate.await_arrivals(1);
        rig.clock.advance(SECOND);
        rig.sink.await_len(1);
        assert_eq!(gate.arrivals(), 1);
        gate.open();
    });
    rig.settle();
    assert_eq!((rig.sink.kinds(), starts.all()), (vec![JobOverdue], vec![3601]));
}

#[test]
fn a_change_made_while_the_next_time_function_runs_is_kept() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let (job, starts) = timed_job(&rig, gated_calendar(&gate, SECOND));
    thread::scope(|scope| {
        scope.spawn(|| rig.clock.advance(SECOND));
        gate.await_arrivals(1);
        job.reschedule(Schedule::every(3 * SECOND)).unwrap();
        gate.open();
    });
    pass_seconds(&rig, 6);
    assert_eq!(starts.all(), [1, 4, 7]);
}

#[test]
fn a_job_that_is_changed_during_every_call_of_its_next_time_function_still_runs() {
    let (rig, own, asked) = (rig_at(UNIX_EPOCH), Arc::new(OnceLock::<Job>::new()), Log::new());
    let (job, log) = (Arc::clone(&own), asked.clone());
    let schedule = Schedule::from_fn(move |after| {
        log.push(seconds_of(after));
        // With a limit, so that a job that asks again each time fails the test and does not hang it.
        if let Some(job) = job.get().filter(|_| log.all().len() < 100) {
            thread::scope(|scope| _ = scope.spawn(|| job.resume()));
        }
        Some(second(seconds_of(after) + 1))
    });
    let (job, starts) = timed_job(&rig, schedule);
    own.set(job).unwrap();
    pass_seconds(&rig, 3);
    assert_eq!((starts.all(), asked.all()), (vec![1, 2, 3], vec![0, 1, 2, 3]));
}

#[test]
fn a_next_time_function_can_read_its_own_jobs_status() {
    let (rig, own, runs) = (rig_at(UNIX_EPOCH), Arc::new(OnceLock::<Job>::new()), Log::new());
    let (job, log) = (Arc::clone(&own), runs.clone());
    let schedule = Schedule::from_fn(move |after| {
        job.get().inspect(|job| log.push(job.status().runs));
        Some(second(seconds_of(after) + 1))
    });
    own.set(timed_job(&rig, schedule).0).unwrap();
    pass_seconds(&rig, 3);
    assert_eq!(runs.all(), [0, 1, 2]);
}

/// Passes its gate as it is dropped.
struct SlowDrop(Gate);

impl Drop for SlowDrop {
    fn drop(&mut self) {
        self.0.pass();
    }
}

#[test]
fn a_job_that_stops_on_a_tick_drops_its_closure_without_holding_up_timers() {
    let (rig, gate) = (Rig::in_real_time(|pool| pool.threads(1)), Gate::new());
    let slow = SlowDrop(gate.clone());
    let job = rig.schedule("slow", Schedule::every(HOUR), move || drop(slow.0.clone())).unwrap();
    // Its only run gets no worker, so the job ends on the clock's thread.
    rig.threads.refuse();
    job.reschedule(Schedule::once_after(Duration::ZERO)).unwrap();
    gate.await_arrivals(1);
    rig.threads.allow();
    rig.after(MILLISECOND, || ()).join().unwrap();
    assert_eq!(job.status().state, JobState::Finished);
    gate.open();
    rig.settle();
    assert_eq!(rig.sink.kinds().last(), Some(&Rejected));
}
