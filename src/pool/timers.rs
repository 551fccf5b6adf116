//! Everything in a pool that waits for a time.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::Refusal;
use crate::task::{ClaimedTask, TaskRef};
use crate::time::{Alarm, Tick, TimerSlot, Wheel};
use crate::util::{AtomicU64, Mutex, MutexGuard, Ordering};

/// How many timers are taken out under one hold of the lock.
const BATCH: usize = 256;
/// How long a task may ignore its time limit before that is reported apart from its outcome.
const TIME_TO_OBEY: Duration = Duration::from_secs(1);
const KEEP_MEMORY_FOR: Duration = Duration::from_secs(1);

/// A timer of a layer above the pool.
pub(crate) trait Event: Send + Sync {
    fn timer_slot(&self) -> &TimerSlot;

    /// Called with no lock held, and perhaps just after it was removed.
    fn fire(self: Arc<Self>);
}

pub(crate) enum Timer {
    Delayed(TaskRef),
    /// Unlike a delayed task, it holds a place in the pool.
    Retry(TaskRef),
    StartBy(TaskRef),
    Limit(TaskRef),
    /// The task has passed its time limit, and it is time to report that.
    Overrun(TaskRef),
    /// A job's run, whose overrun has been reported, has had its time to obey.
    Ignored(TaskRef),
    Event(Arc<dyn Event>),
}

impl Timer {
    #[inline(always)]
    fn slot(&self) -> &TimerSlot {
        match self {
            Self::Delayed(task) | Self::Retry(task) => &task.header().timer,
            Self::StartBy(task) | Self::Limit(task) | Self::Overrun(task) | Self::Ignored(task) => {
                &task.meta().options().expect("a deadline is an option").deadline.timer
            }
            Self::Event(event) => event.timer_slot(),
        }
    }

    fn is_task(&self) -> bool {
        matches!(self, Self::Delayed(_) | Self::Retry(_))
    }
}

pub(crate) struct Timers {
    pub(crate) alarm: Arc<Alarm>,
    pending: CachePadded<Mutex<Pending>>,
    /// How many of the timers are tasks. Written under the lock. Release and Acquire: whoever sees
    /// a task gone also sees the hold that its remover took first.
    tasks: AtomicU64,
}

struct Pending {
    wheel: Wheel<Timer>,
    takes_delays: bool,
    takes_retries: bool,
}

type Locked<'a> = MutexGuard<'a, Pending>;

impl Timers {
    pub(super) fn new(alarm: Arc<Alarm>) -> Self {
        let pending = Pending { wheel: Wheel::new(), takes_delays: true, takes_retries: true };
        Self { alarm, pending: Mutex::new(pending).into(), tasks: AtomicU64::new(0) }
    }

    /// How many tasks wait for their time or their next attempt.
    pub(super) fn tasks(&self) -> u64 {
        self.tasks.load(Ordering::Acquire)
    }

    /// When the timer in `slot` is due, unless it has fired.
    pub(crate) fn deadline(&self, slot: &TimerSlot) -> Option<Tick> {
        let pending = self.pending.lock_or_back_off();
        pending.wheel.deadline(slot.get()?, |timer| ptr::eq(timer.slot(), slot))
    }

    #[inline]
    pub(super) fn delay(&self, due: Tick, task: TaskRef) -> Result<(), (TaskRef, Refusal)> {
        match self.open(due, |pending| pending.takes_delays) {
            Ok(mut pending) => self.insert(&mut pending, due, || Timer::Delayed(task)),
            Err(refusal) => return Err((task, refusal)),
        }
        Ok(())
    }

    pub(super) fn retry(&self, due: Tick, task: ClaimedTask) -> Result<(), (ClaimedTask, Refusal)> {
        match self.open(due, |pending| pending.takes_retries) {
            Ok(mut pending) => {
                self.insert(&mut pending, due, || Timer::Retry(task.task().clone()));
                // Under the lock, so that neither the timer nor a cancel can come between the two
                // steps.
                drop(task.unclaim());
                Ok(())
            }
            Err(refusal) => Err((task, refusal)),
        }
    }

    /// Sets a deadline or an event, which a shutdown does not end.
    pub(crate) fn set(&self, due: Tick, timer: Timer) -> Result<(), Refusal> {
        if due != Tick::NEVER {
            let mut pending = match self.open(due, |_| true) {
                // A task goes on without a clock thread, so its deadline waits for one.
                Err(_) if !matches!(timer, Timer::Event(_)) => self.pending.lock(),
                opened => opened?,
            };
            // Whoever has claimed the task may have looked for this timer already.
            if !matches!(&timer, Timer::StartBy(task) if !task.state().is_unstarted()) {
                self.insert(&mut pending, due, || timer);
            }
        }
        Ok(())
    }

