//! Checks that a periodic job ends only when it has reason to.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use steadypool::{Job, JobState};

use crate::ledger::{Id, Ledger};
use crate::process::watchdog::breach;

/// A job, and what was seen of it.
pub struct Watched {
    pub(super) id: Id,
    pub(super) job: Job,
    pub(super) history: Arc<History>,
    /// Whether it has ever had a schedule that can end.
    pub(super) may_end: bool,
    pub(super) cancelled: bool,
    pub(super) is_always_on: bool,
}

#[derive(Default)]
pub(super) struct History {
    pub(super) running: AtomicBool,
    /// `cancel_and_wait` has said that no run is left.
    pub(super) silenced: AtomicBool,
}

impl Watched {
    /// A job runs until someone stops it.
    pub(super) fn check_state(&self) -> JobState {
        let status = self.job.status();
        let has_reason = match status.state {
            JobState::Finished | JobState::Stopped => self.may_end,
            JobState::Cancelled => self.cancelled,
            _ => true,
        };
        if !has_reason {
            breach(format_args!("a job ended unasked: {status:?}"));
        }
        status.state
    }

    pub fn check_ended(&self, ledger: &Ledger) {
        let (state, status) = (self.check_state(), self.job.status());
        if matches!(state, JobState::Active | JobState::Paused) || status.in_flight {
            breach(format_args!("a job outlives its pool: {status:?}"));
        }
        ledger.jobs.note_end(self.id, &status);
    }
}
