//! Which pool, if any, the current thread belongs to. A pool must never wait for itself.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::util::sync::per_thread;

/// Tells the pools of a process apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PoolId(u32);

impl PoolId {
    pub(crate) fn fresh() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        // Relaxed: only uniqueness matters.
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// What the current thread does for this pool.
    pub(crate) fn role_here(self) -> Option<Role> {
        let own = ROLE.try_with(Cell::get).ok().flatten().filter(|&(pool, _)| pool == self);
        own.map(|(_, role)| role).or_else(|| self.is_hosting_callback().then_some(Role::Guest))
    }

    /// Runs user code that this pool calls outside its workers' own tasks. The pool may be in the
    /// middle of something, so that code must not wait for it.
    pub(crate) fn as_guest<R>(self, code: impl FnOnce() -> R) -> R {
        let _thread_is_ending = HOSTS.try_with(|hosts| hosts.borrow_mut().push(self));
        let result = code();
        let _thread_is_ending = HOSTS.try_with(|hosts| hosts.borrow_mut().pop());
        result
    }

    pub(crate) fn is_hosting_callback(self) -> bool {
        HOSTS.try_with(|hosts| hosts.borrow().contains(&self)).unwrap_or(false)
    }

    /// Marks the current thread for the rest of its life, thread-local destructors included.
    pub(crate) fn adopt_thread(self, role: Role) {
        ROLE.with(|here| here.set(Some((self, role))));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Worker,
    /// Another thread, on which the pool is running a destructor, a hook or a submitter's own task.
    Guest,
    Reporter,
    Timekeeper,
}

per_thread! {
    static ROLE: Cell<Option<(PoolId, Role)>> = Cell::new(None);
    /// The pools that have this thread as a guest, innermost last.
    static HOSTS: RefCell<Vec<PoolId>> = RefCell::new(Vec::new());
}
