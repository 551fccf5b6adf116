//! Compares the ledger with itself and with the pool's counters.
//!
//! A failure that names its task is checked against that task. One that does not (an unnamed task
//! that never ran, a folded report) can only be counted. Those of a job are counted for that job.

use std::fmt::Arguments;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use steadypool::Stats;

use super::books::Ledger;
use super::entry::{Mark, Verdict};
use super::jobs::JobEntry;
use super::tally::Tally;
use crate::outcome::Outcome::{self, *};

const TASKS_SHOWN: usize = 10;

/// Returns the breaches.
pub fn audit(ledger: &Ledger, stats: &Stats) -> Vec<String> {
    let mut audit = Audit { ledger, stats, breaches: Vec::new() };
    let census = audit.take_census();
    audit.check_totals();
    audit.check_quiet_outcomes(&census);
    audit.check_bad_outcomes(&census);
    audit.check_retries(&census);
    audit.check_jobs();
    audit.check_attempts_of_jobs();
    audit.breaches
}

#[derive(Default)]
struct Census {
    known: Tally,
    perhaps: Tally,
    read_only: Tally,
    failed: u64,
    /// Those of `failed` that have a name.
    failed_by_name: u64,
    least_retries: u64,
    most_retries: u64,
}

struct Audit<'a> {
    ledger: &'a Ledger,
    stats: &'a Stats,
    breaches: Vec<String>,
}

