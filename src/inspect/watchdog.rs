//! Samples a busy pool, reports what is wrong with it, and again each time that has lasted twice as
//! long.
//!
//! It ticks on the clock thread, and only for as long as something is in progress.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Finding, FindingId, Snapshot, Stacks, stack_of};
use crate::failure::{Cause, Failure, FailureKind};
use crate::pool::{Core, Extension};
use crate::registry::View;
use crate::time::Tick;
use crate::util::Mutex;

const LEAST_REPEAT: Duration = Duration::from_millis(100);
/// A deadlock is reported at once, and then no sooner than this.
const LEAST_DEADLOCK_REPEAT: Duration = Duration::from_secs(60);
/// A round that is later than this finds that the process has not been running.
const MOST_LATE: Duration = Duration::from_millis(100);
/// With very much to look at, it rests this many times as long as a round takes, up to a limit.
const REST_PER_ROUND: u32 = 200;
const LONGEST_REST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Watchdog {
    rounds: Mutex<Rounds>,
    /// The age at which each finding is next reported.
    repeats: Mutex<HashMap<FindingId, Duration>>,
    #[cfg(feature = "metrics")]
    pub(crate) metrics: super::metrics::Publisher,
}

#[derive(Default)]
struct Rounds {
    last: Tick,
    next: Tick,
    /// The last round found something in progress, so the next is owed on time.
    is_busy: bool,
    was_late: bool,
    /// What the last round took in real time.
    cost: Duration,
    /// The pool's time without that for which the process was stopped. Ages are measured in this.
    watched: Tick,
    /// When a shutdown was first seen.
    shutdown: Option<Tick>,
    /// The queue's mark, and when that was first seen.
    standstill: Option<(u64, Tick)>,
}

impl Rounds {
    /// Returns the watched time.
    fn begin(&mut self, now: Tick, is_manual: bool) -> Tick {
        let is_late = !is_manual && self.is_busy && now.since(self.next) > MOST_LATE;
        let counts_until = match (is_late, std::mem::replace(&mut self.was_late, is_late)) {
            (false, _) => now,
            // The stop may have begun just after the last round.
            (true, false) => self.last,
            // On a machine so busy that every round is late, things must still age.
            (true, true) => self.next,
        };
        self.watched = self.watched.plus(counts_until.since(self.last));
        self.last = self.last.max(now);
        self.watched
    }

    /// Returns when the next round is due. One slow round may merely have lost its CPU.
    fn end(&mut self, cost: Duration, is_busy: bool) -> Tick {
        let usual = cost.min(std::mem::replace(&mut self.cost, cost));
        self.next = self.next.max(self.last.plus(LONGEST_REST.min(usual * REST_PER_ROUND)));
        self.is_busy = is_busy;
        if is_busy { self.next } else { Tick::NEVER }
    }
}

impl Extension for Watchdog {
    fn keep_time(&self, core: &Core, now: Tick) -> Tick {
        let (has_ended, is_manual) = (core.lifecycle.is_terminated(), core.clock().is_manual());
        let mut rounds = self.rounds.lock();
        if now < rounds.next && !is_manual && !has_ended {
            return rounds.next;
        }
        let watched = rounds.begin(now, is_manual);
        rounds.next = core.registry().next_sample(now);
        drop(rounds);

        let began = Instant::now();
        let is_busy = core.registry().sample(watched, has_ended);
        core.queue.sample(now);
        core.sampler.restart();
        let snapshot = Snapshot::of(core);
        self.note_spells(&snapshot, watched);
        let (findings, cost) = (self.due(&snapshot), began.elapsed());
        for finding in findings.into_iter().filter(|finding| finding.is_ours_to_report) {
            let stack = finding.thread.and_then(|thread| stack_of(thread, Stacks::Blocked));
            core.reporter().report(finding.failure.noting(|it| it.stack = stack));
        }
        #[cfg(feature = "metrics")]
        let is_busy = !self.metrics.tick(core) || is_busy;
        self.rounds.lock().end(cost, is_busy)
    }
}

impl Watchdog {
    /// Has it reported when the pool's workers must do without a clock thread.
    pub(crate) fn report_refusals(core: &Arc<Core>) {
        let pool = Arc::downgrade(core);
        core.registry().alarm.on_refusal(move |why| {
            pool.upgrade().inspect(|core| core.reporter().report(Self::refusal(core, why)));
        });
    }

    pub(super) fn refusal(core: &Core, why: String) -> Failure {
        let cause = Cause::new(FailureKind::ThreadRefused, why);
        let next = "time limits and the watchdog wait for it, and the pool tries again";
        core.reporter().own_failure("the clock thread", cause).followed_by(next)
    }

    /// How long a shutdown has lasted, and the queue's mark with how long it has stood at that.
    pub(super) fn spells(&self) -> (Duration, Option<(u64, Duration)>) {
        let Rounds { watched, shutdown, standstill, .. } = *self.rounds.lock();
        let standstill = standstill.map(|(mark, since)| (mark, watched.since(since)));
        (watched.since(shutdown.unwrap_or(watched)), standstill)
    }

    fn note_spells(&self, snapshot: &Snapshot<'_>, watched: Tick) {
        let (mark, shutdown) = (snapshot.queue_mark(), snapshot.core.lifecycle.shutdown_began());
        let mut rounds = self.rounds.lock();
        rounds.shutdown = rounds.shutdown.or(shutdown.map(|_| watched));
        let ongoing = rounds.standstill.filter(|&(before, _)| Some(before) == mark);
        rounds.standstill = ongoing.or(mark.map(|mark| (mark, watched)));
    }

    /// The findings that are new, or have lasted twice as long as when they were last reported.
    fn due<'a>(&self, snapshot: &'a Snapshot<'_>) -> Vec<Finding<'a>> {
        let mut seen = HashSet::new();
        let findings = snapshot.findings_if(&mut |id, age| {
            seen.insert(id);
            let is_deadlock = id.0 == FailureKind::Deadlocked;
            let least = if is_deadlock { LEAST_DEADLOCK_REPEAT } else { LEAST_REPEAT };
            let mut repeats = self.repeats.lock();
            let due_at = repeats.entry(id).or_default();
            (age >= *due_at).then(|| *due_at = age.saturating_mul(2).max(least)).is_some()
        });
        // A look can miss a deadlock, which does not make it new to the next.
        let lasts = |&(kind, thread, [outermost, _]): &FindingId| {
            let is_it = |it: &View| {
                it.id() == thread && it.frames.first().is_some_and(|it| it.serial == outermost)
            };
            kind == FailureKind::Deadlocked && snapshot.threads.iter().any(is_it)
        };
        self.repeats.lock().retain(|id, _| seen.contains(id) || lasts(id));
        findings
    }
}
