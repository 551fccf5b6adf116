//! Calls a task's closure, with the hooks around it, and turns what goes wrong into a failure.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use super::{
    Cancelled, ErrorView, Interrupts, JoinError, Meta, Outcomes, Remains, Stop, as_runner,
    is_cancelled,
};
use crate::failure::{Cause, Failure, FailureKind, Span, TaskInfo, error_chain};
use crate::registry::{Activity, Status, TaskId};
use crate::report::Reporter;
use crate::util::{PoolId, Site, unwind};

/// Whose thread a runner is on, which decides what a panic does to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Host {
    Worker { replaced_after_panic: bool },
    Submitter,
    OwnThread,
}

/// What the tasks of one pool have in common.
pub(crate) struct Environment {
    pub(crate) outcomes: Outcomes,
    pub(crate) interrupts: Interrupts,
    pub(crate) hooks: TaskHooks,
}

/// A thread's means to run the tasks of one pool.
pub(crate) struct Runner {
    pub(super) env: Arc<Environment>,
    has_hooks: bool,
    pub(super) status: Arc<Status>,
    host: Host,
    thread_name: Arc<str>,
    /// Tasks run inside something else: a wait, or the call that submitted them.
    is_inline: Cell<bool>,
    /// What the status was last told of a task, known without its lock.
    described: RefCell<Option<TaskInfo>>,
    /// The contexts that the running tasks are in, innermost last.
    entered: RefCell<Vec<Box<dyn Any>>>,
    /// The task whose panic may have left this thread's thread-locals broken.
    taint: RefCell<Option<TaskInfo>>,
    /// The first stop that the running task has been told of.
    pub(super) stop_seen: Cell<Option<Stop>>,
}

impl Runner {
    pub(crate) fn new(env: &Arc<Environment>, host: Host) -> Self {
        let (env, status) = (Arc::clone(env), env.outcomes.reporter.registry.enter());
        let (has_hooks, thread_name) = (!env.hooks.is_empty(), status.name());
        let (is_inline, described, entered, taint, stop_seen) = Default::default();
        Self {
            env,
            has_hooks,
            status,
            host,
            thread_name,
            is_inline,
            described,
            entered,
            taint,
            stop_seen,
        }
    }

    pub(crate) fn pool(&self) -> PoolId {
        self.env.outcomes.reporter.registry.pool
    }

    /// Lets `code` run tasks in the middle of whatever this thread is doing.
    pub(crate) fn inline(&self, code: impl FnOnce()) {
        let (was_inline, stop_seen) = (self.is_inline.replace(true), self.stop_seen.get());
        as_runner(self, code);
        self.is_inline.set(was_inline);
        self.stop_seen.set(stop_seen);
    }

    /// Whether a task has panicked here, so that the thread should be replaced.
    pub(crate) fn is_tainted(&self) -> bool {
        self.taint.borrow().is_some()
    }

    pub(crate) fn take_taint(&self) -> Option<TaskInfo> {
        self.taint.take()
    }

    pub(crate) fn taint(&self, culprit: TaskInfo) {
        if self.host != (Host::Worker { replaced_after_panic: false }) {
            self.taint.replace(Some(culprit));
        }
    }

    #[inline]
    pub(super) fn begin<'r>(&'r self, site: Site, meta: &'r Meta, id: TaskId) -> Attempt<'r> {
        if self.is_inline.get() {
            let registry = &self.env.outcomes.reporter.registry;
            registry.push(&self.status, Activity::Task(meta.info(site), id));
        } else {
            if !meta.is_blank() {
                self.describe(meta.info(site));
            }
            self.status.begin(site, id, !meta.is_blank());
        }
        let attempt = Attempt { runner: self, site, meta };
        if self.has_hooks {
            attempt.before();
        }
        attempt
    }

    /// Passes over a task whose turn has come, but which is settled without running.
    pub(crate) fn skip(&self) {
        if !self.is_inline.get() {
            self.status.end();
        }
    }

    fn describe(&self, task: TaskInfo) {
        let mut described = self.described.borrow_mut();
        if !described.as_ref().is_some_and(|described| described.is_described_like(&task)) {
            self.status.describe(task.clone());
            *described = Some(task);
        }
    }
}

/// One run of a task's closure, from the hooks before it to the hooks after.
#[must_use]
pub(super) struct Attempt<'r> {
    runner: &'r Runner,
    site: Site,
    meta: &'r Meta,
}

