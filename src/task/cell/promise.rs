//! A cell whose work is done elsewhere, by the driver of a future. The rules are in the parent
//! module.

use std::marker::PhantomData;
use std::ptr;
use std::time::Duration;

use super::task_ref::Invariant;
use super::{Cell, ClaimedTask, Finished, Receiver, TaskRef};
use crate::task::{
    Attempt, Attempts, Callable, FutureMeta, JoinError, Meta, PollState, Poller, Retry, TaskOutput,
};
use crate::util::{PoolId, Site};

/// What such a cell has for a body.
struct Elsewhere<R>(Option<Box<Attempts>>, PhantomData<fn() -> R>);

impl<R> Callable for Elsewhere<R> {
    type Output = R;

    fn call(_: &mut Option<Self>) -> R {
        unreachable!("a future never reaches a worker")
    }

    fn attempts(&mut self) -> Option<&mut Attempts> {
        self.0.as_deref_mut()
    }
}

/// A reference to a `Cell<FutureMeta, Elsewhere<R>, M>`.
pub(crate) struct Promise<R, M>(TaskRef, Invariant<(R, M)>);

impl<R: TaskOutput<M> + 'static, M> Promise<R, M> {
    /// For a future that has no handle, so its result never leaves the thread that polls it.
    pub(crate) fn detached(pool: PoolId, site: Site, meta: Meta, retry: Option<Retry>) -> Self {
        let (meta, body) = Self::parts(meta, retry);
        // SAFETY: it borrows nothing, and has no handle.
        Self(unsafe { TaskRef::new(pool, site, meta, body, false) }, PhantomData)
    }

    #[inline]
    pub(crate) fn with_receiver(
        pool: PoolId,
        site: Site,
        meta: Meta,
        retry: Option<Retry>,
    ) -> (Self, Receiver<R::Value, R::Error>)
    where
        R: TaskOutput<M, Value: Send, Error: Send>,
    {
        let (meta, body) = Self::parts(meta, retry);
        // SAFETY: it borrows nothing.
        let (task, receiver) = unsafe { Receiver::new(pool, site, meta, body) };
        (Self(task, PhantomData), receiver)
    }

    fn parts(meta: Meta, retry: Option<Retry>) -> (FutureMeta, Elsewhere<R>) {
        let attempts = retry.map(|retry| Box::new(Attempts::new(retry)));
        (FutureMeta { meta, polls: PollState::default() }, Elsewhere(attempts, PhantomData))
    }
}

impl<R: TaskOutput<M>, M> Promise<R, M> {
    pub(crate) fn task(&self) -> &TaskRef {
        &self.0
    }

    /// Ends an attempt at this task, as [`ClaimedTask::run`] does once its closure has returned.
    #[inline]
    pub(in crate::task) fn conclude(
        &self,
        claim: ClaimedTask,
        attempt: &Attempt<'_, Poller<'_>>,
        result: Result<R::Value, JoinError<R::Error>>,
    ) -> Result<Finished, (ClaimedTask, Duration)> {
        assert!(ptr::addr_eq(claim.0.0.as_ptr(), self.0.0.as_ptr()), "the claim is another task's");
        // SAFETY: rule 1, and the cell was made with these types.
        let cell = unsafe { self.0.0.cast::<Cell<FutureMeta, Elsewhere<R>, M>>().as_ref() };
        // SAFETY: rule 2; only the claimant has a `ClaimedTask`.
        let retry = unsafe {
            let body = Some(cell.take_body()).filter(|body| body.0.is_some());
            cell.conclude(attempt, body, result)
        };
        claim.ended(retry)
    }
}
