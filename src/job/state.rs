//! A job's machine and its source of ticks, and the transitions that involve both.

use super::machine::Machine;
use super::schedule::{MissedTicks, Schedule};
use super::source::{Change, Needs, Source};
use super::status::{JobState, JobStatus};
use crate::failure::{Cause, Failure};
use crate::time::{Moment, Tick};
use crate::util::{Caught, unwind};

/// What reports call the function of [`Schedule::from_fn`].
pub(super) const NEXT_TIME: &str = "the next-time function of";

#[derive(Clone)]
pub(super) struct State {
    pub(super) machine: Machine,
    source: Box<dyn Source>,
    /// A poll that calls the user's next-time function has begun. No second one begins meanwhile,
    /// so a function that hangs costs one thread.
    is_polling: bool,
}

impl State {
    pub(super) fn new(machine: Machine, source: Box<dyn Source>) -> Self {
        Self { machine, source, is_polling: false }
    }

    /// Makes one transition at `time`. A panic in the next-time function stops the job.
    pub(super) fn step<R>(
        &mut self,
        time: Moment,
        event: impl FnOnce(&mut Self) -> R,
    ) -> Caught<R> {
        (self.machine.now, self.machine.wall) = time;
        let result = unwind::catch(|| (event(self), self.source.advance(&mut self.machine)).0);
        result.inspect_err(|panic| {
            let failure = self.machine.failure(Cause::of_panic(panic)).blaming(NEXT_TIME);
            self.machine.effects.reports.push(failure.followed_by("the job will not run again"));
            self.machine.stop(JobState::Stopped, "its next-time function panicked");
            self.source.advance(&mut self.machine);
        })
    }

    /// What the job needs of the pool, and when its timer is to fire.
    pub(super) fn needs(&self) -> (Needs, Tick) {
        let mut needs = self.source.needs(&self.machine);
        if self.is_polling && self.machine.schedule.has_function() {
            needs.poll_at = Tick::NEVER;
        }
        let wake_at = needs.poll_at.min(needs.advance_at).min(self.machine.overdue_at());
        (needs, wake_at)
    }

    pub(super) fn status(&mut self, time: Moment) -> JobStatus {
        (self.machine.now, self.machine.wall) = time;
        let mut status = self.machine.status();
        self.source.describe(&mut status);
        status
    }
}

/// Events that never call the user's next-time function.
impl State {
    /// The timer has fired. Returns whether the caller is left to [`poll`](Self::poll).
    pub(super) fn timer_fired(&mut self) -> bool {
        self.machine.check_overdue(|| self.source.why_idle());
        if self.needs().0.poll_at > self.machine.now {
            return false;
        }
        self.is_polling = self.machine.schedule.has_function();
        if !self.is_polling {
            self.poll();
        }
        self.is_polling
    }

    /// Returns whether the job was still live.
    pub(super) fn adopt(&mut self, schedule: &Schedule, first: Tick) -> bool {
        if self.machine.is_live() {
            self.machine.adopt(schedule.clone(), first);
            self.source.changed(&mut self.machine, Change::Rescheduled);
            self.is_polling = false;
        }
        self.machine.is_live()
    }

    /// Returns whether the run will be made.
    pub(super) fn run_now(&mut self) -> bool {
        let skips = self.machine.schedule.missed_ticks == MissedTicks::Skip;
        let will_run = self.machine.is_live() && !(skips && self.machine.run.is_some());
        self.machine.run_requested |= will_run;
        self.source.changed(&mut self.machine, Change::RunRequested);
        will_run
    }

    pub(super) fn wall_stepped(&mut self, back: bool) {
        self.source.changed(&mut self.machine, Change::WallStepped { back });
    }
}

/// Events that may call the user's next-time function.
impl State {
    pub(super) fn poll(&mut self) {
        self.is_polling = false;
        self.source.poll(&mut self.machine);
    }

    pub(super) fn resume(&mut self) {
        if self.machine.is(JobState::Paused) {
            self.machine.status.state = JobState::Active;
            self.source.changed(&mut self.machine, Change::Resumed);
        }
    }

    pub(super) fn run_ended(&mut self, failure: Option<Failure>) {
        let has_started = self.machine.run.is_some_and(|run| run.has_started);
        self.machine.run_ended(self.source.run_ended(failure, has_started));
    }
}
