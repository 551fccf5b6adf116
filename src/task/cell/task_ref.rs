//! References to a cell, and the ways to claim its task. The rules are in the parent module.

use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;
use std::task::Waker;

use super::{Cell, ClaimedTask, Finished, Front, Header, Stage, Typed, cancel_cause};
use crate::failure::{Cause, FailureKind, MayBlock, Origin, Site, TaskInfo};
use crate::task::meta::MaybeMeta;
use crate::task::state::{Cancel, State};
use crate::task::{Callable, Discard, Meta, Outcomes, Owner, Runner, TaskOutput, Work};
use crate::util::role::PoolId;
use crate::util::sync::UnsafeCell;

/// One reference to a cell.
pub(crate) struct TaskRef(pub(super) NonNull<dyn Typed>);

// SAFETY: `TaskRef::new` requires whatever can change threads to be `Send`, and rules 2 to 4 give
// each part to one thread at a time. The rest of the header is `Sync`.
unsafe impl Send for TaskRef {}
// SAFETY: as above.
unsafe impl Sync for TaskRef {}

impl TaskRef {
    /// Makes a task that has no handle, so its result never leaves the thread that runs it.
    ///
    /// # Safety
    ///
    /// Whatever `body` or its result borrows must live until the task is settled (rule 6).
    pub(crate) unsafe fn detached<B, M>(pool: PoolId, site: Site, label: Meta, body: B) -> Self
    where
        B: Callable<Output: TaskOutput<M>> + Send,
    {
        // SAFETY: the caller's promise; this state counts one reference.
        unsafe { Self::new(Front::new(pool, site, label, State::detached()), body) }
    }

    /// Makes a task that has no handle and borrows nothing.
    pub(crate) fn owning<B, M>(pool: PoolId, site: Site, label: Meta, body: B) -> Self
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
    pub(super) unsafe fn new<L: MaybeMeta, B, M>(front: Front<L>, body: B) -> Self
    where
        B: Callable<Output: TaskOutput<M>> + Send,
    {
        let stage = UnsafeCell::new(Stage { body: ManuallyDrop::new(body) });
        let cell: NonNull<dyn Typed + '_> =
            NonNull::from(Box::leak(Box::new(Cell::<L, B, M> { front, stage })));
        // SAFETY: only the lifetime changes, which rule 6 and the caller's promise cover.
        Self(unsafe { mem::transmute::<NonNull<dyn Typed + '_>, NonNull<dyn Typed>>(cell) })
    }

    #[inline]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: rule 1, and `repr(C)` puts the header first.
        unsafe { self.0.cast().as_ref() }
    }

    #[inline]
    pub(crate) fn label(&self) -> &Meta {
        self.own_label().unwrap_or(().get())
    }

    #[inline]
    pub(super) fn own_label(&self) -> Option<&Meta> {
        let is_labelled = self.header().state.is_labelled();
        // SAFETY: rules 1 and 7.
        is_labelled.then(|| unsafe { &self.0.cast::<Front<Meta>>().as_ref().label })
    }

    pub(crate) fn info(&self) -> TaskInfo {
        self.label().info(self.header().site)
    }

    pub(crate) fn origin(&self) -> Origin {
        self.label().origin(self.header().site)
    }

    #[inline]
    pub(super) fn typed(&self) -> &dyn Typed {
        // SAFETY: rule 1.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn holds_key_or_deadline(&self) -> bool {
        let options = self.label().options();
        options.is_some_and(|options| options.key.is_some() || options.start_within.is_some())
    }

    #[inline]
    pub(in crate::task) fn claim_to_run(self) -> Option<ClaimedTask> {
        self.header().state.claim_to_run().then(|| ClaimedTask(self))
    }

    /// Returns whether this call kept the task from starting.
    pub(crate) fn cancel(&self) -> bool {
        let header = self.header();
        // Found first: once the task is claimed, nothing keeps its pool from ending.
        let Some(owner) = <dyn Owner>::find(header.pool) else { return false };
        match header.state.cancel() {
            Cancel::Claimed => {
                let discard = Discard { outcomes: owner.outcomes(), cause: cancel_cause() };
                // SAFETY: `cancel` has just made this call the claimant.
                unsafe { self.withdraw(&*owner, &discard) };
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
            unsafe { self.withdraw(owner, &Discard { outcomes: owner.outcomes(), cause }) };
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
        unsafe { task.publish(discard.outcomes, MayBlock::No) };
    }

    /// # Safety
    ///
    /// The caller must be the claimant, have written the outcome, and not have set `DONE`.
    pub(super) unsafe fn publish(&self, outcomes: &Outcomes, may_block: MayBlock) {
        let header = self.header();
        let done = header.state.finish();
        if done.wake {
            // SAFETY: rule 4.
            let waker = unsafe { header.take_waker() };
            outcomes.reporter.guard("the waker of", || self.origin(), || waker.map(Waker::wake));
        }
        if done.drop_outcome {
            // SAFETY: rule 3; there was no handle when `DONE` was set.
            unsafe { self.typed().drop_outcome(outcomes, may_block) };
        }
        self.label().note_settled(may_block);
    }
}

impl Clone for TaskRef {
    fn clone(&self) -> Self {
        self.header().state.retain();
        Self(self.0)
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        if self.header().state.release() {
            // SAFETY: rule 1; the pointer came from a `Box`.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
    }
}

impl Work for TaskRef {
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
