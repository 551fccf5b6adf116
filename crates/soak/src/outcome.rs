//! The eight ways in which a task can end.

use steadypool::{FailureKind, Stats};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Errored,
    Panicked,
    Cancelled,
    TimedOut,
    Rejected,
    Evicted,
    Abandoned,
}

use Outcome::*;

impl Outcome {
    pub const ALL: [Self; 8] =
        [Succeeded, Errored, Panicked, Cancelled, TimedOut, Rejected, Evicted, Abandoned];

    pub fn of(kind: FailureKind) -> Option<Self> {
        Some(match kind {
            FailureKind::Errored => Errored,
            FailureKind::Panicked => Panicked,
            FailureKind::Cancelled => Cancelled,
            FailureKind::TimedOut => TimedOut,
            FailureKind::Rejected => Rejected,
            FailureKind::Evicted => Evicted,
            FailureKind::Abandoned => Abandoned,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Succeeded => "succeeded",
            Errored => "errored",
            Panicked => "panicked",
            Cancelled => "cancelled",
            TimedOut => "timed_out",
            Rejected => "rejected",
            Evicted => "evicted",
            Abandoned => "abandoned",
        }
    }

    pub fn count_in(self, stats: &Stats) -> u64 {
        match self {
            Succeeded => stats.succeeded,
            Errored => stats.errored,
            Panicked => stats.panicked,
            Cancelled => stats.cancelled,
            TimedOut => stats.timed_out,
            Rejected => stats.rejected,
            Evicted => stats.evicted,
            Abandoned => stats.abandoned,
        }
    }
}
