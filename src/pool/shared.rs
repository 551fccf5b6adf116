//! The state that a pool, its spawners and its threads share. Its sibling modules each add the
//! methods for one concern.
//!
//! Locks are taken in this order: timers, roster, the queue's chain. No user code runs under any.

use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::admission::Door;
use super::builder::Settings;
use super::roster::Roster;
use super::threads::Threads;
use super::timers::Timers;
use crate::clock::{Alarm, Clock, Tick, Timekeeper};
use crate::failure::{Reporter, Site};
use crate::idle::Idle;
use crate::queue::Queue;
use crate::role::PoolId;
use crate::stats::Stats;
use crate::sync::{AtomicBool, Condvar, Mutex, Ordering};
use crate::task::{Discard, Ledger, Owner, Registration, TimerSlot};

pub(crate) struct Shared {
    pub(crate) id: PoolId,
    pub(crate) queue: Queue,
    pub(crate) ledger: Ledger,
    pub(crate) roster: Mutex<Roster>,
    pub(super) idle: CachePadded<Idle>,
    pub(super) door: Door,
    pub(super) timers: Mutex<Timers>,
    pub(super) threads: Threads,
    pub(super) alarm: Arc<Alarm>,
    /// With `roster`: the pool may have gone idle or ended.
    pub(super) changed: Condvar,
    /// Someone is in `wait_idle`, so workers park without spinning first.
    pub(super) watched: AtomicBool,
    /// Running tasks are asked to stop.
    pub(super) stopping: AtomicBool,
    pub(super) me: Weak<Self>,
    sleepers: (Mutex<usize>, Condvar),
    _registration: Registration,
}

impl Shared {
    pub(super) fn new(settings: Settings, built_at: Site) -> Arc<Self> {
        let Settings { name, sizes, clock, handler, thread_spawner } = settings;
        let id = PoolId::fresh();
        Arc::new_cyclic(|me: &Weak<Self>| {
            let alarm = Arc::new(Alarm::new(clock, id, &name, me.clone()));
            let reporter =
                Reporter::new(id, Arc::clone(&name), built_at, Arc::clone(&alarm), handler);
            Self {
                id,
                queue: Queue::new(),
                ledger: Ledger::new(reporter),
                roster: Mutex::new(Roster::new(name, sizes)),
                idle: CachePadded::new(Idle::new()),
                door: Door::new(sizes.queue_capacity),
                timers: Mutex::new(Timers::new()),
                threads: Threads::new(thread_spawner),
                alarm,
                changed: Condvar::default(),
                watched: AtomicBool::new(false),
                stopping: AtomicBool::new(false),
                me: me.clone(),
                sleepers: Default::default(),
                _registration: Registration::new(id, me.clone()),
            }
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.ledger.reporter.pool_name
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.alarm.clock
    }

    pub(crate) fn stats(&self) -> Stats {
        // Read against the flow of tasks, so that none is counted in two places.
        let mut stats = self.ledger.outcomes.snapshot();
        self.roster.lock().count_into(&mut stats);
        let timers = self.timers.lock();
        stats.scheduled = timers.scheduled();
        stats.submitted = self.queue.pushed() + timers.never_queued() + self.door.refused.get();
        drop(timers);
        stats.queued =
            stats.submitted.saturating_sub(stats.finished() + stats.running + stats.scheduled);
        stats
    }
}

impl Timekeeper for Shared {
    fn keep_time(&self) -> Tick {
        let now = self.clock().now();
        let next_timer = self.fire_timers(now);
        let next_for_workers = self.tend_workers(now);
        if let Clock::Manual(_) = self.clock() {
            self.rouse_sleepers();
            self.tell_watchers(&self.roster.lock());
        }
        next_timer.min(next_for_workers).min(self.ledger.reporter.keep_time(now))
    }
}

impl Owner for Shared {
    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn withdraw(&self, task: &TimerSlot) {
        if task.get().is_none() || self.disarm(task).is_none() {
            self.free_places(1);
            for husk in self.queue.note_withdrawn() {
                husk.discard(&Discard::of_cancelled(&self.ledger));
            }
        }
    }

    fn is_stopping(&self) -> bool {
        // Acquire: a task that sees the request sees what was done before it.
        self.stopping.load(Ordering::Acquire)
    }

    fn sleep(&self, span: Duration, cancelled: &dyn Fn() -> bool) {
        let (count, roused) = &self.sleepers;
        let until = self.clock().now().plus(span);
        let mut sleepers = count.lock();
        *sleepers += 1;
        while !cancelled() && self.clock().now() < until {
            sleepers = roused.wait(sleepers, self.clock().deadline(until));
        }
        *sleepers -= 1;
    }

    fn rouse_sleepers(&self) {
        let (count, roused) = &self.sleepers;
        if *count.lock() > 0 {
            roused.notify_all();
        }
    }
}
