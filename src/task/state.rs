//! The state word of a task that lives in a cell. Each method is one transition, and returns what
//! its caller must do next. The cell's access rules rest on these.

use super::{Reader, Stop};
use crate::registry::TaskId;
use crate::util::{AtomicUsize, Ordering};

/// Someone has won the closure, to run it or to drop it. Cleared only for a retry.
const CLAIMED: usize = 1;
/// The task waits for its time or its key, and not in the queue, so it may not run.
const HELD_BACK: usize = 1 << 1;
/// An attempt has failed, and the task was given another.
const RETRIED: usize = 1 << 2;
/// The outcome is written. Set once, by the claimant.
const DONE: usize = 1 << 3;
/// Someone has asked the task to stop.
const CANCEL_ASKED: usize = 1 << 4;
/// The present attempt has outlasted its time limit.
const OVERTIME: usize = 1 << 5;
/// The waker slot is filled, and belongs to whoever sets `DONE`. Frozen from then on.
const WAKER: usize = 1 << 6;
/// The handle still wants the outcome. Frozen once `DONE` is set.
const HANDLE: usize = 1 << 7;
/// There never was a handle.
const DETACHED: usize = 1 << 8;
/// A thread is in a join with no timeout, so the outcome is sure to be read.
const JOINING: usize = 1 << 9;
/// The cell was made with room for a `Meta`.
const HAS_META: usize = 1 << 10;
/// An attempt that has a time limit is under way.
const TIMED: usize = 1 << 11;
/// Someone has taken on the duty to report that attempt's overtime.
const OVERTIME_REPORTED: usize = 1 << 12;
/// The cell's memory is a block from a thread's cache.
const IN_BLOCK: usize = 1 << 13;
/// The cell was made with a `FutureMeta`.
const FUTURE: usize = 1 << 14;
/// A future's driver has set `CLAIMED` and left the claim here, for whoever ends the attempt.
const CLAIMED_IN_PLACE: usize = 1 << 15;
/// An operator has asked the task to stop. It holds for any further attempt too.
const CANCELLED_BY_OPERATOR: usize = 1 << 16;
/// The remaining bits count references to the cell.
const REFERENCE: usize = 1 << 17;

/// What a cell has between its header and its body. Each value is the bits that say so.
#[derive(Clone, Copy)]
#[repr(usize)]
pub(crate) enum Shape {
    Bare = 0,
    Meta = HAS_META,
    Future = HAS_META | FUTURE,
}

/// How far a task has come.
///
/// ```
/// # use {std::time::Duration, steadypool::{Pool, TaskState}};
/// let pool = Pool::new(1);
/// let timer = pool.after(Duration::from_secs(60), || ());
/// assert_eq!(timer.state(), TaskState::Waiting);
/// timer.cancel();
/// assert_eq!(timer.state(), TaskState::Finished);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskState {
    /// It waits for its time, its key, a worker or its next attempt.
    Waiting,
    /// A worker is running it, or its future has been polled.
    Running,
    /// It has been asked to stop, and has not stopped yet.
    Cancelling,
    /// It has an outcome, and joining will not block.
    Finished,
}

/// Which tasks a claim takes, among those that no one has claimed. Each value is the bit that stops
/// it.
#[derive(Clone, Copy)]
#[repr(usize)]
pub(crate) enum Claim {
    /// One that may run now.
    Ready = HELD_BACK,
    /// One that has had no attempt, wherever it waits.
    Unstarted = RETRIED,
    Any = 0,
}

#[derive(Debug)]
pub(crate) struct State(AtomicUsize);

impl State {
    /// With one reference for the pool, and one for the handle if there is one.
    #[inline]
    pub(super) fn new(has_handle: bool, shape: Shape, is_in_block: bool) -> Self {
        let holders = if has_handle { HANDLE | (2 * REFERENCE) } else { DETACHED | REFERENCE };
        let shape = shape as usize | (usize::from(is_in_block) * IN_BLOCK);
        Self(AtomicUsize::new(holders | shape))
    }

    /// Relaxed: it never changes.
    #[inline]
    pub(super) fn has_meta(&self) -> bool {
        self.0.load(Ordering::Relaxed) & HAS_META != 0
    }

    /// Relaxed: it never changes.
    #[inline]
    pub(super) fn is_future(&self) -> bool {
        cfg!(feature = "tokio") && self.0.load(Ordering::Relaxed) & FUTURE != 0
    }

    #[inline]
    pub(super) fn is_in_block(&self) -> bool {
        self.load() & IN_BLOCK != 0
    }

    #[inline]
    pub(crate) fn id(&self) -> TaskId {
        std::ptr::from_ref(self).addr()
    }

