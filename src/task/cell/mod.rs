//! The one allocation behind a task that has a handle or options.
//!
//! A [`Ticket`] is a reference to it, with which the task can be run or settled if no one else has
//! claimed it. A [`Receiver`] is the right to its outcome.
//!
//! # Rules
//!
//! 1. Each `Ticket` owns one reference in the state word. The last to be released frees the cell.
//! 2. `stage` holds the body while `CLAIMED` is clear, and belongs to the caller that sets that bit:
//!    the claimant. It takes the body out, and puts back either the outcome or, for a retry, the body.
//! 3. `stage` holds the outcome once the claimant sets `DONE`. From then on it belongs to the
//!    receiver if `HANDLE` was still set, and otherwise stays with the claimant. Its owner empties it.
//! 4. `waker` belongs to the receiver while `WAKER` is clear, and to the claimant if `WAKER` was
//!    set when it set `DONE`.
//! 5. A `Receiver<T, E>` points to a cell whose outcome is a `Stored<T, E>`.
//! 6. By the time the label's observer hears that the task is settled, the body is gone, and the
//!    outcome is gone or the receiver's. So a cell may outlive what its task borrowed.
//! 7. A cell whose state has `LABELLED` begins with a `Front<Label>`.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::current::watching;
use super::label::MaybeLabel;
use super::ledger::{dispose_for, reporter_of};
use super::state::{AlreadyDone, Cancel, State};
use super::{Callable, Discard, JoinError, Label, Ledger, Owner, Runner, TaskOutput, Work};
use crate::failure::{Cause, FailureKind, Origin, Patience, Site, TaskInfo};
use crate::recycle;
use crate::role::PoolId;
use crate::sync::UnsafeCell;
use crate::wheel::TimerSlot;

type Outcome<T, E> = Result<T, JoinError<E>>;
/// `Err(None)` is a plain cancel. Few are ever read, so the error is made only then.
type Stored<T, E> = Result<T, Option<JoinError<E>>>;
type StoredFor<R, M> = Stored<<R as TaskOutput<M>>::Value, <R as TaskOutput<M>>::Error>;

pub(crate) struct Header {
    pub(crate) state: State,
    pub(crate) pool: PoolId,
    /// Where the timers keep the task while it waits for its time or its next attempt.
    pub(crate) timer: TimerSlot,
    pub(crate) site: Site,
    waker: UnsafeCell<Option<Waker>>,
}

/// The part of a cell whose layout does not depend on the closure.
#[repr(C)]
struct Front<L> {
    header: Header,
    label: L,
}

impl<L: MaybeLabel> Front<L> {
    #[inline]
    fn new(pool: PoolId, site: Site, label: L, state: State) -> Self {
        let state = if L::IS_LABEL { state.labelled() } else { state };
        let (timer, waker) = (TimerSlot::new(), UnsafeCell::new(None));
        Self { header: Header { state, pool, timer, site, waker }, label }
    }

    fn origin(&self) -> Origin {
        self.label.get().origin(self.header.site)
    }
}

#[repr(C)]
struct Cell<L, B: Callable<Output: TaskOutput<M>>, M> {
    front: Front<L>,
    stage: UnsafeCell<Stage<B, StoredFor<B::Output, M>>>,
}

/// An enum's tag would repeat what the state word says, and cost most cells a word.
union Stage<B, O> {
    body: ManuallyDrop<B>,
    outcome: ManuallyDrop<Option<O>>,
}

