//! The one allocation behind a task that has a handle or options.
//!
//! A [`TaskRef`] is a reference to it, with which the task can be run or settled if no one else has
//! claimed it. A [`Receiver`] is the right to its outcome.
//!
//! # Rules
//!
//! 1. Each `TaskRef` owns one reference in the state word. The last to be released frees the cell.
//! 2. `stage` holds the body while `CLAIMED` is clear, and belongs to the caller that sets that
//!    bit: the claimant. It takes the body out, and puts back either the outcome or, for a retry,
//!    the body.
//! 3. `stage` holds the outcome once the claimant sets `DONE`. From then on it belongs to the
//!    receiver if `HANDLE` was still set, and otherwise stays with the claimant. Its owner empties
//!    it.
//! 4. `waker` belongs to the receiver while `WAKER` is clear, and to the claimant if `WAKER` was
//!    set when it set `DONE`.
//! 5. A `Receiver<T, E>` points to a cell whose outcome is a `Stored<T, E>`.
//! 6. By the time the task's observer hears that the task is settled, the body is gone, and the
//!    outcome is gone or the receiver's. So a cell may outlive what its task borrowed.
//! 7. A cell whose state has `HAS_META` begins with a `Front<Meta>`, and one that has `FUTURE`
//!    with a `Front<FutureMeta>`, which extends that.

#![allow(unsafe_code)]

mod promise;
mod spare;
mod task_ref;

use std::mem::{self, ManuallyDrop};
use std::task::Waker;
use std::time::Duration;

use super::attempt::ran_past;
use super::{
    Attempt, Callable, Discard, Executor, FUTURE_IS_DROPPED, JoinError, MaybeMeta, NEVER_RUNS,
    Outcome, Outcomes, Reader, Runner, State, Stop, TaskOutput,
};
use crate::failure::{FailureKind, Origin};
use crate::time::TimerSlot;
use crate::util::{PoolId, Site, UnsafeCell};

pub(crate) use promise::Promise;
pub(crate) use spare::free_spare_cells;
pub(crate) use task_ref::{ClaimedTask, Finished, Receiver, TaskRef};

/// `Err(None)` is a plain cancel. Few are ever read, so the error is made only then.
pub(crate) type Stored<T, E> = Result<T, Option<JoinError<E>>>;
type StoredFor<R, M> = Stored<<R as TaskOutput<M>>::Value, <R as TaskOutput<M>>::Error>;

pub(crate) struct Header {
    state: State,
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
    unsafe fn take_waker(&self) -> Option<Waker> {
        // SAFETY: the caller's promise.
        self.waker.with_mut(|waker| unsafe { (*waker).take() })
    }
}

/// The part of a cell that does not depend on the closure. Most tasks have no name or options, and
/// leaving those out lets a small one fit in a cache line.
#[repr(C)]
struct Front<L> {
    header: Header,
    meta: L,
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
    unsafe fn run(&self, runner: &Runner) -> Option<Duration>;
    unsafe fn discard(&self, discard: Discard<'_>);
    unsafe fn drop_outcome(&self, outcomes: &Outcomes);
    /// `to` must be the place for an `Option` of the cell's own outcome.
    unsafe fn move_outcome(&self, to: *mut ());
}

impl<L: MaybeMeta, B: Callable<Output = R>, R: TaskOutput<M>, M> Typed for Cell<L, B, M> {
    unsafe fn run(&self, runner: &Runner) -> Option<Duration> {
        let (Header { state, site, .. }, meta) = (&self.front.header, self.front.meta.get());

        // SAFETY: rule 2.
        let mut body = Some(unsafe { self.take_body() });
        let attempt = runner.begin(site, meta, state.id());
        let result = attempt.call(R::view, || B::call(&mut body).into_result());
        // SAFETY: rule 2.
        unsafe { self.conclude(&attempt, body, result) }
    }

    unsafe fn discard(&self, discard: Discard<'_>) {
        let (state, meta) = (&self.front.header.state, self.front.meta.get());
        let (outcomes, origin) = (discard.outcomes, || self.origin());
        // A future can be settled in the middle of an attempt, which may have timed out already.
        let limit = meta.options().and_then(|options| options.time_limit);
        let overrun = limit.and_then(|limit| Some((state.stop_timing()?, ran_past(limit))));
        let (was_reported, cause) =
            overrun.as_ref().map_or((false, discard.cause), |it| (it.0, &it.1));
        let discard = Discard { cause, ..discard };
        // A scope hears of each task that an operator or a stop of its owner's skips, whoever has
        // the handle.
        let is_cause = |stop: Stop| stop.cause().says_the_same_as(discard.cause);
        let is_skipped = !state.cancel_asked()
            && (meta.inherited_stop().is_some_and(is_cause)
                || (meta.observer().is_some() && is_cause(Stop::Operator)));
        let reader = if is_skipped { Reader::Nobody } else { state.reader() };
        // SAFETY: rule 2.
        let mut body = unsafe { self.take_body() };
        let is_plain_cancel =
            discard.cause.kind == FailureKind::Cancelled && reader != Reader::Nobody;
        let next = if state.is_future() { FUTURE_IS_DROPPED } else { NEVER_RUNS };
        let fail = || discard.failure(origin(), next).noting(|it| it.was_reported = was_reported);
        let failure = match body.attempts() {
            Some(attempts) => Some(attempts.close(fail())),
            None if is_plain_cancel || discard.hand_back.is_some() => None,
            None => Some(fail()),
        };
        let unread = outcomes.settle(meta, discard.outcome(failure.as_ref()), reader);
        discard.dispose(body, origin);
        let error = failure.map(|failure| JoinError::new(failure).with_unread(unread));
        // SAFETY: rule 2.
        unsafe { self.put_outcome(Err(error)) };
    }

