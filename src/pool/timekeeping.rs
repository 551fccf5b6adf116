//! What a pool does as time passes: the deadlines of tasks, and the round of the clock thread.

use super::{Core, Hold, Timer, dispatch, scaling};
use crate::failure::{Cause, FailureKind};
use crate::task::{Claim, TaskRef};
use crate::time::{Tick, Timekeeper, on_clock_thread};
use crate::util::LOOM;

impl Timekeeper for Core {
    fn keep_time(&self) -> Tick {
        let now = self.clock().now();
        let firing = (on_clock_thread() && !LOOM).then(|| self.timers.firing.lock());
        fire_timers(self, now);
        self.timers.arm();
        drop(firing);
        let mut next = scaling::tend(self, now);
        next = self.extensions.iter().fold(next, |next, it| next.min(it.keep_time(self, now)));
        if self.clock().is_manual() {
            self.env.interrupts.wake_all();
            self.lifecycle.changed.wake_all();
        }
        next.min(self.reporter().keep_time(now))
    }
}

/// Follows the setting of a timer, with no lock held. A manual clock may have reached it already,
/// and will not tick by itself.
#[inline]
pub(crate) fn catch_up(core: &Core) {
    if core.clock().is_manual() {
        fire_timers(core, core.clock().now());
    }
}

/// As [`catch_up`], for a timer that will queue a task. An idle worker should be waiting for that.
#[inline]
pub(super) fn expect_task(core: &Core) {
    catch_up(core);
    let idle = &core.workers.idle;
    if core.timers.want_a_watcher() && idle.needs_waking() && !idle.has_no_worker() {
        core.workers.rouse_one();
    }
}

/// Fires what is due.
pub(super) fn fire_timers(core: &Core, now: Tick) {
    while core.timers.next_due(now) <= now {
        fire_some(core, now);
    }
}

/// The part of a worker that has woken for a timer. It still counts as parked, so the first task
/// that this queues is given to it. The clock thread stays set, in case that task takes long.
/// Returns false if that thread is firing them, and will set itself for the next.
pub(super) fn fire_as_worker(core: &Core, now: Tick) -> bool {
    let Some(_firing) = core.timers.firing.try_lock() else { return false };
    core.timers.alarm.stand_in(|| {
        fire_some(core, now);

        core.reporter().destroy_leftovers();
    });
    true
}

fn fire_some(core: &Core, now: Tick) {
    let _hold = Hold::new(core);
    core.timers.pop_due(now).into_iter().for_each(|timer| fire(core, timer));
}

fn fire(core: &Core, timer: Timer) {
    match timer {
        Timer::Delayed(task) => dispatch::release_due(core, task),
        Timer::Retry(task) => dispatch::requeue(core, task),
        Timer::StartBy(task) => dispatch::off_the_clock(core, |core| {
            let cause = missed_start(&task);
            if let Some(task) = task.claim(Claim::Unstarted) {
                dispatch::withdraw(core, task, &cause);
            }
        }),
        Timer::Limit(task) => core.env.interrupts.wake(&task),
        Timer::Overrun(task) => {
            report_overrun(core, &task);
            core.env.interrupts.wake(&task);
        }
        Timer::Ignored(task) => core.registry().note_overrun(task.state().id()),
        Timer::Event(event) => event.fire(),
    }
}

/// Sets the time by which a task that is being admitted must start, if it has one.
#[inline]
pub(super) fn start_deadline(core: &Core, task: &TaskRef) -> Option<(Tick, TaskRef)> {
    let options = task.meta().options()?;
    let within = options.start_within?.saturating_sub(options.late);
    let deadline = core.clock().now().plus(within);
    options.deadline.set_start_by(deadline);
    core.queue.note_deadline(deadline);
    Some((deadline, task.clone()))
}

/// Sets the timer for that deadline, once the task has been admitted.
#[inline]
pub(super) fn watch_start(core: &Core, deadline: Option<(Tick, TaskRef)>) {
    if let Some((deadline, task)) = deadline {
        // With no clock thread, the worker that takes the task finds the deadline past.
        let _refused = core.timers.set(deadline, Timer::StartBy(task));
        catch_up(core);
    }
}

/// Starts the clock on a task's time limit, or says why it may no longer run.
pub(super) fn begin_attempt(core: &Core, task: &TaskRef) -> Result<(), Cause> {
    let Some(options) = task.meta().options() else { return Ok(()) };
    if let Some(start_by) = options.deadline.take_start_by() {
        core.timers.remove(&options.deadline.timer);
        if core.clock().now() >= start_by {
            return Err(missed_start(task));
        }
    }
    if let Some(limit) = options.time_limit {
        task.state().start_timing();
        let _refused = core.timers.set(core.clock().now().plus(limit), Timer::Limit(task.clone()));
        catch_up(core);
    }
    Ok(())
}

/// Removes the timer of a task whose attempt has ended, or that will have none.
#[inline]
pub(crate) fn clear_deadline(core: &Core, task: &TaskRef) {
    if let Some(options) = task.meta().options()
        && (options.time_limit.is_some() || options.deadline.take_start_by().is_some())
    {
        core.timers.remove(&options.deadline.timer);
    }
}

fn missed_start(task: &TaskRef) -> Cause {
    let within = task.meta().options().and_then(|options| options.start_within).unwrap_or_default();
    Cause::new(FailureKind::TimedOut, format!("it did not start within {within:?}"))
}

fn report_overrun(core: &Core, task: &TaskRef) {
    let limit = task.meta().options().and_then(|options| options.time_limit).unwrap_or_default();
    let kind = if task.info().periodic { FailureKind::TimedOut } else { FailureKind::Stalled };
    if kind == FailureKind::Stalled {
        core.registry().note_overrun(task.state().id());
    }
    let cause = Cause::new(kind, format!("it has run past its time limit of {limit:?}"));
    let next = match task.is_future() {
        true => "its future is dropped as soon as its runtime gets to it",
        false => "it has been asked to stop, and holds its worker until it does",
    };
    core.reporter().report(core.reporter().failure(task.origin(), cause).followed_by(next));
}
