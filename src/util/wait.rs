//! How a thread waits: it spins only while spinning has lately paid, and otherwise sleeps.

use std::cell::{Cell, RefCell};
use std::hint;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use super::{Condvar, Deadline, LOOM, Mutex, per_thread, thread};

/// About twice the cost of being put to sleep and woken again.
const LONGEST_SPIN: Duration = Duration::from_micros(30);
/// A sleep that is over this soon, wake-up included, is one that spinning would have saved.
const SHORT_SLEEP: Duration = Duration::from_micros(60);
/// After this long, the awaited thread may be waiting for this very core.
const YIELD_AFTER: Duration = Duration::from_micros(2);
const HEAD_START: Duration = Duration::from_micros(4);
const SHORTEST_BACK_OFF: Duration = Duration::from_nanos(250);
const LONGEST_BACK_OFF: Duration = Duration::from_micros(32);
const LOST_AGAIN_WITHIN: Duration = Duration::from_micros(2);
const POLLS_PER_CLOCK_READ: u32 = 16;

/// A thread's memory of whether spinning pays.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spinner {
    budget: Duration,
}

impl Spinner {
    pub(crate) const NEW: Self = Self { budget: Duration::ZERO };

    /// Polls until there is a result or the budget is spent.
    #[inline]
    pub(crate) fn spin<T>(self, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
        if self.budget.is_zero() {
            return None;
        }
        let mut began = None;
        loop {
            for _ in 0..POLLS_PER_CLOCK_READ {
                if let Some(found) = poll() {
                    return Some(found);
                }
                hint::spin_loop();
            }
            match began.get_or_insert_with(Instant::now).elapsed() {
                spent if spent >= self.budget => return None,
                spent if spent >= YIELD_AFTER => thread::yield_now(),
                _ => {}
            }
        }
    }

    /// Gives a thread that is producing fast a head start. A consumer on its heels takes each cache
    /// line from it as it writes, which slows both.
    pub(crate) fn let_producer_lead(self) {
        if !self.budget.is_zero() {
            pause(Instant::now(), HEAD_START);
        }
    }

    /// Runs `sleep`, and learns from how long it takes.
    pub(crate) fn sleep<T>(&mut self, sleep: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let woken_by = sleep();
        let was_short = began.elapsed() < SHORT_SLEEP && !LOOM;
        self.budget = if was_short { LONGEST_SPIN } else { self.budget / 8 };
        woken_by
    }
}

/// Keeps the loser of a race off the contested cache line, for longer each time that it loses again
/// straight away. Taking turns in runs is many times faster than passing the line to and fro.
#[cold]
pub(crate) fn back_off() {
    if LOOM {
        return;
    }
    let now = Instant::now();
    let span = match LAST_BACK_OFF.with(Cell::get) {
        Some((ended, span)) if now < ended + LOST_AGAIN_WITHIN => LONGEST_BACK_OFF.min(span * 2),
        _ => SHORTEST_BACK_OFF,
    };
    LAST_BACK_OFF.with(|last| last.set(Some((pause(now, span), span))));
}

/// Does nothing for `span` from `began`, and returns the time.
fn pause(began: Instant, span: Duration) -> Instant {
    loop {
        if span > YIELD_AFTER {
            thread::yield_now();
        }
        let now = Instant::now();
        if now >= began + span {
            return now;
        }
        hint::spin_loop();
    }
}

/// Puts one thread to sleep until it is woken. User code can consume the token of `thread::park`,
/// so that is no substitute.
#[derive(Debug, Default)]
pub(crate) struct Parker(Mutex<bool>, Condvar);

impl Parker {
    /// Returns false only if the deadline has passed.
    pub(crate) fn park(&self, by: Deadline) -> bool {
        loop {
            let until = by.min(super::chores::attend());
            let is_woken = std::mem::take(&mut *self.1.wait_for(self.0.lock(), until, |it| *it));
            if is_woken || until == by {
                return is_woken;
            }
        }
    }

    pub(crate) fn unpark(&self) {
        *self.0.lock() = true;
        self.1.notify_all();
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }
}

per_thread! {
    /// When this thread last finished backing off, and for how long it had.
    static LAST_BACK_OFF: Cell<Option<(Instant, Duration)>> = Cell::new(None);
    static SPINNER: Cell<Spinner> = Cell::new(Spinner::NEW);
    static PARKER: RefCell<Option<Arc<Parker>>> = RefCell::new(None);
}

/// Blocks until `poll` has a result or the deadline passes. It is given a waker before each sleep.
pub(crate) fn block_on<T>(
    by: Deadline,
    mut poll: impl FnMut(Option<&Waker>) -> Option<T>,
) -> Option<T> {
    let mut spinner = SPINNER.with(Cell::get);
    if let Some(found) = spinner.spin(|| poll(None)) {
        return Some(found);
    }
    let found = spinner.sleep(|| sleep_on(by, |waker| poll(Some(waker))));
    SPINNER.with(|learned| learned.set(spinner));
    found
}

/// As [`block_on`], without spinning first.
pub(crate) fn sleep_on<T>(by: Deadline, mut poll: impl FnMut(&Waker) -> Option<T>) -> Option<T> {
    // Taken, not borrowed: a nested wait must not consume this one's wake-up.
    let parker = PARKER.try_with(RefCell::take).ok().flatten().unwrap_or_default();
    let waker = Waker::from(Arc::clone(&parker));
    let mut found = poll(&waker);
    while found.is_none() && parker.park(by) {
        found = poll(&waker);
    }
    let _thread_is_ending = PARKER.try_with(|kept| kept.replace(Some(parker)));
    found
}
