//! The one allocation behind a task that has a handle.
//!
//! A [`Ticket`] is the right to run the task, a [`Receiver`] the right to its outcome, and a bare
//! [`CellRef`] the right to cancel it.
//!
//! # Rules
//!
//! 1. Each `CellRef` owns one reference in the state word. The last to be released frees the cell.
//! 2. `body` belongs to the claimant: the one caller that sets `CLAIMED`.
//! 3. `outcome` belongs to the claimant until it sets `DONE`. From then on it belongs to the
//!    receiver if `HANDLE` was still set, and otherwise stays with the claimant.
//! 4. `waker` belongs to the receiver while `WAKER` is clear, and to the claimant if `WAKER` was
//!    set when it set `DONE`.
//! 5. A `Receiver<T, E>` points to a cell that begins with a `Front<T, E>`.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;
use std::task::{Poll, Waker};

use super::ledger::dispose_for;
use super::state::{AlreadyDone, Cancel};
use super::{Discard, JoinError, Label, Ledger, Owner, Runner, State, TaskOutput, Work, watching};
use crate::failure::{Origin, Patience, Site, TaskInfo};
use crate::role::PoolId;
use crate::sync::{AtomicU32, Ordering, UnsafeCell};

type Outcome<T, E> = Result<T, JoinError<E>>;

pub(super) struct Header {
    pub(super) state: State,
    pool: PoolId,
    timer: TimerSlot,
    site: Site,
    label: Label,
    waker: UnsafeCell<Option<Waker>>,
}

impl Header {
    pub(super) fn info(&self) -> TaskInfo {
        self.label.info(self.site)
    }

    fn origin(&self) -> Origin {
        self.label.origin(self.site)
    }
}

/// Where the timers keep a delayed task. Its address identifies the task.
pub(crate) struct TimerSlot(AtomicU32);

impl TimerSlot {
    const NONE: u32 = u32::MAX;

    #[inline]
    pub(crate) fn new() -> Self {
        Self(AtomicU32::new(Self::NONE))
    }

    /// Relaxed: it is set before the handle is returned, and so before anyone can cancel.
    pub(crate) fn set(&self, index: u32) {
        self.0.store(index, Ordering::Relaxed);
    }

    pub(crate) fn get(&self) -> Option<u32> {
        Some(self.0.load(Ordering::Relaxed)).filter(|&index| index != Self::NONE)
    }
}

/// The part of a cell whose layout does not depend on the closure.
#[repr(C)]
struct Front<T, E> {
    header: Header,
    outcome: UnsafeCell<Option<Outcome<T, E>>>,
}

#[repr(C)]
struct Cell<F, R: TaskOutput<M>, M> {
    front: Front<R::Value, R::Error>,
    body: UnsafeCell<Option<F>>,
}

