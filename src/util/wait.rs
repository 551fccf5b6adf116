//! How a thread waits: it may spin for a moment, and then sleeps.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use super::{Condvar, Deadline, Mutex, Spinner, per_thread, spin};

/// How much later than it was asked to Linux ends a sleep, unless it has other cause to wake.
const TIMER_SLACK: Duration = Duration::from_micros(if cfg!(target_os = "linux") { 50 } else { 0 });
/// A core that has been idle this long is slow to wake, by up to about the next.
const DEEP_SLEEP: Duration = Duration::from_millis(2);
const SLOW_WAKE: Duration = Duration::from_micros(250);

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

    /// As [`park`](Self::park), and is back as soon after the deadline as the system allows. A long
    /// sleep ends in a short one, from which waking is quick.
    pub(crate) fn park_punctually(&self, by: Deadline) -> bool {
        while let Some(left) = by.remaining().filter(|left| !left.is_zero()) {
            let early = if left > DEEP_SLEEP { SLOW_WAKE } else { TIMER_SLACK };
            if self.park(Deadline::after(left.checked_sub(early).unwrap_or(left))) {
                return true;
            }
        }
        self.take_token()
    }

    /// Returns whether it has been unparked, without sleeping.
    pub(crate) fn take_token(&self) -> bool {
        std::mem::take(&mut self.0.lock())
    }

    pub(crate) fn unpark(&self) {
        *self.0.lock() = true;
        if self.1.has_waiters() {
            spin::time_wake(|| self.1.notify_all());
        }
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }
}

per_thread! {
    /// A joiner that stays awake saves its own wake-up, and that of the worker for its next task.
    static SPINNER: Cell<Spinner> = Cell::new(Spinner::saving(3));
    static PARKER: RefCell<Option<Arc<Parker>>> = RefCell::new(None);
}

/// Blocks until `poll` returns true, or else until the deadline. It is given a waker before each
/// sleep.
pub(crate) fn block_on(by: Deadline, poll: &mut dyn FnMut(Option<&Waker>) -> bool) -> bool {
    let mut spinner = SPINNER.with(Cell::get);
    let is_over = spinner.spin(|| poll(None))
        || spinner.sleep(|| sleep_on(by, &mut |waker| poll(Some(waker))));
    SPINNER.with(|learned| learned.set(spinner));
    is_over
}

/// As [`block_on`], without spinning first.
pub(crate) fn sleep_on(by: Deadline, poll: &mut dyn FnMut(&Waker) -> bool) -> bool {
    // Taken, not borrowed: a nested wait must not consume this one's wake-up.
    let parker = PARKER.try_with(RefCell::take).ok().flatten().unwrap_or_default();
    let waker = Waker::from(Arc::clone(&parker));
    let mut is_over = poll(&waker);
    while !is_over && parker.park(by) {
        is_over = poll(&waker);
    }
    let _thread_is_ending = PARKER.try_with(|kept| kept.replace(Some(parker)));
    is_over
}
