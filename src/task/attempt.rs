//! One attempt at a closure or a future: calls it, and turns what goes wrong into a failure.

use std::any::Any;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use super::hooks::CaptureError;
use super::{Cancelled, Environment, ErrorView, JoinError, Meta, Remains, Stop, is_cancelled};
use crate::failure::{Cause, Failure, FailureKind, TaskInfo, find_error};
use crate::registry::Status;
use crate::util::{Site, unwind};

/// What makes an attempt: the runner of a closure, or the poller of a future.
pub(super) trait Executor: Sized {
    fn env(&self) -> &Environment;
    fn status(&self) -> &Status;
    /// The first stop that the attempt has been told of.
    fn stop_seen(&self) -> Option<Stop>;
    fn allows_retries(&self) -> bool;
    /// Takes no more cancels from an operator for this attempt, and returns whether one has come.
    fn seal(&self) -> bool {
        false
    }
    fn note_panic(&self, culprit: TaskInfo);
    fn thread_name(&self) -> Arc<str>;
    /// What follows a failure of this kind, for its report.
    fn sequel(&self, kind: FailureKind) -> &'static str;
    fn end(&self, attempt: &Attempt<'_, Self>, failure: Option<&Failure>);
}

/// One run of a task's closure or future, from the hooks before it to the hooks after.
#[must_use]
pub(super) struct Attempt<'r, X> {
    pub(super) executor: &'r X,
    pub(super) site: Site,
    pub(super) meta: &'r Meta,
}

