//! Folds a flood of like failures into counted summaries.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::{Failure, FailureKind, Site};
use crate::clock::Tick;
use crate::text::Count;
use crate::unwind::PanicLocation;

const WINDOW: Duration = Duration::from_secs(10);
/// How many like failures are written in full in each window.
const WRITTEN_IN_FULL: u64 = 5;
/// How many notices are written in each window.
const MOST_NOTICES: u64 = 50;
/// Past this many groups the name no longer counts, so that generated names cannot fill memory.
const MOST_GROUPS: usize = 256;

#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    site: Site,
    name: Option<String>,
    kind: FailureKind,
    panic: Option<PanicLocation>,
}

struct Group {
    seen: u64,
    latest: Failure,
    ends_at: Tick,
}

#[derive(Default)]
pub(super) struct Folds {
    groups: HashMap<Likeness, Group>,
    notices: u64,
    notices_end_at: Tick,
}

pub(super) struct Verdict {
    /// False if the failure is only counted.
    pub(super) write_in_full: bool,
    pub(super) window_ends: Tick,
    /// Dropping a failure can close a span, so it is handed out to be dropped outside the lock.
    _superseded: Failure,
}

impl Folds {
    pub(super) fn admit(&mut self, failure: &Failure, now: Tick) -> Verdict {
        let mut likeness = Likeness {
            site: failure.submitted_at(),
            name: failure.task_name().map(str::to_owned),
            kind: failure.kind(),
            panic: failure.panic_location().cloned(),
        };
        if self.groups.len() >= MOST_GROUPS && !self.groups.contains_key(&likeness) {
            likeness.name = None;
        }
        let ends_at = now.plus(WINDOW);
        let group = self.groups.entry(likeness);
        let group = group.or_insert_with(|| Group { seen: 0, latest: failure.clone(), ends_at });
        group.seen += 1;
        Verdict {
            write_in_full: group.seen <= WRITTEN_IN_FULL,
            window_ends: group.ends_at,
            _superseded: std::mem::replace(&mut group.latest, failure.clone()),
        }
    }

    /// Returns `None` if a notice should be skipped, and otherwise how many were before it.
    pub(super) fn admit_notice(&mut self, now: Tick) -> Option<u64> {
        if now < self.notices_end_at {
            self.notices += 1;
            return (self.notices <= MOST_NOTICES).then_some(0);
        }
        self.notices_end_at = now.plus(WINDOW);
        Some(std::mem::replace(&mut self.notices, 1).saturating_sub(MOST_NOTICES))
    }

    /// Closes the windows that end by `now`.
    pub(super) fn close(&mut self, now: Tick) -> Vec<Summary> {
        let ended = self.groups.extract_if(|_, group| group.ends_at <= now);
        ended.map(|(_, group)| Summary(group)).collect()
    }

    pub(super) fn next_end(&self) -> Tick {
        self.groups.values().map(|group| group.ends_at).min().unwrap_or(Tick::NEVER)
    }
}

pub(super) struct Summary(Group);

impl Summary {
    pub(super) fn folded(&self) -> u64 {
        self.0.seen.saturating_sub(WRITTEN_IN_FULL)
    }

    pub(super) fn latest(&self) -> &Failure {
        &self.0.latest
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (count, latest) = (Count(self.folded(), "more failure"), self.latest());
        write!(f, "{count} like this within {WINDOW:?}; the latest: {}", latest.headline())?;
        if let Some(location) = latest.panic_location() {
            write!(f, "\n  panicked at: {location}")?;
        }
        write!(f, "\n  submitted at: {}", latest.submitted_at())
    }
}
