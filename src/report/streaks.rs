//! The failed attempts of tasks that are being tried again. They are no outcomes, so they are kept
//! here until their task ends, and reported if that takes long.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::sink::{self, Level};
use super::{FAILURES_SHOWN, Reporter};
use crate::failure::{AttemptLog, Cause, Failure, FailureKind, Likeness};
use crate::registry::{Registry, Stopwatch};
use crate::time::Tick;
use crate::util::Count;

/// How many failures a task keeps, so that endless attempts take bounded memory.
const MOST_KEPT: usize = 100;
const LEAST_REPEAT: Duration = Duration::from_millis(100);

/// Its times are those of its stopwatch, so a stop of the process does not count.
#[derive(Default)]
pub(super) struct Streaks {
    /// By serial number, so the longest is first.
    tasks: BTreeMap<u64, Record>,
    /// When each is next reported.
    due: BTreeSet<(Tick, u64)>,
    serial: u64,
    stopwatch: Stopwatch,
    /// How often the clock thread reads the stopwatch, if it can.
    read_every: Option<Duration>,
    /// By then every streak is long enough to report, so a long back-off needs no more readings.
    read_until: Tick,
}

struct Record {
    /// Oldest first, and never empty.
    failures: Vec<Failure>,
    since: Tick,
    /// `NEVER` after only one failure, which a long back-off may follow.
    due: Tick,
    is_reported: bool,
}

impl Record {
    /// Returns the failure that has made way. The first stays, and repeats go before the rest.
    fn push(&mut self, failure: Failure) -> Option<Failure> {
        self.failures.push(failure);
        let all = &self.failures;
        let is_repeated = |&at: &usize| all[at + 1..].iter().any(|it| it.is_worded_like(&all[at]));
        let oldest = (all.len() > MOST_KEPT).then(|| (1..MOST_KEPT).find(is_repeated))?;
        Some(self.failures.remove(oldest.unwrap_or(1)))
    }

    fn to_report(&self, watched: Tick) -> Failure {
        let (latest, earlier) = self.failures.split_last().expect("a record has a failure");
        let (attempts, age) =
            (Count(latest.attempt().into(), "attempt"), watched.since(self.since));
        let why = format!("{attempts} in {age:.1?}; the latest {}", latest.gist());
        let report = latest.clone().with_cause(Cause::new(FailureKind::KeepsFailing, why));
        report.noting(|notes| (notes.earlier, notes.next) = (unlike(latest, earlier), None))
    }
}

/// The latest of `earlier` for each error other than that of `last`, oldest first.
fn unlike(last: &Failure, earlier: &[Failure]) -> Vec<Failure> {
    let mut distinct = Vec::<Failure>::new();
    for failure in earlier.iter().rev() {
        if !distinct.iter().chain([last]).any(|it| it.is_worded_like(failure)) {
            distinct.insert(0, failure.clone());
        }
    }
    distinct
}

/// A task that is given long to run is not thereby given long to fail.
fn patience(registry: &Registry, failure: &Failure) -> Duration {
    failure.origin().task.stall_after.unwrap_or(Duration::MAX).min(registry.stall_after)
}

impl Streaks {
    /// Returns the watched time, and plans the next reading.
    fn read(&mut self, now: Tick) -> Tick {
        let watched = self.stopwatch.read(now);
        let every = self.read_every.filter(|_| watched < self.read_until);
        self.stopwatch.owed = every.map(|every| self.stopwatch.last.plus(every));
        watched
    }

    /// As [`read`](Self::read), after a failed attempt.
    fn read_for(&mut self, registry: &Registry, now: Tick) -> Tick {
        let has_thread = !registry.alarm.clock.is_manual() && !registry.alarm.is_refused();
        self.read_every = has_thread.then(|| registry.sample_every());
        self.read(now)
    }

    fn peek(&self, now: Tick) -> Tick {
        { self.stopwatch }.read(now)
    }

    fn set_due(&mut self, key: u64, due: Tick) -> Option<&mut Record> {
        let record = self.tasks.get_mut(&key)?;
        self.due.remove(&(std::mem::replace(&mut record.due, due), key));
        self.due.extend((due != Tick::NEVER).then_some((due, key)));
        Some(record)
    }

    fn remove(&mut self, key: u64) -> Vec<Failure> {
        self.set_due(key, Tick::NEVER);
        let record = self.tasks.remove(&key);
        if self.tasks.is_empty() {
            (self.read_until, self.stopwatch.owed) = (Tick(0), None);
        }
        record.map(|record| record.failures).unwrap_or_default()
    }

    /// When `pop_due` must next be called, by the pool's clock.
    pub(super) fn next_due(&self) -> Tick {
        let report = self.due.first().map_or(Tick::NEVER, |&(due, _)| self.stopwatch.reaches(due));
        report.min(self.stopwatch.owed.unwrap_or(Tick::NEVER))
    }

    /// Returns a report that is due, and sets the next for when the streak is twice as long.
    pub(super) fn pop_due(&mut self, now: Tick) -> Option<Failure> {
        let now = self.read(now);
        let &(_, key) = self.due.first().filter(|&&(due, _)| due <= now)?;
        let age = now.since(self.tasks[&key].since);
        let record = self.set_due(key, now.plus(age.max(LEAST_REPEAT)))?;
        record.is_reported = true;
        let next = "it is tried again, and reported again when it has failed for twice as long";
        Some(record.to_report(now).followed_by(next))
    }

