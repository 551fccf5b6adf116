//! The handle's end of a cell. The rules are in the parent module.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::task::{Poll, Waker};

use super::{Front, Header, Stored, TaskRef, cancel_cause};
use crate::failure::Site;
use crate::task::meta::MaybeMeta;
use crate::task::outcomes::{dispose_for, reporter_of};
use crate::task::state::{AlreadyDone, State};
use crate::task::{Callable, JoinError, TaskOutput};
use crate::util::role::PoolId;

type Outcome<T, E> = Result<T, JoinError<E>>;

/// The right to a task's outcome. Dropping it reports a failure that it has not taken.
pub(in crate::task) struct Receiver<T, E> {
    pub(in crate::task) ticket: TaskRef,
    /// Invariant, since the cell was made with exactly these types; `Send` is `TaskRef`'s concern.
    outcome: Invariant<(T, E)>,
}

type Invariant<T> = PhantomData<fn(T) -> T>;

impl<T: Send, E: Send> Receiver<T, E> {
    /// # Safety
    ///
    /// As for [`TaskRef::detached`].
    #[inline(always)]
    pub(in crate::task) unsafe fn new<B, M>(
        pool: PoolId,
        site: Site,
        label: impl MaybeMeta,
        body: B,
    ) -> (TaskRef, Self)
    where
        B: Callable<Output: TaskOutput<M, Value = T, Error = E>> + Send,
    {
        // SAFETY: the caller's promise, and the result is `Send`.
        let ticket =
            unsafe { TaskRef::new(Front::new(pool, site, label, State::with_handle()), body) };
        // That state counts two references, and this establishes rule 5.
        (TaskRef(ticket.0), Self { ticket, outcome: PhantomData })
    }
}

impl<T, E> Receiver<T, E> {
    /// Takes the outcome if there is one, and otherwise has `waker` woken when there is. A failure
    /// that comes from here still counts as unread.
    ///
    /// # Panics
    ///
    /// If the outcome was taken before.
    #[inline]
    pub(in crate::task) fn poll(&mut self, waker: Option<&Waker>) -> Poll<Outcome<T, E>> {
        if waker.is_some_and(|waker| self.leave_waker(waker).is_ok()) {
            return Poll::Pending;
        }
        let taken = "a `Handle` was used after it had given its outcome to `.await`";
        self.take_if_done().map_or(Poll::Pending, |outcome| {
            Poll::Ready(
                outcome.expect(taken).map_err(|error| error.unwrap_or_else(|| self.cancelled())),
            )
        })
    }

    /// Has `waker` woken when the task is done, unless it is already.
    pub(in crate::task) fn leave_waker(&mut self, waker: &Waker) -> Result<(), AlreadyDone> {
        let header @ Header { state, waker: slot, .. } = self.ticket.header();
        state.retract_waker()?;
        // SAFETY: rule 4; `WAKER` is clear.
        let kept = unsafe { header.take_waker() }.filter(|old| old.will_wake(waker));
        let waker = kept.unwrap_or_else(|| waker.clone());
        // SAFETY: rule 4; `WAKER` is still clear.
        slot.with_mut(|slot| unsafe { *slot = Some(waker) });
        // SAFETY: rule 4; the offer was refused, so `WAKER` stays clear.
        state.offer_waker().inspect_err(|_| drop(unsafe { header.take_waker() }))
    }

    /// Lets go of a task whose outcome has been taken, without the checks of `drop`.
    #[inline]
    pub(in crate::task) fn release_after_read(self) {
        // This takes over the receiver's reference.
        drop(TaskRef(ManuallyDrop::new(self).ticket.0));
    }

    #[cold]
    fn cancelled(&self) -> JoinError<E> {
        let header = self.ticket.header();
        JoinError::new(
            reporter_of(header.pool, header.site).failure(self.ticket.origin(), cancel_cause()),
        )
    }

    #[inline]
    fn take_if_done(&mut self) -> Option<Option<Stored<T, E>>> {
        self.ticket.header().state.is_done().then(|| {
            let mut outcome = None::<Stored<T, E>>;
            // SAFETY: rules 3 and 5; only `drop` clears `HANDLE`, and it does not come here if it has.
            unsafe { self.ticket.typed().move_outcome((&raw mut outcome).cast()) };
            outcome
        })
    }
}

impl<T, E> Drop for Receiver<T, E> {
    fn drop(&mut self) {
        let header = self.ticket.header();
        if header.state.give_up_handle().is_ok() {
            if self.ticket.label().options().is_some_and(|options| options.cancel_on_drop) {
                self.ticket.cancel();
            }
        } else if let Some(Some(outcome @ (Ok(_) | Err(Some(_))))) = self.take_if_done() {
            let Header { pool, site, .. } = self.ticket.header();
            dispose_for(*pool, outcome, self.ticket.label(), site);
        }
    }
}