/// The operations that need the cell's types.
///
/// # Safety
///
/// Only the claimant may call them: `run` or `discard` before `DONE` is set, and `drop_outcome`
/// only if the outcome has stayed with it (rules 2 and 3).
trait Typed {
    unsafe fn run(&self, runner: &mut Runner<'_>);
    unsafe fn discard(&self, discard: &Discard<'_>);
    unsafe fn drop_outcome(&self, ledger: &Ledger, patience: Patience);
}

impl<F: FnOnce() -> R, R: TaskOutput<M>, M> Typed for Cell<F, R, M> {
    unsafe fn run(&self, runner: &mut Runner<'_>) {
        let Header { state, site, label, .. } = &self.front.header;
        // SAFETY: rule 2.
        let body = unsafe { take(&self.body) }.expect("a task is claimed once");
        let outcome =
            watching(state, || runner.attempt(site, label, R::view, || body().into_result()));
        // SAFETY: rule 3.
        unsafe { self.front.write(outcome, runner.ledger) };
    }

    unsafe fn discard(&self, discard: &Discard<'_>) {
        let header = &self.front.header;
        let error = JoinError::new(discard.settle(header.origin()));
        // SAFETY: rule 2.
        discard.ledger.dispose(unsafe { take(&self.body) }, || header.origin());
        // SAFETY: rule 3.
        unsafe { self.front.write(Err(error), discard.ledger) };
    }

    unsafe fn drop_outcome(&self, ledger: &Ledger, patience: Patience) {
        // SAFETY: rule 3.
        let mut outcome = unsafe { take(&self.front.outcome) };
        if let Some(Err(error)) = &mut outcome {
            error.report_unread(patience);
        }
        ledger.dispose(outcome, || self.front.header.origin());
    }
}

impl<T, E> Front<T, E> {
    /// # Safety
    ///
    /// `outcome` must be the caller's under rule 3.
    #[inline]
    unsafe fn write(&self, mut outcome: Outcome<T, E>, ledger: &Ledger) {
        if let Err(error) = &mut outcome
            && !self.header.state.is_being_joined()
        {
            error.await_reader(ledger);
        }
        // SAFETY: the caller's promise. The slot holds `None`, so overwriting it leaks nothing.
        self.outcome.with_mut(|slot| unsafe { slot.write(Some(outcome)) });
    }
}

/// # Safety
///
/// `field` must be the caller's under rules 2 to 4.
#[inline]
unsafe fn take<V>(field: &UnsafeCell<Option<V>>) -> Option<V> {
    // SAFETY: the caller's promise.
    field.with_mut(|value| unsafe { (*value).take() })
}

/// One reference to a cell.
pub(super) struct CellRef(NonNull<dyn Typed>);

// SAFETY: `Ticket::new` requires the closure, value and error to be `Send`, and rules 2 to 4 give
// each of them to one thread at a time. The rest of the header is `Sync`.
unsafe impl Send for CellRef {}
// SAFETY: as above.
unsafe impl Sync for CellRef {}

impl CellRef {
    #[inline]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: rule 1, and `repr(C)` puts the header first.
        unsafe { self.0.cast().as_ref() }
    }

    #[inline]
    fn typed(&self) -> &dyn Typed {
        // SAFETY: rule 1.
        unsafe { self.0.as_ref() }
    }

    /// Returns whether this call kept the task from starting.
    pub(super) fn cancel(&self) -> bool {
        let header = self.header();
        // Found first: once the task is claimed, nothing keeps its pool from ending.
        let Some(owner) = <dyn Owner>::find(header.pool) else { return false };
        match header.state.cancel() {
            Cancel::Claimed => {
                owner.withdraw(&header.timer);
                // SAFETY: `cancel` has just made this call the claimant.
                unsafe { self.discard_claimed(&Discard::of_cancelled(owner.ledger())) };
                return true;
            }
            Cancel::Running => owner.rouse_sleepers(),
            Cancel::TooLate => {}
        }
        false
    }

    /// # Safety
    ///
    /// The caller must be the claimant, and not have settled the task yet.
    unsafe fn discard_claimed(&self, discard: &Discard<'_>) {
        // SAFETY: the caller's promise; `discard` writes the outcome that `publish` needs.
        unsafe {
            self.typed().discard(discard);
            self.publish(discard.ledger, Patience::NoWait);
        }
    }

    /// # Safety
    ///
    /// The caller must be the claimant, have written the outcome, and not have set `DONE`.
    unsafe fn publish(&self, ledger: &Ledger, patience: Patience) {
        let header = self.header();
        let done = header.state.finish();
        if done.wake {
            // SAFETY: rule 4.
            let waker = unsafe { take(&header.waker) };
            ledger.reporter.guard("the waker of", || header.origin(), || waker.map(Waker::wake));
        }
        if done.drop_outcome {
            // SAFETY: rule 3; the handle was gone when `DONE` was set.
            unsafe { self.typed().drop_outcome(ledger, patience) };
        }
    }
}

impl Clone for CellRef {
    fn clone(&self) -> Self {
        self.header().state.retain();
        Self(self.0)
    }
}

impl Drop for CellRef {
    #[inline]
    fn drop(&mut self) {
        if self.header().state.release() {
            // SAFETY: rule 1; the pointer came from `Box::leak`.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
    }
}

/// The right to run a task, unless a cancel gets there first.
pub(crate) struct Ticket(CellRef);

impl Ticket {
    #[inline]
    pub(super) fn new<F, R, M>(
        pool: PoolId,
        site: Site,
        label: Label,
        body: F,
    ) -> (Self, Receiver<R::Value, R::Error>)
    where
        F: FnOnce() -> R + Send + 'static,
        R: TaskOutput<M, Value: Send, Error: Send> + 'static,
        M: 'static,
    {
        let (timer, waker) = (TimerSlot::new(), UnsafeCell::new(None));
        let header = Header { state: State::new(), pool, timer, site, label, waker };
        let front = Front { header, outcome: UnsafeCell::new(None) };
        let cell = Box::new(Cell::<F, R, M> { front, body: UnsafeCell::new(Some(body)) });
        let cell = NonNull::from(Box::leak(cell as Box<dyn Typed>));
        // A new state counts these two references, and this establishes rule 5.
        (Self(CellRef(cell)), Receiver { cell: CellRef(cell), outcome: PhantomData })
    }

    pub(crate) fn timer_slot(&self) -> &TimerSlot {
        &self.0.header().timer
    }

