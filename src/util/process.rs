//! Tells what belongs to this process from what it has inherited through `fork`.
//!
//! A child has copies of its parent's pools but none of their threads, and locks that may never be
//! released. It must leave all of those alone.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

use super::sys;

static NEXT_ID: AtomicU32 = AtomicU32::new(0);
/// It differs from that of every ancestor. Relaxed: it is written while a child has one thread.
static FIRST_OWN_ID: AtomicU32 = AtomicU32::new(0);

/// Tells the pools of a process apart. Later pools have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PoolId(u32);

impl PoolId {
    pub(crate) fn fresh() -> Self {
        watch_for_forks();
        Self(NEXT_ID.fetch_add(1, Relaxed))
    }

    #[inline]
    pub(crate) fn is_inherited(self) -> bool {
        self.0 < FIRST_OWN_ID.load(Relaxed)
    }
}

/// A static that starts again from its default in a child. It holds the value of one process, and
/// then those of its descendants.
pub(crate) struct PerProcess<T>(OnceLock<Box<(u32, T, Self)>>);

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }
}

impl<T: Default> Deref for PerProcess<T> {
    type Target = T;

    fn deref(&self) -> &T {
        watch_for_forks();
        let process = FIRST_OWN_ID.load(Relaxed);
        let fresh = || Box::new((process, T::default(), Self::new()));
        let (owner, value, descendants) = &**self.0.get_or_init(fresh);
        if *owner == process { value } else { descendants }
    }
}

fn watch_for_forks() {
    extern "C" fn in_child() {
        FIRST_OWN_ID.store(NEXT_ID.fetch_add(1, Relaxed) + 1, Relaxed);
    }
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| sys::after_fork(in_child));
}
