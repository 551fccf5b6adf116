//! Everything in a pool that waits for a time.

use std::sync::Arc;
use std::time::Duration;
use std::{io, ptr};

use super::Core;
use super::dispatch::{Arrival, missed_start};
use super::refusal::Refusal;
use crate::failure::{Cause, FailureKind, MayBlock};
use crate::task::{ClaimedTask, Discard, Owner, TaskRef};
use crate::time::{Clock, Tick};
use crate::time::{TimerSlot, Wheel};
use crate::util::sync::{AtomicU64, Mutex, MutexGuard, Ordering};

/// How many timers are taken out under one hold of the lock.
const BATCH: usize = 256;
/// How long a task may ignore its time limit before that is reported apart from its outcome.
const TIME_TO_OBEY: Duration = Duration::from_secs(1);
const KEEP_MEMORY_FOR: Duration = Duration::from_secs(1);

/// A timer of a layer above the pool.
pub(crate) trait Event: Send + Sync {
    fn timer_slot(&self) -> &TimerSlot;

    /// Called with no lock held, and perhaps just after it was disarmed.
    fn fire(self: Arc<Self>);
}

pub(super) enum Timer {
    Delayed(TaskRef),
    /// Unlike a delayed task, it holds a place in the pool.
    Retry(TaskRef),
    StartBy(TaskRef),
    Limit(TaskRef),
    /// The task has passed its time limit, and has had time to notice.
    Overrun(TaskRef),
    Event(Arc<dyn Event>),
}

impl Timer {
    #[inline(always)]
    fn slot(&self) -> &TimerSlot {
        match self {
            Self::Delayed(task) | Self::Retry(task) => &task.header().timer,
            Self::StartBy(task) | Self::Limit(task) | Self::Overrun(task) => {
                &task.label().options().expect("a deadline is an option").watch.timer
            }
            Self::Event(event) => event.timer_slot(),
        }
    }

    fn is_task(&self) -> bool {
        matches!(self, Self::Delayed(_) | Self::Retry(_))
    }
}

pub(super) struct Timers {
    pending: Mutex<Pending>,
    /// How many of the timers are tasks. Written under the lock; a reader that needs it fresh holds
    /// the roster's, which every writer takes afterwards once the pool is shutting down.
    tasks: AtomicU64,
}

struct Pending {
    wheel: Wheel<Timer>,
    delays_offered: u64,
    takes_new: bool,
    takes_retries: bool,
}

impl Timers {
    pub(super) fn new() -> Self {
        let pending = Pending {
            wheel: Wheel::new(),
            delays_offered: 0,
            takes_new: true,
            takes_retries: true,
        };
        Self { pending: Mutex::new(pending), tasks: AtomicU64::new(0) }
    }

    pub(super) fn tasks(&self) -> u64 {
        self.tasks.load(Ordering::Relaxed)
    }

    pub(super) fn next_due(&self) -> Tick {
        self.pending.lock().wheel.next_due()
    }

    /// When the timer in `slot` is due, unless it has fired.
    pub(super) fn deadline(&self, slot: &TimerSlot) -> Option<Tick> {
        let pending = self.pending.lock_in_turn();
        pending.wheel.deadline(slot.get()?, |timer| ptr::eq(timer.slot(), slot))
    }

    pub(super) fn delays_offered(&self) -> u64 {
        self.pending.lock().delays_offered
    }

    pub(super) fn takes_retries(&self) -> bool {
        self.pending.lock_in_turn().takes_retries
    }

    #[inline(always)]
    fn insert(&self, pending: &mut Pending, due: Tick, make: impl FnOnce() -> Timer) {
        let (timer, index) = pending.wheel.insert(due, make);
        timer.slot().set(index);
        self.tasks.store(self.tasks() + u64::from(timer.is_task()), Ordering::Relaxed);
    }

    /// Follows each removal, under the same lock.
    fn note_gone(&self, timer: &Timer) {
        self.tasks.store(self.tasks() - u64::from(timer.is_task()), Ordering::Relaxed);
    }
}

impl Core {
    /// Locks the timers, and makes sure that the timekeeper will come by `due`. It cannot make its
    /// round before the lock is released.
    #[inline(always)]
    fn prepare(&self, due: Tick) -> (MutexGuard<'_, Pending>, io::Result<()>) {
        let pending = self.timers.pending.lock_in_turn();
        let rung = if due < pending.wheel.next_due() { self.alarm.ring_by(due) } else { Ok(()) };
        (pending, rung)
    }

