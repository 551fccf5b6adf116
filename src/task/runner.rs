//! The one place where a task's closure is called and its outcome is decided.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::output::ErrorView;
use super::{Cancelled, JoinError, Label, Ledger, is_cancelled};
use crate::atomic_site::AtomicSite;
use crate::failure::{Cause, FailureKind, Patience, Site, TaskInfo, error_chain};
use crate::stats::Counter;
use crate::sync::Mutex;
use crate::unwind::{self, Panic};

/// What a worker shows to other threads. Only that worker writes to it.
pub(crate) struct Seat {
    progress: CachePadded<Progress>,
    /// The latest task that had a label, rewritten only when the label changes.
    labelled: Mutex<Option<TaskInfo>>,
}

struct Progress {
    /// The running task's call site, marked if `labelled` describes that task.
    running: AtomicSite,
    succeeded: Counter,
    failed: Counter,
}

impl Seat {
    pub(crate) fn new() -> Self {
        let (succeeded, failed) = Default::default();
        let progress = Progress { running: AtomicSite::empty(), succeeded, failed };
        Self { progress: CachePadded::new(progress), labelled: Mutex::new(None) }
    }

    pub(crate) fn running(&self) -> Option<TaskInfo> {
        // The lock comes first: while it is held, the worker cannot move on to another label.
        let labelled = self.labelled.lock();
        let (site, marked) = self.progress.running.get()?;
        let blank = || Label::BLANK.info(site);
        Some(TaskInfo { site, ..labelled.clone().filter(|_| marked).unwrap_or_else(blank) })
    }

    pub(crate) fn is_running(&self) -> bool {
        self.progress.running.get().is_some()
    }

    pub(crate) fn succeeded(&self) -> u64 {
        self.progress.succeeded.get()
    }

    /// How many runs have ended, well or badly.
    pub(crate) fn runs(&self) -> u64 {
        self.succeeded() + self.progress.failed.get()
    }
}

/// A worker's means to run tasks.
pub(crate) struct Runner<'a> {
    pub(crate) ledger: &'a Ledger,
    seat: &'a Seat,
    thread_name: Arc<str>,
    /// A copy of `seat.labelled` that needs no lock.
    shown: Option<TaskInfo>,
    /// The task whose panic may have left this thread's thread-locals broken.
    pub(crate) panicked_in: Option<TaskInfo>,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(ledger: &'a Ledger, seat: &'a Seat, thread_name: Arc<str>) -> Self {
        Self { ledger, seat, thread_name, shown: None, panicked_in: None }
    }

    /// Runs `body` and counts its outcome. The caller must deliver an error to a handle or a report.
    #[inline]
    pub(crate) fn attempt<T, E>(
        &mut self,
        site: Site,
        label: &Label,
        view: fn(&E) -> ErrorView<'_>,
        body: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, JoinError<E>> {
        if !label.is_blank() {
            self.show(label.info(site));
        }
        let progress = &*self.seat.progress;
        progress.running.set(site, !label.is_blank());
        // Describing an error calls the user's `Display`, so that too happens under the catch.
        let described = || label.in_context(body).map_err(|error| (describe(view(&error)), error));
        let result = unwind::catch(described);
        progress.running.clear();
        match result {
            Ok(Ok(value)) => {
                progress.succeeded.bump_as_owner();
                Ok(value)
            }
            Ok(Err((cause, error))) => Err(self.fail(site, label, *cause).with_error(error, view)),
            Err(panic) => Err(self.fail_by_panic(site, label, *panic)),
        }
    }

    /// Reports the failure of a task that has no handle.
    #[cold]
    pub(crate) fn report<E>(&self, error: JoinError<E>) {
        self.ledger.report(error.failure().clone(), Patience::Wait);
        error.into_failure(self.ledger);
    }

    /// Counts a task that turns out, when its turn comes, to have been cancelled.
    pub(crate) fn skip_cancelled(&self) {
        self.ledger.outcomes.count(FailureKind::Cancelled);
        self.seat.progress.failed.bump_as_owner();
    }

    fn show(&mut self, task: TaskInfo) {
        let same =
            |shown: &TaskInfo| shown.name() == task.name() && shown.periodic == task.periodic;
        if !self.shown.as_ref().is_some_and(same) {
            *self.seat.labelled.lock() = Some(task.clone());
            self.shown = Some(task);
        }
    }

    #[cold]
    fn fail_by_panic<E>(&mut self, site: Site, label: &Label, panic: Panic) -> JoinError<E> {
        self.panicked_in = Some(label.info(site));
        self.fail(site, label, Cause::of_panic(&panic)).with_payload(panic.payload)
    }

    #[cold]
    fn fail<E>(&self, site: Site, label: &Label, cause: Cause) -> JoinError<E> {
        let next = match cause.kind {
            FailureKind::Panicked => "the worker ends, and a fresh one takes over",
            _ => "the worker goes on to the next task",
        };
        let failure = self.ledger.settle(label.origin(site), cause);
        self.seat.progress.failed.bump_as_owner();
        JoinError::new(failure.on_worker(&self.thread_name).followed_by(next))
    }
}

#[cold]
fn describe(error: ErrorView<'_>) -> Box<Cause> {
    Box::new(match error {
        ErrorView::Text(text) => Cause::new(FailureKind::Errored, text.to_owned()),
        ErrorView::Error(error) => {
            // Another task's `Cancelled`, passed on by this one, is an error like any other.
            let obeyed = is_cancelled() && error_chain(Some(error)).any(Cancelled::is);
            let kind = if obeyed { FailureKind::Cancelled } else { FailureKind::Errored };
            Cause::new(kind, error.to_string()).because_of(error.source())
        }
    })
}
