//! Counts the reports of each kind, for metrics.

use std::collections::HashMap;

use super::Reporter;
use crate::failure::{Failure, FailureKind};

pub(crate) const RECORDER: &str = "the metrics recorder";

pub(super) type Counts = HashMap<FailureKind, u64>;

impl Reporter {
    pub(crate) fn report_counts(&self) -> Counts {
        self.counts.lock().clone()
    }

    pub(super) fn count(&self, report: &Failure) {
        // To publish a fault of the recorder would cause the next.
        if report.notes().culprit != Some(RECORDER) {
            *self.counts.lock_or_back_off().entry(report.kind()).or_default() += 1;
            self.publish_soon();
        }
    }

    /// Wakes the watchdog, which publishes, even if the pool is idle or has ended.
    pub(crate) fn publish_soon(&self) {
        let _tried_again_by_a_chore =
            self.registry.alarm.ring_by(self.registry.next_sample(self.now()));
    }
}