    /// A report for every task, however briefly it has failed.
    pub(super) fn all(&self, now: Tick) -> Vec<Failure> {
        self.tasks.values().map(|record| record.to_report(self.peek(now))).collect()
    }
}

/// One task's failed attempts, from the first until the task ends.
pub(crate) struct Streak {
    reporter: Arc<Reporter>,
    /// Zero once it has ended.
    key: u64,
}

impl Streak {
    pub(crate) fn begin(reporter: &Arc<Reporter>, failure: Failure) -> Self {
        let (registry, now) = (&reporter.registry, reporter.now());
        let (patience, failures) = (patience(registry, &failure), vec![failure]);
        let mut streaks = reporter.streaks.lock_or_back_off();
        if patience != Duration::MAX {
            streaks.read_until = streaks.read_until.max(streaks.peek(now).plus(patience));
        }
        let since = streaks.read_for(registry, now);
        streaks.serial += 1;
        let key = streaks.serial;
        streaks.tasks.insert(key, Record { failures, since, due: Tick::NEVER, is_reported: false });
        let next = streaks.next_due();
        drop(streaks);
        let _refused = registry.alarm.ring_by(next);
        Self { reporter: Arc::clone(reporter), key }
    }

    pub(crate) fn add(&self, failure: Failure) {
        let Self { reporter, key } = self;
        let (patience, now) = (patience(&reporter.registry, &failure), reporter.now());
        let mut streaks = reporter.streaks.lock_or_back_off();
        streaks.read_for(&reporter.registry, now);
        let Some(record) = streaks.tasks.get_mut(key) else { return };
        let _dropped_outside_the_lock = record.push(failure);
        let due = if record.is_reported { record.due } else { record.since.plus(patience) };
        streaks.set_due(*key, due);
        let due = streaks.next_due();
        drop(streaks);
        // With no clock thread, or on a manual clock that has moved already, attempts keep time.
        let (_refused, now) = (reporter.registry.alarm.ring_by(due), reporter.now());
        if due <= now {
            reporter.report_streaks(now);
        }
    }

    /// The task has succeeded, so no report will carry its failures.
    pub(crate) fn succeed(mut self, attempt: u32) {
        let failures = self.take();
        let ending = || format!("succeeded on attempt {attempt}, after:");
        self.reporter.log_attempts(&failures, ending);
    }

    /// Adds the failed attempts to the task's outcome.
    pub(crate) fn end_in(mut self, outcome: Failure) -> Failure {
        let (earlier, log) = (self.take(), Arc::<Reporter>::downgrade(&self.reporter));
        // A cancel is never reported, so the failures before it would go unseen.
        let is_cancel = outcome.kind() == FailureKind::Cancelled;
        if is_cancel && let Some(last) = earlier.last() {
            let ending = || format!("was cancelled after attempt {}, which", last.attempt());
            self.reporter.log_attempts(&earlier, ending);
        }
        outcome.noting(|notes| {
            notes.earlier = earlier;
            notes.attempt_log = (!is_cancel).then_some(log);
        })
    }

    fn take(&mut self) -> Vec<Failure> {
        self.reporter.streaks.lock_or_back_off().remove(std::mem::take(&mut self.key))
    }
}

impl Drop for Streak {
    fn drop(&mut self) {
        if self.key != 0 {
            let failures = self.take();
            self.reporter.log_attempts(&failures, || "was dropped after an attempt that".into());
        }
    }
}

impl AttemptLog for Reporter {
    fn outcome_was_read(&self, outcome: &Failure) {
        let others = unlike(outcome, outcome.earlier_attempts());
        self.log_attempts(&others, || "has failed, after an attempt that".to_owned());
    }
}

impl Reporter {
    /// A report for each task that has failed its attempts for its `stall_after` and is still being
    /// tried, with the latest error. If there are many, those that have failed longest.
    pub(crate) fn failing_tasks(&self) -> Vec<Failure> {
        let (now, streaks) = (self.now(), self.streaks.lock());
        let failing = streaks.tasks.values().filter(|record| record.is_reported);
        failing.take(FAILURES_SHOWN).map(|record| record.to_report(streaks.peek(now))).collect()
    }

    /// Warns of failed attempts, with each error once. The last of them completes `ending`.
    fn log_attempts(&self, failures: &[Failure], ending: impl FnOnce() -> String) {
        let Some((last, earlier)) = failures.split_last() else { return };
        let last = match unlike(last, earlier) {
            others if others.is_empty() => last.clone(),
            others => last.clone().noting(|notes| notes.earlier = others),
        };
        let news = || format!("{} {}", ending(), last.gist());
        if let Some(text) = self.word_notice(last.origin(), Some(&Likeness::of(&last)), news) {
            let text = format!("{text}{}", last.earlier_lines());
            self.log(move || sink::write(Level::Warn, &last, &text));
        }
    }
}

#[cfg(all(test, not(steadypool_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_stop_of_the_process_brings_no_report_nearer() {
        let at = |millis| Tick(0).plus(Duration::from_millis(millis));
        let read_every = Some(Duration::from_millis(250));
        let mut streaks = Streaks { read_every, read_until: at(2000), ..Streaks::default() };
        streaks.due.insert((at(2000), 1));
        for (now, watched) in [(0, 0), (250, 250), (3300, 250), (3550, 500)] {
            assert!(streaks.pop_due(at(now)).is_none());
            assert_eq!((streaks.peek(at(now)), streaks.next_due()), (at(watched), at(now + 250)));
        }
    }
}
