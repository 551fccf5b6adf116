//! What happens to a job while its next-time function is being called.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use steadypool::{FailureKind::*, Job, JobState, MissedTicks, Schedule};

use crate::jobs::{pass_seconds, timed_job};
use crate::schedules::{rig_at, second, seconds_of};
use crate::support::*;

/// The multiples of `period` seconds. It passes `gate` when it is asked about the second `slow`.
fn slow_at(slow: u64, period: u64, gate: &Gate) -> Schedule {
    let gate = gate.clone();
    Schedule::from_fn(move |after| {
        if seconds_of(after) == slow {
            gate.pass();
        }
        Some(second((seconds_of(after) / period + 1) * period))
    })
}

/// Moves the clock on by `seconds`, and calls `meanwhile` while the function is held at `gate`.
fn during_the_call(rig: &Rig, seconds: u32, gate: &Gate, meanwhile: impl FnOnce()) {
    thread::scope(|scope| {
        scope.spawn(|| rig.clock.advance(seconds * SECOND));
        gate.await_arrivals(1);
        meanwhile();
        gate.open();
    });
    rig.settle();
}

#[test]
fn a_step_forward_during_the_call_brings_the_next_run_forward() {
    let (rig, gate) = (rig_at(UNIX_EPOCH), Gate::new());
    let (_, starts) = timed_job(&rig, slow_at(10, 10, &gate));
    during_the_call(&rig, 10, &gate, || rig.clock.set_wall(second(17)));
    pass_seconds(&rig, 5);
    assert_eq!(starts.all(), [10, 13]);
}

#[test]
fn a_step_back_during_the_call_is_followed() {
    let (rig, gate) = (rig_at(second(1_000_000)), Gate::new());
    let (_, starts) = timed_job(&rig, slow_at(1_000_010, 10, &gate));
    during_the_call(&rig, 10, &gate, || rig.clock.set_wall(second(5)));
    pass_seconds(&rig, 15);
    assert_eq!(starts.all(), [15, 25]);
}

#[test]
fn a_panic_stops_the_job_though_it_was_changed_during_the_call() {
    let (rig, own) = (rig_at(UNIX_EPOCH), Arc::new(OnceLock::<Job>::new()));
    let (job, calls) = (Arc::clone(&own), Log::new());
    let log = calls.clone();
    let schedule = Schedule::from_fn(move |_| {
        let Some(job) = job.get() else { return Some(second(1)) };
        log.push(());
        // With a limit, so that a job that asks again fails the test and does not hang it.
        if log.len() < 5 {
            job.resume();
        }
        panic!("no calendar")
    });
    own.set(timed_job(&rig, schedule).0).unwrap();
    pass_seconds(&rig, 2);
    assert_eq!((own.get().unwrap().status().state, calls.len()), (JobState::Stopped, 1));
    assert_contains(rig.sink.only(), &["no calendar", "will not run again"]);
}

#[test]
fn a_panic_in_a_function_that_was_replaced_stops_nothing() {
    let (rig, gate) = (rig_at(UNIX_EPOCH), Gate::new());
    let pass = gate.task();
    let schedule = Schedule::from_fn(move |after| {
        assert!(after == UNIX_EPOCH || (pass(), false).1, "no calendar");
        Some(second(1))
    });
    let (job, _) = timed_job(&rig, schedule);
    during_the_call(&rig, 1, &gate, || job.reschedule(Schedule::every(HOUR)).unwrap());
    assert_eq!(job.status().state, JobState::Active);
    assert_contains(rig.sink.only(), &["no calendar", "the call is void"]);
}

#[test]
fn a_failed_run_is_reported_before_the_function_is_asked_about_the_backoff() {
    let (rig, gate) = (rig_at(UNIX_EPOCH), Gate::new());
    let schedule = slow_at(5, 1, &gate).backoff(5 * SECOND, HOUR);
    let job = rig.schedule("poll", schedule, fail).unwrap();
    during_the_call(&rig, 1, &gate, || {
        rig.sink.await_len(1);
        assert_eq!((job.status().failures, job.status().in_flight), (1, false));
    });
    assert_contains(rig.sink.only(), &["no route", "backs off for 5.0s"]);
    assert_eq!(job.status().next_run, Some(second(6)));
}