impl Attempt<'_> {
    /// The caller must deliver an error to a handle or a report.
    #[inline]
    pub(super) fn call<T, E>(
        &self,
        view: fn(&E) -> ErrorView<'_>,
        body: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, JoinError<E>> {
        self.runner.stop_seen.set(None);
        let in_span = || match self.meta.details() {
            None => body(),
            Some(details) => details.span.in_scope(body),
        };
        // Describing an error calls the user's `Display`, so that too happens under the catch.
        match unwind::catch(|| in_span().map_err(|error| (describe(view(&error)), error))) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err((cause, error))) => Err(self.fail(*cause, Remains::Error(error, view))),
            Err(it) => Err(self.fail(Cause::of_panic(&it), Remains::Payload(it.payload.into()))),
        }
    }

    /// Turns the outcome of a run that outlasted `limit` into a time-out, unless it is worse.
    #[cold]
    pub(super) fn overran<T, E>(
        &self,
        result: Result<T, JoinError<E>>,
        limit: Duration,
        was_reported: bool,
    ) -> JoinError<E> {
        let cause =
            Cause::new(FailureKind::TimedOut, format!("it ran past its time limit of {limit:?}"));
        let error = match result {
            Ok(late) => {
                self.runner.env.outcomes.reporter.dispose(late, || self.meta.origin(self.site));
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
        self.stopped_by(self.runner.stop_seen.get()?, own)
    }

    #[cold]
    fn stopped_by(&self, stop: Stop, own: Option<&Failure>) -> Option<Failure> {
        let has_panicked = own.is_some_and(|own| own.kind() == FailureKind::Panicked);
        // A job's run has been reported as timed out as soon as it passed its limit.
        let is_told = |own: &Failure| own.origin().task.periodic && own.notes().was_reported;
        let is_cut = stop > Stop::TimeLimit && !has_panicked && !own.is_some_and(is_told);
        // A cancel is never reported, so it must not take the place of an error.
        let has_erred = own.is_some_and(|own| own.kind() != FailureKind::Cancelled);
        let is_cut = is_cut && !(stop == Stop::ParentsCancel && has_erred);
        let failure = is_cut.then(|| self.overrule(own.cloned(), stop.cause()))?;
        // Before the task leaves the registry, so that a shutdown's report finds it somewhere.
        self.runner.env.outcomes.note_if_abandoned(&failure);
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
        let Runner { has_hooks, is_inline, status, .. } = self.runner;
        if *has_hooks {
            self.after(failure);
        }
        if is_inline.get() { status.pop() } else { status.end() }
    }

    #[inline(never)]
    fn before(&self) {
        for enter in self.meta.details().iter().flat_map(|details| &details.carried) {
            let entered = self.guard("the context hook of", || enter());
            self.runner.entered.borrow_mut().push(entered.unwrap_or_else(|| Box::new(())));
        }
        for hook in &self.runner.env.hooks.before {
            self.guard("the `before_task` hook of", || hook(&self.meta.info(self.site)));
        }
    }

    #[inline(never)]
    fn after(&self, failure: Option<&Failure>) {
        for hook in &self.runner.env.hooks.after {
            self.guard("the `after_task` hook of", || hook(&self.meta.info(self.site), failure));
        }
        for _ in self.meta.details().iter().flat_map(|details| &details.carried) {
            let entered = self.runner.entered.borrow_mut().pop();
            self.guard("the context hook of", || drop(entered));
        }
    }

    /// A hook is part of its task, so the registry needs no entry for it.
    fn guard<R>(&self, culprit: &'static str, code: impl FnOnce() -> R) -> Option<R> {
        let reporter = &self.runner.env.outcomes.reporter;
        let origin = || self.meta.origin(self.site);
        unwind::catch(code).map_err(|panic| reporter.report_panic(culprit, origin(), *panic)).ok()
    }

    #[cold]
    fn fail<E>(&self, cause: Cause, remains: Remains<E>) -> JoinError<E> {
        if cause.kind == FailureKind::Panicked {
            self.runner.taint(self.meta.info(self.site));
        }
        JoinError::with_remains(self.failure(cause), remains)
    }

    fn failure(&self, cause: Cause) -> Failure {
        let Runner { host, env, thread_name, .. } = self.runner;
        let next = match (host, cause.kind) {
            (Host::Submitter, _) => "its submitter, who ran it because the pool was full, goes on",
            (Host::OwnThread, _) => "its thread ends",
            (Host::Worker { replaced_after_panic: true }, FailureKind::Panicked) => {
                "the worker ends, and a fresh one takes over"
            }
            (Host::Worker { .. }, _) => "the worker goes on to the next task",
        };
        let failure = env.outcomes.reporter.failure(self.meta.origin(self.site), cause);
        failure.noting(|it| (it.worker, it.next) = (Some(thread_name.clone()), Some(next.into())))
    }
}

#[cold]
fn describe(error: ErrorView<'_>) -> Box<Cause> {
    Box::new(match error {
        ErrorView::Text(text) => Cause::new(FailureKind::Errored, text.to_owned()),
        ErrorView::Error(error) => {
            // Another task's `Cancelled`, passed on by this one, is an error like any other.
            let obeyed = error_chain(Some(error)).any(Cancelled::is) && is_cancelled();
            let kind = if obeyed { FailureKind::Cancelled } else { FailureKind::Errored };
            // Most messages then need one allocation, where `to_string` would grow them in steps.
            let mut message = String::with_capacity(64);
            let _cut_short = write!(message, "{error}");
            Cause::new(kind, message).because_of(error.source())
        }
    })
}

type BeforeTask = Box<dyn Fn(&TaskInfo) + Send + Sync>;
type AfterTask = Box<dyn Fn(&TaskInfo, Option<&Failure>) + Send + Sync>;

/// Context taken on the submitter's thread. Calling it enters the context until the result drops.
pub(crate) type Carried = Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>;

#[derive(Default)]
pub(crate) struct TaskHooks {
    pub(crate) before: Vec<BeforeTask>,
    pub(crate) after: Vec<AfterTask>,
    pub(crate) capture: Vec<Box<dyn Fn() -> Carried + Send + Sync>>,
}

impl TaskHooks {
    /// Adds what the current thread has in scope to a task that it submits.
    #[inline(never)]
    pub(crate) fn add_context(&self, mut meta: Meta, site: Site, reporter: &Arc<Reporter>) -> Meta {
        if let Some(span) = Span::current_at(site) {
            meta = meta.with(|details| details.span = span);
        }
        for capture in &self.capture {
            let carried = reporter.guard("the context hook of", || meta.origin(site), capture);
            meta = meta.with(|details| details.carried.extend(carried));
        }
        meta
    }

    pub(super) fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty() && self.capture.is_empty()
    }
}
