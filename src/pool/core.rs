//! The state that a pool, its spawners and its threads share. Its sibling modules each add the
//! methods for one concern.
//!
//! Locks are taken in this order: a job, timers, roster, the queue's chain.

use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::WhenFull;
use super::builder::Settings;
use super::dispatch::priority_of;
use super::hooks::Hooks;
use super::room::Room;
use super::roster::Roster;
use super::sighting::{Equipped, Patrol};
use super::threads::Threads;
use super::timers::Timers;
use crate::failure::{Cause, Reporter, Site};
use crate::job::Jobs;
use crate::queue::Idle;
use crate::queue::Lanes;
use crate::task::{ClaimedTask, Discard, Outcomes, Owner, Registration, Seat, TaskHooks, TaskRef};
use crate::task::{Counter, Stats};
use crate::time::Offload;
use crate::time::{Alarm, Clock, Tick, Timekeeper};
use crate::util::role::PoolId;
use crate::util::sync::{AtomicBool, Condvar, Mutex, Ordering, fence};

pub(crate) struct Core {
    pub(crate) id: PoolId,
    pub(crate) lanes: Lanes,
    pub(crate) outcomes: Outcomes,
    pub(crate) roster: CachePadded<Mutex<Roster>>,
    pub(super) idle: CachePadded<Idle>,
    pub(super) room: CachePadded<Room>,
    pub(super) timers: CachePadded<Timers>,
    jobs: Jobs,
    pub(super) threads: Threads,
    pub(crate) alarm: Arc<Alarm>,
    pub(super) hooks: Hooks,
    pub(super) watchdog: Box<dyn Patrol>,
    pub(crate) stall_after: Duration,
    pub(crate) when_full: WhenFull,
    pub(super) replace_after_panic: bool,
    pub(super) finish_timers: bool,
    /// Submitted tasks that the normal lane and the timers do not count.
    pub(super) submitted_aside: CachePadded<Counter>,
    /// With `roster`: the pool may have gone idle or ended.
    pub(super) changed: Condvar,
    /// Someone is in `wait_idle`, so workers park without spinning first.
    pub(super) watched: AtomicBool,
    /// There are more workers than the maximum. Relaxed: `resign` checks under the lock.
    pub(super) surplus: AtomicBool,
    /// A worker waits for a task that it may have to run. It sets this, fences and looks at the pool;
    /// whoever queues a held-back task or stops searching fences and reads this.
    has_helpers: AtomicBool,
    /// What the timekeeper leaves to another thread, because it drops users' values.
    pub(super) errands: Arc<Offload>,
    /// Running tasks are asked to stop.
    pub(super) stopping: AtomicBool,
    /// Makes `reconfigure` one step, although it calls the user's closure.
    pub(super) reconfiguring: Mutex<()>,
    me: Weak<Self>,
    sleepers: (Mutex<()>, Condvar),
    _registration: Registration,
}

impl Core {
    pub(super) fn new(settings: Settings, limits: super::Limits, built_at: Site) -> Arc<Self> {
        let (id, name) = (PoolId::fresh(), Arc::<str>::from(settings.name));
        let clock = settings.clock.map_or_else(Clock::real, Clock::Manual);
        Arc::new_cyclic(|me: &Weak<Self>| {
            let alarm = Arc::new(Alarm::new(clock, id, &name, me.clone()));
            let reporter = Reporter::new(
                id,
                Arc::clone(&name),
                built_at,
                Arc::clone(&alarm),
                settings.handler,
            );
            Self {
                id,
                lanes: Lanes::new(),
                outcomes: Outcomes::new(reporter),
                roster: CachePadded::new(Mutex::new(Roster::new(name, limits))),
                idle: CachePadded::new(Idle::new()),
                room: CachePadded::default(),
                timers: CachePadded::new(Timers::new()),
                jobs: Jobs::default(),
                threads: Threads::new(settings.threads),
                alarm,
                hooks: settings.hooks,
                watchdog: Self::watchdog(),
                stall_after: settings.stall_after,
                when_full: settings.when_full,
                replace_after_panic: settings.replace_after_panic,
                finish_timers: settings.finish_timers,
                submitted_aside: CachePadded::default(),
                changed: Condvar::default(),
                watched: AtomicBool::new(false),
                surplus: AtomicBool::new(false),
                has_helpers: AtomicBool::new(false),
                errands: Arc::default(),
                stopping: AtomicBool::new(false),
                reconfiguring: Mutex::default(),
                me: me.clone(),
                sleepers: Default::default(),
                _registration: Registration::new(id, me.clone()),
            }
        })
    }

    pub(crate) fn to_arc(&self) -> Arc<Self> {
        self.me.upgrade().expect("the caller holds the pool")
    }

    pub(crate) fn name(&self) -> &str {
        &self.outcomes.reporter.pool_name
    }

