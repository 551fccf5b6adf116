//! The handle's end of a cell. The rules are in the parent module.

use std::marker::PhantomData;
use std::task::Waker;

use super::{Header, Stored, TaskRef};

use crate::task::{Callable, MaybeMeta, TaskOutput};
use crate::util::{PoolId, Site};

/// The right to a task's outcome. Its owner must take that or [`give_up`](Self::give_up).
pub(crate) struct Receiver<T, E> {
    task: TaskRef,
    /// Invariant, since the cell was made with exactly these types; `Send` is `TaskRef`'s concern.
    outcome: Invariant<(T, E)>,
}

type Invariant<T> = PhantomData<fn(T) -> T>;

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
        self.task.state().give_up_handle()
    }
}