    /// Admits a task to run at `due`.
    pub(super) fn admit_at(&self, due: Tick, task: TaskRef) {
        task.header().state.hold_back();
        let (mut pending, rung) = self.prepare(due);
        pending.delays_offered += 1;
        if rung.is_ok() && pending.takes_new {
            self.timers.insert(&mut pending, due, || Timer::Delayed(task));
            drop(pending);
            return self.catch_up();
        }
        drop(pending);
        let cause = refusal_for(rung).cause();
        task.discard_held_back(&Discard { outcomes: &self.outcomes, cause });
    }

    pub(crate) fn arm_event(&self, due: Tick, event: Arc<dyn Event>) -> Result<(), Refusal> {
        let (mut pending, rung) = self.prepare(due);
        rung.map_err(|error| Refusal::no_thread(&error))?;
        self.timers.insert(&mut pending, due, || Timer::Event(event));
        Ok(())
    }

    /// Deadlines go on through a shutdown, for as long as their tasks do.
    pub(super) fn arm_watch(&self, due: Tick, timer: Timer) {
        if due != Tick::NEVER
            && let (mut pending, Ok(())) = self.prepare(due)
        {
            self.timers.insert(&mut pending, due, || timer);
        }
    }

    pub(super) fn arm_retry(&self, task: ClaimedTask, delay: Duration) {
        self.debit(&mut self.roster.lock_in_turn()).pass_on();
        let task = if delay.is_zero() && self.timers.takes_retries() {
            let task = task.unclaim();
            if !task.header().state.cancel_asked() {
                self.dispatch(task.clone(), Arrival::Again);
            }
            task
        } else {
            self.delay_retry(task, delay)
        };
        if task.header().state.cancel_asked() {
            // It may have come after the attempt had been judged, and found the task still claimed.
            task.cancel();
        }
        self.catch_up();
    }

    fn delay_retry(&self, task: ClaimedTask, delay: Duration) -> TaskRef {
        let due = self.clock().now().plus(delay);
        let again = task.ticket().clone();
        let (mut pending, rung) = self.prepare(due);
        let refusal = (rung.is_err() || !pending.takes_retries).then(|| refusal_for(rung));
        if refusal.is_none() {
            self.timers.insert(&mut pending, due, || Timer::Retry(again));
        }
        // Under the lock, so that neither the timer nor a cancel can come between the two steps.
        let task = task.unclaim();
        drop(pending);
        if let Some(refusal) = refusal {
            let discard = Discard {
                outcomes: &self.outcomes,
                cause: Cause::new(FailureKind::Abandoned, refusal.to_string()),
            };
            let abandoned = task.clone().discard_held_back(&discard);
            self.free_places(abandoned.iter().count());
            self.note_abandoned(abandoned);
        }
        task
    }

    /// Takes a timer out, unless it has fired. Returns its ticket if it was a delayed task.
    #[inline(always)]
    pub(super) fn disarm(&self, slot: &TimerSlot) -> Option<TaskRef> {
        slot.get()?;
        let mut pending = self.timers.pending.lock_in_turn();
        let timer = pending.wheel.remove(slot.get()?, |timer| ptr::eq(timer.slot(), slot))?;
        self.timers.note_gone(&timer);
        // Spares the next call the lock. Firing must not do so, as it may arm the slot again.
        slot.clear();
        let may_be_the_last = !pending.takes_new && timer.is_task();
        let has_become_hollow = pending.wheel.has_become_hollow();
        // Unpacked here, since moving it whole would stall the processor.
        let _dropped_after_the_unlock;
        let delayed = match timer {
            Timer::Delayed(task) => Some(task),
            other => {
                _dropped_after_the_unlock = other;
                None
            }
        };
        drop(pending);
        if has_become_hollow {
            self.compact_wheel_soon();
        }
        if may_be_the_last {
            self.review(self.roster.lock());
        }
        delayed
    }

