//! Folds a flood of like failures into counted summaries.

use std::collections::HashMap;
use std::time::Duration;

use crate::failure::{Failure, FailureKind};
use crate::time::Tick;
use crate::util::{Count, PanicLocation, Site};

const WINDOW: Duration = Duration::from_secs(10);
/// How many like failures are written in full in each window.
const WRITTEN_IN_FULL: u64 = 5;
/// How many notices are written in each window.
const MOST_NOTICES: u64 = 50;
/// Past this many groups the name no longer counts, so that generated names cannot fill memory.
const MOST_GROUPS: usize = 256;

/// What like failures share. The string is the task's name.
type Likeness = (Site, FailureKind, Option<PanicLocation>, Option<String>);

struct Group {
    seen: u64,
    /// The latest that was only counted.
    latest: Option<Failure>,
    ends_at: Tick,
}

impl Group {
    /// A window with nothing to sum up needs no timer, and is found to be over when next used.
    fn has_lapsed(&self, now: Tick) -> bool {
        self.latest.is_none() && self.ends_at <= now
    }

    /// Sums up the failures that were only counted, if any were, and gives the latest of them.
    fn into_summary(self) -> Option<(String, Failure)> {
        let (latest, seen) = (self.latest?, self.seen);
        let (count, headline) = (Count(seen - WRITTEN_IN_FULL, "more failure"), latest.headline());
        let mut text = format!("{count} like this within {WINDOW:?}; the latest: {headline}");
        text.extend(latest.panic_location().map(|at| format!("\n  panicked at: {at}")));
        Some((format!("{text}\n  submitted at: {}", latest.submitted_at()), latest))
    }
}

#[derive(Default)]
pub(super) struct Folds {
    groups: HashMap<Likeness, Group>,
    notices: u64,
    notices_end_at: Tick,
}

impl Folds {
    /// Returns `None` if `failure` should be written in full. Otherwise returns when its summary is
    /// due, and the failure that it replaces there, whose span must be closed outside the lock.
    pub(super) fn fold(&mut self, failure: &Failure, now: Tick) -> Option<(Tick, Option<Failure>)> {
        let (site, panic) = (failure.submitted_at(), failure.panic_location());
        let named = |name| (site, failure.kind(), panic.cloned(), name);
        let mut likeness = named(failure.task_name().map(str::to_owned));
        if self.groups.len() >= MOST_GROUPS {
            self.groups.retain(|_, group| !group.has_lapsed(now));
            if self.groups.len() >= MOST_GROUPS && !self.groups.contains_key(&likeness) {
                likeness = named(None);
            }
        }
        let fresh = || Group { seen: 0, latest: None, ends_at: now.plus(WINDOW) };
        let group = self.groups.entry(likeness).or_insert_with(fresh);
        if group.has_lapsed(now) {
            *group = fresh();
        }
        group.seen += 1;
        (group.seen > WRITTEN_IN_FULL)
            .then(|| (group.ends_at, group.latest.replace(failure.clone())))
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

    /// Closes the windows that end by `now`, and returns their summaries.
    pub(super) fn close(&mut self, now: Tick) -> Vec<(String, Failure)> {
        let ended = self.groups.extract_if(|_, group| group.ends_at <= now);
        ended.filter_map(|(_, group)| group.into_summary()).collect()
    }

    pub(super) fn next_end(&self) -> Tick {
        let folding = self.groups.values().filter(|group| group.latest.is_some());
        folding.map(|group| group.ends_at).min().unwrap_or(Tick::NEVER)
    }
}

#[cfg(all(test, not(steadypool_loom)))]
mod tests {
    use std::panic::Location;

    use super::*;
    use crate::failure::{Cause, Name, Origin, TaskInfo};
    use crate::util::PoolId;

    const START: Tick = Tick(1);

    fn is_folded(folds: &mut Folds, name: usize, now: Tick) -> bool {
        let mut origin = Origin::from(TaskInfo::unnamed(Location::caller()));
        origin.task.name = Some(Name::Owned(name.to_string().into()));
        let cause = Cause::new(FailureKind::Errored, "");
        folds.fold(&Failure::new(PoolId::fresh(), "".into(), origin, cause), now).is_some()
    }

    #[test]
    fn failures_that_are_few_in_each_window_are_never_folded() {
        let mut folds = Folds::default();
        for now in [START, START.plus(WINDOW), START.plus(2 * WINDOW)] {
            assert!((0..WRITTEN_IN_FULL).all(|_| !is_folded(&mut folds, 0, now)));
        }
    }

    #[test]
    fn a_name_that_has_a_group_keeps_it_when_there_are_too_many() {
        let mut folds = Folds::default();
        assert!((0..MOST_GROUPS).all(|name| !is_folded(&mut folds, name, START)));
        assert!((0..MOST_GROUPS).all(|name| !is_folded(&mut folds, name, START)));
    }

    #[test]
    fn notices_are_limited_until_the_very_end_of_their_window() {
        let mut folds = Folds::default();
        assert!((0..MOST_NOTICES).all(|_| folds.admit_notice(START) == Some(0)));
        assert_eq!(folds.admit_notice(START.plus(WINDOW / 2)), None);
        assert_eq!(folds.admit_notice(START.plus(WINDOW)), Some(1));
    }
}
