//! A task as the queue holds it, and the decision that it will not run.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::{Claim, Closure, Finished, MaybeMeta, Meta, Outcome, Outcomes, Reader, TaskRef};
use crate::failure::{Cause, Failure, FailureKind, Origin};
use crate::registry::TaskId;
use crate::report::Reporter;
use crate::time::Tick;
use crate::util::Site;

/// What follows a failure, for its report.
pub(super) const NEVER_RUNS: &str = "the task will never run";
pub(super) const FUTURE_IS_DROPPED: &str = "its future is dropped";

pub(crate) enum Body {
    /// Nothing else refers to it.
    Closure(Closure),
    /// With the time at which it was queued, if it is one of the few that are timed. If someone
    /// else claims the task, this entry is a *tombstone*.
    Cell(TaskRef, Option<Tick>),
}

impl Body {
    /// Starts fetching what it points to, which is most likely in the submitter's cache.
    #[inline]
    pub(crate) fn prefetch(&self) {
        match self {
            Self::Closure(closure) => closure.prefetch(),
            Self::Cell(task, _) => task.prefetch(),
        }
    }

    pub(crate) fn is_tombstone(&self) -> bool {
        matches!(self, Self::Cell(task, _) if !task.state().is_ready())
    }

    /// Returns `None` for a tombstone.
    pub(crate) fn queued(&self) -> Option<Queued> {
        let Self::Cell(task, _) = self else { return Some(Queued { id: 0, batch: 0 }) };
        let has_handle = usize::from(task.state().reader() != Reader::Nobody);
        let batch = task.meta().observer().map_or(has_handle, |it| Arc::as_ptr(it).addr());
        task.state().is_ready().then(|| Queued { id: task.state().id(), batch })
    }
}

/// What the watchdog knows a queued task by.
#[derive(Clone, Copy)]
pub(crate) struct Queued {
    pub(crate) id: TaskId,
    /// Shared by tasks that one wait may work through inline: those of a scope, or else those that
    /// have handles. It is zero for those that nobody can wait for.
    pub(crate) batch: usize,
}

/// Work that has no outcome yet. Dropping it gives it one: abandoned, and reported.
pub(crate) struct Task {
    pub(crate) site: Site,
    pub(crate) body: ManuallyDrop<Body>,
}

impl Task {
    pub(crate) fn new(site: Site, body: Body) -> Self {
        Self { site, body: ManuallyDrop::new(body) }
    }

    pub(crate) fn cell(&self) -> Option<&TaskRef> {
        if let Body::Cell(task, _) = &*self.body { Some(task) } else { None }
    }

    pub(crate) fn is_future(&self) -> bool {
        self.cell().is_some_and(TaskRef::is_future)
    }

    /// The caller takes over the duty to run or discard it. It must have a cell.
    #[inline]
    pub(crate) fn into_cell(self) -> TaskRef {
        let (_, Body::Cell(task, _)) = self.into_parts() else { unreachable!("it has a cell") };
        task
    }

    /// A task that has no cell has no options either, which is all that the pool asks of this.
    pub(crate) fn meta(&self) -> &Meta {
        self.cell().map_or(().get(), TaskRef::meta)
    }

    /// Settles it unrun, and returns false for a tombstone. A cell is left to be published.
    pub(crate) fn discard(self, discard: Discard<'_>, publish: impl FnOnce(Finished)) -> bool {
        match self.into_parts() {
            (site, Body::Closure(closure)) => closure.discard(site, discard),
            (_, Body::Cell(task, _)) => {
                let Some(task) = task.claim(Claim::Ready) else { return false };
                publish(task.discard(discard));
            }
        }
        true
    }

    /// The caller takes over the duty to run or discard it.
    #[inline]
    pub(crate) fn into_parts(self) -> (Site, Body) {
        let mut task = ManuallyDrop::new(self);
        // SAFETY: the task is consumed, and its destructor will not run.
        (task.site, unsafe { ManuallyDrop::take(&mut task.body) })
    }
}

impl From<TaskRef> for Task {
    fn from(task: TaskRef) -> Self {
        Self::new(task.header().site, Body::Cell(task, None))
    }
}

impl Drop for Task {
    #[cold]
    fn drop(&mut self) {
        let outcomes = &Outcomes::new(Reporter::stand_in(None, self.site));
        let cause = &Cause::new(FailureKind::Abandoned, "it was dropped before it could run");
        // SAFETY: nothing follows the destructor.
        let task = Self::new(self.site, unsafe { ManuallyDrop::take(&mut self.body) });
        task.discard(Discard { outcomes, cause, hand_back: None }, |it| it.publish(outcomes));
    }
}

pub(crate) struct Discard<'a> {
    pub(crate) outcomes: &'a Outcomes,
    pub(crate) cause: &'a Cause,
    pub(crate) hand_back: Option<HandBack<'a>>,
}

/// Where to leave a refused task's closure, whose type the pool has forgotten, for its submitter.
pub(crate) struct HandBack<'a>(*mut (), PhantomData<&'a mut ()>);

impl<'a> HandBack<'a> {
    /// # Safety
    ///
    /// It may be used only to discard a task whose callable is a `B`.
    pub(crate) unsafe fn to<B>(place: &'a mut Option<B>) -> Self {
        Self(std::ptr::from_mut(place).cast(), PhantomData)
    }
}

impl Discard<'_> {
    pub(super) fn failure(&self, origin: Origin, next: &'static str) -> Failure {
        let failure = self.outcomes.reporter.failure(origin, self.cause.clone());
        self.outcomes.note_if_abandoned(&failure);
        failure.followed_by(next)
    }

    pub(super) fn outcome<'f>(&self, failure: Option<&'f Failure>) -> Outcome<'f> {
        failure.map_or(Outcome::Known(self.cause.kind), Outcome::Failed)
    }

    /// Drops the task's callable, or hands it back.
    pub(super) fn dispose<B>(self, body: B, origin: impl FnOnce() -> Origin) {
        match self.hand_back {
            // SAFETY: the promise made to `HandBack::to`, whose borrow lasts as long as this does.
            Some(HandBack(place, _)) => unsafe { *place.cast() = Some(body) },
            None => self.outcomes.reporter.dispose(body, origin),
        }
    }
}
