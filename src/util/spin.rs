//! When a thread that must wait spins rather than sleeps.
//!
//! A spin pays only if it is shorter than a wake-up costs, so each thread keeps an account of what
//! its spins have saved and wasted. Nothing here yields: on a busy machine that gives away a whole
//! time slice.

use std::cell::Cell;
use std::hint;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use super::{LOOM, per_thread};

/// In nanoseconds.
const WAKE_COSTS: std::ops::RangeInclusive<u32> = 1_000..=8_000;
/// The longest spin, in wake-ups. It outlasts the waking of the thread that is waited for, without
/// which two threads that wait for each other could never both be awake.
const LONG_SPIN: u32 = 10;
/// Each short sleep earns this part of a wake-up, so that a long spin is tried now and then.
const ALLOWANCE: u32 = 16;

const HEAD_START: Duration = Duration::from_micros(4);
const SHORTEST_BACK_OFF: Duration = Duration::from_nanos(250);
const LONGEST_BACK_OFF: Duration = Duration::from_micros(32);
/// Any longer, and it sleeps: the thread that it makes way for may be waiting for this very core.
const LONGEST_PAUSE: Duration = Duration::from_micros(4);
const LOST_AGAIN_WITHIN: Duration = Duration::from_micros(2);
const POLLS_PER_CLOCK_READ: u32 = 8;

/// About the median time that waking a thread has lately taken, in nanoseconds. Relaxed: any recent
/// value will do.
static WAKE_COST: AtomicU32 = AtomicU32::new(*WAKE_COSTS.end() / 2);

/// Runs `wake`, which wakes a sleeping thread, and learns from how long that takes.
pub(super) fn time_wake(wake: impl FnOnce()) {
    let began = Instant::now();
    wake();
    let cost = WAKE_COST.load(Ordering::Relaxed);
    let cost = if began.elapsed() > wake_cost() { cost + cost / 32 } else { cost - cost / 32 };
    WAKE_COST.store(cost.clamp(*WAKE_COSTS.start(), *WAKE_COSTS.end()), Ordering::Relaxed);
}

fn wake_cost() -> Duration {
    Duration::from_nanos(WAKE_COST.load(Ordering::Relaxed).into())
}

/// A thread's account of its spins.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spinner {
    /// How many wake-ups a successful spin saves.
    saves: u32,
    credit: Duration,
    /// Its last wait was short, so a spin has a chance.
    is_hopeful: bool,
}

impl Spinner {
    pub(crate) const fn saving(wake_ups: u32) -> Self {
        Self { saves: wake_ups, credit: Duration::ZERO, is_hopeful: false }
    }

    /// Polls until that returns true, or else until it is time to sleep.
    #[inline]
    pub(crate) fn spin(&mut self, mut poll: impl FnMut() -> bool) -> bool {
        if !self.is_hopeful {
            return false;
        }
        let (cost, mut began, mut spent) = (wake_cost(), None, Duration::ZERO);
        let (worth, long) = (cost * self.saves, cost * LONG_SPIN);
        let limit = if self.credit >= long { long } else { worth / 3 };
        while spent < limit {
            for _ in 0..POLLS_PER_CLOCK_READ {
                if poll() {
                    self.credit = (self.credit + worth).saturating_sub(spent).min(4 * long);
                    return true;
                }
                hint::spin_loop();
            }
            spent = began.get_or_insert_with(Instant::now).elapsed();
        }
        if limit == long {
            self.credit = self.credit.saturating_sub(long);
        }
        false
    }

    /// Gives a thread that is producing fast a head start. A consumer on its heels takes each cache
    /// line from it as it writes, which slows both.
    pub(crate) fn let_producer_lead(&self, streak: u32) {
        if self.is_hopeful && streak > 1 {
            pause(Instant::now(), HEAD_START);
        }
    }

    /// The last sleep was ended by a timer, which no spin would have hastened.
    pub(crate) fn lose_hope(&mut self) {
        self.is_hopeful = false;
    }

    /// Runs `sleep`, and learns from how long it takes.
    pub(crate) fn sleep<T>(&mut self, sleep: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let woken_by = sleep();
        let cost = wake_cost();
        self.is_hopeful = began.elapsed() < 2 * LONG_SPIN * cost && !LOOM;
        if self.is_hopeful {
            self.credit += cost * self.saves / ALLOWANCE;
        }
        woken_by
    }
}

per_thread! {
    /// When this thread last finished backing off, and for how long it had.
    static LAST_BACK_OFF: Cell<Option<(Instant, Duration)>> = Cell::new(None);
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
    if span > LONGEST_PAUSE {
        std::thread::sleep(span);
    }
    loop {
        let now = Instant::now();
        if now >= began + span {
            return now;
        }
        hint::spin_loop();
    }
}
