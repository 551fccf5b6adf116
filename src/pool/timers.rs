//! Everything in a pool that waits for a time.

use std::sync::Arc;
use std::time::Duration;
use std::{io, ptr};

use crossbeam_utils::CachePadded;

use super::Refusal;
use crate::task::{ClaimedTask, TaskRef};
use crate::time::{Alarm, Tick, TimerSlot, Wheel};
use crate::util::{AtomicU64, LOOM, Mutex, MutexGuard, Ordering};

/// How many timers are taken out under one hold of the lock.
const BATCH: usize = 256;
/// How long a task may ignore its time limit before that is reported apart from its outcome.
const TIME_TO_OBEY: Duration = Duration::from_secs(1);
/// How late a worker that waits for a timer may be before the clock thread fires it.
const FALLBACK_AFTER: Duration = Duration::from_micros(150);
/// Timers that are closer together than this share a wake-up, as Linux's default slack has it.
const LEAST_SLEEP: Duration = Duration::from_micros(50);
/// A timed sleep costs more, so no worker waits for a timer that is further off than this.
const NEAR: Duration = Duration::from_secs(1);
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
    /// Keeps a worker and the clock thread from firing at once, and so out of order.
    pub(super) firing: Mutex<()>,
    pending: CachePadded<Mutex<Pending>>,
    /// How many of the timers are tasks. Written under the lock. Release and Acquire: whoever sees
    /// a task gone also sees the hold that its remover took first.
    tasks: AtomicU64,
    /// When the timers must next be fired, if that was near at the last look. Relaxed: it is only a
    /// hint.
    next_due: AtomicU64,
    /// When an idle worker will wake to fire them, if one will. Likewise a hint.
    watched: AtomicU64,
}

struct Pending {
    wheel: Wheel<Timer>,
    takes_delays: bool,
    takes_retries: bool,
    /// When the timers were last fired.
    fired_at: Tick,
}

type Locked<'a> = MutexGuard<'a, Pending>;

impl Timers {
    pub(super) fn new(alarm: Arc<Alarm>) -> Self {
        let pending = Pending {
            wheel: Wheel::new(),
            takes_delays: true,
            takes_retries: true,
            fired_at: Tick(0),
        };
        let [next_due, watched] = [Tick::NEVER.0; 2].map(AtomicU64::new);
        Self {
            alarm,
            firing: Mutex::new(()),
            pending: Mutex::new(pending).into(),
            tasks: AtomicU64::new(0),
            next_due,
            watched,
        }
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
        pending.fired_at = now;
        let pop = || pending.wheel.pop_due(now).map(|timer| self.expire(pending, timer, now));
        let due = std::iter::from_fn(pop).take(BATCH).collect();
        self.next_firing(pending);
        due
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
            self.bring_forward(due).map_err(|error| Refusal::no_thread(&error))?;
        }
        Ok(pending)
    }

    fn bring_forward(&self, due: Tick) -> io::Result<()> {
        self.next_due.fetch_min(self.if_near(due).0, Ordering::Relaxed);
        self.alarm.ring_for_timers(due.min(self.alarm.timers_at()))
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

/// Who waits for the next timer. An idle worker does if there is one, since it can then run the
/// task without waking another thread. The clock thread is its fallback.
impl Timers {
    /// Whether a timer is due sooner than any worker will wake.
    #[inline]
    pub(super) fn want_a_watcher(&self) -> bool {
        self.next_due.load(Ordering::Relaxed) < self.watched.load(Ordering::Relaxed)
    }

    /// Returns when a worker that is about to park must wake, if it is to be the one.
    pub(super) fn watch(&self) -> Option<Tick> {
        self.want_a_watcher().then_some(())?;
        let pending = self.pending.lock();
        let at = self.next_firing(&pending);
        (self.want_a_watcher() && !self.alarm.is_refused()).then(|| {
            self.watched.store(at.0, Ordering::Relaxed);
            self.arm_for(at);
            at
        })
    }

    /// The worker that was to wake `at` that time has woken.
    pub(super) fn stop_watching(&self, at: Tick) {
        _ = self.watched.compare_exchange(
            at.0,
            Tick::NEVER.0,
            Ordering::Relaxed,
            Ordering::Relaxed,
        );
    }

    /// Sets the clock thread for the next timer, after it has fired some.
    pub(super) fn arm(&self) {
        let pending = self.pending.lock();
        self.arm_for(self.next_firing(&pending));
    }

    /// The timers must be locked.
    fn arm_for(&self, at: Tick) {
        let is_watched = self.watched.load(Ordering::Relaxed) <= at.0;
        let _tried_again_by_a_chore =
            self.alarm.ring_for_timers(if is_watched { at.plus(FALLBACK_AFTER) } else { at });
    }

    fn next_firing(&self, pending: &Pending) -> Tick {
        let at = pending.wheel.next_due().max(pending.fired_at.plus(LEAST_SLEEP));
        self.next_due.store(self.if_near(at).0, Ordering::Relaxed);
        at
    }

    fn if_near(&self, due: Tick) -> Tick {
        let clock = &self.alarm.clock;
        if !clock.is_manual() && !LOOM && due <= clock.now().plus(NEAR) { due } else { Tick::NEVER }
    }
}

fn compact_if_hollow(mut pending: Locked<'_>) {
    let wheel = &mut pending.wheel;
    let _freed_after_the_unlock =
        wheel.is_hollow().then(|| wheel.compact(|timer, index| timer.slot().set(index)));
    drop(pending);
}
