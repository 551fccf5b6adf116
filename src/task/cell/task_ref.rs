//! The ways to hold a cell: by reference, as its claimant, or as the receiver of its outcome. The
//! rules are in the parent module.

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::task::Waker;
use std::time::Duration;

use super::{Cell, Front, Header, Stage, Stored, Typed, spare};
use crate::failure::{Origin, TaskInfo};
use crate::task::{
    Callable, Claim, Discard, FutureMeta, MaybeMeta, Meta, Outcomes, PollState, Runner, State,
    TaskOutput, as_task, running_task,
};
use crate::util::{PoolId, Site, UnsafeCell, sys, unwind};

const WAKER: &str = "the waker of";

/// One reference to a cell.
pub(crate) struct TaskRef(pub(super) NonNull<dyn Typed>);

// SAFETY: `TaskRef::new` requires whatever can change threads to be `Send`, and rules 2 to 4 give
// each part to one thread at a time. The rest of the header is `Sync`.
unsafe impl Send for TaskRef {}
// SAFETY: as above.
unsafe impl Sync for TaskRef {}

// Every transition of a cell is one atomic step, so a panic cannot leave it half changed.
impl UnwindSafe for TaskRef {}
impl RefUnwindSafe for TaskRef {}

impl TaskRef {
    /// Makes a task that has no handle, so its result never leaves the thread that runs it.
    ///
    /// # Safety
    ///
    /// Whatever `body` or its result borrows must live until the task is settled (rule 6).
    pub(crate) unsafe fn detached<B, M>(pool: PoolId, site: Site, meta: Meta, body: B) -> Self
    where
        B: Callable<Output: TaskOutput<M>> + Send,
    {
        // SAFETY: the caller's promise.
        unsafe { Self::new(pool, site, meta, body, false) }
    }

    /// Makes a task that has no handle and borrows nothing.
    pub(crate) fn owning<B, M>(pool: PoolId, site: Site, meta: Meta, body: B) -> Self
    where
        B: Callable<Output: TaskOutput<M> + 'static> + Send + 'static,
    {
        // SAFETY: both the closure and its result are `'static`.
        unsafe { Self::detached(pool, site, meta, body) }
    }

    /// # Safety
    ///
    /// As for `detached`. If it `has_handle`, the result must be `Send`, and two references are
    /// counted.
    #[inline(always)]
    pub(super) unsafe fn new<L, B, M>(
        pool: PoolId,
        site: Site,
        meta: L,
        body: B,
        has_handle: bool,
    ) -> Self
    where
        L: MaybeMeta,
        B: Callable<Output: TaskOutput<M>> + Send,
    {
        let cell = spare::allocate(|is_in_block| {
            // This establishes rule 7.
            let state = State::new(has_handle, L::SHAPE, is_in_block);
            let (timer, waker) = (Default::default(), UnsafeCell::new(None));
            let front = Front { header: Header { state, pool, timer, site, waker }, meta };
            Cell::<L, B, M> {
                front,
                stage: UnsafeCell::new(Stage { body: ManuallyDrop::new(body) }),
            }
        });
        // SAFETY: only the lifetime changes, which rule 6 and the caller's promise cover.
        Self(unsafe { mem::transmute::<NonNull<dyn Typed + '_>, NonNull<dyn Typed>>(cell) })
    }

    #[inline]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: rule 1, and `repr(C)` puts the header first.
        unsafe { self.0.cast().as_ref() }
    }

    #[inline]
    pub(crate) fn state(&self) -> &State {
        &self.header().state
    }

    #[inline]
    pub(crate) fn meta(&self) -> &Meta {
        self.own_meta().unwrap_or(().get())
    }

    #[inline]
    pub(super) fn own_meta(&self) -> Option<&Meta> {
        // SAFETY: rules 1 and 7.
        self.state().has_meta().then(|| unsafe { &self.0.cast::<Front<Meta>>().as_ref().meta })
    }

    #[inline]
    pub(crate) fn is_future(&self) -> bool {
        self.state().is_future()
    }

    #[inline]
    pub(crate) fn polls(&self) -> Option<&PollState> {
        // SAFETY: rules 1 and 7.
        self.is_future().then(|| unsafe { &self.0.cast::<Front<FutureMeta>>().as_ref().meta.polls })
    }

    /// If this is a future, has its driver look at it again.
    #[inline]
    pub(crate) fn wake_driver(&self) {
        self.polls().inspect(|polls| polls.wake_driver());
    }

    pub(crate) fn info(&self) -> TaskInfo {
        self.meta().info(self.header().site)
    }

    pub(crate) fn origin(&self) -> Origin {
        self.meta().origin(self.header().site)
    }

    #[inline]
    pub(super) fn typed(&self) -> &dyn Typed {
        // SAFETY: rule 1.
        unsafe { self.0.as_ref() }
    }

    /// It does not touch the cell, which may be gone.
    pub(in crate::task) fn prefetch(&self) {
        sys::prefetch(self.0.as_ptr().cast_const().cast(), 64);
    }

    #[inline]
    pub(crate) fn claim(self, which: Claim) -> Option<ClaimedTask> {
        self.state().claim(which).then(|| ClaimedTask(self))
    }

    /// Takes the claim on a future that is in the middle of an attempt, unless someone has.
    #[inline]
    pub(crate) fn take_claim(&self) -> Option<ClaimedTask> {
        self.state().take_claim().then(|| ClaimedTask(Self(self.0)))
    }

    /// Asks the task to stop, and claims it unless someone has.
    pub(crate) fn claim_to_cancel(&self) -> Option<ClaimedTask> {
        self.ask_to_stop(State::cancel).then(|| ClaimedTask(Self(self.0)))
    }
}

impl Clone for TaskRef {
    #[inline]
    fn clone(&self) -> Self {
        self.state().retain();
        Self(self.0)
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        if self.state().release() {
            // SAFETY: rule 1; the pointer came from `allocate`.
            unsafe { spare::free(self.0, self.state().is_in_block()) };
        }
    }
}

/// A task that has no outcome yet, held by its claimant.
#[must_use = "no one else can settle it"]
pub(crate) struct ClaimedTask(pub(super) TaskRef);

impl ClaimedTask {
    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        &self.0
    }

