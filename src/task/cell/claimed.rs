//! The steps through which a claimant takes a task. The rules are in the parent module.

use std::mem;
use std::task::Waker;
use std::time::Duration;

use super::TaskRef;
use crate::task::{Discard, Outcomes, Runner};

/// A task that has no outcome yet, held by its claimant.
#[must_use = "no one else can settle it"]
pub(crate) struct ClaimedTask(pub(super) TaskRef);

impl ClaimedTask {
    pub(crate) fn task(&self) -> &TaskRef {
        &self.0
    }

    /// An error says that the task wants another attempt, and after how long.
    #[inline]
    pub(crate) fn run(self, runner: &Runner) -> Result<Finished, (Self, Duration)> {
        // SAFETY: only the claimant has a `ClaimedTask`.
        match unsafe { self.0.typed().run(runner) } {
            None => Ok(Finished(self.0)),
            Some(delay) => Err((self, delay)),
        }
    }

    #[inline]
    pub(crate) fn discard(self, discard: Discard<'_>) -> Finished {
        // SAFETY: only the claimant has a `ClaimedTask`.
        unsafe { self.0.typed().discard(discard) };
        Finished(self.0)
    }

    /// Gives up the claim, so that the task waits for another attempt.
    pub(crate) fn unclaim(self) -> TaskRef {
        self.0.state().unclaim();
        self.0
    }
}

/// A task that has its outcome, held by its claimant, whose handle has not been told yet.
#[must_use = "the handle waits until this is published"]
pub(crate) struct Finished(TaskRef);

impl Finished {
    pub(crate) fn task(&self) -> &TaskRef {
        &self.0
    }

    /// Whether publishing would, as things stand, do nothing but set a bit.
    pub(crate) fn is_quiet(&self) -> bool {
        self.has_no_sequel() && self.0.state().is_quiet()
    }

    /// Publishes the outcome if that is so.
    #[inline]
    pub(crate) fn publish_quietly(self) -> Result<(), Self> {
        if !(self.has_no_sequel() && self.0.state().finish_quietly()) {
            return Err(self);
        }
        // That step released the reference.
        mem::forget(self);
        Ok(())
    }

    /// Tells the handle, or drops the outcome if there is none, and then tells the task's observer.
    pub(crate) fn publish(self, outcomes: &Outcomes) {
        let (task, done) = (&self.0, self.0.state().finish());
        if done.wake {
            // SAFETY: rule 4; only the claimant has a `Finished`.
            let waker = unsafe { task.header().take_waker() };
            outcomes.reporter.guard("the waker of", || task.origin(), || waker.map(Waker::wake));
        }
        if done.drop_outcome {
            // SAFETY: rule 3; the outcome is written, and there was no handle when `DONE` was set.
            unsafe { task.typed().drop_outcome(outcomes) };
        }
        task.meta().note_settled();
    }

    #[inline]
    fn has_no_sequel(&self) -> bool {
        let meta = self.0.own_meta();
        meta.is_none_or(|meta| meta.options().is_none() && meta.observer().is_none())
    }
}
