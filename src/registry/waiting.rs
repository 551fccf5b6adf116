//! What a thread waits for while it sleeps in a call of this crate.
//!
//! A wait may be for a million tasks, so nothing is copied: the sleeper lends its own state to its
//! statuses, and whoever wants to know asks that.
//!
//! # Rule
//!
//! 1. A [`Loan`] is made only by the [`Borrowers`] of a [`block_on`], lives only in the statuses of
//!    that thread, and is used only under their locks. `block_on` has it taken out of each before it
//!    touches the state again, returns or unwinds.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem;
use std::ops::ControlFlow;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::Waker;
use std::thread::{self, ThreadId};

use super::{Blocked, Status, TaskId, with_statuses};
use crate::util::{Deadline, PoolId, WaitList, per_thread, wait};

/// Where a thing stands that a thread waits for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Need {
    /// It has come, or time alone will bring it.
    Assured,
    /// The end of a task that has started.
    End(TaskId),
    /// A worker of this pool, for a task in its queue.
    Worker(PoolId),
    /// This key of that pool, for the task that is given.
    Key(PoolId, u64, TaskId),
    Room(PoolId),
    /// A state of a whole pool.
    Pool(PoolId, Until),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Until {
    /// It has been idle more often than this.
    Idle(u64),
    /// Its workers have nothing to do, but for those that wait for it themselves.
    OthersIdle,
    Terminated,
    /// Its handler has had the reports up to this one.
    Delivered(u64),
}

/// The state of a wait. Other threads call it, under `Status::stack`.
pub(crate) trait Wait: Sync {
    /// Whether the wait ends with the first of its needs to be met, and not with the last.
    fn ends_with_any(&self) -> bool {
        false
    }

    /// Whether a look at it is cheap enough to spin on.
    fn may_spin(&self) -> bool {
        true
    }

    /// Shows each need until `visit` breaks.
    fn needs(&self, visit: &mut dyn FnMut(Need) -> ControlFlow<()>);

    /// What a dump shows of it.
    fn shown(&self) -> Option<Blocked>;
}

/// One wait of one thread, from when it first sleeps. Being woken in vain does not end it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Sleep {
    pub(crate) thread: ThreadId,
    serial: u64,
    pub(crate) is_timed: bool,
    /// The pool whose queued tasks it would wake to run, if it waits for them.
    pub(crate) helps: Option<PoolId>,
}

pub(super) struct Loan(NonNull<dyn Wait>);

// SAFETY: it stands for a shared reference to something that is `Sync`.
unsafe impl Send for Loan {}

impl Loan {
    pub(super) fn get(&self) -> &dyn Wait {
        // SAFETY: rule 1.
        unsafe { self.0.as_ref() }
    }
}

per_thread! {
    static SLEEPS: Cell<u64> = Cell::new(0);
    /// Empty, and kept so that a wait allocates nothing.
    static BORROWERS: Cell<Vec<Arc<Status>>> = Cell::new(Vec::new());
}

/// As [`wait::block_on`], and shows `state` during each sleep to every pool that knows the thread.
pub(crate) fn block_on<S: Wait, T>(
    state: &mut S,
    by: Deadline,
    helps: Option<PoolId>,
    mut poll: impl FnMut(&mut S, Option<&Waker>) -> Option<T>,
) -> Option<T> {
    let (may_spin, mut found) = (state.may_spin(), None);
    let mut borrowers = Borrowers { statuses: Vec::new(), sleep: None, by, helps };
    // Every use goes through this one pointer, so none invalidates a loan.
    let mut state = NonNull::from_mut(state);
    let poll = &mut |waker: Option<&Waker>| {
        borrowers.recall();
        // SAFETY: it came from a `&mut` that outlives this call, and no loan is out.
        found = poll(unsafe { state.as_mut() }, waker);
        if found.is_none() && waker.is_some() {
            // SAFETY: only the lifetime changes, which rule 1 covers.
            borrowers.lend(unsafe {
                mem::transmute::<NonNull<dyn Wait + '_>, NonNull<dyn Wait>>(state)
            });
        }
        found.is_some()
    };
    if may_spin {
        wait::block_on(by, poll)
    } else {
        wait::sleep_on(by, &mut |it| poll(Some(it)))
    };
    found
}

/// The statuses that one wait lends its state to. Dropping this takes the loans out of them.
struct Borrowers {
    statuses: Vec<Arc<Status>>,
    /// From the first loan on.
    sleep: Option<Sleep>,
    by: Deadline,
    helps: Option<PoolId>,
}

impl Borrowers {
    fn lend(&mut self, state: NonNull<dyn Wait>) {
        if self.statuses.capacity() == 0 {
            self.statuses = BORROWERS.try_with(Cell::take).unwrap_or_default();
        }
        if self.statuses.is_empty() {
            with_statuses(|all| self.statuses.extend(all.iter().map(|(_, it)| Arc::clone(it))));
        }
        for status in &self.statuses {
            // Only now, since `thread::current` panics late in the end of a thread, which then has
            // no statuses.
            let sleep = *self.sleep.get_or_insert_with(|| {
                let serial = SLEEPS.with(|sleeps| sleeps.replace(sleeps.get() + 1));
                let (is_timed, helps) = (self.by != Deadline::Never, self.helps);
                Sleep { thread: thread::current().id(), serial, is_timed, helps }
            });
            status.lend(sleep, Loan(state));
        }
    }

    #[inline]
    fn recall(&self) {
        self.statuses.iter().for_each(|status| status.recall());
    }
}

impl Drop for Borrowers {
    fn drop(&mut self) {
        self.statuses.drain(..).for_each(|status| status.end_sleep());
        if self.statuses.capacity() > 0 {
            let _thread_is_ending =
                BORROWERS.try_with(|kept| kept.set(mem::take(&mut self.statuses)));
        }
    }
}

/// As [`WaitList::wait_until`], and shows what it `needs` meanwhile. That is asked after `ready`.
pub(crate) fn wait_until(
    list: &WaitList,
    by: Deadline,
    needs: &dyn Fn() -> Need,
    ready: &dyn Fn() -> bool,
) -> bool {
    // A wait that will time out is part of no deadlock.
    if by != Deadline::Never {
        return list.wait_until(0, by, ready);
    }
    let mut waiter = list.waiter(0);
    let poll = |state: &mut OneNeed, waker: Option<&Waker>| {
        waiter.register(waker?);
        let is_ready = ready();
        state.0 = needs();
        is_ready.then_some(())
    };
    ready() || block_on(&mut OneNeed(Need::Assured), by, None, poll).is_some()
}

struct OneNeed(Need);

impl Wait for OneNeed {
    fn may_spin(&self) -> bool {
        false
    }

    fn needs(&self, visit: &mut dyn FnMut(Need) -> ControlFlow<()>) {
        _ = visit(self.0);
    }

    fn shown(&self) -> Option<Blocked> {
        None
    }
}
