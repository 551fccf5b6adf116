//! Periodic jobs and their controls.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use steadypool::{MissedTicks, Priority, Retry, Schedule, TaskBuilder};

use super::driver::Driver;
use super::runs::Runs;
use super::watched::{History, Watched};
use crate::plan::{brief, pick};

impl Driver<'_> {
    pub(super) fn tend_jobs(&mut self) {
        if self.jobs.is_empty() || self.rng.u8(..4) == 0 {
            return self.schedule_job();
        }
        let (rng, count) = (&mut self.rng, self.jobs.len());
        let watched = &mut self.jobs[rng.usize(..count)];
        match rng.u8(..10) {
            // Its runs would not end under another schedule.
            0 | 6 | 7 if watched.is_always_on => {
                self.world.ledger.jobs.paused_runs.fetch_add(1, Relaxed);
                watched.job.pause();
            }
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
        let mut runs = Runs::new(&world.ledger, &history, rng.fork());
        let ((id, name), mut schedule) = (world.ledger.jobs.issue(), schedule(rng, &mut may_end));
        let (wait, ledger) = (brief(rng), Arc::clone(&world.ledger));
        let (task, is_async) = (world.spawner.task(name), world.plan.futures && rng.bool());
        let way = rng.u8(..10);
        let is_always_on = way >= 8;
        if is_always_on {
            (schedule, may_end) = (always(rng), true);
            runs.is_always_on = true;
            // A future that lasts keeps its place, for which a driver may be waiting.
            runs.may_last = !is_async || world.plan.future_capacity.is_none();
        }
        let start = |task: TaskBuilder<'_, 'static>, schedule, runs: Runs| match is_async {
            true => task.schedule_async(schedule, runs.futures()),
            false => task.schedule(schedule, runs.blocking()),
        };
        let job = match way {
            0 | 1 => {
                let retry = Retry::attempts(2).backoff(wait, wait).when(move |attempt| {
                    ledger.jobs.note_retry(attempt.failure().message());
                    true
                });
                match is_async {
                    true => task.retry(retry).schedule_async(schedule, runs.futures()),
                    false => task.retry(retry).schedule(schedule, runs.blocking()),
                }
            }
            2 => start(task.priority(Priority::High).start_within(wait), schedule, runs),
            3 => start(task.key(0_u8), schedule, runs),
            4 if is_async => task.time_limit(wait).schedule_async(schedule, pending::<()>),
            // It only obeys, since an error on top of an overrun is rightly reported as well.
            4 => {
                let nap = brief(rng);
                task.time_limit(wait).schedule(schedule, move || {
                    let slept = steadypool::sleep(nap);
                    slept.inspect(|()| _ = ledger.jobs.doubtful_successes.fetch_add(1, Relaxed))
                })
            }
            _ => start(task, schedule, runs),
        };
        let watch = |job| Watched { id, job, history, may_end, cancelled: false, is_always_on };
        self.jobs.extend(job.ok().map(watch));
    }
}

/// It gives up in the end, or a slow machine might do nothing but restart it.
fn always(rng: &mut Rng) -> Schedule {
    let backoff = brief(rng) + Duration::from_micros(100);
    let schedule = Schedule::always().backoff(backoff, backoff * 4).stop_after_failures(8);
    if rng.bool() { schedule.expect_success_within(backoff * 20) } else { schedule }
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
