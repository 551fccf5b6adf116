//! The clock thread. It runs no code of the user's but wakers, so nothing that is stuck can hold it
//! up.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::{Clock, Tick};
use crate::util::{
    AtomicBool, AtomicU64, Condvar, KernelTimer, Mutex, Ordering, Scheduling, chores, spawn_named,
    unwind,
};

pub(crate) trait Timekeeper: Send + Sync {
    /// Does whatever is due, and returns when something next will be.
    fn keep_time(&self) -> Tick;
}

thread_local!(static IS_CLOCK_THREAD: Cell<bool> = const { Cell::new(false) });

pub(crate) fn on_clock_thread() -> bool {
    IS_CLOCK_THREAD.get()
}

type Call = Box<dyn FnOnce() + Send>;

thread_local! {
    /// While a worker stands in for the clock thread, the calls that it leaves to that.
    static LEFT: RefCell<Option<Vec<Call>>> = const { RefCell::new(None) };
}

/// Makes a call for which no thread can be had. A worker that counts as parked must not block, so
/// it leaves that to the clock thread.
pub(super) fn call_without_a_thread(call: Call) {
    let mut call = Some(call);
    _ = LEFT.try_with(|left| left.borrow_mut().as_mut().map(|left| left.extend(call.take())));
    call.into_iter().for_each(|call| call());
}

/// Calls a [`Timekeeper`] back on time, from a thread that starts at first need.
pub(crate) struct Alarm {
    pub(crate) clock: Clock,
    /// That of the thread which built the pool, for each of the pool's own to take.
    pub(crate) scheduling: Scheduling,
    thread_name: String,
    on_refusal: OnceLock<Box<dyn Fn(String) + Send + Sync>>,
    /// Mirrors `Setting::refusal`. Relaxed: whoever acts on it takes the lock.
    is_refused: AtomicBool,
    keeper: OnceLock<Weak<dyn Timekeeper>>,
    /// Written under the lock. Relaxed: a stale, early time is that of a call which the timekeeper
    /// has yet to finish, and the lock on whatever is due makes that call see the reader's
    /// addition.
    rings_at: AtomicU64,
    /// Likewise, for the pool's timers alone. Unlike the other, it can be put off.
    timers_at: AtomicU64,
    setting: Mutex<Setting>,
    reset: Condvar,
}

#[derive(Default)]
struct Setting {
    thread: Option<JoinHandle<()>>,
    /// What the thread is sleeping on, unless it is awake or waits for `Alarm::reset`.
    sleeps_on: Option<Arc<KernelTimer>>,
    /// The pool is gone, so the thread ends as soon as nothing is pending.
    released: bool,
    /// Why there is no thread although one is wanted, and whether that has been reported.
    refusal: Option<(String, bool)>,
    /// What a worker has left for the thread to call.
    calls: Vec<Call>,
    /// A chore will try again for one.
    has_chore: bool,
}

impl Alarm {
    pub(crate) fn new(clock: Clock, pool_name: &str) -> Arc<Self> {
        let (keeper, setting, reset, on_refusal, is_refused) = Default::default();
        let scheduling = Scheduling::current();
        let (thread_name, rings_at) = (format!("{pool_name}-clock"), AtomicU64::new(Tick::NEVER.0));
        Arc::new(Self {
            clock,
            scheduling,
            thread_name,
            on_refusal,
            is_refused,
            keeper,
            rings_at,
            timers_at: AtomicU64::new(Tick::NEVER.0),
            setting,
            reset,
        })
    }

    /// Sets whom to call. A manual clock calls `keeper` whenever it moves, and needs no thread.
    pub(crate) fn connect(&self, keeper: Weak<dyn Timekeeper>) {
        if let Clock::Manual(clock) = &self.clock {
            clock.add_follower(keeper.clone());
        }
        self.keeper.get_or_init(|| keeper);
    }

    /// Has the timekeeper called no later than `tick`. Fails if no thread can be had for that,
    /// and then calls it as soon as one can.
    #[inline]
    pub(crate) fn ring_by(self: &Arc<Self>, tick: Tick) -> io::Result<()> {
        if self.clock.is_manual() || tick >= self.rings_at() {
            return Ok(());
        }
        self.change(|setting| self.set(setting, tick.min(self.rings_at())))
    }

    /// Lets a worker do some of the clock thread's `work`, under the same rules. It must not
    /// unwind.
    pub(crate) fn stand_in(self: &Arc<Self>, work: impl FnOnce()) {
        IS_CLOCK_THREAD.set(true);
        LEFT.set(Some(Vec::new()));
        work();
        IS_CLOCK_THREAD.set(false);
        if let Some(calls) = LEFT.take().filter(|calls| !calls.is_empty()) {
            self.setting.lock().calls.extend(calls);
            let _tried_again_by_a_chore = self.ring_by(Tick(0));
        }
    }

    /// When it will ring for the timers.
    #[inline]
    pub(crate) fn timers_at(&self) -> Tick {
        Tick(self.timers_at.load(Ordering::Relaxed))
    }

    /// Moves that to `tick`, be it sooner or later. The caller has locked the timers. It fails as
    /// [`ring_by`](Self::ring_by) does.
    pub(crate) fn ring_for_timers(self: &Arc<Self>, tick: Tick) -> io::Result<()> {
        if self.clock.is_manual() || tick == self.timers_at() {
            return Ok(());
        }
        self.change(|_| self.timers_at.store(tick.0, Ordering::Relaxed))
    }

