//! Periodic jobs and their controls.

use std::panic;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use steadypool::{MissedTicks, Priority, Retry, Schedule};

use super::driver::Driver;
use super::watched::{History, Watched};
use crate::ledger::Ledger;
use crate::observe::spans;
use crate::outcome::Outcome;
use crate::plan::{brief, pick};
use crate::process::watchdog::breach;

impl Driver<'_> {
    pub(super) fn tend_jobs(&mut self) {
        if self.jobs.is_empty() || self.rng.u8(..4) == 0 {
            return self.schedule_job();
        }
        let (rng, count) = (&mut self.rng, self.jobs.len());
        let watched = &mut self.jobs[rng.usize(..count)];
        match rng.u8(..10) {
            0 => watched.job.pause(),
            1..3 => watched.job.resume(),
            3..6 => _ = watched.job.run_now(),
            6 | 7 => _ = watched.job.reschedule(schedule(rng, &mut watched.may_end)),
            8 => {
                watched.cancelled = true;
                watched.job.cancel();
            }
            _ => {
                watched.cancelled = true;
                if watched.job.cancel_and_wait(brief(rng)) {
                    watched.history.silenced.store(true, Relaxed);
                }
            }
        }
        watched.check_state();
    }

    fn schedule_job(&mut self) {
        let (world, rng) = (self.world, &mut self.rng);
        let (history, mut may_end) = (Arc::<History>::default(), false);
        let body = body(Arc::clone(&world.ledger), Arc::clone(&history), rng.fork());
        let ((id, name), schedule) = (world.ledger.jobs.issue(), schedule(rng, &mut may_end));
        let (pool, wait, ledger) = (&world.spawner, brief(rng), Arc::clone(&world.ledger));
        let job = match rng.u8(..8) {
            0 | 1 => {
                let retry = Retry::attempts(2).backoff(wait, wait).when(move |attempt| {
                    ledger.jobs.note_retry(attempt.failure().message());
                    true
                });
                pool.task(name).retry(retry).schedule(schedule, body)
            }
            2 => {
                pool.task(name).priority(Priority::High).start_within(wait).schedule(schedule, body)
            }
            3 => pool.task(name).key(0_u8).schedule(schedule, body),
            // It only obeys, since an error on top of an overrun is rightly reported as well.
            4 => {
                let nap = brief(rng);
                pool.task(name).time_limit(wait).schedule(schedule, move || {
                    let slept = steadypool::sleep(nap);
                    slept.inspect(|()| _ = ledger.jobs.timed_successes.fetch_add(1, Relaxed))
                })
            }
            _ => pool.schedule(name, schedule, body),
        };
        let watch = |job| Watched { id, job, history, may_end, cancelled: false };
        self.jobs.extend(job.ok().map(watch));
    }
}

fn body(
    ledger: Arc<Ledger>,
    history: Arc<History>,
    mut rng: Rng,
) -> impl FnMut() -> Result<(), String> {
    let (span, mut failed) = (spans::current(), None);
    move || {
        if history.running.swap(true, Relaxed) || history.silenced.load(Relaxed) {
            breach("a job ran beside itself, or after `cancel_and_wait`");
        }
        if ![span, 0].contains(&spans::current()) {
            breach("a job ran in another's span");
        }
        std::thread::yield_now();
        history.running.store(false, Relaxed);
        let previous = failed.take();
        let outcome = match rng.u8(..16) {
            0 => Outcome::Panicked,
            1..6 => Outcome::Errored,
            _ => {
                ledger.jobs.successes.fetch_add(1, Relaxed);
                return Ok(());
            }
        };
        let (attempt, message) = ledger.jobs.note_failure(outcome, previous);
        failed = Some(attempt);
        if outcome == Outcome::Panicked {
            panic::resume_unwind(Box::new(message));
        }
        Err(message)
    }
}

pub fn each_second() -> Schedule {
    Schedule::cron("* * * * * *", "Europe/Berlin").expect("a valid schedule")
}

/// Fast schedules end by themselves, or a slow machine's pool might never be idle.
fn schedule(rng: &mut Rng, may_end: &mut bool) -> Schedule {
    let period = brief(rng) + Duration::from_micros(100);
    let schedule = match rng.u8(..8) {
        0 | 1 => return Schedule::every(Duration::from_secs(5)).initial_delay(period),
        2 => Schedule::fixed_delay(period),
        3 => Schedule::once_after(period),
        4 => Schedule::from_fn(move |after: SystemTime| Some(after + period * 50)),
        5 => each_second(),
        _ => Schedule::every(period).jitter(brief(rng)),
    };
    *may_end = true;
    let missed = pick(rng, [MissedTicks::RunOnce, MissedTicks::Skip, MissedTicks::CatchUp]);
    let schedule = schedule.times(rng.u64(1..40)).on_missed_ticks(missed);
    match rng.u8(..6) {
        0 => schedule.stop_after_failures(2),
        1 => schedule.backoff(period, period * 4),
        2 => schedule.expect_success_within(period * 4),
        _ => schedule,
    }
}
