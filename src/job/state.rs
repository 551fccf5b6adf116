//! A job's machine and its source of ticks, and the transitions that involve both.

use super::local::LocalTicks;
use super::{First, JobState, JobStatus, Machine, MissedTicks, Schedule};
use crate::failure::Failure;
use crate::time::{Moment, Tick};
use crate::util::{Caught, Error, unwind};

/// What reports call the function of [`Schedule::from_fn`].
pub(super) const NEXT_TIME: &str = "the next-time function of";

/// Decides when a job runs, and drives its [`Machine`] accordingly.
///
/// The schedule may be a function of the user's, which must not be called under the job's lock. So
/// a source consults it only in [`poll`](Self::poll), and asks for one when it needs to.
pub(super) trait Source: Send {
    /// Has the machine adopt a schedule with other times, or its first.
    fn adopt(&mut self, machine: &mut Machine, schedule: Schedule, first: First);

    /// Hears of a change that the machine has just made.
    fn changed(&mut self, machine: &mut Machine, change: Change);

    /// Deals with a tick or a reply, if one has come.
    fn poll(&mut self, machine: &mut Machine);

    /// Ends every transition, with whatever has become possible: a launch, a request or a stop.
    fn advance(&mut self, machine: &mut Machine);

    /// Hears that the active run has ended, before the machine does. Returns its failure.
    fn run_ended(&mut self, failure: Option<Failure>, _: RunEnding) -> Option<Failure> {
        failure
    }

    fn needs(&self, machine: &Machine) -> Needs;

    /// Why no run is active, for a report.
    fn why_idle(&self) -> String;

    fn is_troubled(&self) -> bool {
        false
    }

    /// Adds what only the source knows.
    fn describe(&self, _status: &mut JobStatus) {}

    fn boxed_clone(&self) -> Box<dyn Source>;
}

/// What a run's failure does not tell of its end.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "shared"), expect(dead_code))]
pub(super) struct RunEnding {
    pub(super) has_started: bool,
    /// It was asked to stop, or has failed where a shutdown may be the cause or denied it a retry.
    pub(super) is_interrupted: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Change {
    /// The schedule has new options, and the same times.
    Retuned,
    Resumed,
    RunRequested,
    /// The wall clock has moved against monotonic time.
    WallWentBack,
    WallWentForward,
}

/// What a source needs of the pool until the next transition. Times are monotonic.
pub(super) struct Needs {
    pub(super) poll_at: Tick,
    pub(super) advance_at: Tick,
    /// A request has been sent, and its reply has yet to be dealt with.
    pub(super) awaits_reply: bool,
    /// The pool must not end yet.
    pub(super) holds_pool: bool,
}

pub(super) struct State {
    pub(super) machine: Machine,
    source: Box<dyn Source>,
    /// A poll that calls the user's next-time function has begun. No second one begins meanwhile,
    /// so a function that hangs costs one thread.
    is_polling: bool,
}

impl State {
    /// Pairs `machine` with the source that its schedule calls for.
    pub(super) fn new(machine: Machine) -> Result<Self, Error> {
        #[cfg(feature = "shared")]
        if let Some(replica) = &machine.schedule.sharing.replica {
            let source = Box::new(super::shared::StoreTicks::new(replica, &machine.status.job)?);
            return Ok(Self { machine, source, is_polling: false });
        }
        Ok(Self { machine, source: Box::<LocalTicks>::default(), is_polling: false })
    }

    pub(super) fn copy(&self) -> Self {
        Self { machine: self.machine.clone(), source: self.source.boxed_clone(), ..*self }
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
            self.machine.function_panicked(&self.machine.schedule.rhythm.clone(), panic);
            self.source.advance(&mut self.machine);
        })
    }

    /// What the job needs of the pool, and when its timer is to fire.
    pub(super) fn needs(&self) -> (Needs, Tick) {
        let mut needs = self.source.needs(&self.machine);
        if self.is_polling && self.machine.schedule.has_function() {
            needs.poll_at = Tick::NEVER;
        }
        let wake_at = needs.poll_at.min(needs.advance_at).min(self.machine.next_alarm());
        (needs, wake_at)
    }

    pub(super) fn source_is_failing(&self) -> bool {
        self.source.is_troubled()
    }

    pub(super) fn status(&mut self, time: Moment, heartbeat: Option<Tick>) -> JobStatus {
        (self.machine.now, self.machine.wall) = time;
        self.machine.note_heartbeat(heartbeat);
        let machine = &self.machine;
        let (in_flight, behind) = (machine.run.is_some(), machine.is_behind());
        let always_on = machine.schedule.is_always();
        let mut status = JobStatus { always_on, in_flight, behind, ..machine.status.clone() };
        let next =
            machine.next.ok().filter(|_| machine.is(JobState::Active) && !machine.is_in_gap());
        status.next_run = next.and_then(|(slot, _)| machine.wall_time_of(slot));
        self.source.describe(&mut status);
        status
    }
}

/// Events.
impl State {
    /// The timer has fired. Returns whether the caller is left to [`poll`](Self::poll).
    pub(super) fn timer_fired(&mut self) -> bool {
        self.machine.check_alarms(|| self.source.why_idle());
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
    pub(super) fn adopt(&mut self, schedule: &Schedule, first: First) -> bool {
        if !self.machine.is_live() {
            return false;
        }
        if self.machine.carry_on_with(schedule) {
            self.notify(Change::Retuned);
        } else {
            self.is_polling &= schedule.rhythm == self.machine.schedule.rhythm;
            self.source.adopt(&mut self.machine, schedule.clone(), first);
        }
        true
    }

    /// Returns whether the run will be made.
    pub(super) fn run_now(&mut self) -> bool {
        let skips = self.machine.schedule.missed_ticks == MissedTicks::Skip;
        let is_busy = self.machine.is_on() || (skips && self.machine.run.is_some());
        let will_run = self.machine.is_live() && !is_busy;
        self.machine.run_requested |= will_run;
        self.notify(Change::RunRequested);
        will_run
    }

    pub(super) fn notify(&mut self, change: Change) {
        self.source.changed(&mut self.machine, change);
    }

    /// The only event that calls the user's next-time function.
    pub(super) fn poll(&mut self) {
        self.is_polling = false;
        self.source.poll(&mut self.machine);
    }

    pub(super) fn resume(&mut self) {
        if self.machine.is(JobState::Paused) {
            self.machine.status.state = JobState::Active;
            self.notify(Change::Resumed);
        }
    }

    pub(super) fn run_ended(&mut self, failure: Option<Failure>) {
        let has_started = self.machine.run.is_some_and(|run| run.has_started());
        let is_interrupted = self.machine.run.is_some_and(|run| run.stop_request.is_some())
            || failure.as_ref().is_some_and(|failure| failure.notes().was_interrupted);
        let (failure, ending) =
            (self.machine.verdict(failure), RunEnding { has_started, is_interrupted });
        self.machine.run_ended(self.source.run_ended(failure, ending));
    }
}
