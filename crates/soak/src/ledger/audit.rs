//! Compares the ledger with itself and with the pool's counters.
//!
//! A failure that names its task is checked against that task. One that does not (an unnamed task
//! that never ran, a job's run, a folded report) can only be counted.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use steadypool::Stats;

use super::books::{Ledger, Tally};
use super::entry::Verdict;
use crate::outcome::Outcome::{self, *};

const TASKS_SHOWN: usize = 10;

/// Returns the breaches.
pub fn audit(ledger: &Ledger, stats: &Stats) -> Vec<String> {
    let mut audit = Audit { ledger, stats, breaches: Vec::new() };
    let census = audit.take_census();
    audit.check_totals();
    audit.check_quiet_outcomes(&census);
    audit.check_bad_outcomes(&census);
    audit.breaches
}

#[derive(Default)]
struct Census {
    known: Tally,
    perhaps: Tally,
    read_only: Tally,
    failed: u64,
}

struct Audit<'a> {
    ledger: &'a Ledger,
    stats: &'a Stats,
    breaches: Vec<String>,
}

impl Audit<'_> {
    fn take_census(&mut self) -> Census {
        let mut census = Census::default();
        for id in 0..self.ledger.issued.load(Relaxed) {
            let entry = self.ledger.entry(id);
            match entry.judge() {
                Ok(Verdict::Known(outcome)) => census.known.add(outcome, 1),
                Ok(Verdict::Open) => {
                    for outcome in [Succeeded, Cancelled] {
                        census.perhaps.add(outcome, entry.allows(outcome).into());
                    }
                }
                Ok(Verdict::Failed) => census.failed += 1,
                Err(why) if self.breaches.len() < TASKS_SHOWN => {
                    self.breaches.push(format!("task {id}: {why}: {entry:?}"));
                }
                Err(_) => {}
            }
            if let (Some(outcome), None) = (entry.read.get(), entry.reported.get()) {
                census.read_only.add(outcome, 1);
            }
        }
        census
    }

    fn check_totals(&mut self) {
        let Self { ledger, stats, .. } = *self;
        let (issued, started) =
            (ledger.issued.load(Relaxed).into(), ledger.workers_started.load(Relaxed));
        let most = if ledger.has_jobs.load(Relaxed) { u64::MAX } else { issued };
        self.expect("tasks submitted", stats.submitted, issued..=most);
        self.expect("tasks finished", stats.finished(), stats.submitted..=stats.submitted);
        self.expect("tasks unfinished", stats.scheduled + stats.queued + stats.running, 0..=0);
        self.expect("blocked submitters", stats.blocked_submitters as u64, 0..=0);
        self.expect("workers stopped", ledger.workers_stopped.load(Relaxed), started..=started);
        self.expect("terminations", ledger.terminations.load(Relaxed), 1..=1);
    }

    fn check_quiet_outcomes(&mut self, Census { known, perhaps, .. }: &Census) {
        let Self { ledger, stats, .. } = *self;
        let job_runs = stats.submitted.saturating_sub(ledger.issued.load(Relaxed).into());
        for (outcome, of_jobs) in
            [(Succeeded, ledger.job_successes.load(Relaxed)), (Cancelled, job_runs)]
        {
            let least = known.get(outcome);
            let most = least + perhaps.get(outcome) + of_jobs;
            self.expect(outcome.name(), outcome.count_in(stats), least..=most);
        }
    }

    fn check_bad_outcomes(&mut self, census: &Census) {
        let Self { ledger, stats, .. } = *self;
        let (strays, folded) =
            (ledger.stray_panics.load(Relaxed), ledger.doubtful_reports.get(Panicked));
        let stray_reports = ledger.stray_reports.load(Relaxed);
        self.expect(
            "reports of stray panics",
            stray_reports,
            strays.saturating_sub(folded)..=strays,
        );

        let mut nameless = 0;
        for outcome in Outcome::ALL.into_iter().filter(|it| !matches!(it, Succeeded | Cancelled)) {
            let reads = ledger.nameless_reads.get(outcome);
            let sure = reads + ledger.nameless_reports.get(outcome);
            let mut doubtful = ledger.doubtful_reports.get(outcome);
            if outcome == Panicked {
                doubtful = doubtful.saturating_sub(strays.saturating_sub(stray_reports));
            }
            let never_read = doubtful.saturating_sub(reads + census.read_only.get(outcome));
            let seen = census.known.get(outcome) + sure;
            self.expect(
                outcome.name(),
                outcome.count_in(stats),
                seen + never_read..=seen + doubtful,
            );
            nameless += sure + doubtful;
        }
        self.expect("failed tasks that no reading or report names", census.failed, 0..=nameless);
    }

    fn expect(&mut self, what: &str, found: u64, allowed: RangeInclusive<u64>) {
        if !allowed.contains(&found) {
            self.breaches.push(format!("{what}: {found}, but the ledger allows {allowed:?}"));
        }
    }
}
