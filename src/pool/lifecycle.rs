//! Waiting for a pool to go idle, and ending it.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::roster::Roster;
use super::{Core, ShutdownReport};
use crate::failure::{Cause, FailureKind, MayBlock, Origin, Span, TaskInfo};
use crate::task::{Discard, Owner};
use crate::time::{Tick, Timekeeper};
use crate::util::role::Role;
use crate::util::sync::{Deadline, MutexGuard, Ordering};

/// How long `close` gives running tasks to notice that they are asked to stop.
const WIND_DOWN: Duration = Duration::from_millis(100);
/// How long `close` gives the handler, however short the grace was.
const LAST_REPORTS: Duration = Duration::from_secs(1);

/// How far a pool is in its life. It only moves forward, and may skip `Stopping`.
///
/// ```
/// use steadypool::{Lifecycle, Pool};
///
/// let pool = Pool::new(1);
/// assert_eq!(pool.lifecycle(), Lifecycle::Running);
/// pool.shutdown();
/// assert_eq!(pool.lifecycle(), Lifecycle::Terminated);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lifecycle {
    /// It takes new tasks.
    Running,
    /// It refuses new tasks, and is finishing the queue.
    ShuttingDown,
    /// It has abandoned the queue, and asked running tasks to stop.
    Stopping,
    /// Every task has an outcome, and no worker is left.
    Terminated,
}

impl Display for Lifecycle {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Running => "running",
            Self::ShuttingDown => "shutting down",
            Self::Stopping => "stopping",
            Self::Terminated => "terminated",
        })
    }
}

/// What began a shutdown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Asked,
    Dropped,
}

impl Display for Ending {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Asked => "the pool was shut down",
            Self::Dropped => "the `Pool` was dropped",
        })
    }
}

/// Keeps the pool from counting as idle or terminated while reports are being made.
pub(super) struct Settling<'a>(&'a Core);

impl Drop for Settling<'_> {
    fn drop(&mut self) {
        let mut roster = self.0.roster.lock();
        roster.settlers -= 1;
        self.0.review(roster);
    }
}

impl Core {
    pub(super) fn start_settling(&self, mut roster: MutexGuard<'_, Roster>) -> Settling<'_> {
        roster.settlers += 1;
        Settling(self)
    }

    /// Follows any change that may have left the pool idle or finished.
    pub(super) fn review<'a>(&'a self, mut roster: MutexGuard<'a, Roster>) {
        let ending = matches!(roster.lifecycle, Lifecycle::ShuttingDown | Lifecycle::Stopping);
        let nothing_is_left = || roster.keys.is_empty() && self.timers.tasks() == 0;
        if ending && roster.members.is_empty() && self.is_idle(&roster) && nothing_is_left() {
            roster.settlers += 1;
            drop(roster);
            let hooks = std::mem::take(&mut *self.hooks.terminated.lock());
            hooks.into_iter().for_each(|hook| self.call_hook("the `on_terminated` hook", hook));
            let on_worker = self.id.role_here() == Some(Role::Worker);
            self.outcomes.reporter.flush(if on_worker { MayBlock::Yes } else { MayBlock::No });
            roster = self.roster.lock();
            roster.settlers -= 1;
            roster.lifecycle = Lifecycle::Terminated;
            if roster.ownerless {
                self.release_helpers();
            }
        }
        if roster.watchers > 0 && self.is_idle(&roster) {
            roster.times_idle += 1;
        }
        self.tell_watchers(&roster);
    }

    pub(super) fn tell_watchers(&self, roster: &Roster) {
        if roster.watchers > 0 {
            self.changed.notify_all();
        }
    }

    fn is_idle(&self, roster: &Roster) -> bool {
        roster.parked.len() == roster.members.len().max(roster.live_threads)
            && roster.settlers == 0
            && self.lanes.is_empty()
    }

    /// Whether nothing more can happen until the workers that wait here go on.
    fn is_idle_but_for_watchers(&self, roster: &Roster) -> bool {
        roster.parked.len() + roster.watching_workers >= roster.members.len()
            && (self.lanes.is_empty() || !roster.has_spare() || roster.threads_refused)
    }

    /// Waits until `done`, and returns whether it holds.
    fn watch(&self, by: Deadline, mut done: impl FnMut(&Roster) -> bool) -> bool {
        let as_worker = usize::from(self.id.role_here() == Some(Role::Worker));
        let mut roster = self.roster.lock();
        roster.watchers += 1;
        roster.watching_workers += as_worker;
        self.watched.store(true, Ordering::Relaxed);
        let mut is_done = false;
        roster = self.changed.wait_for(roster, by, |roster| {
            is_done = done(roster);
            is_done
        });
        roster.watchers -= 1;
        roster.watching_workers -= as_worker;
        self.watched.store(roster.watchers > 0, Ordering::Relaxed);
        is_done
    }

    /// Whether the pool can neither go idle nor end before this thread goes on.
    fn is_in_task(&self) -> bool {
        matches!(self.id.role_here(), Some(Role::Worker | Role::Guest))
    }

    pub(super) fn wait_idle(&self) {
        if self.is_in_task() {
            self.watch(Deadline::NEVER, |roster| self.is_idle_but_for_watchers(roster));
        } else {
            let mut times_before = None;
            self.watch(Deadline::NEVER, |roster| {
                self.is_idle(roster)
                    || roster.times_idle > *times_before.get_or_insert(roster.times_idle)
            });
        }
        self.outcomes.reporter.wait_until_delivered(Deadline::NEVER);
    }

    pub(super) fn await_termination(&self, timeout: Duration) -> bool {
        let by = Deadline::after(if self.is_in_task() { Duration::ZERO } else { timeout });
        let terminated = self.watch(by, |roster| roster.lifecycle == Lifecycle::Terminated);
        if terminated {
            self.outcomes.reporter.wait_until_delivered(by);
        }
        terminated
    }

