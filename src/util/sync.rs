//! Synchronisation primitives: std's, or loom's under `--cfg steadypool_loom`.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

#[cfg(steadypool_loom)]
pub(crate) use loom::{cell::UnsafeCell, sync as base, thread};
#[cfg(not(steadypool_loom))]
pub(crate) use std::{sync as base, thread};

pub(crate) use base::atomic::{
    AtomicBool, AtomicI64, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence,
};
/// An `Arc` whose count orders memory accesses, which loom must therefore see.
pub(crate) use base::{Arc as OrderingArc, MutexGuard};

const BACK_OFFS_BEFORE_BLOCKING: u32 = 8;

/// True in a model-checked build, where sizes shrink and nothing spins.
pub(crate) const LOOM: bool = cfg!(steadypool_loom);

/// Declares const-initialised thread-locals that loom's threads do not share.
macro_rules! per_thread {
    ($($(#[$doc:meta])* $vis:vis static $name:ident: $type:ty = $init:expr;)+) => {$(
        #[cfg(not(steadypool_loom))]
        std::thread_local!($(#[$doc])* $vis static $name: $type = const { $init });
        #[cfg(steadypool_loom)]
        loom::thread_local!($vis static $name: $type = $init);
    )+};
}
pub(crate) use per_thread;

/// A `SeqCst` fence, for use only right after a `SeqCst` read-modify-write.
///
/// On x86 that instruction is already a full barrier, so only the compiler needs telling.
#[inline]
pub(crate) fn fence_after_rmw() {
    if cfg!(any(target_arch = "x86", target_arch = "x86_64")) && !LOOM && !cfg!(miri) {
        std::sync::atomic::compiler_fence(Ordering::SeqCst);
    } else {
        fence(Ordering::SeqCst);
    }
}

/// A count that only grows. It releases and acquires, so a reader also sees what came before.
#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn bump(&self) {
        self.0.fetch_add(1, Ordering::Release);
    }

    /// Adds one without a read-modify-write, which is right only for a counter's sole writer.
    #[inline]
    pub(crate) fn bump_as_owner(&self) {
        self.0.store(self.0.load(Ordering::Relaxed) + 1, Ordering::Release);
    }
}

/// A mutex without poisoning: no user code runs under a lock that guards data.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(base::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(base::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        unpoisoned(self.0.lock())
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }

    /// For a lock that is taken for every task of some kind: threads that collide take it in runs.
    pub(crate) fn lock_or_back_off(&self) -> MutexGuard<'_, T> {
        if LOOM { self.lock() } else { self.0.try_lock().unwrap_or_else(|_| self.lock_contended()) }
    }

    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, T> {
        for _ in 0..BACK_OFFS_BEFORE_BLOCKING {
            super::back_off();
            if let Ok(guard) = self.0.try_lock() {
                return guard;
            }
        }
        self.lock()
    }
}

pub(crate) fn unpoisoned<G>(guard: Result<G, PoisonError<G>>) -> G {
    match guard {
        Ok(guard) => guard,
        Err(poisoned) => poisoned.into_inner(),
    }
}

/// Unlike std's, it makes no system call to notify nobody.
#[derive(Debug, Default)]
pub(crate) struct Condvar {
    inner: base::Condvar,
    /// Relaxed: a waiter is counted under the lock, which a notifier has taken to change the state.
    waiters: std::sync::atomic::AtomicUsize,
}

impl Condvar {
    /// Waits once, so it may return early.
    pub(crate) fn wait<'a, T>(&self, guard: MutexGuard<'a, T>, by: Deadline) -> MutexGuard<'a, T> {
        self.waiters.fetch_add(1, Ordering::Relaxed);
        let guard = match by.remaining() {
            None => unpoisoned(self.inner.wait(guard)),
            Some(left) => unpoisoned(self.inner.wait_timeout(guard, left)).0,
        };
        self.waiters.fetch_sub(1, Ordering::Relaxed);
        guard
    }

    /// Waits until `ready` holds or the deadline passes, whichever is first.
    pub(crate) fn wait_for<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        by: Deadline,
        mut ready: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        while !ready(&mut guard) && !by.has_passed() {
            guard = self.wait(guard, by);
        }
        guard
    }

    pub(crate) fn has_waiters(&self) -> bool {
        self.waiters.load(Ordering::Relaxed) > 0
    }

    pub(crate) fn notify_all(&self) {
        if self.has_waiters() {
            self.inner.notify_all();
        }
    }
}

/// The real time at which a wait gives up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deadline {
    At(Instant),
    #[default]
    Never,
}

impl Deadline {
    /// A timeout too long for `Instant` means never.
    pub(crate) fn after(timeout: Duration) -> Self {
        Instant::now().checked_add(timeout).map_or(Self::Never, Self::At)
    }

    pub(crate) fn has_passed(self) -> bool {
        self.remaining().is_some_and(|left| left.is_zero())
    }

    pub(crate) fn remaining(self) -> Option<Duration> {
        let Self::At(at) = self else { return None };
        Some(at.saturating_duration_since(Instant::now()))
    }
}

/// `std::cell::UnsafeCell` behind loom's closure-style interface.
#[cfg(not(steadypool_loom))]
#[derive(Debug)]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(steadypool_loom))]
impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
