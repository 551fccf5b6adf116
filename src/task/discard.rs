//! The decision that a task will not run.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::{Outcome, Outcomes};
use crate::failure::{Cause, Failure, Origin};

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
    pub(super) fn failure(&self, origin: Origin) -> Failure {
        let failure = self.outcomes.reporter.failure(origin, self.cause.clone());
        failure.followed_by("the task will never run")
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
