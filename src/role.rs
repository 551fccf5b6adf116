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

    /// Marks the current thread for the rest of its life, thread-local destructors included.
    pub(crate) fn adopt_thread(self, role: Role) {
        ROLE.with(|here| here.set(Some((self, role))));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Worker,
    Reporter,
    Timekeeper,
}

per_thread! {
    static ROLE: Cell<Option<(PoolId, Role)>> = Cell::new(None);
}
