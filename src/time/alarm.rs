//! The clock thread. It runs no code of the user's but wakers, so nothing that is stuck can hold it
//! up.

use std::cell::Cell;
use std::io;
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, JoinHandle};

use super::{Clock, Tick};
use crate::util::{AtomicU64, Condvar, Mutex, Ordering, sys};

pub(crate) trait Timekeeper: Send + Sync {
    /// Does whatever is due, and returns when something next will be.
    fn keep_time(&self) -> Tick;
}

thread_local!(static IS_CLOCK_THREAD: Cell<bool> = const { Cell::new(false) });

pub(crate) fn on_clock_thread() -> bool {
    IS_CLOCK_THREAD.get()
}

/// Calls a [`Timekeeper`] back on time, from a thread that starts at first need.
pub(crate) struct Alarm {
    pub(crate) clock: Clock,
    thread_name: String,
    keeper: OnceLock<Weak<dyn Timekeeper>>,
    /// Written under the lock. Relaxed: a stale, early time is that of a call which the timekeeper
    /// has yet to finish, and the lock on whatever is due makes that call see the reader's
    /// addition.
    rings_at: AtomicU64,
    setting: Mutex<Setting>,
    reset: Condvar,
}

#[derive(Default)]
struct Setting {
    thread: Option<JoinHandle<()>>,
    /// The pool is gone, so the thread ends as soon as nothing is pending.
    released: bool,
}

impl Alarm {
    pub(crate) fn new(clock: Clock, pool_name: &str) -> Arc<Self> {
        let (keeper, setting, reset) = Default::default();
        let (thread_name, rings_at) = (format!("{pool_name}-clock"), AtomicU64::new(Tick::NEVER.0));
        Arc::new(Self { clock, thread_name, keeper, rings_at, setting, reset })
    }

    /// Sets whom to call. A manual clock calls `keeper` whenever it moves, and needs no thread.
    pub(crate) fn connect(&self, keeper: Weak<dyn Timekeeper>) {
        if let Clock::Manual(clock) = &self.clock {
            clock.add_follower(keeper.clone());
        }
        self.keeper.get_or_init(|| keeper);
    }

    /// Has the timekeeper called no later than `tick`. Fails if no thread can be had for that.
    #[inline]
    pub(crate) fn ring_by(self: &Arc<Self>, tick: Tick) -> io::Result<()> {
        if self.clock.is_manual() || tick >= self.rings_at() {
            return Ok(());
        }
        self.bring_forward(tick)
    }

    fn bring_forward(self: &Arc<Self>, tick: Tick) -> io::Result<()> {
        let mut setting = self.setting.lock();
        if setting.thread.is_none() {
            let keeper = self.keeper.get().and_then(Weak::upgrade);
            let (alarm, keeper) = (Arc::clone(self), keeper.ok_or(io::ErrorKind::NotFound)?);
            let builder = thread::Builder::new().name(self.thread_name.clone());
            setting.thread = Some(builder.spawn(move || alarm.run(&*keeper))?);
        }
        self.set(&mut setting, tick.min(self.rings_at()));
        drop(setting);
        self.reset.notify_all();
        Ok(())
    }

    /// Lets the thread end once nothing is pending. A later `ring_by` starts another.
    pub(crate) fn release(&self) {
        let mut setting = self.setting.lock();
        setting.released = true;
        if setting.thread.is_some() {
            // The time it is set for may belong to a timer that no longer exists.
            self.set(&mut setting, Tick(0));
            self.reset.notify_all();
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
        let _already_printed_by_the_hook = thread.map(JoinHandle::join);
    }

    fn rings_at(&self) -> Tick {
        Tick(self.rings_at.load(Ordering::Relaxed))
    }

    fn set(&self, _locked: &mut Setting, tick: Tick) {
        self.rings_at.store(tick.0, Ordering::Relaxed);
    }

    fn run(&self, keeper: &dyn Timekeeper) {
        IS_CLOCK_THREAD.set(true);
        let (me, mut next) = (thread::current().id(), Tick::NEVER);
        let mut setting = self.setting.lock();
        while setting.thread.as_ref().is_some_and(|thread| thread.thread().id() == me) {
            let due = self.rings_at().min(std::mem::replace(&mut next, Tick::NEVER));
            if due <= self.clock.now() {
                self.set(&mut setting, Tick::NEVER);
                drop(setting);
                next = keeper.keep_time();
                setting = self.setting.lock();
            } else if setting.released && due == Tick::NEVER {
                setting.thread = None;
            } else {
                self.set(&mut setting, due);
                setting = sys::punctually(|| self.reset.wait(setting, self.clock.deadline(due)));
            }
        }
    }
}
