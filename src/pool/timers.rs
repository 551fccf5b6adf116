//! Tasks and jobs that wait for their time, and their way into the queue.

use std::ptr;
use std::sync::Arc;

use super::admission::Refusal;
use super::lifecycle::Ending;
use super::{Rejected, Shared};
use crate::clock::{Clock, Tick};
use crate::failure::{Cause, FailureKind, Site};
use crate::task::{Body, Discard, Ticket, TimerSlot, Work};
use crate::wheel::Wheel;

/// How many timers fire under one hold of the lock, before a worker is woken for them.
const BATCH: usize = 256;

/// A periodic job, as the timers see it.
pub(crate) trait Recurring: Send + Sync {
    fn timer_slot(&self) -> &TimerSlot;

    /// Makes the run that has come due. It is called under the timers' lock.
    fn next_run(self: Arc<Self>) -> (Site, Body);

    /// The pool is shutting down, so there will be no further run.
    fn end(&self, ending: Ending);
}

pub(crate) enum Timer {
    Task(Ticket),
    Job(Arc<dyn Recurring>),
}

impl Timer {
    fn slot(&self) -> &TimerSlot {
        match self {
            Self::Task(ticket) => ticket.timer_slot(),
            Self::Job(job) => job.timer_slot(),
        }
    }
}

pub(super) struct Timers {
    wheel: Wheel<Timer>,
    closed: Option<Ending>,
    /// Delayed tasks that were ever offered, that wait now, and that have gone into the queue.
    offered: u64,
    waiting: u64,
    fired: u64,
}

impl Timers {
    pub(super) fn new() -> Self {
        Self { wheel: Wheel::new(), closed: None, offered: 0, waiting: 0, fired: 0 }
    }

    pub(super) fn scheduled(&self) -> u64 {
        self.waiting
    }

    pub(super) fn never_queued(&self) -> u64 {
        self.offered - self.fired
    }

    fn pop_due(&mut self, now: Tick) -> Option<Timer> {
        let timer = self.wheel.pop_due(now);
        self.note_gone(timer)
    }

    fn note_gone(&mut self, timer: Option<Timer>) -> Option<Timer> {
        self.waiting -= u64::from(matches!(timer, Some(Timer::Task(_))));
        timer
    }
}

impl Shared {
    /// Runs `ticket` at `due`, or settles it as rejected.
    pub(super) fn admit_at(&self, due: Tick, ticket: Ticket) {
        if let Err(Rejected { task: Timer::Task(task), refusal }) =
            self.arm(due, Timer::Task(ticket))
        {
            self.reject(task.site(), Rejected { task, refusal });
        }
    }

    /// Has `job` run at `due`.
    pub(crate) fn arm_job(&self, due: Tick, job: Arc<dyn Recurring>) -> Result<(), Refusal> {
        self.arm(due, Timer::Job(job)).map_err(|rejected| rejected.refusal)
    }

    /// Why the pool takes no more timers, if it does not.
    pub(crate) fn ending(&self) -> Option<Ending> {
        self.timers.lock().closed
    }

    fn arm(&self, due: Tick, timer: Timer) -> Result<(), Rejected<Timer>> {
        let mut timers = self.timers.lock();
        let is_task = u64::from(matches!(timer, Timer::Task(_)));
        timers.offered += is_task;
        if timers.closed.is_some() {
            return Err(Rejected { task: timer, refusal: Refusal::shut_down() });
        }
        // Under the lock, so that the timekeeper cannot make its round before the timer is in.
        if due < timers.wheel.next_due()
            && let Err(error) = self.alarm.ring_by(due)
        {
            return Err(Rejected { task: timer, refusal: Refusal::no_thread(&error) });
        }
        timers.waiting += is_task;
        timers.wheel.insert(due, |index| {
            timer.slot().set(index);
            timer
        });
        drop(timers);
        // A manual clock may be at `due` already, and will not tick by itself.
        if let Clock::Manual(_) = self.clock() {
            self.fire_timers(self.clock().now());
        }
        Ok(())
    }

    /// Takes a timer out, unless it has fired.
    pub(crate) fn disarm(&self, slot: &TimerSlot) -> Option<Timer> {
        let mut timers = self.timers.lock();
        let timer = timers.wheel.remove(slot.get()?, |timer| ptr::eq(timer.slot(), slot));
        timers.note_gone(timer)
    }

    /// Queues what is due, and returns when more will be.
    pub(super) fn fire_timers(&self, now: Tick) -> Tick {
        loop {
            let mut timers = self.timers.lock();
            let fired = self.queue_due(&mut timers, now, BATCH);
            let next = timers.wheel.next_due();
            drop(timers);
            if fired > 0 {
                self.wake_if_needed();
            }
            if fired < BATCH {
                return next;
            }
        }
    }

    fn queue_due(&self, timers: &mut Timers, now: Tick, most: usize) -> usize {
        let mut count = 0;
        while count < most
            && let Some(timer) = timers.pop_due(now)
        {
            let (site, body) = match timer {
                Timer::Task(ticket) => {
                    timers.fired += 1;
                    (ticket.site(), Body::new(ticket))
                }
                Timer::Job(job) => job.next_run(),
            };
            // A timer was accepted when it was set, so a full queue neither delays nor loses it.
            let place = self.queue.reserve(u64::MAX).expect("the timers close before the queue");
            place.fill(site, body);
            count += 1;
        }
        count
    }

    /// Refuses further timers, queues those that are due, and returns the rest.
    pub(super) fn close_timers(&self, ending: Ending) -> Vec<Timer> {
        let mut timers = self.timers.lock();
        timers.closed.get_or_insert(ending);
        self.queue_due(&mut timers, self.clock().now(), usize::MAX);
        std::iter::from_fn(|| timers.pop_due(Tick::NEVER)).collect()
    }

    pub(super) fn abandon_timers(&self, timers: Vec<Timer>, ending: Ending) {
        let cause = Cause::new(FailureKind::Abandoned, format!("{ending} before its time came"));
        let discard = Discard { ledger: &self.ledger, cause };
        for timer in timers {
            match timer {
                Timer::Task(ticket) => {
                    let site = ticket.site();
                    self.note_abandoned(ticket.discard(site, &discard));
                }
                Timer::Job(job) => job.end(ending),
            }
        }
    }
}
