//! What is different about an always-on job: its runs are meant to last until they are stopped.
//!
//! To a source of ticks it is a fixed delay of zero. Since every end that nobody asked for is a
//! failure, the back-off is all that separates its runs. Nothing here knows how a run is executed.

use std::time::Duration;

use super::{ActiveRun, JobState, Machine, MissedTicks, Rhythm, Schedule, twice};
use crate::failure::{Cause, Failure, FailureKind};
use crate::task::Backoff;
use crate::time::Tick;
use crate::util::Error;

const DEFAULT_BACKOFF: Backoff =
    Backoff { first: Duration::from_secs(1), cap: Duration::from_secs(60) };
const LEAST_BACKOFF: Duration = Duration::from_millis(1);
/// A run has lasted once it is as old as the longest back-off, within these bounds.
const LASTING: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

impl Schedule {
    /// Keeps one run under way at all times, for a loop such as a consumer or a listener.
    ///
    /// Each end of a run that nobody asked for, `Ok` included, is reported. The job then restarts
    /// after its [`backoff`](Self::backoff), by default from 1 s up to 1 min. A run that lasts as
    /// long as that cap, counted as at least 1 s and at most 1 min, resets the back-off and the
    /// streak of failures.
    ///
    /// A run has a thread of its own, beyond `max_threads`. It never counts as stalled for its age,
    /// and [`wait_idle`](crate::Pool::wait_idle) ignores it. To hear of one that hangs, call
    /// [`heartbeat`](crate::heartbeat) and set
    /// [`expect_success_within`](Self::expect_success_within).
    ///
    /// A pause, a cancel or the start of a shutdown asks the run to stop, through
    /// [`is_cancelled`](crate::is_cancelled) and [`sleep`](crate::sleep). That is no failure.
    ///
    /// Scheduling fails with `times`, `until`, `on_missed_ticks`, `rerun_if_interrupted`, a `retry`
    /// or a back-off of zero.
    ///
    /// ```
    /// use std::time::Duration;
    /// use steadypool::{Pool, Schedule, TaskResult};
    ///
    /// let (pool, second) = (Pool::new(2), Duration::from_secs(1));
    /// let schedule = Schedule::always().expect_success_within(60 * second);
    /// pool.schedule("consume", schedule.backoff(second, 30 * second), move || -> TaskResult {
    ///     loop {
    ///         steadypool::sleep(second)?; // Wait for a message, and handle it.
    ///         steadypool::heartbeat();
    ///     }
    /// })?;
    /// assert!(pool.close(10 * second).is_clean());
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    pub fn always() -> Self {
        Self { backoff: Some(DEFAULT_BACKOFF), ..Self::new(Rhythm::Always) }
    }

    pub(super) fn is_always(&self) -> bool {
        self.rhythm == Rhythm::Always
    }

    /// Refuses the options that mean nothing for an always-on job.
    pub(super) fn validate_always(&self) -> Result<(), Error> {
        let (option, why) = match self {
            Self { times: Some(_), .. } => ("`times`", "use `stop_after_failures`"),
            Self { until: Some(_), .. } => ("`until`", "cancel the job, or call `end_job`"),
            _ if self.missed_ticks != MissedTicks::default() => {
                ("`on_missed_ticks`", "it has no ticks to miss")
            }
            #[cfg(feature = "shared")]
            _ if self.sharing.reruns > 0 => ("`rerun_if_interrupted`", "it always runs again"),
            #[cfg(feature = "shared")]
            _ if self.sharing.longest_lease.is_some() => ("`longest_lease`", "its run has no end"),
            _ if self.backoff.is_some_and(|it| it.first.min(it.cap).is_zero()) => {
                ("a `backoff` of zero", "it would restart in a hot loop")
            }
            _ => return Ok(()),
        };
        Err(unsuited(option, why))
    }

    /// An attempt that is retried is not reported, and the run that it is part of may never end.
    pub(super) fn validate_retries(&self, has_retries: bool) -> Result<(), Error> {
        if has_retries && self.is_always() {
            return Err(unsuited("`retry`", "it restarts after each failure, as `backoff` says"));
        }
        Ok(())
    }

    /// How long the job keeps quiet after this many failures in a row, if at all.
    pub(super) fn backoff_after(&self, failures: u64) -> Option<Duration> {
        Some(self.backoff?.after(failures).max(self.least_delay()))
    }