#[test]
fn a_failed_run_is_reported_before_the_function_is_asked_what_to_catch_up_on() {
    let (rig, gate, run) = (rig_at(UNIX_EPOCH), Gate::new(), Gate::new());
    let (pass, started, pass_run) = (gate.task(), run.clone(), run.task());
    let schedule = Schedule::from_fn(move |after| {
        if started.arrivals() > 0 {
            pass();
        }
        Some(after + SECOND)
    });
    let schedule = schedule.on_missed_ticks(MissedTicks::CatchUp);
    let job = rig.schedule("poll", schedule, move || (pass_run(), fail()).1).unwrap();
    rig.clock.advance(4 * SECOND);
    run.open();
    gate.await_arrivals(1);
    rig.sink.await_len(1);
    gate.open();
    rig.settle();
    assert_eq!((job.status().runs, rig.sink.kinds()), (4, vec![Errored; 4]));
}

type Change = fn(&Job, &Arc<OnceLock<(Job, Schedule)>>);

/// The multiples of `period`. Each call makes `change` to the job in `own`.
fn meddling(own: &Arc<OnceLock<(Job, Schedule)>>, period: Duration, change: Change) -> Schedule {
    let own = Arc::clone(own);
    Schedule::from_fn(move |after| {
        own.get().inspect(|(job, _)| change(job, &own));
        let since_1970 = after.duration_since(UNIX_EPOCH).unwrap().as_nanos();
        Some(after + period - Duration::from_nanos_u128(since_1970 % period.as_nanos()))
    })
}

fn renew<const MILLISECONDS: u32>(job: &Job, own: &Arc<OnceLock<(Job, Schedule)>>) {
    _ = job.reschedule(meddling(own, MILLISECONDS * MILLISECOND, renew::<MILLISECONDS>));
}

fn meddled_with(rig: &Rig, period: Duration, change: Change) -> (Job, Log<u64>) {
    let own = Arc::new(OnceLock::new());
    let schedule = meddling(&own, period, change);
    let (job, starts) = timed_job(rig, schedule.clone());
    own.set((job.clone(), schedule)).unwrap();
    (job, starts)
}

const PAUSE_AND_RESUME: Change = |job, _| (job.pause(), job.resume()).1;
const SAME_AGAIN: Change = |job, own| _ = job.reschedule(own.get().unwrap().1.clone());

#[test]
fn a_function_may_change_its_own_job_in_every_call() {
    let cases: [(Change, &[u64]); 6] = [
        (PAUSE_AND_RESUME, &[2, 4, 6]),
        (SAME_AGAIN, &[2, 4, 6]),
        (renew::<2000>, &[2, 4, 6]),
        (|job, _| job.reschedule(Schedule::every(3 * SECOND)).unwrap(), &[2, 5]),
        (|job, _| job.pause(), &[]),
        (|job, _| assert!(job.cancel_and_wait(Duration::MAX)), &[]),
    ];
    for (change, times) in cases {
        let rig = rig_at(UNIX_EPOCH);
        let (_, starts) = meddled_with(&rig, 2 * SECOND, change);
        pass_seconds(&rig, 6);
        assert_eq!((starts.all(), rig.sink.kinds()), (times.to_vec(), vec![]));
    }
}

#[test]
fn in_real_time_a_job_whose_function_changes_it_goes_on_running() {
    for change in [PAUSE_AND_RESUME, SAME_AGAIN, renew::<2>, |job, _| _ = job.run_now()] {
        let rig = Rig::in_real_time(|pool| pool.threads(1));
        let (job, starts) = meddled_with(&rig, 2 * MILLISECOND, change);
        starts.await_len(starts.len() + 5);
        job.cancel();
    }
}