impl Audit<'_> {
    fn take_census(&mut self) -> Census {
        let mut census = Census::default();
        let has_last_report = self.ledger.has_last_report.load(Relaxed);
        for (id, entry) in self.ledger.tasks.iter() {
            match entry.judge() {
                Ok(Verdict::Known(outcome)) => census.known.add(outcome, 1),
                Ok(Verdict::Open) => {
                    for outcome in [Succeeded, Cancelled] {
                        census.perhaps.add(outcome, entry.allows(outcome).into());
                    }
                }
                Ok(Verdict::ReadOrCut(outcome)) => census.perhaps.add(outcome, 1),
                Ok(Verdict::Failed) => {
                    census.failed += 1;
                    census.failed_by_name += u64::from(entry.has(Mark::Named));
                }
                Err(why) => self.blame(format_args!("task {id}: {why}: {entry:?}")),
            }
            let is_owed_a_line = entry.was_cut() && entry.has(Mark::Named);
            if is_owed_a_line && has_last_report && !entry.has(Mark::InShutdownReport) {
                self.blame(format_args!("task {id} was cut short, but is in no shutdown report"));
            }
            let retries = entry.retries();
            census.least_retries += u64::from(*retries.start());
            census.most_retries += u64::from(*retries.end());
            if let (Some(outcome), None) = (entry.read.get(), entry.report())
                && !entry.was_cut()
            {
                census.read_only.add(outcome, 1);
            }
        }
        census
    }

    fn check_totals(&mut self) {
        let Self { ledger, stats, .. } = *self;
        let started = ledger.workers_started.load(Relaxed);
        let least = ledger.tasks.issued() + self.sum_over_jobs(|job| &job.runs);
        // A job's status leaves out a last run that was cancelled before it started.
        self.expect("tasks submitted", stats.submitted, least..=least + self.cancellable_runs());
        self.expect("tasks finished", stats.finished(), stats.submitted..=stats.submitted);
        self.expect("tasks unfinished", stats.scheduled + stats.queued + stats.running, 0..=0);
        self.expect("blocked submitters", stats.blocked_submitters as u64, 0..=0);
        self.expect("workers stopped", ledger.workers_stopped.load(Relaxed), started..=started);
        self.expect("terminations", ledger.terminations.load(Relaxed), 1..=1);
    }

    fn check_quiet_outcomes(&mut self, Census { known, perhaps, .. }: &Census) {
        let Self { ledger, stats, .. } = *self;
        let jobs = &ledger.jobs;
        let successes = jobs.successes.load(Relaxed);
        let overtaken = self.overtaken_runs().min(successes);
        for (outcome, of_jobs, perhaps_of_jobs) in [
            (Succeeded, successes - overtaken, jobs.doubtful_successes.load(Relaxed) + overtaken),
            (Cancelled, 0, self.cancellable_runs()),
        ] {
            let least = known.get(outcome) + of_jobs;
            let most = least + perhaps.get(outcome) + perhaps_of_jobs;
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
                seen + never_read..=seen + doubtful + census.perhaps.get(outcome),
            );
            nameless += sure + doubtful;
        }
        self.expect("failed tasks that no reading or report names", census.failed, 0..=nameless);
        let folded = ledger.folded_tasks.load(Relaxed);
        self.expect("named tasks that failed unseen", census.failed_by_name, 0..=folded);
    }

    fn check_retries(&mut self, census: &Census) {
        let attempts = self.ledger.jobs.failed_attempts.iter();
        let of_jobs = attempts.filter(|(_, it)| it.retried.load(Relaxed)).count() as u64;
        let allowed = census.least_retries + of_jobs..=census.most_retries + of_jobs;
        self.expect("retries", self.stats.retries, allowed);
    }

    /// Each failure in a job's status has one report.
    fn check_jobs(&mut self) {
        let (ledger, books) = (self.ledger, &self.ledger.jobs);
        for (id, job) in books.jobs.iter() {
            if job.reports.load(Relaxed) > job.failures.load(Relaxed) {
                self.blame(format_args!("job {id} has more reports than failures: {job:?}"));
            }
        }
        // A panic in a hook is folded with those of its job.
        let strays = ledger.stray_panics.load(Relaxed);
        let strays = strays.saturating_sub(ledger.stray_reports.load(Relaxed));
        let most = self.sum_over_jobs(|job| &job.reports)
            + books.folded.total()
            + books.ended_runs.load(Relaxed);
        let least = most - strays.min(books.folded.get(Panicked));
        self.expect("failed runs of jobs", books.failures(), least..=most);
    }

    /// Each attempt that a job's closure failed is in one report, unless its run then succeeded.
    fn check_attempts_of_jobs(&mut self) {
        let (books, unreported, mut unlisted) = (&self.ledger.jobs, Tally::default(), 0);
        for (id, attempt) in books.failed_attempts.iter() {
            match (attempt.judge(), attempt.outcome.get()) {
                (Err(why), _) => self.blame(format_args!("attempt {id}: {why}: {attempt:?}")),
                (Ok(true), _) if attempt.retried.load(Relaxed) => unlisted += 1,
                (Ok(true), Some(outcome)) => unreported.add(outcome, 1),
                (Ok(_), _) => {}
            }
        }
        for outcome in [Errored, Panicked] {
            let what = format!("runs of jobs that {} unseen", outcome.name());
            self.expect(
                &what,
                unreported.get(outcome),
                0..=books.folded.get(outcome) + self.overtaken_runs(),
            );
        }
        self.expect("earlier attempts of jobs in no report", unlisted, 0..=books.folded.total());
    }

    fn cancellable_runs(&self) -> u64 {
        self.ledger.jobs.jobs.issued() + self.ledger.jobs.paused_runs.load(Relaxed)
    }

    /// How many runs the pool may have settled as it went, in the middle of their last poll.
    fn overtaken_runs(&self) -> u64 {
        self.ledger.jobs.async_jobs.load(Relaxed).min(self.stats.abandoned + self.stats.cancelled)
    }

    fn sum_over_jobs(&self, count: impl Fn(&JobEntry) -> &AtomicU64) -> u64 {
        self.ledger.jobs.jobs.iter().map(|(_, job)| count(job).load(Relaxed)).sum()
    }

    fn blame(&mut self, what: Arguments<'_>) {
        if self.breaches.len() < TASKS_SHOWN {
            self.breaches.push(what.to_string());
        }
    }

    fn expect(&mut self, what: &str, found: u64, allowed: RangeInclusive<u64>) {
        if !allowed.contains(&found) {
            self.breaches.push(format!("{what}: {found}, but the ledger allows {allowed:?}"));
        }
    }
}