    pub(crate) fn site(&self) -> Site {
        self.0.header().site
    }
}

impl Work for Ticket {
    #[inline]
    fn run(self, _: Site, runner: &mut Runner<'_>) -> Option<Finished> {
        self.0.header().state.claim().then(|| {
            // SAFETY: this call has just become the claimant.
            unsafe { self.0.typed().run(runner) };
            Finished(self.0)
        })
    }

    fn discard(self, _: Site, discard: &Discard<'_>) -> Option<TaskInfo> {
        self.0.header().state.claim().then(|| {
            // SAFETY: this call has just become the claimant.
            unsafe { self.0.discard_claimed(discard) };
            self.0.header().info()
        })
    }

    fn is_withdrawn(&mut self) -> bool {
        self.0.header().state.is_claimed()
    }
}

/// A task that has run, held by its claimant, whose handle has not been told yet.
#[must_use = "the handle waits until this is published"]
pub(crate) struct Finished(CellRef);

impl Finished {
    /// Whether publishing would, as things stand, call no user code.
    #[inline]
    pub(crate) fn is_quiet(&self) -> bool {
        self.0.header().state.is_quiet()
    }

    /// Publishes the outcome if that calls no user code.
    #[inline]
    pub(crate) fn publish_quietly(self) -> Result<(), Self> {
        if !self.0.header().state.finish_quietly() {
            return Err(self);
        }
        // That step released the reference.
        mem::forget(self);
        Ok(())
    }

    pub(crate) fn publish(self, ledger: &Ledger) {
        // SAFETY: only the claimant has a `Finished`, made after it wrote the outcome.
        unsafe { self.0.publish(ledger, Patience::Wait) };
    }
}

/// The right to a task's outcome. Dropping it reports a failure that it has not taken.
pub(super) struct Receiver<T, E> {
    pub(super) cell: CellRef,
    /// Invariant, since the cell was made with exactly these types; `Send` is `CellRef`'s concern.
    outcome: Invariant<(T, E)>,
}

type Invariant<T> = PhantomData<fn(T) -> T>;

impl<T, E> Receiver<T, E> {
    /// Takes the outcome if there is one, and otherwise has `waker` woken when there is.
    ///
    /// # Panics
    ///
    /// If the outcome was taken before.
    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<Outcome<T, E>> {
        match self.leave_waker(waker) {
            Ok(()) => Poll::Pending,
            Err(AlreadyDone) => Poll::Ready(self.try_read().expect(ALREADY_READ)),
        }
    }

    /// Takes the outcome if the task is done.
    #[inline]
    pub(super) fn try_read(&mut self) -> Option<Outcome<T, E>> {
        let mut outcome = self.take_if_done()?.expect(ALREADY_READ);
        if let Err(error) = &mut outcome {
            error.mark_read();
        }
        Some(outcome)
    }

    /// Lets go of a task whose outcome has been read, without the checks of `drop`.
    #[inline]
    pub(super) fn release_after_read(self) {
        let receiver = ManuallyDrop::new(self);
        drop(CellRef(receiver.cell.0));
    }

    #[inline]
    fn take_if_done(&mut self) -> Option<Option<Outcome<T, E>>> {
        // SAFETY: rules 1 and 5.
        let front = unsafe { self.cell.0.cast::<Front<T, E>>().as_ref() };
        // SAFETY: rule 3; only `drop` clears `HANDLE`, and it does not come here if it has.
        front.header.state.is_done().then(|| unsafe { take(&front.outcome) })
    }

    fn leave_waker(&mut self, waker: &Waker) -> Result<(), AlreadyDone> {
        let Header { state, waker: slot, .. } = self.cell.header();
        state.retract_waker()?;
        // SAFETY: rule 4; `WAKER` is clear.
        let kept = unsafe { take(slot) }.filter(|old| old.will_wake(waker));
        let waker = kept.unwrap_or_else(|| waker.clone());
        // SAFETY: rule 4; `WAKER` is still clear.
        slot.with_mut(|slot| unsafe { *slot = Some(waker) });
        // SAFETY: rule 4; the offer was refused, so `WAKER` stays clear.
        state.offer_waker().inspect_err(|_| drop(unsafe { take(slot) }))
    }
}

const ALREADY_READ: &str = "a `Handle` was used after it had given its outcome to `.await`";

impl<T, E> Drop for Receiver<T, E> {
    fn drop(&mut self) {
        if self.cell.header().state.give_up_handle().is_err()
            && let Some(Some(outcome)) = self.take_if_done()
        {
            let Header { pool, label, site, .. } = self.cell.header();
            dispose_for(*pool, outcome, label, site);
        }
    }
}
