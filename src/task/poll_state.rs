//! What the cell of a future holds beyond that of a closure.
//!
//! The future itself lives in a task of the user's runtime, inside its *driver*. The cell has only
//! room for the outcome, so the pool can settle a future whether or not the runtime ever runs.

use std::task::Waker;

use super::{MaybeMeta, Meta, Shape, Stop};
use crate::util::{AtomicU32, Mutex, Ordering};

/// The first stop that the present attempt has been told of, as an index into `STOPS`.
const STOP_SEEN: u32 = 0b111;
/// A future is in no scope, so it has no parent to be stopped by.
const STOPS: [Option<Stop>; 5] =
    [None, Some(Stop::Cancel), Some(Stop::TimeLimit), Some(Stop::Operator), Some(Stop::Shutdown)];
/// Someone wants to know where the future waits.
const TRACE_ASKED: u32 = 1 << 3;
/// The future awaits the end of its own pool.
const CLOSING_POOL: u32 = 1 << 4;
/// The remaining bits count the calls of `cancelled` that are being awaited.
const LISTENER: u32 = 1 << 5;

#[repr(C)]
pub(crate) struct FutureMeta {
    pub(super) meta: Meta,
    pub(super) polls: PollState,
}

impl MaybeMeta for FutureMeta {
    const SHAPE: Shape = Shape::Future;

    #[inline]
    fn get(&self) -> &Meta {
        &self.meta
    }
}

#[derive(Default)]
pub(crate) struct PollState {
    /// The driver stores its waker and then looks at the task. Others change the task and then look
    /// here. The lock puts one of the two first.
    ///
    /// It stays once the driver has ended. So the runtime's task is freed with the cell, most often
    /// by the thread that made both, which is much cheaper than by another.
    driver: Mutex<Option<Waker>>,
    /// Relaxed: only the driver acts on these, and it is woken after any change that is news to it.
    flags: AtomicU32,
    /// Where the pool's list of futures has this one. Relaxed: it is used under that list's lock.
    pub(crate) position: AtomicU32,
}

impl PollState {
    #[inline]
    pub(crate) fn set_driver(&self, waker: Waker) {
        *self.driver.lock() = Some(waker);
    }

    pub(crate) fn wake_driver(&self) {
        let waker = self.driver.lock().clone();
        waker.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn note_stop_seen(&self, stop: Stop) {
        let seen = STOPS.iter().position(|&it| it == Some(stop)).unwrap_or(0) as u32;
        let first = |flags| (flags & STOP_SEEN == 0).then_some(flags | seen);
        _ = self.flags.try_update(Ordering::Relaxed, Ordering::Relaxed, first);
    }

    #[inline]
    pub(super) fn stop_seen(&self) -> Option<Stop> {
        STOPS[(self.flags() & STOP_SEEN) as usize]
    }

    /// Comes between two attempts.
    pub(crate) fn forget_stops(&self) {
        self.flags.fetch_and(!STOP_SEEN, Ordering::Relaxed);
    }

    /// Whether the future has heard of a stop, or is waiting to.
    pub(crate) fn heeds_stops(&self) -> bool {
        self.flags() & !(TRACE_ASKED | CLOSING_POOL) != 0
    }

    pub(crate) fn note_closing_pool(&self) {
        self.flags.fetch_or(CLOSING_POOL, Ordering::Relaxed);
    }

    pub(super) fn is_closing_pool(&self) -> bool {
        self.flags() & CLOSING_POOL != 0
    }

    pub(crate) fn add_listener(&self) {
        self.flags.fetch_add(LISTENER, Ordering::Relaxed);
    }

    pub(crate) fn remove_listener(&self) {
        self.flags.fetch_sub(LISTENER, Ordering::Relaxed);
    }

    pub(crate) fn ask_for_trace(&self) {
        self.flags.fetch_or(TRACE_ASKED, Ordering::Relaxed);
        self.wake_driver();
    }

    #[inline]
    pub(crate) fn is_trace_asked(&self) -> bool {
        self.flags() & TRACE_ASKED != 0
    }

    #[inline]
    pub(crate) fn take_trace_request(&self) -> bool {
        self.is_trace_asked() && self.flags.fetch_and(!TRACE_ASKED, Ordering::Relaxed) != 0
    }

    #[inline]
    fn flags(&self) -> u32 {
        self.flags.load(Ordering::Relaxed)
    }
}