    /// Freeing a million nodes takes a while, so whoever cancels them is spared that.
    #[cold]
    fn compact_wheel_soon(&self) {
        let has_timekeeper = matches!(self.clock(), Clock::Real { .. });
        if !has_timekeeper || self.alarm.ring_by(self.clock().now().plus(KEEP_MEMORY_FOR)).is_err()
        {
            compact_if_hollow(self.timers.pending.lock());
        }
    }

    pub(crate) fn disarm_event(&self, event: &dyn Event) {
        self.disarm(event.timer_slot());
    }

    /// Follows the arming of a timer, with no lock held. A manual clock may have reached it already,
    /// and will not tick by itself.
    #[inline]
    pub(crate) fn catch_up(&self) {
        if let Clock::Manual(_) = self.clock() {
            self.fire_timers(self.clock().now());
        }
    }

    /// Fires what is due, and returns when more will be.
    pub(super) fn fire_timers(&self, now: Tick) -> Tick {
        loop {
            let mut pending = self.timers.pending.lock();
            let next_due = pending.wheel.next_due();
            if next_due > now {
                compact_if_hollow(pending);
                return next_due;
            }
            let _settling = self.start_settling(self.roster.lock());
            let due: Vec<_> =
                std::iter::from_fn(|| self.pop_due(&mut pending, now)).take(BATCH).collect();
            drop(pending);
            due.into_iter().for_each(|timer| self.fire(timer));
        }
    }

    fn pop_due(&self, pending: &mut Pending, now: Tick) -> Option<Timer> {
        let timer = pending.wheel.pop_due(now)?;
        self.timers.note_gone(&timer);
        // Under the lock, so that it cannot strike a later attempt.
        if let Timer::Limit(task) = &timer {
            task.header().state.set_overtime();
            // A job's overrun costs it ticks, so that is news at once.
            let patience = if task.info().periodic { Duration::ZERO } else { TIME_TO_OBEY };
            self.timers.insert(pending, now.plus(patience), || Timer::Overrun(task.clone()));
        }
        Some(timer)
    }

    fn fire(&self, timer: Timer) {
        match timer {
            Timer::Delayed(task) => self.dispatch(task, Arrival::Due),
            Timer::Retry(task) => self.dispatch(task, Arrival::Again),
            Timer::StartBy(task) => self.expire(task),
            Timer::Limit(_) => self.rouse_sleepers(),
            Timer::Overrun(task) => self.report_overrun(&task),
            Timer::Event(event) => event.fire(),
        }
    }

    fn expire(&self, task: TaskRef) {
        let shared = self.to_arc();
        self.errands.off_the_clock(self.id, self.name(), move || {
            task.expire(&*shared, missed_start(&task))
        });
    }

    fn report_overrun(&self, task: &TaskRef) {
        let reporter = &self.outcomes.reporter;
        let limit =
            task.label().options().and_then(|options| options.time_limit).unwrap_or_default();
        let kind = if task.info().periodic { FailureKind::TimedOut } else { FailureKind::Stalled };
        let cause = Cause::new(kind, format!("it has run past its time limit of {limit:?}"));
        let next = "it has been asked to stop, and holds its worker until it does";
        reporter.report(reporter.failure(task.origin(), cause).followed_by(next), MayBlock::No);
    }

    /// Refuses further delays, and returns the tasks that wait for their time, unless they are kept.
    pub(super) fn close_timers(&self, keep_tasks: bool) -> Vec<TaskRef> {
        let mut pending = self.timers.pending.lock();
        pending.takes_new = false;
        pending.takes_retries &= keep_tasks;
        if keep_tasks {
            return Vec::new();
        }
        let mut tasks = Vec::new();
        for (due, timer) in pending.wheel.drain() {
            self.timers.note_gone(&timer);
            match timer {
                Timer::Delayed(task) | Timer::Retry(task) => tasks.push(task),
                timer => self.timers.insert(&mut pending, due, || timer),
            }
        }
        tasks
    }
}

/// Why a timer was refused, given how setting the alarm went.
fn refusal_for(rung: io::Result<()>) -> Refusal {
    rung.map_or_else(|error| Refusal::no_thread(&error), |()| Refusal::ShutDown)
}

fn compact_if_hollow(mut pending: MutexGuard<'_, Pending>) {
    let _freed_after_the_unlock = pending
        .wheel
        .is_hollow()
        .then(|| pending.wheel.compact(|timer, index| timer.slot().set(index)));
    drop(pending);
}
