//! The one place where a task's closure is called and its outcome is counted.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use super::output::ErrorView;
use super::{Cancelled, JoinError, Meta, Outcomes, Owner, Seat, TaskHooks, is_cancelled};
use crate::failure::{Cause, Failure, FailureKind, MayBlock, Site, TaskInfo, error_chain};
use crate::util::unwind::{self, Panic};

/// Whose thread a runner is on, which decides what a panic does to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Host {
    Worker { replaced_after_panic: bool },
    Submitter,
}

/// A thread's means to run the tasks of one pool.
pub(crate) struct Runner<'a> {
    pub(super) owner: &'a dyn Owner,
    pub(super) outcomes: &'a Outcomes,
    pub(super) host: Host,
    pub(super) seat: &'a Seat,
    hooks: Option<&'a TaskHooks>,
    thread_name: Arc<str>,
    /// What the seat was last told to show, known without its lock.
    shown: RefCell<Option<TaskInfo>>,
    /// The contexts that the running tasks are in, innermost last.
    entered: RefCell<Vec<Box<dyn Any>>>,
    /// The task whose panic may have left this thread's thread-locals broken.
    panicked_in: Cell<Option<TaskInfo>>,
    tainted: Cell<bool>,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(
        owner: &'a dyn Owner,
        seat: &'a Seat,
        thread_name: Arc<str>,
        host: Host,
    ) -> Self {
        Self {
            owner,
            outcomes: owner.outcomes(),
            host,
            seat,
            hooks: Some(owner.task_hooks()).filter(|hooks| !hooks.is_empty()),
            thread_name,
            shown: RefCell::default(),
            entered: RefCell::default(),
            panicked_in: Cell::new(None),
            tainted: Cell::new(false),
        }
    }

    /// Whether a task has panicked here, so that the thread should be replaced.
    #[inline]
    pub(crate) fn is_tainted(&self) -> bool {
        self.tainted.get()
    }

    pub(crate) fn take_taint(&self) -> Option<TaskInfo> {
        self.tainted.set(false);
        self.panicked_in.take()
    }

    pub(crate) fn taint(&self, culprit: TaskInfo) {
        if self.host != (Host::Worker { replaced_after_panic: false }) {
            self.tainted.set(true);
            self.panicked_in.set(Some(culprit));
        }
    }

    /// Only a worker between tasks is sure to hold no lock of the user's.
    #[inline]
    pub(super) fn may_block(&self) -> MayBlock {
        if self.host == Host::Submitter || self.seat.is_nested() {
            MayBlock::No
        } else {
            MayBlock::Yes
        }
    }

    /// Runs `code`, which runs other tasks, in the middle of the present one.
    pub(super) fn nested(&self, identity: usize, code: impl FnOnce()) {
        self.seat.nested(identity, code);
        self.shown.take();
    }

    #[inline]
    pub(super) fn begin<'r>(&'r self, site: Site, label: &'r Meta) -> Attempt<'r> {
        if !label.is_blank() {
            self.show(label.info(site));
        }
        self.seat.begin(site, !label.is_blank());
        let attempt = Attempt { runner: self, site, label };
        if let Some(hooks) = self.hooks {
            attempt.before(hooks);
        }
        attempt
    }

    /// Counts a task whose turn came, but which was settled without running.
    pub(super) fn skip(&self) {
        self.seat.end(false);
    }

    fn show(&self, task: TaskInfo) {
        let mut shown = self.shown.borrow_mut();
        if !shown.as_ref().is_some_and(|shown| shown.is_labelled_like(&task)) {
            self.seat.show(task.clone());
            *shown = Some(task);
        }
    }
}

/// One run of a task's closure, from the hooks before it to the hooks after.
#[derive(Clone, Copy)]
#[must_use]
pub(super) struct Attempt<'r> {
    runner: &'r Runner<'r>,
    site: Site,
    label: &'r Meta,
}