    /// Moves the pool on to `ShuttingDown` or `Stopping`.
    pub(super) fn shut_down(&self, stage: Lifecycle, ending: Ending) {
        let _settling = self.start_settling(self.roster.lock());
        let stops = stage == Lifecycle::Stopping;
        self.jobs().shut_down(self, ending);
        self.fire_timers(self.clock().now());
        let scheduled = self.close_timers(self.finish_timers && !stops);

        let mut roster = self.roster.lock();
        self.lanes.normal().close();
        roster.shutdown_began.get_or_insert(self.clock().now());
        roster.lifecycle = roster.lifecycle.max(stage);
        let (queued, keyed) =
            if stops { (self.lanes.drain(), roster.keys.drain()) } else { Default::default() };
        if stops {
            roster.undone.asked_to_stop =
                roster.undone.asked_to_stop.max(roster.running_tasks().len());
            // Set after the drain, or tasks that obey would make way for queued ones.
            self.stopping.store(true, Ordering::Release);
        }
        self.wake_all(&mut roster);
        drop(roster);
        self.rouse_sleepers();
        self.wake_waiters(usize::MAX);

        let abandon = |when| Discard {
            outcomes: &self.outcomes,
            cause: Cause::new(FailureKind::Abandoned, format!("{ending} {when}")),
        };
        let (waiting, early) = (abandon("while it was queued"), abandon("before its time came"));
        queued.into_iter().for_each(|task| self.note_abandoned(task.discard(&waiting)));
        keyed.into_iter().for_each(|task| self.note_abandoned(task.discard_held_back(&waiting)));
        scheduled.into_iter().for_each(|task| self.note_abandoned(task.discard_held_back(&early)));
    }

    pub(super) fn note_abandoned(&self, task: Option<TaskInfo>) {
        self.roster.lock().undone.abandoned.extend(task);
    }

    pub(crate) fn note_stopped(&self, job: TaskInfo) {
        self.roster.lock().undone.stopped_jobs.push(job);
    }

    pub(super) fn take_report(&self) -> ShutdownReport {
        let stats = self.stats();
        let mut roster = self.roster.lock();
        ShutdownReport {
            stats,
            running: roster.running_tasks(),
            ..std::mem::take(&mut roster.undone)
        }
    }

    /// Finishes the queue and joins the threads.
    pub(super) fn finish(&self) {
        self.shut_down(Lifecycle::ShuttingDown, Ending::Dropped);
        if self.id.role_here().is_none() {
            self.watch(Deadline::NEVER, |roster| roster.lifecycle == Lifecycle::Terminated);
        }
        self.disown(Deadline::NEVER);
    }

    /// Finishes what it can within `grace`, stops the rest, and leaves behind what will not stop.
    pub(super) fn close(&self, grace: Duration, ending: Ending) -> ShutdownReport {
        let (grace_ends, on_the_pools_clock) =
            (Deadline::after(grace), self.clock().now().plus(grace));
        let own_threads = usize::from(self.id.role_here() == Some(Role::Worker));
        let has_ended = |roster: &Roster| {
            roster.lifecycle == Lifecycle::Terminated
                || (self.is_in_task() && roster.others().count() == 0)
        };
        self.shut_down(Lifecycle::ShuttingDown, ending);
        self.watch(grace_ends, |roster| {
            has_ended(roster) || self.clock().now() >= on_the_pools_clock
        });

        self.shut_down(Lifecycle::Stopping, ending);
        self.watch(Deadline::after(WIND_DOWN), has_ended);
        let mut report = self.take_report();
        let workers_left = self.roster.lock().live_threads.saturating_sub(own_threads);
        report.stuck_between_tasks = workers_left.saturating_sub(report.running.len());
        self.report_left_behind(&report, grace);
        self.disown(grace_ends.later(Deadline::after(LAST_REPORTS)));
        report
    }

    fn report_left_behind(&self, report: &ShutdownReport, grace: Duration) {
        let reporter = &self.outcomes.reporter;
        let why = format!("it did not end within the {grace:?} that closing the pool allowed");
        let stalled =
            |origin| reporter.failure(origin, Cause::new(FailureKind::Stalled, why.clone()));
        let tasks = report
            .running
            .iter()
            .map(|task| stalled(Origin::of_task(task.clone(), Span::default())));
        let workers = (0..report.stuck_between_tasks).map(|_| {
            stalled(reporter.own_origin()).blaming("a destructor, waker or logger on a worker")
        });
        for failure in tasks.chain(workers) {
            reporter
                .report(failure.followed_by("its thread is detached, and runs on"), MayBlock::No);
        }
    }

    /// The `Pool` is gone. Its helper threads end now or, if this is one of its threads, with the
    /// last worker.
    fn disown(&self, reports_by: Deadline) {
        let terminated = self.roster.lock().lifecycle == Lifecycle::Terminated;
        if self.id.role_here().is_none() {
            let reporter = &self.outcomes.reporter;
            if terminated {
                self.threads.join_all();
            }
            reporter.flush(MayBlock::No);
            reporter.finish(reports_by);
            self.alarm.stop();
            // Detached tasks and spawners can still give it something to do.
            let next = self.keep_time();
            if next != Tick::NEVER {
                let _said_at_exit_instead = self.alarm.ring_by(next);
            }
        }
        let mut roster = self.roster.lock();
        roster.ownerless = true;
        if roster.lifecycle == Lifecycle::Terminated {
            self.release_helpers();
        }
    }

    fn release_helpers(&self) {
        self.outcomes.reporter.release();
        self.alarm.release();
    }
}
