//! Many tasks, workers or jobs that wait.

use std::sync::{Barrier, mpsc};
use std::time::{Duration, Instant};
use std::{mem, thread};

use steadypool::{FailureKind, Retry, Schedule};

use super::build;
use crate::flags::Flags;
use crate::leak::leak;
use crate::os;
use crate::setup::Setup;

const HOUR: Duration = Duration::from_secs(3_600);
/// Time for threads that are about to wait to stop spinning.
const SETTLE: Duration = Duration::from_millis(100);

/// Nanoseconds of CPU time per task.
pub fn cancel_sleepers(_: Setup, tasks: usize) -> f64 {
    let (pool, started) = (build(tasks, |it| it), leak(Barrier::new(tasks + 1)));
    let sleep = move || {
        started.wait();
        steadypool::sleep(HOUR)
    };
    let sleepers = Vec::from_iter((0..tasks).map(|_| pool.submit(sleep)));
    started.wait();
    thread::sleep(SETTLE);
    let before = os::cpu_time();
    for sleeper in sleepers {
        sleeper.cancel();
        assert_eq!(sleeper.join().unwrap_err().kind(), FailureKind::Cancelled);
    }
    (os::cpu_time() - before).as_nanos() as f64 / tasks as f64
}

/// Nanoseconds per task. Each fails once and keeps its key meanwhile, so the scope's owner, who is
/// the only worker, finds one task ready at a time among all that wait.
pub fn scope_behind_a_key(_: Setup, tasks: usize) -> f64 {
    let pool = build(1, |it| it.queue_capacity(2 * tasks));
    let owner = pool.compute(move || {
        let retry = Retry::attempts(2).backoff(Duration::ZERO, Duration::ZERO);
        let (mut flags, start) = (Flags::new(tasks), Instant::now());
        let outcome = pool.scope(|scope| {
            for index in 0..tasks {
                let (task, mut is_first) = (flags.computation(index), true);
                let attempt = move || match mem::take(&mut is_first) {
                    true => Err("planned"),
                    false => Ok(task()),
                };
                scope.task("").key(0).retry(retry.clone()).execute(attempt);
            }
        });
        let time = start.elapsed();
        outcome.unwrap();
        flags.wait();
        flags.end_round();
        time
    });
    owner.join().unwrap().as_nanos() as f64 / tasks as f64
}

/// Each worker joins the task of the one before, which is the longest way to look for a cycle.
pub fn joiners(_: Setup, workers: usize) -> f64 {
    let (pool, started) = (build(workers + 1, |it| it), leak(Barrier::new(2)));
    // One at a time, or a worker could run the task that it joins.
    let start = |wait: Box<dyn FnOnce() -> usize + Send>| {
        let task = pool.compute(move || {
            started.wait();
            wait()
        });
        started.wait();
        task
    };
    let (open, gate) = mpsc::channel();
    let first = start(Box::new(move || gate.recv().unwrap()));
    let last = (0..workers).fold(first, |before, _| start(Box::new(|| before.join().unwrap() + 1)));
    let share = share_of_a_core();
    open.send(0).unwrap();
    assert_eq!(last.join().unwrap(), workers, "wrong result");
    share
}

pub fn idle_jobs(setup: Setup, jobs: usize) -> f64 {
    let pool = build(setup.workers, |it| it);
    for job in 0..jobs {
        let schedule = Schedule::every(HOUR).initial_delay(HOUR);
        pool.schedule(format!("idle {job}"), schedule, || ()).unwrap();
    }
    // A pool in which nothing happens publishes nothing.
    let pulse = pool.schedule("pulse", Schedule::every(SETTLE), || ()).unwrap();
    let share = share_of_a_core();
    assert!(pulse.cancel_and_wait(HOUR));
    share
}

/// What the process uses while this thread sleeps, in percent.
fn share_of_a_core() -> f64 {
    thread::sleep(SETTLE);
    let (start, before) = (Instant::now(), os::cpu_time());
    thread::sleep(Duration::from_secs(1));
    100.0 * (os::cpu_time() - before).div_duration_f64(start.elapsed())
}
