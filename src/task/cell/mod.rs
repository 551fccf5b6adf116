//! The one allocation behind a task that has a handle or options.
//!
//! A [`TaskRef`] is a reference to it, with which the task can be run or settled if no one else has
//! claimed it. A [`Receiver`] is the right to its outcome.
//!
//! # Rules
//!
//! 1. Each `TaskRef` owns one reference in the state word. The last to be released frees the cell.
//! 2. `stage` holds the body while `CLAIMED` is clear, and belongs to the caller that sets that bit:
//!    the claimant. It takes the body out, and puts back either the outcome or, for a retry, the body.
//! 3. `stage` holds the outcome once the claimant sets `DONE`. From then on it belongs to the
//!    receiver if `HANDLE` was still set, and otherwise stays with the claimant. Its owner empties it.
//! 4. `waker` belongs to the receiver while `WAKER` is clear, and to the claimant if `WAKER` was
//!    set when it set `DONE`.
//! 5. A `Receiver<T, E>` points to a cell whose outcome is a `Stored<T, E>`.
//! 6. By the time the label's observer hears that the task is settled, the body is gone, and the
//!    outcome is gone or the receiver's. So a cell may outlive what its task borrowed.
//! 7. A cell whose state has `LABELLED` begins with a `Front<Meta>`.

#![allow(unsafe_code)]

mod claimed;
mod receiver;
mod task_ref;

use std::any::TypeId;
use std::mem::{self, ManuallyDrop};
use std::task::Waker;
use std::time::Duration;

pub(crate) use claimed::{ClaimedTask, Finished};
pub(super) use receiver::Receiver;
pub(crate) use task_ref::TaskRef;

use super::current::watching;
use super::meta::MaybeMeta;
use super::state::State;
use super::{Callable, Discard, JoinError, Meta, Outcomes, Runner, TaskOutput};
use crate::failure::{Cause, FailureKind, MayBlock, Origin, Site};
use crate::time::TimerSlot;
use crate::util::role::PoolId;
use crate::util::sync::UnsafeCell;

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

impl Header {
    /// # Safety
    ///
    /// `waker` must be the caller's under rule 4.
    #[inline]
    unsafe fn take_waker(&self) -> Option<Waker> {
        // SAFETY: the caller's promise.
        self.waker.with_mut(|waker| unsafe { (*waker).take() })
    }
}

/// The part of a cell that does not depend on the closure. Most tasks have no label, and leaving it
/// out lets a small one fit in a cache line.
#[repr(C)]
struct Front<L> {
    header: Header,
    label: L,
}

impl<L: MaybeMeta> Front<L> {
    #[inline]
    fn new(pool: PoolId, site: Site, label: L, state: State) -> Self {
        // This establishes rule 7.
        let state =
            if TypeId::of::<L>() == TypeId::of::<Meta>() { state.labelled() } else { state };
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
    unsafe fn run(&self, ticket: &TaskRef, runner: &Runner<'_>) -> Option<Duration>;
    unsafe fn discard(&self, discard: &Discard<'_>);
    unsafe fn drop_outcome(&self, outcomes: &Outcomes, may_block: MayBlock);
    /// `to` must be the place for an `Option` of the cell's own outcome.
    unsafe fn move_outcome(&self, to: *mut ());
}

impl<L: MaybeMeta, B: Callable<Output = R>, R: TaskOutput<M>, M> Typed for Cell<L, B, M> {
    unsafe fn run(&self, ticket: &TaskRef, runner: &Runner<'_>) -> Option<Duration> {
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
                outcome.inspect(|_| attempts.note_success(runner.outcomes)).map_err(|mut error| {
                    let may_retry = !state.cancel_asked() && runner.owner.takes_retries();
                    (error, again) = attempts.judge(error, may_retry, runner.outcomes);
                    error
                });
        }
        attempt.end(outcome.as_ref().err().map(JoinError::failure), again.is_none());

        if again.is_some() {
            runner.outcomes.dispose(outcome, || self.front.origin());
            let body = ManuallyDrop::new(body.expect("only a body can ask for another attempt"));
            // SAFETY: rule 2.
            self.stage.with_mut(|stage| unsafe { (*stage).body = body });
        } else {
            if body.is_some() {
                runner.outcomes.dispose(body, || self.front.origin());
            }
            // SAFETY: rule 2.
            unsafe { self.put_outcome(outcome.map_err(Some), runner.outcomes) };
        }
        again
    }

    unsafe fn discard(&self, discard: &Discard<'_>) {
        let header = &self.front.header;
        // SAFETY: rule 2.
        let mut body = Some(unsafe { self.take_body() });
        let error = match body.as_mut().and_then(B::attempts) {
            Some(attempts) => {
                Some(attempts.close(discard.settle(self.front.origin()), discard.outcomes))
            }
            None if discard.cause.kind == FailureKind::Cancelled && !header.state.is_detached() => {
                discard.outcomes.counters.count(FailureKind::Cancelled);
                None
            }
            None => Some(discard.settle(self.front.origin())),
        };
        discard.outcomes.dispose(body, || self.front.origin());
        // SAFETY: rule 2.
        unsafe { self.put_outcome(Err(error.map(JoinError::new)), discard.outcomes) };
    }

    unsafe fn drop_outcome(&self, outcomes: &Outcomes, may_block: MayBlock) {
        let header = &self.front.header;
        // SAFETY: rule 3.
        let mut outcome = unsafe { self.take_outcome() };
        match &mut outcome {
            Some(Err(Some(error))) if header.state.is_detached() => {
                self.front.label.get().deliver(error.failure(), outcomes, may_block)
            }
            Some(Err(Some(error))) => error.report_unread(may_block),
            _ => {}
        }
        outcomes.dispose(outcome, || self.front.origin());
    }

    unsafe fn move_outcome(&self, to: *mut ()) {
        // SAFETY: the caller's promises.
        unsafe { to.cast::<Option<StoredFor<R, M>>>().write(self.take_outcome()) };
    }
}

impl<L: MaybeMeta, B: Callable<Output = R>, R: TaskOutput<M>, M> Cell<L, B, M> {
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
    unsafe fn put_outcome(&self, mut outcome: StoredFor<R, M>, outcomes: &Outcomes) {
        let state = &self.front.header.state;
        if let Err(Some(error)) = &mut outcome
            && !state.is_being_joined()
            && !state.is_detached()
        {
            error.await_reader(self.front.label.get(), outcomes);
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

fn cancel_cause() -> Cause {
    Cause::new(FailureKind::Cancelled, "it had not started")
}