    /// An error says that the task wants another attempt, and after how long.
    #[inline]
    pub(crate) fn run(self, runner: &Runner) -> Result<Finished, (Self, Duration)> {
        // SAFETY: only the claimant has a `ClaimedTask`.
        let retry = as_task(Some(&self.0), || unsafe { self.0.typed().run(runner) });
        self.ended(retry)
    }

    #[inline]
    pub(super) fn ended(self, retry: Option<Duration>) -> Result<Finished, (Self, Duration)> {
        match retry {
            None => Ok(Finished(self.0)),
            Some(delay) => Err((self, delay)),
        }
    }

    #[inline]
    pub(crate) fn discard(self, discard: Discard<'_>) -> Finished {
        // SAFETY: only the claimant has a `ClaimedTask`.
        unsafe { self.0.typed().discard(discard) };
        self.0.wake_driver();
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
    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        &self.0
    }

    /// Whether publishing would, as things stand, do nothing but set a bit.
    #[inline]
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
        let (task, (has_waker, is_unwanted)) = (&self.0, self.0.state().finish());
        if has_waker {
            // SAFETY: rule 4; only the claimant has a `Finished`.
            let waker = unsafe { task.header().take_waker() };
            let (reporter, wake) = (&outcomes.reporter, || waker.map(Waker::wake));
            // In the task's own poll it is watched already.
            if task.is_future() && running_task() == Some(task.state().id()) {
                _ = unwind::catch(wake)
                    .map_err(|it| reporter.report_panic(WAKER, task.origin(), *it));
            } else {
                reporter.guard(WAKER, || task.origin(), wake);
            }
        }
        if is_unwanted {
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

/// The right to a task's outcome. Its owner must take that or [`give_up`](Self::give_up).
pub(crate) struct Receiver<T, E> {
    task: TaskRef,
    /// Invariant, since the cell was made with exactly these types; `Send` is `TaskRef`'s concern.
    outcome: Invariant<(T, E)>,
}

pub(super) type Invariant<T> = PhantomData<fn(T) -> T>;

impl<T: Send, E: Send> Receiver<T, E> {
    /// Makes a task, and its receiver.
    ///
    /// # Safety
    ///
    /// As for [`TaskRef::detached`].
    #[inline(always)]
    pub(crate) unsafe fn new<L, B, M>(pool: PoolId, site: Site, meta: L, body: B) -> (TaskRef, Self)
    where
        L: MaybeMeta,
        B: Callable<Output: TaskOutput<M, Value = T, Error = E>> + Send,
    {
        // SAFETY: the caller's promise, and the result is `Send`.
        let task = unsafe { TaskRef::new(pool, site, meta, body, true) };
        // It counts two references, and this establishes rule 5.
        (TaskRef(task.0), Self { task, outcome: PhantomData })
    }
}

impl<T, E> Receiver<T, E> {
    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        &self.task
    }

    /// Has `waker` woken when the task is done, and returns false if it is already.
    pub(crate) fn register(&mut self, waker: &Waker) -> bool {
        let header @ Header { state, waker: slot, .. } = self.task.header();
        if !state.retract_waker() {
            return false;
        }
        // SAFETY: rule 4; `WAKER` is clear.
        let kept = unsafe { header.take_waker() }.filter(|old| old.will_wake(waker));
        let waker = kept.unwrap_or_else(|| waker.clone());
        // SAFETY: rule 4; `WAKER` is still clear.
        slot.with_mut(|slot| unsafe { *slot = Some(waker) });
        let is_taken = state.offer_waker();
        // SAFETY: rule 4; the offer was refused, so `WAKER` stays clear.
        (!is_taken).then(|| unsafe { header.take_waker() });
        is_taken
    }

    /// Returns `None` until the task is done, and then the outcome unless that was taken before.
    #[inline]
    pub(crate) fn take_if_done(&mut self) -> Option<Option<Stored<T, E>>> {
        self.task.state().is_done_for_handle().then(|| {
            let mut outcome = None::<Stored<T, E>>;
            // SAFETY: rules 3 and 5.
            unsafe { self.task.typed().move_outcome((&raw mut outcome).cast()) };
            outcome
        })
    }

    /// Leaves the outcome to the task's claimant, and returns false if it is too late for that.
    pub(crate) fn give_up(&mut self) -> bool {
        let is_in_time = self.task.state().give_up_handle();
        // SAFETY: rule 4; `WAKER` was cleared before `DONE` was set.
        is_in_time.then(|| unsafe { self.task.header().take_waker() });
        is_in_time
    }
}