    /// Keeps the task from running. For a new task, which no other thread knows of yet.
    pub(crate) fn hold_back(&self) {
        self.0.store(self.0.load(Ordering::Relaxed) | HELD_BACK, Ordering::Relaxed);
    }

    /// Lets the task run, just before it is queued.
    pub(crate) fn make_ready(&self) {
        // Release: a joiner may claim the task without going through the queue.
        self.0.fetch_and(!HELD_BACK, Ordering::Release);
    }

    /// Returns whether the caller is now the claimant.
    #[inline]
    pub(super) fn claim(&self, which: Claim) -> bool {
        // Acquire: receives the closure from an earlier claimant's `unclaim`.
        let claim = |state| (state & (CLAIMED | which as usize) == 0).then_some(state | CLAIMED);
        self.0.try_update(Ordering::Acquire, Ordering::Relaxed, claim).is_ok()
    }

    /// Claims a future that is ready, for no one in particular. Returns whether that worked.
    #[inline]
    pub(crate) fn claim_in_place(&self) -> bool {
        // Acquire as for a claim. `take_claim` reads from this step, and so from what it has read.
        let claim =
            |it| (it & (CLAIMED | HELD_BACK) == 0).then_some(it | CLAIMED | CLAIMED_IN_PLACE);
        self.0.try_update(Ordering::Acquire, Ordering::Relaxed, claim).is_ok()
    }

    /// Returns whether the caller is now the claimant, and so has been given one more reference.
    #[inline]
    pub(super) fn take_claim(&self) -> bool {
        let take = |it| (it & CLAIMED_IN_PLACE != 0).then(|| it - CLAIMED_IN_PLACE + REFERENCE);
        self.0.try_update(Ordering::Acquire, Ordering::Relaxed, take).is_ok()
    }

    #[inline]
    pub(crate) fn is_claimed_in_place(&self) -> bool {
        self.load() & CLAIMED_IN_PLACE != 0
    }

    /// Release: hands the closure to the next claimant.
    pub(super) fn unclaim(&self) {
        let unclaim = |state| (state & !CLAIMED) | HELD_BACK | RETRIED;
        self.0.update(Ordering::Release, Ordering::Relaxed, unclaim);
    }

    /// Relaxed, here and in `stop_timing`: these bits publish nothing but themselves.
    pub(crate) fn start_timing(&self) {
        self.0.fetch_or(TIMED, Ordering::Relaxed);
    }

    /// Asks the attempt to stop. Returns false if it has ended.
    pub(crate) fn set_overtime(&self) -> bool {
        self.add_if(TIMED, OVERTIME)
    }

    /// Returns whether the attempt still runs past its limit. The caller must then report that.
    pub(crate) fn take_on_overtime_report(&self) -> bool {
        self.add_if(OVERTIME, OVERTIME_REPORTED)
    }

    /// If the attempt has outlasted its limit, returns whether that was reported.
    pub(super) fn stop_timing(&self) -> Option<bool> {
        let before = self.0.fetch_and(!(TIMED | OVERTIME | OVERTIME_REPORTED), Ordering::Relaxed);
        (before & OVERTIME != 0).then_some(before & OVERTIME_REPORTED != 0)
    }

    fn add_if(&self, condition: usize, bit: usize) -> bool {
        let add = |state| (state & condition != 0).then_some(state | bit);
        // Release: as for a cancel.
        self.0.try_update(Ordering::Release, Ordering::Relaxed, add).is_ok()
    }

    /// Returns whether the caller is now the claimant, and so has been given one more reference.
    pub(super) fn cancel(&self) -> bool {
        let claim = |state| if state & CLAIMED == 0 { CLAIMED + REFERENCE } else { 0 };
        // Acquire as for a claim. Release: a task that sees the request sees what came before it.
        let cancel = |state| (state | CANCEL_ASKED) + claim(state);
        claim(self.0.update(Ordering::AcqRel, Ordering::Relaxed, cancel)) != 0
    }

    /// Returns false if the task has ended. Release: as for a cancel.
    #[cfg(all(feature = "control", unix))]
    pub(crate) fn cancel_for_operator(&self) -> bool {
        self.unless_done(|state| state | CANCELLED_BY_OPERATOR)
    }

    #[inline]
    pub(crate) fn is_cancelled_by_operator(&self) -> bool {
        self.load() & CANCELLED_BY_OPERATOR != 0
    }

    /// Sets `DONE` and gives up the caller's reference in one step, if nothing else is left to do.
    /// The handle's reference then keeps the cell alive.
    #[inline]
    pub(super) fn finish_quietly(&self) -> bool {
        // Release: publishes the outcome, and ends the caller's use of the cell.
        let finish = |state| {
            (state & (HANDLE | WAKER | RETRIED) == HANDLE).then(|| (state | DONE) - REFERENCE)
        };
        self.0.try_update(Ordering::Release, Ordering::Relaxed, finish).is_ok()
    }

