//! Carries heartbeats from a run to its job, mostly without the job's lock.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::time::Tick;

/// How stale the metrics' time of the latest success may be.
const PASS_ON_EVERY: Duration = Duration::from_secs(1);

/// Both fields are `Relaxed`, since they publish nothing but themselves. A beat that just misses
/// the call for one is found by the next beat, transition or look at the job's status.
#[derive(Default)]
pub(super) struct Pulse {
    /// The bits of the latest beat's `Tick` inverted, or zero once the job has taken it.
    latest: AtomicU64,
    pass_on_at: AtomicU64,
}

impl Pulse {
    /// Returns whether the job should hear of this beat at once.
    pub(super) fn beat(&self, now: Tick) -> bool {
        self.latest.store(!now.0, Ordering::Relaxed);
        let is_due = now.0 >= self.pass_on_at.load(Ordering::Relaxed);
        if is_due {
            self.pass_on_at.store(now.plus(PASS_ON_EVERY).0, Ordering::Relaxed);
        }
        is_due
    }

    /// Has the next beat passed on, however soon it comes.
    pub(super) fn call_for_beat(&self) {
        self.pass_on_at.store(0, Ordering::Relaxed);
    }

    /// The latest beat since the last call.
    pub(super) fn take(&self) -> Option<Tick> {
        Some(Tick(!self.latest.swap(0, Ordering::Relaxed))).filter(|&at| at != Tick::NEVER)
    }
}