    fn change(self: &Arc<Self>, change: impl FnOnce(&mut Setting)) -> io::Result<()> {
        // Declared before the lock, since it may come to hold the last reference to the pool.
        let pool;
        let mut setting = self.setting.lock();
        if setting.thread.is_none() {
            pool = self.keeper.get().and_then(Weak::upgrade).ok_or(io::ErrorKind::NotFound)?;
            let (alarm, keeper) = (Arc::clone(self), Arc::clone(&pool));
            let spawned = spawn_named(&self.thread_name, Box::new(move || alarm.run(&*keeper)));
            setting.thread = Some(spawned.inspect_err(|it| self.note_refusal(&mut setting, it))?);
            if self.end_refusal(&mut setting) {
                self.set(&mut setting, Tick(0));
            }
        }
        let before = self.due();
        change(&mut setting);
        if self.due() != before {
            self.follow(&setting, before);
        }
        Ok(())
    }

    /// Has the thread follow a change from the time `before`.
    fn follow(&self, setting: &Setting, before: Tick) {
        match &setting.sleeps_on {
            Some(timer) => timer.set(self.delay_until(self.due())),
            None if self.due() < before => self.reset.notify_all(),
            None => {}
        }
    }

    fn delay_until(&self, tick: Tick) -> Option<Duration> {
        (tick != Tick::NEVER).then(|| tick.since(self.clock.now()))
    }

    fn due(&self) -> Tick {
        self.rings_at().min(self.timers_at())
    }

    fn note_refusal(self: &Arc<Self>, setting: &mut Setting, error: &io::Error) {
        setting.refusal.get_or_insert_with(|| (error.to_string(), false));
        self.is_refused.store(true, Ordering::Relaxed);
        if !std::mem::replace(&mut setting.has_chore, true) {
            let alarm = Arc::downgrade(self);
            chores::add(move || {
                let Some(alarm) = alarm.upgrade() else { return };
                alarm.setting.lock().has_chore = false;
                alarm.try_again();
            });
        }
    }

    /// Returns whether there was one.
    fn end_refusal(&self, setting: &mut Setting) -> bool {
        self.is_refused.store(false, Ordering::Relaxed);
        setting.refusal.take().is_some()
    }

    /// Whether the thread is wanted, and the system has refused it.
    #[inline]
    pub(crate) fn is_refused(&self) -> bool {
        self.is_refused.load(Ordering::Relaxed)
    }

    /// Tries for a thread that was refused, and returns why if there still is none.
    pub(crate) fn try_again(self: &Arc<Self>) -> Option<io::Error> {
        self.is_refused().then(|| self.ring_by(Tick(0)).err())?
    }

    /// Sets whom [`report_refusal`](Self::report_refusal) tells.
    pub(crate) fn on_refusal(&self, report: impl Fn(String) + Send + Sync + 'static) {
        self.on_refusal.get_or_init(|| Box::new(report));
    }

    /// Reports once each spell without a thread. The caller holds no lock.
    pub(crate) fn report_refusal(&self) {
        let is_news = |(why, was_reported): &mut (String, bool)| {
            (!std::mem::replace(was_reported, true)).then(|| why.clone())
        };
        let news = self.setting.lock().refusal.as_mut().and_then(is_news);
        if let Some((why, report)) = news.zip(self.on_refusal.get()) {
            report(why);
        }
    }

    /// Lets the thread end once nothing is pending. A later `ring_by` starts another.
    pub(crate) fn release(&self) {
        let mut setting = self.setting.lock();
        setting.released = true;
        if setting.thread.is_some() {
            // The time it is set for may belong to a timer that no longer exists.
            self.set(&mut setting, Tick(0));
            self.follow(&setting, Tick::NEVER);
        }
    }

    /// Ends the thread now, whatever is pending, and waits for it.
    pub(crate) fn stop(&self) {
        let mut setting = self.setting.lock();
        setting.released = true;
        self.clear(&mut setting);
        setting.sleeps_on.take().inspect(|timer| timer.set(Some(Duration::ZERO)));
        self.end_refusal(&mut setting);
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

    fn clear(&self, setting: &mut Setting) {
        self.set(setting, Tick::NEVER);
        self.timers_at.store(Tick::NEVER.0, Ordering::Relaxed);
    }

    fn run(&self, keeper: &dyn Timekeeper) {
        IS_CLOCK_THREAD.set(true);
        self.scheduling.adopt();
        let (me, mut timer) = (thread::current().id(), KernelTimer::new().map(Arc::new));
        let mut setting = self.setting.lock();
        let is_mine = |it: &Setting| it.thread.as_ref().is_some_and(|it| it.thread().id() == me);
        while is_mine(&setting) {
            let due = self.due();
            if due <= self.clock.now() {
                self.clear(&mut setting);
                let calls = std::mem::take(&mut setting.calls);
                drop(setting);
                calls.into_iter().for_each(|call| _ = unwind::contain(call));
                let next = keeper.keep_time();
                setting = self.setting.lock();
                if is_mine(&setting) {
                    self.set(&mut setting, next.min(self.rings_at()));
                }
            } else if setting.released && due == Tick::NEVER {
                setting.thread = None;
            } else if let Some(own) = timer.take() {
                own.set(self.delay_until(due));
                setting.sleeps_on = Some(Arc::clone(&own));
                drop(setting);
                let works = own.wait();
                setting = self.setting.lock();
                setting.sleeps_on.take_if(|it| Arc::ptr_eq(it, &own));
                timer = works.then_some(own);
            } else {
                setting = self.reset.wait(setting, self.clock.deadline(due));
            }
        }
    }
}
