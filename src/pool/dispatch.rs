//! The way into the queue for a task that was held back: by its options, a delay or a retry.
//!
//! All of it happens under the roster's lock, which is also where a shutdown begins.

use super::refusal::Refusal;
use super::room::Permit;
use super::roster::Roster;
use super::timers::Timer;
use super::{Core, Lifecycle, WhenFull};
use crate::failure::{Cause, FailureKind};
use crate::task::{Body, Discard, Priority, Task, TaskRef};
use crate::time::Tick;
use crate::util::sync::MutexGuard;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    /// From its submitter, with a permit.
    New,
    /// From a timer. It was accepted when that was set, so it queues even if the pool is full.
    Due,
    /// For another attempt. It has kept its place and its key.
    Again,
}

impl Core {
    /// Admits a task that has options or a permit.
    pub(super) fn admit_with_options(&self, task: TaskRef, permit: Option<Permit<'_>>) {
        self.submitted_aside.add(1);
        let header = task.header();
        let policy = match self.when_full {
            _ if task.label().options().is_some_and(|options| options.never_wait) => {
                WhenFull::Reject
            }
            WhenFull::CallerRuns if key_of(&task).is_some() => WhenFull::Block,
            policy => policy,
        };
        match permit.map_or_else(|| self.permit(policy, priority_of(&task)), Ok) {
            Ok(permit) => {
                header.state.hold_back();
                permit.pass_on();
                self.dispatch(task, Arrival::New);
            }
            Err(refusal) => {
                self.turn_away(Task::new(header.site, Body::new(task)), refusal, policy)
            }
        }
    }

    /// Admits a run of a job, which the caller has held back.
    pub(crate) fn admit_run(&self, run: TaskRef) {
        self.submitted_aside.add(1);
        self.dispatch(run, Arrival::Due);
    }

    pub(super) fn dispatch(&self, task: TaskRef, arrival: Arrival) {
        let has_deadline = arrival != Arrival::Again && self.watch_start(&task);
        let mut husks = Vec::new();
        let mut roster = self.roster.lock_in_turn();
        if arrival == Arrival::Due {
            self.debit(&mut roster).pass_on();
        }
        let too_late =
            if arrival == Arrival::New { Lifecycle::ShuttingDown } else { Lifecycle::Stopping };
        if roster.lifecycle >= too_late {
            drop(roster);
            return self.refuse_late(task, arrival);
        }
        let task = match key_of(&task) {
            Some(key) if arrival != Arrival::Again => roster.keys.acquire(key, task, &mut husks),
            _ => Some(task),
        };
        match task {
            Some(task) => self.enqueue(roster, task),
            None => drop(roster),
        }
        if has_deadline {
            self.catch_up();
        }
    }

    /// Queues a task that holds a debit.
    fn enqueue(&self, mut roster: MutexGuard<'_, Roster>, task: TaskRef) {
        let (site, priority) = (task.header().site, priority_of(&task));
        task.header().state.make_ready();
        let place = self.lanes.open(priority).reserve_regardless();
        place.fill(site, self.timed(site, Body::new(task), self.pick_sample(&mut roster)));
        roster.debits -= 1;
        roster.requeued += 1;
        self.grow_if_overfull(roster);
        self.wake_if_needed();
        self.alert_helpers();
    }

    fn refuse_late(&self, task: TaskRef, arrival: Arrival) {
        if arrival == Arrival::New {
            task.discard_held_back(&Discard {
                outcomes: &self.outcomes,
                cause: Refusal::ShutDown.cause(),
            });
        } else {
            let cause =
                Cause::new(FailureKind::Abandoned, "the pool was shut down as its time came");
            self.note_abandoned(
                task.discard_held_back(&Discard { outcomes: &self.outcomes, cause }),
            );
        }
    }

    /// Passes the key of a task that has its outcome to the next in line.
    pub(super) fn release_key(&self, task: &TaskRef) {
        let Some(key) = key_of(task) else { return };
        // Dropping the last reference to a task drops its context, so that waits for the unlock.
        let mut husks = Vec::new();
        let mut roster = self.roster.lock_in_turn();
        match roster.keys.release(key, task, &mut husks) {
            Some(next) => self.enqueue(roster, next),
            None => self.review(roster),
        }
    }

    /// Starts the clock on a task's deadline to start by, and returns whether it has one.
    fn watch_start(&self, task: &TaskRef) -> bool {
        let Some(options) = task.label().options() else { return false };
        let Some(within) = options.start_within else { return false };
        let deadline = options.watch.set_start_by(self.clock().now().plus(within));
        // With no timekeeper, the worker that takes the task finds the deadline past.
        self.arm_watch(deadline, Timer::StartBy(task.clone()));
        true
    }

    pub(super) fn begin_timing(&self, task: &TaskRef) -> Result<(), Cause> {
        let Some(options) = task.label().options() else { return Ok(()) };
        let start_by = options.watch.take_start_by();
        if start_by != Tick::NEVER {
            self.disarm(&options.watch.timer);
            if self.clock().now() >= start_by {
                return Err(missed_start(task));
            }
        }
        if let Some(limit) = options.time_limit {
            self.arm_watch(self.clock().now().plus(limit), Timer::Limit(task.clone()));
            self.catch_up();
        }
        Ok(())
    }
}

pub(super) fn missed_start(task: &TaskRef) -> Cause {
    let within =
        task.label().options().and_then(|options| options.start_within).unwrap_or_default();
    Cause::new(FailureKind::TimedOut, format!("it did not start within {within:?}"))
}

fn key_of(task: &TaskRef) -> Option<u64> {
    task.label().options()?.key
}

pub(super) fn priority_of(task: &TaskRef) -> Priority {
    task.label().options().map_or(Priority::Normal, |options| options.priority)
}
