//! Samples a busy pool, reports what is wrong with it, and again each time that has lasted twice as
//! long.
//!
//! It ticks on the clock thread, and only for as long as something is in progress.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::starvation::Waits;
use super::{Finding, FindingId, Snapshot, Stacks, stack_of};
use crate::failure::{Cause, Failure, FailureKind};
use crate::pool::{Core, Extension, report_with_place};
use crate::registry::{Stopwatch, View};
use crate::time::Tick;
use crate::util::{LOOM, Mutex};

const LEAST_REPEAT: Duration = Duration::from_millis(100);
/// A deadlock is reported at once, and then no sooner than this.
const LEAST_DEADLOCK_REPEAT: Duration = Duration::from_secs(60);
/// With very much to look at, it rests this many times as long as a round takes, up to a limit.
const REST_PER_ROUND: u32 = 200;
const LONGEST_REST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Watchdog {
    rounds: Mutex<Rounds>,
    pub(super) waits: Mutex<Waits>,
    /// The age at which each finding is next reported.
    repeats: Mutex<HashMap<FindingId, Duration>>,
    #[cfg(feature = "metrics")]
    pub(crate) metrics: super::metrics::Publisher,
}

#[derive(Default)]
struct Rounds {
    stopwatch: Stopwatch,
    next: Tick,
    /// What the last round took in real time.
    cost: Duration,
    /// When a shutdown was first seen.
    shutdown: Option<Tick>,
}

impl Rounds {
    /// Returns when the next round is due, which is `wanted` by that watched time. One slow round
    /// may merely have lost its CPU.
    fn end(&mut self, cost: Duration, wanted: Tick, is_manual: bool) -> Tick {
        let usual = cost.min(std::mem::replace(&mut self.cost, cost));
        let rested = self.stopwatch.last.plus(LONGEST_REST.min(usual * REST_PER_ROUND));
        self.next = self.next.max(rested);
        let due = self.next.max(self.stopwatch.reaches(wanted));
        self.stopwatch.owed = (wanted != Tick::NEVER && !is_manual).then_some(due);
        if wanted == Tick::NEVER { Tick::NEVER } else { due }
    }
}

impl Extension for Watchdog {
    fn keep_time(&self, core: &Core, now: Tick) -> Tick {
        // It only looks, and its many reads would multiply the interleavings of every model.
        if LOOM {
            return Tick::NEVER;
        }
        let (has_ended, is_manual) = (core.lifecycle.is_terminated(), core.clock().is_manual());
        let mut rounds = self.rounds.lock();
        if now < rounds.next && !is_manual && !has_ended {
            return rounds.next;
        }
        let watched = rounds.stopwatch.read(now);
        rounds.next = core.registry().next_sample(now);
        drop(rounds);

        let began = Instant::now();
        let is_busy = core.registry().sample(watched, has_ended);
        core.queue.sample(now);
        core.futures.sample(watched);
        core.sampler.restart();
        let snapshot = Snapshot::of(core);
        self.note_spells(&snapshot, watched);
        let (findings, cost) = (self.due(&snapshot), began.elapsed());
        for finding in findings.into_iter().filter(|finding| finding.is_ours_to_report) {
            Self::report(core, finding);
        }
        let at_rest =
            || snapshot.next_look_at_futures().min(self.waits.lock().next_look(&snapshot));
        let wanted = if is_busy { watched } else { at_rest() };
        #[cfg(feature = "metrics")]
        let wanted = wanted.min(watched.plus(self.metrics.tick(core)));
        self.rounds.lock().end(cost, wanted, is_manual)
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

    fn report(core: &Core, finding: Finding<'_>) {
        if let Some(future) = &finding.future {
            return report_with_place(core, future, finding.failure);
        }
        if finding.failure.kind() == FailureKind::RuntimeBlocked {
            return Self::report_blocked_runtime(core, finding);
        }
        let stack = finding.thread.and_then(|thread| stack_of(thread, Stacks::Blocked));
        core.reporter().report(finding.failure.noting(|it| it.stack = stack));
    }

    /// The pool's time, without that for which the process was stopped.
    pub(super) fn watched(&self, now: Tick) -> Tick {
        let mut stopwatch = self.rounds.lock().stopwatch;
        stopwatch.read(now)
    }

    /// How long a shutdown has lasted.
    pub(super) fn shutdown_age(&self) -> Duration {
        let Rounds { stopwatch, shutdown, .. } = *self.rounds.lock();
        shutdown.map_or(Duration::ZERO, |since| stopwatch.watched.since(since))
    }

    fn note_spells(&self, snapshot: &Snapshot<'_>, watched: Tick) {
        self.waits.lock().note(snapshot, watched);
        if snapshot.core.lifecycle.shutdown_began().is_some() {
            self.rounds.lock().shutdown.get_or_insert(watched);
        }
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