    /// What keeps an always-on job from restarting in a hot loop.
    pub(super) fn least_delay(&self) -> Duration {
        if self.is_always() { LEAST_BACKOFF } else { Duration::ZERO }
    }

    fn lasting(&self) -> Duration {
        self.backoff.unwrap_or(DEFAULT_BACKOFF).cap.clamp(LASTING.0, LASTING.1)
    }
}

fn unsuited(option: &str, why: &str) -> Error {
    Error::invalid(format!("an always-on job cannot have {option}: {why}"))
}

/// A request that an always-on run stop.
#[derive(Clone, Copy)]
pub(super) struct StopRequest {
    at: Tick,
    /// How long it had been ignored when that was last reported.
    reported_wait: Option<Duration>,
}

impl Machine {
    fn always_on_run(&self) -> Option<&ActiveRun> {
        self.run.as_ref().filter(|run| run.always_on)
    }

    /// Whether the active run is meant to go on for ever.
    pub(super) fn is_on(&self) -> bool {
        self.always_on_run().is_some_and(|run| run.stop_request.is_none())
    }

    /// Asks the active run to stop.
    pub(super) fn cancel_run(&mut self) {
        self.effects.cancel_run = true;
        if let Some(run) = &mut self.run {
            run.stop_request.get_or_insert(StopRequest { at: self.now, reported_wait: None });
        }
    }

    /// The same, if it would not end otherwise.
    pub(super) fn cancel_always_on_run(&mut self) {
        if self.always_on_run().is_some() {
            self.cancel_run();
        }
    }

    /// What the active run's end counts as, given its task's `failure`. One that is always on
    /// cannot succeed by returning.
    pub(super) fn verdict(&self, failure: Option<Failure>) -> Option<Failure> {
        failure.or_else(|| {
            Some(self.failure(match self.always_on_run()?.stop_request {
                Some(_) => Cause::new(FailureKind::Cancelled, "it was asked to stop"),
                None => {
                    Cause::new(FailureKind::RunEnded, "it is always on, and has ended by itself")
                }
            }))
        })
    }

    /// Notes the age of another replica's run, if there is one. This replica then owes nothing.
    #[cfg(feature = "shared")]
    pub(super) fn note_run_elsewhere(&mut self, age: Option<Duration>) {
        self.set_standby(age.is_some());
        // Not at once, or a job that fails on each replica in turn would never back off further.
        if age.is_some_and(|age| age >= self.schedule.lasting()) {
            (self.standby, self.status.failures_in_a_row) = (Some(0), 0);
        }
    }

    /// When [`check_always_on_run`](Self::check_always_on_run) will next have something to do.
    pub(super) fn next_always_on_check(&self) -> Tick {
        self.has_lasted_at().min(self.ignores_stop_at())
    }

    pub(super) fn check_always_on_run(&mut self) {
        self.note_if_lasting();
        if self.now >= self.ignores_stop_at()
            && let Some(ActiveRun { stop_request: Some(request), .. }) = &mut self.run
        {
            let waited = *request.reported_wait.insert(self.now.since(request.at));
            let why = format!("it was asked to stop {waited:.1?} ago");
            let next = "the run goes on, and is reported again at twice the age";
            self.report(FailureKind::Stalled, why, next);
        }
    }

    pub(super) fn note_if_lasting(&mut self) {
        if self.now >= self.has_lasted_at() {
            self.end_streak();
        }
    }

    fn has_lasted_at(&self) -> Tick {
        let run = self.run.filter(|_| self.is_on() && self.status.failures_in_a_row > 0);
        run.and_then(|run| run.started_at)
            .map_or(Tick::NEVER, |at| at.plus(self.schedule.lasting()))
    }

    /// The watchdog never takes such a run for stalled, but does see one that holds up a shutdown.
    fn ignores_stop_at(&self) -> Tick {
        let run = self.always_on_run().filter(|_| !self.is(JobState::ShutDown));
        run.and_then(|run| run.stop_request).map_or(Tick::NEVER, |request| {
            let patience = self.status.job.stall_after.unwrap_or(self.patience());
            request.at.plus(request.reported_wait.map_or(patience, twice))
        })
    }
}
