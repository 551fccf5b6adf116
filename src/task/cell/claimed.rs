//! The stages through which a claimant takes a task. The rules are in the parent module.

use std::mem;

use super::TaskRef;
use crate::task::{Discard, Runner};

/// A task that is due an attempt, held by its claimant.
pub(crate) struct ClaimedTask(pub(super) TaskRef);

impl ClaimedTask {
    pub(crate) fn ticket(&self) -> &TaskRef {
        &self.0
    }

    #[inline]
    pub(in crate::task) fn run(self, runner: &Runner<'_>) -> Option<Finished> {
        let task = &self.0;
        if task.own_label().is_some_and(|label| label.options().is_some())
            && let Err(cause) = runner.owner.start_timing(task)
        {
            runner.skip();
            // SAFETY: only the claimant has an `ClaimedTask`.
            unsafe { task.typed().discard(&Discard { outcomes: runner.outcomes, cause }) };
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
    pub(crate) fn unclaim(self) -> TaskRef {
        self.0.header().state.unclaim();
        self.0
    }
}

/// A task that has its outcome, held by its claimant, whose handle has not been told yet.
#[must_use = "the handle waits until this is published"]
pub(crate) struct Finished(pub(super) TaskRef);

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
        unsafe { self.0.publish(runner.outcomes, runner.may_block()) };
    }

    #[inline]
    fn has_no_sequel(&self) -> bool {
        let label = self.0.own_label();
        label.is_none_or(|label| label.options().is_none() && label.observer().is_none())
    }
}
