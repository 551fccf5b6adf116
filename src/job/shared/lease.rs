//! A lease as its holder sees it, in its own monotonic time.

use std::time::Duration;

use super::store::{Record, Run};
use crate::failure::Failure;
use crate::time::Tick;

/// How long a job's leases are, and for how long they may be renewed.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) length: Duration,
    longest: Duration,
}

impl Terms {
    pub(super) fn new(length: Duration, longest: Option<Duration>) -> Self {
        let longest = longest.unwrap_or(Duration::MAX);
        Self { length: length.min(longest), longest }
    }
}

#[derive(Clone)]
pub(super) struct Lease {
    /// As the store last showed it under this lease.
    pub(super) run: Run,
    /// `None` if it is the last, or once the store has shown that it is gone.
    pub(super) renew_at: Option<Tick>,
    /// Early enough for the run to stop before another replica can start one.
    pub(super) cancel_at: Tick,
    /// Set when the run has been cancelled for want of it.
    pub(super) loss: Option<Failure>,
    terms: Terms,
    /// No renewal may take it beyond this.
    ends_by: Tick,
    is_last: bool,
}

impl Lease {
    /// The store read `record` after `asked_at`, so counting from then errs on the safe side.
    pub(super) fn of(run: &Run, record: &Record, asked_at: Tick, terms: Terms) -> Self {
        let Terms { length, longest } = terms;
        let age = record.now.duration_since(run.started_at).unwrap_or_default();
        let ends_by = asked_at.plus(longest.saturating_sub(age));
        let left = run.until.duration_since(record.now).unwrap_or_default();
        let expires_at = asked_at.plus(left.min(length)).min(ends_by);
        // The last renewal may fall a little short, as two round trips never take equally long.
        let is_last = ends_by <= expires_at.plus(length / 12);
        Self {
            run: run.clone(),
            renew_at: (!is_last).then(|| expires_at.minus(length * 2 / 3)),
            cancel_at: expires_at.minus(length / 6),
            loss: None,
            terms,
            ends_by,
            is_last,
        }
    }

    /// For how long it is to be renewed, if that is due.
    pub(super) fn renewal(&self, now: Tick) -> Option<Duration> {
        self.renew_at
            .filter(|&at| at <= now)
            .map(|_| self.terms.length.min(self.ends_by.since(now)))
    }

    /// Why its run is cancelled at `cancel_at`.
    pub(super) fn why_it_ends(&self) -> String {
        match self.is_last {
            true => format!("it has used up its longest_lease of {:?}", self.terms.longest),
            false => "its lease could not be renewed in time".to_owned(),
        }
    }
}