impl Attempt<'_> {
    /// The caller must deliver an error to a handle or a report.
    #[inline]
    pub(super) fn call<T, E>(
        self,
        view: fn(&E) -> ErrorView<'_>,
        body: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, JoinError<E>> {
        let in_span = || match self.label.details() {
            None => body(),
            Some(details) => details.span.in_scope(body),
        };
        // Describing an error calls the user's `Display`, so that too happens under the catch.
        match unwind::catch(|| in_span().map_err(|error| (describe(view(&error)), error))) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err((cause, error))) => Err(self.fail(*cause).with_error(error, view)),
            Err(panic) => Err(self.fail_by_panic(*panic)),
        }
    }

    /// Turns the outcome of a run that outlasted `limit` into a time-out, unless it is worse.
    #[cold]
    pub(super) fn overran<T, E>(
        self,
        outcome: Result<T, JoinError<E>>,
        limit: Duration,
    ) -> JoinError<E> {
        let cause =
            Cause::new(FailureKind::TimedOut, format!("it ran past its time limit of {limit:?}"));
        match outcome {
            Ok(late) => {
                self.runner.outcomes.dispose(late, || self.label.origin(self.site));
                self.fail(cause)
            }
            Err(error) if error.kind() == FailureKind::Panicked => error,
            Err(error) if error.kind() == FailureKind::Cancelled => {
                error.amended(|_| self.fail::<E>(cause).failure().clone())
            }
            Err(error) => error.amended(|failure| failure.overridden_by(cause)),
        }
    }

    /// Ends the run, and counts the task's outcome unless there will be another attempt.
    #[inline]
    pub(super) fn end(self, failure: Option<&Failure>, is_last: bool) {
        if let Some(hooks) = self.runner.hooks {
            self.after(hooks, failure);
        }
        self.runner.seat.end(failure.is_none());
        match failure {
            Some(failure) if is_last => self.runner.outcomes.counters.count(failure.kind()),
            Some(_) => self.runner.outcomes.counters.retries.add(1),
            None => {}
        }
    }

    #[inline(never)]
    fn before(self, hooks: &TaskHooks) {
        for enter in self.label.details().iter().flat_map(|details| &details.carried) {
            let entered = self.guard("the context hook of", || enter());
            self.runner.entered.borrow_mut().push(entered.unwrap_or_else(|| Box::new(())));
        }
        for hook in &hooks.before {
            self.guard("the `before_task` hook of", || hook(&self.label.info(self.site)));
        }
    }

    #[inline(never)]
    fn after(self, hooks: &TaskHooks, failure: Option<&Failure>) {
        for hook in &hooks.after {
            self.guard("the `after_task` hook of", || hook(&self.label.info(self.site), failure));
        }
        for _ in self.label.details().iter().flat_map(|details| &details.carried) {
            let entered = self.runner.entered.borrow_mut().pop();
            self.guard("the context hook of", || drop(entered));
        }
    }

    fn guard<R>(self, culprit: &'static str, code: impl FnOnce() -> R) -> Option<R> {
        self.runner.outcomes.reporter.guard(culprit, || self.label.origin(self.site), code)
    }

    #[cold]
    fn fail_by_panic<E>(self, panic: Panic) -> JoinError<E> {
        self.runner.taint(self.label.info(self.site));
        self.fail(Cause::of_panic(&panic)).with_payload(panic.payload)
    }

    #[cold]
    fn fail<E>(self, cause: Cause) -> JoinError<E> {
        let Runner { host, outcomes, thread_name, .. } = self.runner;
        let next = match (host, cause.kind) {
            (Host::Submitter, _) => "its submitter, who ran it because the pool was full, goes on",
            (Host::Worker { replaced_after_panic: true }, FailureKind::Panicked) => {
                "the worker ends, and a fresh one takes over"
            }
            (Host::Worker { .. }, _) => "the worker goes on to the next task",
        };
        let failure = outcomes.reporter.failure(self.label.origin(self.site), cause);
        JoinError::new(failure.on_worker(thread_name).followed_by(next))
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
            // Most messages then need one allocation, where `to_string` would grow them in steps.
            let mut message = String::with_capacity(64);
            let _cut_short = write!(message, "{error}");
            Cause::new(kind, message).because_of(error.source())
        }
    })
}
