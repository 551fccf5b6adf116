//! Samples a busy pool, reports what is wrong with it, and again each time that has lasted twice as
//! long.
//!
//! It ticks on the clock thread, and only for as long as something is in progress.

use std::collections::HashMap;
use std::time::Duration;

use super::{FindingId, Snapshot, Stacks, stack_of};
use crate::failure::FailureKind;
use crate::pool::{Core, Extension};
use crate::time::Tick;
use crate::util::Mutex;

const LEAST_REPEAT: Duration = Duration::from_millis(100);
/// A deadlock is reported at once, and then no sooner than this.
const LEAST_DEADLOCK_REPEAT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Watchdog {
    next_tick: Mutex<Tick>,
    /// The age at which each finding is next reported.
    repeats: Mutex<HashMap<FindingId, Duration>>,
    #[cfg(feature = "metrics")]
    pub(crate) metrics: super::metrics::Publisher,
}

impl Extension for Watchdog {
    fn keep_time(&self, core: &Core, now: Tick) -> Tick {
        let (has_ended, next) = (core.lifecycle.is_terminated(), core.registry().next_sample(now));
        let mut next_tick = self.next_tick.lock();
        if now < *next_tick && !core.clock().is_manual() && !has_ended {
            return *next_tick;
        }
        *next_tick = next;
        drop(next_tick);

        let is_busy = core.registry().sample(now, has_ended);
        core.queue.sample(now);
        core.sampler.restart();
        self.report(&Snapshot::of(core));
        #[cfg(feature = "metrics")]
        let is_busy = !self.metrics.tick(core) || is_busy;
        if is_busy { next } else { Tick::NEVER }
    }
}

impl Watchdog {
    fn report(&self, snapshot: &Snapshot<'_>) {
        let mut findings = snapshot.findings();
        let mut repeats = self.repeats.lock();
        let before = std::mem::take(&mut *repeats);
        findings.retain(|finding| {
            let is_deadlock = finding.id.0 == FailureKind::Deadlocked;
            let least = if is_deadlock { LEAST_DEADLOCK_REPEAT } else { LEAST_REPEAT };
            let due_at = before.get(&finding.id).copied().unwrap_or_default();
            let is_due = finding.age >= due_at;
            let next = if is_due { finding.age.saturating_mul(2).max(least) } else { due_at };
            repeats.insert(finding.id, next);
            is_due && finding.is_ours_to_report
        });
        drop(repeats);

        for finding in findings {
            let stack = finding.thread.and_then(|thread| stack_of(thread, Stacks::Blocked));
            snapshot.core.reporter().report(finding.failure.noting(|it| it.stack = stack));
        }
    }
}
