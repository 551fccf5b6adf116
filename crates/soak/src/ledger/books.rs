//! What the tasks, their handles and the reports have said.
//!
//! Entries are written with relaxed atomics, so that the ledger lends the pool no ordering that
//! would hide a race. They are read once every other thread has ended.

use std::fmt::Display;
use std::panic;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use steadypool::{Failure, FailureKind, ShutdownReport};

use super::entry::{Entry, Mark};
use super::jobs::JobBooks;
use super::pages::{Id, Pages};
use super::report::{Report, id_in, without_stack};
use super::tally::Tally;
use crate::outcome::Outcome;
use crate::process::{INJECTED, watchdog::breach};

#[derive(Default)]
pub struct Ledger {
    symbols: bool,
    pub(super) tasks: Pages<Entry>,
    pub jobs: JobBooks,

    /// Failures that were read or reported, but do not say whose they are.
    pub(super) nameless_reads: Tally,
    pub(super) nameless_reports: Tally,
    /// Likewise, but they may have been read as well: folded, or reported while a handle was held.
    pub(super) doubtful_reports: Tally,
    /// How many of those were folded, and are no job's.
    pub(super) folded_tasks: AtomicU64,

    pub stray_panics: AtomicU64,
    pub(super) stray_reports: AtomicU64,
    pub refused_threads: AtomicU64,
    pub workers_started: AtomicU64,
    pub workers_stopped: AtomicU64,
    pub terminations: AtomicU64,
    /// A shutdown report was made when no task was left, so the reports together name them all.
    pub(super) has_last_report: AtomicBool,
    /// The pool's count of rejections as the `Pool` went, if drivers were still at work then.
    pub rejected_while_owned: OnceLock<u64>,
    /// The `Pool` is going, and may settle futures that their runtime has yet to drop.
    pub is_abandoning: AtomicBool,
}

impl Ledger {
    pub fn new(symbols: bool) -> Self {
        Self { symbols, ..Self::default() }
    }

    pub fn issue(&self) -> Id {
        self.tasks.issue()
    }

    pub fn entry(&self, id: Id) -> &Entry {
        &self.tasks[id]
    }

    /// Panics in code that is no task. The pool owes a report of it.
    pub fn stray_panic(&self) -> ! {
        self.stray_panics.fetch_add(1, Relaxed);
        panic::resume_unwind(Box::new(INJECTED))
    }

    pub fn note_read(&self, id: Id, outcome: Outcome) {
        if !self.entry(id).read.fill(outcome) {
            breach(format_args!("task {id} was read twice"));
        }
    }

    pub fn note_read_failure(&self, id: Option<Id>, failure: &Failure) {
        let named = failure.task_name().and_then(id_in).or_else(|| id_in(failure.message()));
        // The handle of a task that was cut short gives what the task returned.
        let is_future = id.is_some_and(|id| self.entry(id).has(Mark::Future));
        let fits = id.zip(named).is_none_or(|(id, named)| id == named)
            && (is_future || !was_cut_short(failure));
        match (Outcome::of(failure.kind()).filter(|_| fits), id.or(named)) {
            (Some(outcome), Some(id)) => {
                self.entry(id).note_earlier(failure.earlier_attempts().len());
                self.note_read(id, outcome);
            }
            (Some(outcome), None) => self.nameless_reads.add(outcome, 1),
            (None, _) => breach(format_args!("the handle of {id:?} gave this: {failure}")),
        }
    }

    /// Enters one of the `Failures` of a scope, which hears of a task that was cut short in place
    /// of the handler.
    pub fn note_scope_failure(&self, id: Option<Id>, failure: &Failure) {
        let entry = id.or_else(|| id_in(failure.task_name()?)).map(|id| self.entry(id));
        let is_late = entry.is_some_and(Entry::may_keep_late_value);
        let outcome = match failure.kind() {
            FailureKind::TimedOut if is_late => Outcome::TimedOut,
            _ if was_cut_short(failure) => Outcome::Abandoned,
            _ => return self.note_read_failure(id, failure),
        };
        match entry {
            Some(entry) if entry.told_to_scope.fill(outcome) => {}
            _ => breach(format_args!("a scope gave this once too often: {failure}")),
        }
    }

    pub fn note_shutdown(&self, report: &ShutdownReport) {
        let tasks = report.abandoned().iter().chain(report.still_running());
        for id in tasks.filter_map(|task| id_in(task.name()?)) {
            self.entry(id).mark(Mark::InShutdownReport);
        }
        self.has_last_report.fetch_or(report.stats().running + report.stats().queued == 0, Relaxed);
    }

    pub fn note_report(&self, report: &dyn Display) {
        let text = if self.symbols { report.to_string() } else { without_stack(report) };
        match Report::parse(&text) {
            Some(Report::Outcome { outcome, id: Some(id), while_held, earlier }) => {
                self.entry(id).note_earlier(earlier);
                if while_held {
                    self.entry(id).mark(Mark::ReportedWhileHeld);
                }
                if !self.entry(id).reported.fill(outcome) {
                    breach(format_args!("task {id} was reported twice: {text}"));
                }
            }
            Some(Report::Outcome { outcome, while_held: false, .. }) => {
                self.nameless_reports.add(outcome, 1)
            }
            Some(Report::Outcome { outcome, .. }) => self.doubtful_reports.add(outcome, 1),
            Some(Report::Run { outcome, run }) => {
                self.nameless_reports.add(outcome, 1);
                self.jobs.note_report(outcome, run);
            }
            Some(Report::Folded { outcome, count, of_jobs }) => {
                self.doubtful_reports.add(outcome, count);
                if of_jobs {
                    self.jobs.folded.add(outcome, count);
                } else {
                    self.folded_tasks.fetch_add(count, Relaxed);
                }
            }
            Some(Report::RunsEnded(count)) => _ = self.jobs.ended_runs.fetch_add(count, Relaxed),
            Some(Report::StrayPanic) => _ = self.stray_reports.fetch_add(1, Relaxed),
            Some(Report::Other) => {}
            None => breach(format_args!("an unexpected report: {text}")),
        }
    }
}

/// A task that was abandoned while it waited has no worker.
fn was_cut_short(failure: &Failure) -> bool {
    failure.kind() == FailureKind::Abandoned && failure.worker().is_some()
}