/// The operations that need the cell's types.
///
/// # Safety
///
/// `stage` must be the caller's. It must hold the body for `run` and `discard` (rule 2), and the
/// outcome for the others (rule 3).
trait Typed {
    /// Writes the outcome, or returns the delay before another attempt.
    unsafe fn run(&self, ticket: &Ticket, runner: &Runner<'_>) -> Option<Duration>;
    unsafe fn discard(&self, discard: &Discard<'_>);
    unsafe fn drop_outcome(&self, ledger: &Ledger, patience: Patience);
    /// `to` must be the place for an `Option` of the cell's own outcome.
    unsafe fn move_outcome(&self, to: *mut ());
}

impl<L: MaybeLabel, B: Callable<Output = R>, R: TaskOutput<M>, M> Typed for Cell<L, B, M> {
    unsafe fn run(&self, ticket: &Ticket, runner: &Runner<'_>) -> Option<Duration> {
        let (Header { state, site, .. }, label) = (&self.front.header, self.front.label.get());
        // SAFETY: rule 2.
        let mut body = Some(unsafe { self.take_body() });
        let attempt = runner.begin(site, label);
        let mut outcome =
            watching(state, || attempt.call(R::view, || B::call(&mut body).into_result()));
        if let Some(limit) = label.options().and_then(|options| options.time_limit)
            && runner.owner.stop_timing(ticket)
        {
            outcome = Err(attempt.overran(outcome, limit));
        }

        let mut again = None;
        if let Some(attempts) = body.as_mut().and_then(B::attempts) {
            outcome =
                outcome.inspect(|_| attempts.note_success(runner.ledger)).map_err(|mut error| {
                    let may_retry = !state.cancel_asked() && runner.owner.takes_retries();
                    (error, again) = attempts.judge(error, may_retry, runner.ledger);
                    error
                });
        }
        attempt.end(outcome.as_ref().err().map(JoinError::failure), again.is_none());

        if again.is_some() {
            runner.ledger.dispose(outcome, || self.front.origin());
            let body = ManuallyDrop::new(body.expect("only a body can ask for another attempt"));
            // SAFETY: rule 2.
            self.stage.with_mut(|stage| unsafe { (*stage).body = body });
        } else {
            if body.is_some() {
                runner.ledger.dispose(body, || self.front.origin());
            }
            // SAFETY: rule 2.
            unsafe { self.put_outcome(outcome.map_err(Some), runner.ledger) };
        }
        again
    }

    unsafe fn discard(&self, discard: &Discard<'_>) {
        let header = &self.front.header;
        // SAFETY: rule 2.
        let mut body = Some(unsafe { self.take_body() });
        let error = match body.as_mut().and_then(B::attempts) {
            Some(attempts) => {
                Some(attempts.close(discard.settle(self.front.origin()), discard.ledger))
            }
            None if discard.cause.kind == FailureKind::Cancelled && !header.state.is_detached() => {
                discard.ledger.outcomes.count(FailureKind::Cancelled);
                None
            }
            None => Some(discard.settle(self.front.origin())),
        };
        discard.ledger.dispose(body, || self.front.origin());
        // SAFETY: rule 2.
        unsafe { self.put_outcome(Err(error.map(JoinError::new)), discard.ledger) };
    }

    unsafe fn drop_outcome(&self, ledger: &Ledger, patience: Patience) {
        let header = &self.front.header;
        // SAFETY: rule 3.
        let mut outcome = unsafe { self.take_outcome() };
        match &mut outcome {
            Some(Err(Some(error))) if header.state.is_detached() => {
                self.front.label.get().deliver(error.failure(), ledger, patience)
            }
            Some(Err(Some(error))) => error.report_unread(patience),
            _ => {}
        }
        ledger.dispose(outcome, || self.front.origin());
    }

    unsafe fn move_outcome(&self, to: *mut ()) {
        // SAFETY: the caller's promises.
        unsafe { to.cast::<Option<StoredFor<R, M>>>().write(self.take_outcome()) };
    }
}

impl<L: MaybeLabel, B: Callable<Output = R>, R: TaskOutput<M>, M> Cell<L, B, M> {
    /// # Safety
    ///
    /// `stage` must be the caller's and hold the body, which it then no longer does.
    #[inline]
    unsafe fn take_body(&self) -> B {
        // SAFETY: the caller's promise.
        self.stage.with_mut(|stage| unsafe { ManuallyDrop::take(&mut (*stage).body) })
    }

    /// # Safety
    ///
    /// `stage` must be the caller's.
    #[inline]
    unsafe fn put_outcome(&self, mut outcome: StoredFor<R, M>, ledger: &Ledger) {
        let state = &self.front.header.state;
        if let Err(Some(error)) = &mut outcome
            && !state.is_being_joined()
            && !state.is_detached()
        {
            error.await_reader(self.front.label.get(), ledger);
        }
        // SAFETY: the caller's promise.
        self.stage.with_mut(|stage| unsafe { (*stage).outcome = ManuallyDrop::new(Some(outcome)) });
    }

    /// # Safety
    ///
    /// `stage` must be the caller's under rule 3.
    #[inline]
    unsafe fn take_outcome(&self) -> Option<StoredFor<R, M>> {
        // SAFETY: the caller's promise.
        self.stage.with_mut(|stage| unsafe { (*(*stage).outcome).take() })
    }
}

impl<L, B: Callable<Output: TaskOutput<M>>, M> Drop for Cell<L, B, M> {
    fn drop(&mut self) {
        if mem::needs_drop::<B>() && !self.front.header.state.is_claimed() {
            // SAFETY: rule 2, and no one else is left to claim it.
            self.stage.with_mut(|stage| unsafe { ManuallyDrop::drop(&mut (*stage).body) });
        }
    }
}

/// # Safety
///
/// `waker` must be the caller's under rule 4.
#[inline]
unsafe fn take(waker: &UnsafeCell<Option<Waker>>) -> Option<Waker> {
    // SAFETY: the caller's promise.
    waker.with_mut(|waker| unsafe { (*waker).take() })
}

fn cancel_cause() -> Cause {
    Cause::new(FailureKind::Cancelled, "it had not started")
}

/// One reference to a cell.
pub(crate) struct Ticket(NonNull<dyn Typed>);

// SAFETY: `Ticket::new` requires whatever can change threads to be `Send`, and rules 2 to 4 give
// each part to one thread at a time. The rest of the header is `Sync`.
unsafe impl Send for Ticket {}
// SAFETY: as above.
unsafe impl Sync for Ticket {}

impl Ticket {
    /// Makes a task that has no handle, so its result never leaves the thread that runs it.
    ///
    /// # Safety
    ///
    /// Whatever `body` or its result borrows must live until the task is settled (rule 6).
    pub(crate) unsafe fn detached<B, M>(pool: PoolId, site: Site, label: Label, body: B) -> Self
    where
        B: Callable<Output: TaskOutput<M>> + Send,
    {
        // SAFETY: the caller's promise; this state counts one reference.
        unsafe { Self::new(Front::new(pool, site, label, State::detached()), body) }
    }

    /// Makes a task that has no handle and borrows nothing.
    pub(crate) fn owning<B, M>(pool: PoolId, site: Site, label: Label, body: B) -> Self
    where
        B: Callable<Output: TaskOutput<M> + 'static> + Send + 'static,
    {
        // SAFETY: both the closure and its result are `'static`.
        unsafe { Self::detached(pool, site, label, body) }
    }

    /// # Safety
    ///
    /// As for `detached`. If the state has a handle, the result must be `Send`.
    #[inline(always)]
    unsafe fn new<L: MaybeLabel, B, M>(front: Front<L>, body: B) -> Self
    where
        B: Callable<Output: TaskOutput<M>> + Send,
    {
        let stage = UnsafeCell::new(Stage { body: ManuallyDrop::new(body) });
        let cell: Box<dyn Typed + '_> = recycle::boxed(Cell::<L, B, M> { front, stage });
        // SAFETY: only the lifetime changes, which rule 6 and the caller's promise cover.
        let cell = unsafe { mem::transmute::<Box<dyn Typed + '_>, Box<dyn Typed>>(cell) };
        Self(NonNull::from(Box::leak(cell)))
    }

    #[inline]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: rule 1, and `repr(C)` puts the header first.
        unsafe { self.0.cast().as_ref() }
    }

    #[inline]
    pub(crate) fn label(&self) -> &Label {
        self.own_label().unwrap_or(().get())
    }

    #[inline]
    fn own_label(&self) -> Option<&Label> {
        // SAFETY: rules 1 and 7.
        self.header()
            .state
            .is_labelled()
            .then(|| unsafe { &self.0.cast::<Front<Label>>().as_ref().label })
    }

    pub(crate) fn info(&self) -> TaskInfo {
        self.label().info(self.header().site)
    }

    pub(crate) fn origin(&self) -> Origin {
        self.label().origin(self.header().site)
    }

    #[inline]
    fn typed(&self) -> &dyn Typed {
        // SAFETY: rule 1.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn holds_key_or_deadline(&self) -> bool {
        let options = self.label().options();
        options.is_some_and(|options| options.key.is_some() || options.start_within.is_some())
    }

    #[inline]
    pub(super) fn claim_to_run(self) -> Option<Unfinished> {
        self.header().state.claim_to_run().then(|| Unfinished(self))
    }

    /// Returns whether this call kept the task from starting.
    pub(crate) fn cancel(&self) -> bool {
        let header = self.header();
        // Found first: once the task is claimed, nothing keeps its pool from ending.
        let Some(owner) = <dyn Owner>::find(header.pool) else { return false };
        match header.state.cancel() {
            Cancel::Claimed => {
                // SAFETY: `cancel` has just made this call the claimant.
                unsafe {
                    self.withdraw(
                        &*owner,
                        &Discard { ledger: owner.ledger(), cause: cancel_cause() },
                    )
                };
                return true;
            }
            Cancel::Running => owner.rouse_sleepers(),
            Cancel::TooLate => {}
        }
        false
    }

    /// Settles the task wherever it waits, unless it has ever started.
    pub(crate) fn expire(&self, owner: &dyn Owner, cause: Cause) {
        if self.header().state.claim_unstarted() {
            // SAFETY: this call has just become the claimant.
            unsafe { self.withdraw(owner, &Discard { ledger: owner.ledger(), cause }) };
        }
    }

    /// Settles a task that the caller has taken from the timers, a key or the door.
    pub(crate) fn discard_held_back(self, discard: &Discard<'_>) -> Option<TaskInfo> {
        let info = self.header().state.claim_anywhere().then(|| self.info())?;
        // SAFETY: this call has just become the claimant.
        unsafe { self.discard_claimed(discard) };
        Some(info)
    }

    /// # Safety
    ///
    /// As for `discard_claimed`.
    #[inline]
    unsafe fn withdraw(&self, owner: &dyn Owner, discard: &Discard<'_>) {
        let own = owner.withdraw(self).unwrap_or_else(|| self.clone());
        // SAFETY: the caller's promise.
        unsafe { own.discard_claimed(discard) };
    }

    /// # Safety
    ///
    /// The caller must be the claimant, and not have settled the task yet.
    #[inline]
    unsafe fn discard_claimed(self, discard: &Discard<'_>) {
        // SAFETY: the caller's promise.
        unsafe { self.typed().discard(discard) };
        let Err(Finished(task)) = Finished(self).publish_quietly() else { return };
        if task.holds_key_or_deadline() {
            <dyn Owner>::find(task.header().pool).inspect(|owner| owner.let_go(&task));
        }
        // SAFETY: the caller's promise, and `discard` has written the outcome.
        unsafe { task.publish(discard.ledger, Patience::NoWait) };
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
            ledger.reporter.guard("the waker of", || self.origin(), || waker.map(Waker::wake));
        }
        if done.drop_outcome {
            // SAFETY: rule 3; there was no handle when `DONE` was set.
            unsafe { self.typed().drop_outcome(ledger, patience) };
        }
        self.label().note_settled(patience);
    }
}

impl Clone for Ticket {
    fn clone(&self) -> Self {
        self.header().state.retain();
        Self(self.0)
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        if self.header().state.release() {
            // SAFETY: rule 1; the pointer came from `Box::leak`.
            recycle::recycle(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
    }
}

impl Work for Ticket {
    const IS_POINTER: bool = true;

    #[inline]
    fn run(self, _: Site, runner: &Runner<'_>) -> Option<Finished> {
        self.claim_to_run()?.run(runner)
    }

    fn discard(self, _: Site, discard: &Discard<'_>) -> Option<TaskInfo> {
        // A husk must not claim its task, which a retry may have made ready again.
        let is_husk = discard.cause.kind == FailureKind::Cancelled;
        let info = (!is_husk && self.header().state.claim_to_run()).then(|| self.info())?;
        // SAFETY: this call has just become the claimant.
        unsafe { self.discard_claimed(discard) };
        Some(info)
    }

    fn is_withdrawn(&mut self) -> bool {
        !self.header().state.is_ready()
    }
}

/// A task that is due an attempt, held by its claimant.
pub(crate) struct Unfinished(Ticket);

impl Unfinished {
    pub(crate) fn ticket(&self) -> &Ticket {
        &self.0
    }

    #[inline]
    pub(super) fn run(self, runner: &Runner<'_>) -> Option<Finished> {
        let task = &self.0;
        if task.label().options().is_some()
            && let Err(cause) = runner.owner.start_timing(task)
        {
            runner.skip();
            // SAFETY: only the claimant has an `Unfinished`.
            unsafe { task.typed().discard(&Discard { ledger: runner.ledger, cause }) };
            return Some(Finished(self.0));
        }
        // SAFETY: as above.
        let Some(delay) = (unsafe { task.typed().run(task, runner) }) else {
            return Some(Finished(self.0));
        };
        runner.owner.retry(self, delay);
        None
    }

    /// Gives up the claim, so that the task waits again.
    pub(crate) fn unclaim(self) -> Ticket {
        self.0.header().state.unclaim();
        self.0
    }
}

/// A task that has its outcome, held by its claimant, whose handle has not been told yet.
#[must_use = "the handle waits until this is published"]
pub(crate) struct Finished(Ticket);

impl Finished {
    /// Whether publishing would, as things stand, do nothing but set a bit.
    #[inline]
    pub(crate) fn is_quiet(&self) -> bool {
        self.has_no_sequel() && self.0.header().state.is_quiet()
    }

    /// Publishes the outcome if that is so.
    #[inline]
    pub(crate) fn publish_quietly(self) -> Result<(), Self> {
        if !(self.has_no_sequel() && self.0.header().state.finish_quietly()) {
            return Err(self);
        }
        // That step released the reference.
        mem::forget(self);
        Ok(())
    }

    pub(crate) fn publish(self, runner: &Runner<'_>) {
        if self.0.holds_key_or_deadline() {
            runner.owner.let_go(&self.0);
        }
        // SAFETY: only the claimant has a `Finished`, made after it wrote the outcome.
        unsafe { self.0.publish(runner.ledger, runner.patience()) };
    }

    #[inline]
    fn has_no_sequel(&self) -> bool {
        self.0
            .own_label()
            .is_none_or(|label| label.options().is_none() && label.observer().is_none())
    }
}

/// The right to a task's outcome. Dropping it reports a failure that it has not taken.
pub(super) struct Receiver<T, E> {
    pub(super) ticket: Ticket,
    /// Invariant, since the cell was made with exactly these types; `Send` is `Ticket`'s concern.
    outcome: Invariant<(T, E)>,
}

type Invariant<T> = PhantomData<fn(T) -> T>;

impl<T: Send, E: Send> Receiver<T, E> {
    /// # Safety
    ///
    /// As for [`Ticket::detached`].
    #[inline(always)]
    pub(super) unsafe fn new<B, M>(
        pool: PoolId,
        site: Site,
        label: impl MaybeLabel,
        body: B,
    ) -> (Ticket, Self)
    where
        B: Callable<Output: TaskOutput<M, Value = T, Error = E>> + Send,
    {
        // SAFETY: the caller's promise, and the result is `Send`.
        let ticket =
            unsafe { Ticket::new(Front::new(pool, site, label, State::with_handle()), body) };
        // That state counts two references, and this establishes rule 5.
        (Ticket(ticket.0), Self { ticket, outcome: PhantomData })
    }
}

impl<T, E> Receiver<T, E> {
    /// Takes the outcome if there is one, and otherwise has `waker` woken when there is. A failure
    /// that comes from here still counts as unread.
    ///
    /// # Panics
    ///
    /// If the outcome was taken before.
    #[inline]
    pub(super) fn poll(&mut self, waker: Option<&Waker>) -> Poll<Outcome<T, E>> {
        if waker.is_some_and(|waker| self.leave_waker(waker).is_ok()) {
            return Poll::Pending;
        }
        let taken = "a `Handle` was used after it had given its outcome to `.await`";
        self.take_if_done().map_or(Poll::Pending, |outcome| {
            Poll::Ready(
                outcome.expect(taken).map_err(|error| error.unwrap_or_else(|| self.cancelled())),
            )
        })
    }

    /// Has `waker` woken when the task is done, unless it is already.
    pub(super) fn leave_waker(&mut self, waker: &Waker) -> Result<(), AlreadyDone> {
        let Header { state, waker: slot, .. } = self.ticket.header();
        state.retract_waker()?;
        // SAFETY: rule 4; `WAKER` is clear.
        let kept = unsafe { take(slot) }.filter(|old| old.will_wake(waker));
        let waker = kept.unwrap_or_else(|| waker.clone());
        // SAFETY: rule 4; `WAKER` is still clear.
        slot.with_mut(|slot| unsafe { *slot = Some(waker) });
        // SAFETY: rule 4; the offer was refused, so `WAKER` stays clear.
        state.offer_waker().inspect_err(|_| drop(unsafe { take(slot) }))
    }

    /// Lets go of a task whose outcome has been taken, without the checks of `drop`.
    #[inline]
    pub(super) fn release_after_read(self) {
        // This takes over the receiver's reference.
        drop(Ticket(ManuallyDrop::new(self).ticket.0));
    }

    #[cold]
    fn cancelled(&self) -> JoinError<E> {
        let header = self.ticket.header();
        JoinError::new(
            reporter_of(header.pool, header.site).failure(self.ticket.origin(), cancel_cause()),
        )
    }

    #[inline]
    fn take_if_done(&mut self) -> Option<Option<Stored<T, E>>> {
        self.ticket.header().state.is_done().then(|| {
            let mut outcome = None::<Stored<T, E>>;
            // SAFETY: rules 3 and 5; only `drop` clears `HANDLE`, and it does not come here if it has.
            unsafe { self.ticket.typed().move_outcome((&raw mut outcome).cast()) };
            outcome
        })
    }
}

impl<T, E> Drop for Receiver<T, E> {
    fn drop(&mut self) {
        let header = self.ticket.header();
        if header.state.give_up_handle().is_ok() {
            if self.ticket.label().options().is_some_and(|options| options.cancel_on_drop) {
                self.ticket.cancel();
            }
        } else if let Some(Some(outcome @ (Ok(_) | Err(Some(_))))) = self.take_if_done() {
            let Header { pool, site, .. } = self.ticket.header();
            dispose_for(*pool, outcome, self.ticket.label(), site);
        }
    }
}