    /// Takes a timer out, unless it has fired.
    #[inline]
    pub(crate) fn remove(&self, slot: &TimerSlot) -> Option<Timer> {
        let mut pending = self.pending.lock_or_back_off();
        let timer = pending.wheel.remove(slot.get()?, |timer| ptr::eq(timer.slot(), slot))?;
        self.note_gone(&timer);
        // Freeing a million nodes takes a while, so whoever cancels them leaves that to the clock
        // thread.
        if pending.wheel.has_become_hollow() {
            let soon = self.alarm.clock.now().plus(KEEP_MEMORY_FOR);
            if self.alarm.clock.is_manual() || self.alarm.ring_by(soon).is_err() {
                compact_if_hollow(pending);
            }
        }
        Some(timer)
    }

    /// No timer is due before this. If none is due by `now`, it gives back memory that it can
    /// spare.
    pub(super) fn next_due(&self, now: Tick) -> Tick {
        let pending = self.pending.lock();
        let next_due = pending.wheel.next_due();
        if next_due > now {
            compact_if_hollow(pending);
        }
        next_due
    }

    /// Takes out some of what is due. An `Overrun` among them is the caller's to report.
    pub(super) fn pop_due(&self, now: Tick) -> Vec<Timer> {
        let pending = &mut *self.pending.lock();
        let pop = || pending.wheel.pop_due(now).map(|timer| self.expire(pending, timer, now));
        std::iter::from_fn(pop).take(BATCH).collect()
    }

    /// Marks a task under the lock, so that a time limit cannot strike a later attempt.
    fn expire(&self, pending: &mut Pending, timer: Timer, now: Tick) -> Timer {
        self.note_gone(&timer);
        match timer {
            Timer::Limit(task) if task.ask_to_stop(|state| state.set_overtime()) => {
                // A job's overrun costs it ticks, so that is news at once.
                if task.info().periodic {
                    self.insert(pending, now.plus(TIME_TO_OBEY), || Timer::Ignored(task.clone()));
                    return self.expire(pending, Timer::Overrun(task), now);
                }
                self.insert(pending, now.plus(TIME_TO_OBEY), || Timer::Overrun(task.clone()));
                Timer::Limit(task)
            }
            Timer::Overrun(task) if !task.state().take_on_overtime_report() => Timer::Limit(task),
            timer => timer,
        }
    }

    /// Refuses further delays, and returns the tasks that wait for their time, unless they are
    /// kept. Futures are kept only along with closures.
    pub(super) fn close(&self, keep_tasks: bool, keep_futures: bool) -> Vec<TaskRef> {
        let (mut pending, mut tasks) = (self.pending.lock(), Vec::new());
        pending.takes_delays = false;
        pending.takes_retries &= keep_tasks;
        for (due, timer) in
            if keep_tasks && keep_futures { Vec::new() } else { pending.wheel.drain() }
        {
            self.note_gone(&timer);
            match timer {
                Timer::Delayed(task) | Timer::Retry(task) if !keep_tasks || task.is_future() => {
                    tasks.push(task)
                }
                timer => self.insert(&mut pending, due, || timer),
            }
        }
        tasks
    }

    /// Locks the timers for one that is `due`, and makes sure that the clock thread will come by
    /// then. It cannot look before the lock is released.
    #[inline(always)]
    fn open(&self, due: Tick, accepts: fn(&Pending) -> bool) -> Result<Locked<'_>, Refusal> {
        let pending = self.pending.lock_or_back_off();
        if !accepts(&pending) {
            return Err(Refusal::ShutDown);
        }
        if due < pending.wheel.next_due() || self.alarm.is_refused() {
            self.alarm.ring_by(due).map_err(|error| Refusal::no_thread(&error))?;
        }
        Ok(pending)
    }

    #[inline(always)]
    fn insert(&self, pending: &mut Pending, due: Tick, make: impl FnOnce() -> Timer) {
        let (timer, index) = pending.wheel.insert(due, make);
        timer.slot().set(index);
        self.tasks.store(self.tasks() + u64::from(timer.is_task()), Ordering::Release);
    }

    /// Follows each removal, under the same lock.
    fn note_gone(&self, timer: &Timer) {
        self.tasks.store(self.tasks() - u64::from(timer.is_task()), Ordering::Release);
    }
}

fn compact_if_hollow(mut pending: Locked<'_>) {
    let wheel = &mut pending.wheel;
    let _freed_after_the_unlock =
        wheel.is_hollow().then(|| wheel.compact(|timer, index| timer.slot().set(index)));
    drop(pending);
}