    pub(crate) fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.alarm.clock
    }

    pub(crate) fn stats(&self) -> Stats {
        // Read against the flow of tasks, so that no more are finished than submitted.
        let mut stats = self.outcomes.counters.snapshot();
        let roster = self.roster.lock();
        roster.count_into(&mut stats);
        let pushed = self.lanes.pushed() - roster.requeued;
        drop(roster);
        stats.scheduled = self.timers.tasks();
        stats.submitted = pushed + self.timers.delays_offered() + self.submitted_aside.get();
        stats.queued =
            stats.submitted.saturating_sub(stats.finished() + stats.running + stats.scheduled);
        stats
    }

    /// Runs one of the user's hooks that concerns no task.
    pub(crate) fn call_hook(&self, culprit: &'static str, hook: impl FnOnce()) {
        let reporter = &self.outcomes.reporter;
        reporter.guard(culprit, || reporter.own_origin(), hook);
    }

    /// Has the workers that wait for tasks look again at whether they must run them.
    #[inline]
    pub(super) fn alert_helpers(&self) {
        if self.has_helpers.load(Ordering::Relaxed) {
            let mut roster = self.roster.lock();
            let helpers = std::mem::take(&mut roster.helpers);
            self.has_helpers.store(false, Ordering::Relaxed);
            drop(roster);
            self.wake(helpers.into_values());
        }
    }
}

impl Timekeeper for Core {
    fn get_ready(&self, tick: Tick) -> bool {
        let is_for_timer = self.timers.next_due() <= tick;
        if is_for_timer {
            self.wake_in_advance();
        }
        is_for_timer
    }

    fn keep_time(&self) -> Tick {
        let now = self.clock().now();
        let next_comparison = self.jobs().keep_time(self, now);
        let next_timer = self.fire_timers(now);
        let next_for_workers = self.tend_workers(now).min(self.make_round(now));
        if let Clock::Manual(_) = self.clock() {
            self.rouse_sleepers();
            self.tell_watchers(&self.roster.lock());
        }
        let next_report = self.outcomes.reporter.keep_time(now);
        next_timer.min(next_comparison).min(next_for_workers).min(next_report)
    }
}

impl Owner for Core {
    fn outcomes(&self) -> &Outcomes {
        &self.outcomes
    }

    fn id(&self) -> PoolId {
        self.id
    }

    fn task_hooks(&self) -> &TaskHooks {
        &self.hooks.task
    }

    fn withdraw(&self, task: &TaskRef) -> Option<TaskRef> {
        if let Some(task) = self.disarm(&task.header().timer) {
            return Some(task);
        }
        self.free_places(1);
        self.note_husk(task);
        None
    }

    fn due_in(&self, task: &TaskRef) -> Option<Duration> {
        Some(self.timers.deadline(&task.header().timer)?.since(self.clock().now()))
    }

    fn let_go(&self, task: &TaskRef) {
        task.label().options().map(|options| self.disarm(&options.watch.timer));
        self.release_key(task);
    }

    fn start_timing(&self, task: &TaskRef) -> Result<(), Cause> {
        self.begin_timing(task)
    }

    fn stop_timing(&self, task: &TaskRef) -> bool {
        task.label().options().map(|options| self.disarm(&options.watch.timer));
        task.header().state.take_overtime()
    }

    fn takes_retries(&self) -> bool {
        self.timers.takes_retries()
    }

    fn retry(&self, task: ClaimedTask, delay: Duration) {
        self.arm_retry(task, delay);
    }

    fn set_helper(&self, seat: &Seat, waker: Option<&Waker>) {
        let (mut roster, seat) = (self.roster.lock(), std::ptr::from_ref(seat).addr());
        match waker {
            Some(waker) => roster.helpers.insert(seat, waker.clone()),
            None => roster.helpers.remove(&seat),
        };
        self.has_helpers.store(!roster.helpers.is_empty(), Ordering::Relaxed);
        fence(Ordering::SeqCst);
    }

    fn ran_inline(&self) {
        fence(Ordering::SeqCst);
        self.offer_room();
    }

    fn note_husk(&self, task: &TaskRef) {
        for husk in self.lanes.open(priority_of(task)).note_withdrawn() {
            husk.discard(&Discard::of_husks(&self.outcomes));
        }
    }

    fn is_saturated(&self) -> bool {
        let roster = self.roster.lock();
        roster.threads_refused
            || !(roster.has_spare() || roster.starting > 0 || self.idle.anyone_searches())
    }

    fn is_stopping(&self) -> bool {
        // Acquire: a task that sees the request sees what was done before it.
        self.stopping.load(Ordering::Acquire)
    }

    fn sleep(&self, span: Duration, cancelled: &dyn Fn() -> bool) {
        let (lock, roused) = &self.sleepers;
        let until = self.clock().now().plus(span);
        let mut guard = lock.lock();
        while !cancelled() && self.clock().now() < until {
            guard = roused.wait(guard, self.clock().deadline(until));
        }
    }

    fn rouse_sleepers(&self) {
        let (lock, roused) = &self.sleepers;
        // Whoever has looked and found no reason to wake is waiting by the time that this is had.
        drop(lock.lock());
        roused.notify_all();
    }
}