    /// Returns whether there is a waker to wake, and whether the outcome is left to be dropped.
    #[inline]
    pub(super) fn finish(&self) -> (bool, bool) {
        // Release publishes the outcome; Acquire receives the waker. SeqCst: it serves as the fence
        // before the pool looks for helpers to wake.
        let before = self.0.fetch_or(DONE, Ordering::SeqCst);
        (before & WAKER != 0, before & HANDLE == 0)
    }

    /// Hands the filled waker slot to the finisher. This and the next two fail once the task is
    /// done.
    #[inline]
    pub(super) fn offer_waker(&self) -> bool {
        self.unless_done(|state| state | WAKER)
    }

    /// Makes the waker slot the handle's.
    #[inline]
    pub(super) fn retract_waker(&self) -> bool {
        self.load() & (WAKER | DONE) == 0 || self.unless_done(|state| state & !WAKER)
    }

    /// Leaves the outcome to the finisher, and makes the waker slot the handle's. The handle's
    /// reference remains to be released.
    #[inline]
    pub(super) fn give_up_handle(&self) -> bool {
        self.unless_done(|state| state & !(HANDLE | WAKER))
    }

    pub(crate) fn promise_to_join(&self) {
        // Relaxed: a finisher that misses this only keeps watch over a failure for longer.
        self.0.fetch_or(JOINING, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn retain(&self) {
        // Relaxed: the caller's own reference keeps the cell alive.
        if self.0.fetch_add(REFERENCE, Ordering::Relaxed) > usize::MAX / 8 * 7 {
            // That is 28,672 tokens even on a 32-bit target. Wrapping round would free a live
            // cell.
            std::process::abort();
        }
    }

    /// Gives up a reference, and returns whether it was the last.
    #[inline]
    pub(super) fn release(&self) -> bool {
        // A sole reference cannot be copied meanwhile, so it needs no write. Acquire and Release:
        // every other holder's use of the cell comes before it is freed.
        self.load() / REFERENCE == 1
            || self.0.fetch_sub(REFERENCE, Ordering::AcqRel) / REFERENCE == 1
    }

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.load() & DONE != 0
    }

    /// Whether the outcome is written, and belongs to the handle.
    #[inline]
    pub(super) fn is_done_for_handle(&self) -> bool {
        self.load() & (DONE | HANDLE) == DONE | HANDLE
    }

    /// Whether finishing needs no waker called, no outcome dropped and no retries forgotten.
    #[inline]
    pub(super) fn is_quiet(&self) -> bool {
        self.load() & (HANDLE | WAKER | RETRIED) == HANDLE
    }

    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        self.load() & (CLAIMED | HELD_BACK) == 0
    }

    #[inline]
    pub(super) fn stop(&self) -> Option<Stop> {
        let state = self.load();
        let limit = (state & OVERTIME != 0).then_some(Stop::TimeLimit);
        (state & CANCEL_ASKED != 0).then_some(Stop::Cancel).or(limit)
    }

    #[inline]
    pub(crate) fn is_claimed(&self) -> bool {
        self.load() & CLAIMED != 0
    }

    #[inline]
    pub(crate) fn is_retried(&self) -> bool {
        self.load() & RETRIED != 0
    }

    /// Whether no attempt has begun, and the task is not being settled.
    pub(crate) fn is_unstarted(&self) -> bool {
        self.load() & (CLAIMED | RETRIED) == 0
    }

    #[inline]
    pub(super) fn reader(&self) -> Reader {
        match self.load() {
            state if state & DETACHED != 0 => Reader::Nobody,
            state if state & JOINING != 0 => Reader::Joiner,
            _ => Reader::Handle,
        }
    }

    #[inline]
    pub(crate) fn cancel_asked(&self) -> bool {
        self.load() & CANCEL_ASKED != 0
    }

    pub(crate) fn progress(&self) -> TaskState {
        match self.load() {
            state if state & DONE != 0 => TaskState::Finished,
            state if state & (CANCEL_ASKED | OVERTIME) != 0 => TaskState::Cancelling,
            state if state & CLAIMED != 0 => TaskState::Running,
            _ => TaskState::Waiting,
        }
    }

    /// Acquire: whoever sees `DONE` may go on to read the outcome.
    #[inline]
    fn load(&self) -> usize {
        self.0.load(Ordering::Acquire)
    }

    /// Release hands over the waker slot; Acquire is as for `load`.
    #[inline]
    fn unless_done(&self, change: impl Fn(usize) -> usize) -> bool {
        let update = |state| (state & DONE == 0).then(|| change(state));
        self.0.try_update(Ordering::AcqRel, Ordering::Acquire, update).is_ok()
    }
}