    unsafe fn drop_outcome(&self, outcomes: &Outcomes) {
        let origin = || self.origin();
        // SAFETY: rule 3.
        match unsafe { self.take_outcome() } {
            Some(Ok(value)) => outcomes.reporter.dispose(value, origin),
            // Reported outside the guard, where a worker may wait for a busy handler.
            Some(Err(Some(error))) => outcomes.reporter.dispose(error.with_unread(None), origin),
            _ => {}
        }
    }

    unsafe fn move_outcome(&self, to: *mut ()) {
        // SAFETY: the caller's promises.
        unsafe { to.cast::<Option<StoredFor<R, M>>>().write(self.take_outcome()) };
    }
}

impl<L: MaybeMeta, B: Callable<Output = R>, R: TaskOutput<M>, M> Cell<L, B, M> {
    /// Ends an attempt. Writes the outcome, or puts `body` back and returns the delay before the
    /// next.
    ///
    /// # Safety
    ///
    /// `stage` must be the caller's under rule 2, and empty.
    #[inline(always)]
    unsafe fn conclude(
        &self,
        attempt: &Attempt<'_, impl Executor>,
        mut body: Option<B>,
        mut result: Result<R::Value, JoinError<R::Error>>,
    ) -> Option<Duration> {
        let (state, meta) = (&self.front.header.state, self.front.meta.get());
        let (outcomes, origin) = (&attempt.executor.env().outcomes, || self.origin());
        let mut kept = None;
        if let Some(limit) = meta.options().and_then(|options| options.time_limit)
            && let Some(was_reported) = state.stop_timing()
        {
            result = Err(attempt.overran(result, &mut kept, limit, was_reported));
        }

        let (mut retry, mut cut) =
            (None, result.is_ok().then(|| attempt.cut_short(None)).flatten());
        if let Some(attempts) = body.as_mut().and_then(B::attempts) {
            let is_wanted = !state.cancel_asked()
                && !state.is_cancelled_by_operator()
                && meta.inherited_stop().is_none();
            let may_retry = is_wanted && attempt.executor.allows_retries();
            match cut {
                Some(failure) => cut = Some(attempts.close(failure)),
                None => (result, retry) = attempts.judge(result, may_retry, &outcomes.reporter),
            }
            // The judging has run users' code, during which an operator may have cancelled it.
            if retry.take_if(|_| attempt.executor.seal()).is_some() {
                cut = Some(attempts.close(attempt.failure(Stop::Operator.cause())));
            }
        }
        let own = result.as_ref().err().map(JoinError::failure);
        let cut = cut.or_else(|| attempt.cut_short(Some(own.filter(|_| retry.is_none())?)));
        let failure = cut.as_ref().or(own);
        attempt.end(failure);

        if retry.is_some() {
            outcomes.retries.bump();
            outcomes.reporter.dispose((result, kept), origin);
            let body = ManuallyDrop::new(body.expect("only a body can ask for another attempt"));
            // SAFETY: rule 2.
            self.stage.with_mut(|stage| unsafe { (*stage).body = body });
        } else {
            // The handle of a task that was cut short gives what it returned, and so tells no one.
            let reader =
                if cut.is_some() || kept.is_some() { Reader::Nobody } else { state.reader() };
            let unread =
                outcomes.settle(meta, Outcome::of_run(attempt.executor.status(), failure), reader);
            body.into_iter().for_each(|body| outcomes.reporter.dispose(body, origin));
            let result = kept.map_or(result, Ok);
            // SAFETY: rule 2.
            unsafe { self.put_outcome(result.map_err(|error| Some(error.with_unread(unread)))) };
        }
        retry
    }

    fn origin(&self) -> Origin {
        self.front.meta.get().origin(self.front.header.site)
    }

    /// # Safety
    ///
    /// `stage` must be the caller's and hold the body, which it then no longer does.
    unsafe fn take_body(&self) -> B {
        // SAFETY: the caller's promise.
        self.stage.with_mut(|stage| unsafe { ManuallyDrop::take(&mut (*stage).body) })
    }

    /// # Safety
    ///
    /// `stage` must be the caller's.
    unsafe fn put_outcome(&self, outcome: StoredFor<R, M>) {
        // SAFETY: the caller's promise.
        self.stage.with_mut(|stage| unsafe { (*stage).outcome = ManuallyDrop::new(Some(outcome)) });
    }

    /// # Safety
    ///
    /// `stage` must be the caller's under rule 3.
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
