//! The timekeeping thread. It runs no task, so stuck workers cannot hold it up.

use std::io;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::{Clock, Tick};
use crate::util::role::{PoolId, Role};
use crate::util::sync::{AtomicU64, Condvar, Mutex, MutexGuard, Ordering};

/// The most lateness that the thread makes up for.
const LONGEST_HEAD_START: Duration = Duration::from_micros(120);
/// About how long a parked worker takes to wake.
const WAKE_A_WORKER: Duration = Duration::from_micros(30);
const STEP: Duration = Duration::from_micros(1);

pub(crate) trait Timekeeper: Send + Sync {
    /// Does whatever is due, and returns when something next will be.
    fn keep_time(&self) -> Tick;

    /// The alarm is about to ring for `tick`. Returns whether being on time is worth spinning for.
    fn get_ready(&self, _tick: Tick) -> bool {
        false
    }
}

/// Calls a [`Timekeeper`] back on time, from a thread that starts at first need.
pub(crate) struct Alarm {
    pub(crate) clock: Clock,
    pool: PoolId,
    thread_name: String,
    keeper: Weak<dyn Timekeeper>,
    /// Written under the lock. Relaxed: whoever reads an earlier time than the true one is ahead of
    /// the round that the timekeeper is about to make, through the lock on whatever is due.
    rings_at: AtomicU64,
    setting: Mutex<Setting>,
    reset: Condvar,
}

struct Setting {
    thread: Option<JoinHandle<()>>,
    /// The pool is gone, so the thread ends as soon as nothing is pending.
    released: bool,
}

impl Alarm {
    pub(crate) fn new(
        clock: Clock,
        pool: PoolId,
        pool_name: &str,
        keeper: Weak<dyn Timekeeper>,
    ) -> Self {
        let setting = Setting { thread: None, released: false };
        Self {
            clock,
            pool,
            thread_name: format!("{pool_name}-clock"),
            keeper,
            rings_at: AtomicU64::new(Tick::NEVER.0),
            setting: Mutex::new(setting),
            reset: Condvar::default(),
        }
    }

    /// Has a manual clock call the timekeeper, which must be fully built, whenever it moves.
    pub(crate) fn follow_manual_clock(&self) {
        if let Clock::Manual(clock) = &self.clock {
            clock.add_follower(self.keeper.clone());
        }
    }

    /// Has the timekeeper called no later than `tick`. Fails if no thread can be had for that.
    #[inline]
    pub(crate) fn ring_by(self: &Arc<Self>, tick: Tick) -> io::Result<()> {
        if matches!(self.clock, Clock::Manual(_)) || tick >= self.rings_at() {
            return Ok(());
        }
        self.bring_forward(tick)
    }

    fn bring_forward(self: &Arc<Self>, tick: Tick) -> io::Result<()> {
        let mut setting = self.setting.lock();
        if tick >= self.rings_at() {
            return Ok(());
        }
        if setting.thread.is_none() {
            let keeper = self.keeper.upgrade().ok_or(io::ErrorKind::NotFound)?;
            let alarm = Arc::clone(self);
            let builder = thread::Builder::new().name(self.thread_name.clone());
            setting.thread = Some(builder.spawn(move || alarm.run(&*keeper))?);
        }
        self.set(&mut setting, tick);
        drop(setting);
        self.reset.notify_one();
        Ok(())
    }

    /// Lets the thread end once nothing is pending. A later `ring_by` starts another.
    pub(crate) fn release(&self) {
        let mut setting = self.setting.lock();
        setting.released = true;
        if setting.thread.is_some() {
            // The time it is set for may belong to a timer that no longer exists.
            self.set(&mut setting, Tick(0));
            self.reset.notify_one();
        }
    }

    /// Ends the thread now, whatever is pending, and waits for it.
    pub(crate) fn stop(&self) {
        let mut setting = self.setting.lock();
        setting.released = true;
        self.set(&mut setting, Tick::NEVER);
        let thread = setting.thread.take();
        drop(setting);
        self.reset.notify_all();
        if let Some(thread) = thread {
            let _already_printed_by_the_hook = thread.join();
        }
    }

    #[inline]
    fn rings_at(&self) -> Tick {
        Tick(self.rings_at.load(Ordering::Relaxed))
    }

    fn set(&self, _: &mut Setting, tick: Tick) {
        self.rings_at.store(tick.0, Ordering::Relaxed);
    }

    fn run(&self, keeper: &dyn Timekeeper) {
        self.pool.adopt_thread(Role::Timekeeper);
        let me = thread::current().id();
        let mut setting = self.setting.lock();
        let (mut next, mut oversleep) = (Tick::NEVER, LONGEST_HEAD_START / 2);
        while setting.thread.as_ref().is_some_and(|thread| thread.thread().id() == me) {
            self.set(&mut setting, self.rings_at().min(std::mem::replace(&mut next, Tick::NEVER)));
            if self.rings_at() <= self.clock.now() {
                self.set(&mut setting, Tick::NEVER);
                drop(setting);
                next = keeper.keep_time();
                setting = self.setting.lock();
            } else if setting.released && self.rings_at() == Tick::NEVER {
                setting.thread = None;
            } else {
                setting = self.sleep(setting, keeper, &mut oversleep);
            }
        }
    }

    /// Waits for the set time, or for it to change.
    ///
    /// The system wakes a thread some 60 µs late. So a long sleep aims early, has a worker woken
    /// meanwhile, and spins away what is left; short ones would spend too much of their time so.
    fn sleep<'a>(
        &'a self,
        setting: MutexGuard<'a, Setting>,
        keeper: &dyn Timekeeper,
        oversleep: &mut Duration,
    ) -> MutexGuard<'a, Setting> {
        let rings_at = self.rings_at();
        let too_short = (8 * *oversleep).max(*oversleep + WAKE_A_WORKER);
        if rings_at == Tick::NEVER || rings_at.since(self.clock.now()) <= too_short {
            return self.reset.wait(setting, self.clock.deadline(rings_at));
        }
        let aim = rings_at.minus(*oversleep + WAKE_A_WORKER);
        let setting = self.reset.wait(setting, self.clock.deadline(aim));
        let now = self.clock.now();
        if now < aim || self.rings_at() != rings_at {
            return setting;
        }
        drop(setting);
        if !keeper.get_ready(rings_at) {
            // What is left is too short for another early start.
            return self.setting.lock();
        }
        // Creeps towards the usual lateness, so that an outlier counts for little.
        *oversleep = if now.since(aim) > *oversleep {
            LONGEST_HEAD_START.min(*oversleep + STEP)
        } else {
            oversleep.saturating_sub(STEP)
        };
        while self.clock.now() < rings_at {
            // The worker may have been woken on this core.
            thread::yield_now();
        }
        self.setting.lock()
    }
}
