//! Decides, without a lock, whether a new task needs a worker woken or started.
//!
//! A worker is *starting*, *busy*, *searching* (awake, and sure to look at the queue before it does
//! anything that can block) or *parked*. Nobody is woken while somebody searches.
//!
//! # Why no wake-up is lost
//!
//! - A submitter reserves its place in the queue, **fences**, and reads this state.
//! - A searcher that stops searching, whether to run a task or to park, writes this state,
//!   **fences**, and looks at the queue.
//!
//! One of the two fences comes first. If the searcher's does, the submitter sees that nobody
//! searches, and wakes a worker. If the submitter's does, the searcher sees the task: it takes it
//! instead of parking or, if it has another and was the last searcher, wakes a successor. If there
//! is no worker to wake or start, all are busy or starting, and each searches before it parks.
//!
//! A woken worker is counted as searching by whoever wakes it, under the lock of the list of
//! workers, so an idle worker is claimed exactly once. The fences do all the ordering; accesses are
//! relaxed.

use crate::util::{AtomicBool, AtomicUsize, Ordering, fence_after_rmw};

#[derive(Debug, Default)]
pub(crate) struct Idle {
    searching: AtomicUsize,
    /// A worker is parked, or another may be started.
    spare: AtomicBool,
    /// There is no worker at all.
    empty: AtomicBool,
}

impl Idle {
    /// Whether a task that has just been queued would otherwise be left waiting.
    #[inline]
    pub(crate) fn needs_waking(&self) -> bool {
        self.searching.load(Ordering::Relaxed) == 0 && self.spare.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn has_no_worker(&self) -> bool {
        self.empty.load(Ordering::Relaxed)
    }

    /// Returns how many others are searching.
    #[inline]
    pub(crate) fn start_searching(&self) -> usize {
        let others = self.searching.fetch_add(1, Ordering::SeqCst);
        fence_after_rmw();
        others
    }

    /// Returns whether the caller was the last searcher, and so must look at the queue again.
    #[inline]
    pub(crate) fn stop_searching(&self) -> bool {
        let before = self.searching.fetch_sub(1, Ordering::SeqCst);
        fence_after_rmw();
        before == 1
    }

    /// Mirrors the list of workers, under whose lock it is called, and before any `stop_searching`
    /// there.
    pub(crate) fn mirror(&self, spare: bool, empty: bool) {
        self.spare.store(spare, Ordering::Relaxed);
        self.empty.store(empty, Ordering::Relaxed);
    }

    pub(crate) fn anyone_searches(&self) -> bool {
        self.searching.load(Ordering::Relaxed) > 0
    }
}