impl<X: Executor> Attempt<'_, X> {
    /// The caller must deliver an error to a handle or a report.
    #[inline]
    pub(super) fn call<T, E>(
        &self,
        view: fn(&E) -> ErrorView<'_>,
        body: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, JoinError<E>> {
        // Describing an error calls the user's `Display`, so that too happens under the catch.
        match unwind::catch(|| self.in_span(body).map_err(|error| (describe(view(&error)), error)))
        {
            Ok(Ok(value)) => Ok(value),
            Ok(Err((cause, error))) => Err(self.erred(*cause, error, view)),
            Err(it) => Err(self.fail(Cause::of_panic(&it), Remains::Payload(it.payload.into()))),
        }
    }

    /// Turns the outcome of a run that outlasted `limit` into a time-out, unless it is worse. The
    /// value of a run that was cut short is left in `kept`, for its handle.
    #[cold]
    pub(super) fn overran<T, E>(
        &self,
        result: Result<T, JoinError<E>>,
        kept: &mut Option<T>,
        limit: Duration,
        was_reported: bool,
    ) -> JoinError<E> {
        let cause = ran_past(limit);
        let error = match result {
            Ok(late) => {
                let reporter = &self.executor.env().outcomes.reporter;
                match self.executor.stop_seen() {
                    Some(Stop::TimeLimit | Stop::ParentsLimit | Stop::Shutdown) => {
                        *kept = Some(late)
                    }
                    _ => reporter.dispose(late, || self.meta.origin(self.site)),
                }
                self.fail(cause, Remains::Nothing)
            }
            Err(error) if error.kind() == FailureKind::Panicked => return error,
            Err(error) => error.amended(|failure| self.overrule(Some(failure), cause)),
        };
        error.amended(|failure| failure.noting(|notes| notes.was_reported = was_reported))
    }

    /// The failure that counts in place of the closure's `own`, if it has seen a stop that is
    /// neither its own time limit nor its owner's cancel.
    #[inline]
    pub(super) fn cut_short(&self, own: Option<&Failure>) -> Option<Failure> {
        self.stopped_by(self.executor.stop_seen()?, own)
    }

    #[cold]
    fn stopped_by(&self, stop: Stop, own: Option<&Failure>) -> Option<Failure> {
        let has_panicked = own.is_some_and(|own| own.kind() == FailureKind::Panicked);
        // A job's run has been reported as timed out as soon as it passed its limit.
        let is_told = |own: &Failure| own.origin().task.periodic && own.notes().was_reported;
        let is_cut = stop > Stop::TimeLimit && !has_panicked && !own.is_some_and(is_told);
        // A cancel is never reported, so it must not take the place of an error.
        let has_erred = own.is_some_and(|own| own.kind() != FailureKind::Cancelled);
        let is_cut = is_cut && !(matches!(stop, Stop::Operator | Stop::ParentsCancel) && has_erred);
        let failure = is_cut.then(|| self.overrule(own.cloned(), stop.cause()))?;
        // Before the task leaves the registry, so that a shutdown's report finds it somewhere.
        self.executor.env().outcomes.note_if_abandoned(&failure);
        Some(failure)
    }

    /// Keeps what the closure's `own` failure says, unless that is only that it was asked to stop.
    fn overrule(&self, own: Option<Failure>, cause: Cause) -> Failure {
        match own {
            Some(own) if own.kind() != FailureKind::Cancelled => own.overridden_by(cause),
            Some(own) => self.failure(cause).noting(|notes| *notes = own.notes().clone()),
            None => self.failure(cause),
        }
    }

    #[inline]
    pub(super) fn end(&self, failure: Option<&Failure>) {
        self.executor.end(self, failure);
    }

    #[inline(always)]
    pub(super) fn in_span<R>(&self, code: impl FnOnce() -> R) -> R {
        match self.meta.details() {
            None => code(),
            Some(details) => details.span.in_scope(code),
        }
    }

    /// Enters each context that the task carries, and gives its guard to `keep`.
    pub(super) fn enter_contexts(&self, mut keep: impl FnMut(Box<dyn Any>)) {
        for enter in self.meta.details().iter().flat_map(|details| &details.carried) {
            keep(self.guard("the context hook of", || enter()).unwrap_or_else(|| Box::new(())));
        }
    }

    pub(super) fn leave_contexts(&self, mut take_last: impl FnMut() -> Option<Box<dyn Any>>) {
        for _ in self.meta.details().iter().flat_map(|details| &details.carried) {
            let entered = take_last();
            self.guard("the context hook of", || drop(entered));
        }
    }

    pub(super) fn call_before_hooks(&self) {
        for hook in &self.executor.env().hooks.before {
            self.guard("the `before_task` hook of", || hook(&self.meta.info(self.site)));
        }
    }

    pub(super) fn call_after_hooks(&self, failure: Option<&Failure>) {
        for hook in &self.executor.env().hooks.after {
            self.guard("the `after_task` hook of", || hook(&self.meta.info(self.site), failure));
        }
    }

    /// A hook is part of its task, so the registry needs no entry for it.
    pub(super) fn guard<R>(&self, culprit: &'static str, code: impl FnOnce() -> R) -> Option<R> {
        let reporter = &self.executor.env().outcomes.reporter;
        let origin = || self.meta.origin(self.site);
        unwind::catch(code).map_err(|panic| reporter.report_panic(culprit, origin(), *panic)).ok()
    }

    #[cold]
    fn erred<E>(&self, cause: Cause, error: E, view: fn(&E) -> ErrorView<'_>) -> JoinError<E> {
        let capture = |hook: &CaptureError| {
            let ErrorView::Error(error) = view(&error) else { return None };
            Some(hook(error))
        };
        let hook = self.executor.env().hooks.capture_error.as_ref();
        let captured = hook.and_then(|it| {
            self.guard("the `capture_error` hook of", || self.in_span(|| capture(it)))?
        });
        let error = self.fail(cause, Remains::Error(error, view));
        match captured {
            None => error,
            captured => error.amended(|failure| failure.noting(|notes| notes.captured = captured)),
        }
    }

    #[cold]
    fn fail<E>(&self, cause: Cause, remains: Remains<E>) -> JoinError<E> {
        if cause.kind == FailureKind::Panicked {
            self.executor.note_panic(self.meta.info(self.site));
        }
        JoinError::with_remains(self.failure(cause), remains)
    }

    pub(super) fn failure(&self, cause: Cause) -> Failure {
        let (next, thread) = (self.executor.sequel(cause.kind), self.executor.thread_name());
        let failure =
            self.executor.env().outcomes.reporter.failure(self.meta.origin(self.site), cause);
        failure.noting(|notes| {
            (notes.worker, notes.next) = (Some(thread), Some(next.into()));
            notes.was_interrupted = self.executor.env().interrupts.stop(None, false).is_some();
        })
    }
}

pub(super) fn ran_past(limit: Duration) -> Cause {
    Cause::new(FailureKind::TimedOut, format!("it ran past its time limit of {limit:?}"))
}

#[cold]
fn describe(error: ErrorView<'_>) -> Box<Cause> {
    Box::new(match error {
        ErrorView::Text(text) => Cause::new(FailureKind::Errored, text.to_owned()),
        ErrorView::Error(error) => {
            let error = error.as_error();
            // Another task's `Cancelled`, passed on by this one, is an error like any other.
            let obeyed = find_error::<Cancelled>(error).is_some() && is_cancelled();
            let kind = if obeyed { FailureKind::Cancelled } else { FailureKind::Errored };
            // Most messages then need one allocation, where `to_string` would grow them in steps.
            let mut message = String::with_capacity(64);
            let _cut_short = write!(message, "{error}");
            Cause::new(kind, message).because_of(error.source())
        }
    })
}
