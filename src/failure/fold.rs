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
pub(super) struct Folds(HashMap<Likeness, Group>);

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
        if self.0.len() >= MOST_GROUPS && !self.0.contains_key(&likeness) {
            likeness.name = None;
        }
        let ends_at = now.plus(WINDOW);
        let group = self.0.entry(likeness);
        let group = group.or_insert_with(|| Group { seen: 0, latest: failure.clone(), ends_at });
        group.seen += 1;
        Verdict {
            write_in_full: group.seen <= WRITTEN_IN_FULL,
            window_ends: group.ends_at,
            _superseded: std::mem::replace(&mut group.latest, failure.clone()),
        }
    }

    /// Closes the windows that end by `now`.
    pub(super) fn close(&mut self, now: Tick) -> Vec<Summary> {
        let ended = self.0.extract_if(|_, group| group.ends_at <= now);
        ended.map(|(_, group)| Summary(group)).collect()
    }

    pub(super) fn next_end(&self) -> Tick {
        self.0.values().map(|group| group.ends_at).min().unwrap_or(Tick::NEVER)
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
