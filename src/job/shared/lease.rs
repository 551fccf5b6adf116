//! A replica's hold on the run that it has claimed.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::store::{Record, Run, RunOutcome};
use crate::failure::{Failure, FailureKind};
use crate::time::Tick;

/// In characters.
const LONGEST_MESSAGE: usize = 1000;

/// A lease as its holder sees it, in its own monotonic time.
#[derive(Clone)]
pub(super) struct Lease {
    pub(super) token: u64,
    pub(super) scheduled_at: SystemTime,
    /// `None` once the store has shown that it is gone.
    pub(super) renew_at: Option<Tick>,
    /// Early enough for the run to stop before another replica can start one.
    pub(super) cancel_at: Tick,
    /// Set when the run has been cancelled for want of it.
    pub(super) loss: Option<Failure>,
}

impl Lease {
    /// The store read `record` after `asked_at`, so counting from then errs on the safe side.
    pub(super) fn of(run: &Run, record: &Record, asked_at: Tick, length: Duration) -> Self {
        let left = run.until.duration_since(record.now).unwrap_or_default().min(length);
        let expires_at = asked_at.plus(left);
        Self {
            token: run.token,
            scheduled_at: run.scheduled_at,
            renew_at: Some(expires_at.minus(length * 2 / 3)),
            cancel_at: expires_at.minus(length / 6),
            loss: None,
        }
    }
}

/// How a run that ended with `failure` goes on record.
pub(super) fn outcome(failure: Option<&Failure>, has_started: bool) -> RunOutcome {
    use FailureKind::{Abandoned, Cancelled, RunLost};
    let Some(failure) = failure else { return RunOutcome::Succeeded };
    match failure.kind() {
        Abandoned | Cancelled | RunLost if !has_started => RunOutcome::Released,
        Cancelled => RunOutcome::Cancelled,
        RunLost => RunOutcome::Lost,
        _ => RunOutcome::Failed(failure.gist().chars().take(LONGEST_MESSAGE).collect()),
    }
}

/// Names a run in a report.
pub(super) fn run_for(slot: SystemTime) -> String {
    let since_1970 = slot.duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("the run for Unix time {}.{:03}", since_1970.as_secs(), since_1970.subsec_millis())
}
