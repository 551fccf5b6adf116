//! Folds a flood of like failures into counted summaries.

use std::time::Duration;

use crate::failure::{Failure, Likeness};
use crate::time::Tick;
use crate::util::{Count, DigestMap};

const WINDOW: Duration = Duration::from_secs(10);
/// How many like failures are written in full in each window.
const WRITTEN_IN_FULL: u64 = 5;
/// How many notices are written in each window, besides those that tell of a new error.
const MOST_NOTICES: u64 = 50;
/// How many groups a source has in one window at each grade of likeness, so that generated names
/// and texts fill neither memory nor the log. The last grade has only a few values.
const MOST_GROUPS: [usize; Likeness::GRADES] = [256, 64, 64, usize::MAX];

#[derive(Default)]
struct Group {
    seen: u64,
    /// The latest that was only counted.
    latest: Option<Failure>,
}

impl Group {
    /// Sums up the failures that were only counted, if any were, and gives the latest of them.
    fn into_summary(self) -> Option<(String, Failure)> {
        let (latest, seen) = (self.latest?, self.seen);
        let (count, headline) = (Count(seen - WRITTEN_IN_FULL, "more failure"), latest.headline());
        let mut text = format!("{count} like this within {WINDOW:?}; the latest: {headline}");
        text.extend(latest.panic_location().map(|at| format!("\n  panicked at: {at}")));
        Some((format!("{text}\n  submitted at: {}", latest.submitted_at()), latest))
    }
}

/// The failures of one source, by grade.
#[derive(Default)]
struct Groups([DigestMap<Group>; Likeness::GRADES]);

impl Groups {
    /// Counts a failure in the closest group that it has, or that there is room for.
    fn count(&mut self, likeness: &Likeness) -> &mut Group {
        let grades = self.0.iter_mut().zip(likeness.grades).zip(MOST_GROUPS);
        let mut fitting =
            grades.filter(|((it, key), most)| it.len() < *most || it.contains_key(key));
        let ((groups, key), _) = fitting.next().expect("the last grade always has room");
        let group = groups.entry(key).or_default();
        group.seen += 1;
        group
    }
}

struct Window {
    groups: Groups,
    ends_at: Tick,
    /// A window with nothing to sum up needs no timer, and is found to be over when next used.
    has_folded: bool,
}

#[derive(Default)]
pub(super) struct Folds {
    /// By source.
    windows: DigestMap<Window>,
    notices: Notices,
}

#[derive(Default)]
struct Notices {
    written: u64,
    skipped: u64,
    /// The failures that they have told of, by source.
    told: DigestMap<Groups>,
    end_at: Tick,
}

impl Folds {
    /// Returns `None` if `failure` should be written in full. Otherwise returns when its summary is
    /// due, and the failure that it replaces there, whose span must be closed outside the lock.
    pub(super) fn fold(
        &mut self,
        failure: &Failure,
        likeness: &Likeness,
        now: Tick,
    ) -> Option<(Tick, Option<Failure>)> {
        let ends_at = now.plus(WINDOW);
        let fresh = || Window { groups: Groups::default(), ends_at, has_folded: false };
        let window = self.windows.entry(likeness.source).or_insert_with(fresh);
        if !window.has_folded && window.ends_at <= now {
            *window = fresh();
        }
        let group = window.groups.count(likeness);
        let is_folded = group.seen > WRITTEN_IN_FULL;
        window.has_folded |= is_folded;
        is_folded.then(|| (window.ends_at, group.latest.replace(failure.clone())))
    }

    /// Returns `None` if a notice should be skipped, and otherwise how many were before it. One
    /// that is `about` a failure is skipped only if another in its window was about the like.
    pub(super) fn admit_notice(&mut self, about: Option<&Likeness>, now: Tick) -> Option<u64> {
        let notices = &mut self.notices;
        if notices.end_at <= now {
            (notices.written, notices.end_at) = (0, now.plus(WINDOW));
            notices.told.clear();
        }
        let is_news =
            about.is_some_and(|it| notices.told.entry(it.source).or_default().count(it).seen == 1);
        if notices.written >= MOST_NOTICES && !is_news {
            notices.skipped += 1;
            return None;
        }
        notices.written += 1;
        Some(std::mem::take(&mut notices.skipped))
    }

    /// Ends the window of the notices, and returns whether the next has skipped ones to tell of.
    pub(super) fn end_notices(&mut self) -> bool {
        self.notices.end_at = Tick(0);
        self.notices.skipped > 0
    }

    /// Closes the windows that end by `now`, and returns their summaries.
    pub(super) fn close(&mut self, now: Tick) -> Vec<(String, Failure)> {
        let mut summaries = Vec::new();
        for (_, window) in self.windows.extract_if(|_, window| window.ends_at <= now) {
            for groups in window.groups.0 {
                summaries.extend(groups.into_values().filter_map(Group::into_summary));
            }
        }
        summaries
    }

    pub(super) fn next_end(&self) -> Tick {
        let folding = self.windows.values().filter(|window| window.has_folded);
        folding.map(|window| window.ends_at).min().unwrap_or(Tick::NEVER)
    }
}

#[cfg(all(test, not(steadypool_loom)))]
mod tests {
    use std::panic::Location;

    use super::*;
    use crate::failure::{Cause, FailureKind, Name, Origin, TaskInfo};
    use crate::util::PoolId;

    const START: Tick = Tick(1);

    fn is_folded(folds: &mut Folds, name: usize, now: Tick) -> bool {
        let mut origin = Origin::from(TaskInfo::unnamed(Location::caller()));
        origin.task.name = Some(Name::Owned(name.to_string().into()));
        let cause = Cause::new(FailureKind::Errored, "");
        let failure = Failure::new(PoolId::fresh(), "".into(), origin, cause);
        folds.fold(&failure, &Likeness::of(&failure), now).is_some()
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
        assert!((0..MOST_GROUPS[0]).all(|name| !is_folded(&mut folds, name, START)));
        assert!((0..MOST_GROUPS[0]).all(|name| !is_folded(&mut folds, name, START)));
    }

    #[test]
    fn notices_are_limited_until_the_very_end_of_their_window() {
        let mut folds = Folds::default();
        assert!((0..MOST_NOTICES).all(|_| folds.admit_notice(None, START) == Some(0)));
        assert_eq!(folds.admit_notice(None, START.plus(WINDOW / 2)), None);
        assert_eq!(folds.admit_notice(None, START.plus(WINDOW)), Some(1));
    }
}
