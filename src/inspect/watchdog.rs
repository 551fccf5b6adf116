//! Reports what is wrong with a pool, and again each time it has lasted twice as long.
//!
//! It is part of the timekeeper's round, so it sleeps whenever the pool is idle.

use std::collections::HashMap;
use std::time::Duration;

use super::findings::{self, FindingId};
use crate::failure::{FailureKind, MayBlock};
use crate::pool::{Core, Patrol};
use crate::time::Tick;
use crate::util::sync::Mutex;

/// A deadlock is reported at once, and then no sooner than this.
const LEAST_REPEAT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Watchdog {
    /// The age at which each finding is next reported.
    repeats: Mutex<HashMap<FindingId, Duration>>,
    #[cfg(feature = "metrics")]
    metrics: Mutex<super::metrics::Published>,
}

impl Patrol for Watchdog {
    fn patrol(&self, shared: &Core, now: Tick) {
        let findings = findings::find(shared, now);
        #[cfg(feature = "metrics")]
        self.metrics.lock().publish(shared, &findings);

        let mut repeats = self.repeats.lock();
        let before = std::mem::take(&mut *repeats);
        let mut due = Vec::new();
        for finding in findings.into_iter().filter(|finding| finding.is_ours_to_report) {
            let mut repeat_at = before.get(&finding.id).copied().unwrap_or_default();
            if finding.age >= repeat_at {
                let is_deadlock = finding.id.0 == FailureKind::Deadlocked;
                repeat_at = finding.age.saturating_mul(2).max(if is_deadlock {
                    LEAST_REPEAT
                } else {
                    Duration::from_millis(100)
                });
                due.push((finding.failure, finding.worker));
            }
            repeats.insert(finding.id, repeat_at);
        }
        drop(repeats);

        for (failure, worker) in due {
            let stack = worker.and_then(|worker| worker.stack(false));
            shared.outcomes.reporter.report(failure.with_stack(stack), MayBlock::No);
        }
    }
}
