//! Which pool, if any, the current thread belongs to. A pool must never wait for itself.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::sync::per_thread;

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
        let (pool, role) = ROLE.try_with(Cell::get).ok()??;
        (pool == self).then_some(role)
    }

    /// Runs `code` as a guest of this pool, unless the thread is one of the pool's own.
    pub(crate) fn as_guest(self, code: impl FnOnce()) {
        let role = self.role_here().unwrap_or(Role::Guest);
        let before = ROLE.with(|here| here.replace(Some((self, role))));
        code();
        ROLE.with(|here| here.set(before));
    }

    /// Marks the current thread for the rest of its life, thread-local destructors included.
    pub(crate) fn adopt_thread(self, role: Role) {
        ROLE.with(|here| here.set(Some((self, role))));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Worker,
    /// A submitter that is running its own task, because the pool was full.
    Guest,
    Reporter,
    Timekeeper,
}

per_thread! {
    static ROLE: Cell<Option<(PoolId, Role)>> = Cell::new(None);
}
