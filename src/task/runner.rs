//! A thread's means to run closures, and to show the registry that it does.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::{Arc, OnceLock};

use super::{Attempt, Executor, Interrupts, Meta, Outcomes, Stop, TaskHooks, as_runner};
use crate::failure::{Failure, FailureKind, TaskInfo};
use crate::registry::{Activity, FrameKey, Status, TaskId};
use crate::util::{PoolId, Site};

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

/// One attempt at a closure, as the registry has it. That is all there is of one without a cell.
pub(crate) struct RunningFrame(Arc<Status>, FrameKey);

impl RunningFrame {
    pub(crate) fn is_cancelled_by_operator(&self) -> bool {
        self.0.is_cancelled(self.1)
    }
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
    /// The frame of the running task, if that runs inline.
    inline_frame: Cell<Option<FrameKey>>,
    /// What the status was last told of a task, known without its lock.
    described: RefCell<Option<TaskInfo>>,
    /// The contexts that the running tasks are in, innermost last.
    entered: RefCell<Vec<Box<dyn Any>>>,
    /// The task whose panic may have left this thread's thread-locals broken.
    taint: RefCell<Option<TaskInfo>>,
    /// The first stop that the running task has been told of.
    pub(super) stop_seen: Cell<Option<Stop>>,
    /// Likewise through `cancelled`, which it may have handed to another thread.
    stop_heard: RefCell<Option<Arc<OnceLock<Stop>>>>,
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
            inline_frame: Cell::new(None),
            described,
            entered,
            taint,
            stop_seen,
            stop_heard: RefCell::new(None),
        }
    }

    pub(crate) fn pool(&self) -> PoolId {
        self.env.outcomes.reporter.registry.pool
    }

    /// Lets `code` run tasks in the middle of whatever this thread is doing.
    pub(crate) fn inline(&self, code: impl FnOnce()) {
        let (was_inline, stop_seen) = (self.is_inline.replace(true), self.stop_seen.get());
        let (stop_heard, frame) = (self.stop_heard.take(), self.inline_frame.get());
        as_runner(self, code);
        self.inline_frame.set(frame);
        self.stop_heard.replace(stop_heard);
        self.is_inline.set(was_inline);
        self.stop_seen.set(stop_seen);
    }

    /// Where any thread can see whether an operator has cancelled the running task.
    pub(crate) fn frame(&self) -> RunningFrame {
        RunningFrame(Arc::clone(&self.status), self.frame_key())
    }

    #[inline]
    pub(super) fn is_cancelled_by_operator(&self) -> bool {
        self.status.is_cancelled(self.frame_key())
    }

    #[inline]
    fn frame_key(&self) -> FrameKey {
        self.inline_frame.get().unwrap_or_else(|| self.status.bottom_key())
    }

    /// Where any thread can note that the running task has heard of a stop.
    pub(crate) fn stop_heard(&self) -> Arc<OnceLock<Stop>> {
        Arc::clone(self.stop_heard.borrow_mut().get_or_insert_default())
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

    #[inline(always)]
    pub(super) fn begin<'r>(&'r self, site: Site, meta: &'r Meta, id: TaskId) -> Attempt<'r, Self> {
        if self.is_inline.get() {
            self.push(meta.info(site), id);
        } else {
            let is_described = meta.needs_describing();
            if is_described {
                self.describe(meta.info(site));
            }
            self.status.begin(site, id, is_described);
        }
        let attempt = Attempt { executor: self, site, meta };
        if self.has_hooks {
            attempt.before();
        }
        self.stop_seen.set(None);
        if self.stop_heard.borrow().is_some() {
            self.forget_stop_heard();
        }
        attempt
    }

    /// Passes over a task whose turn has come, but which is settled without running.
    pub(crate) fn skip(&self) {
        if !self.is_inline.get() {
            self.status.end();
        }
    }

    #[inline(never)]
    fn push(&self, task: TaskInfo, id: TaskId) {
        let registry = &self.env.outcomes.reporter.registry;
        self.inline_frame.set(Some(registry.push(&self.status, Activity::Task(task, id))));
    }

    #[cold]
    fn forget_stop_heard(&self) {
        self.stop_heard.take();
    }

    fn describe(&self, task: TaskInfo) {
        let mut described = self.described.borrow_mut();
        if !described.as_ref().is_some_and(|described| described.is_described_like(&task)) {
            self.status.describe(task.clone());
            *described = Some(task);
        }
    }
}

impl Executor for Runner {
    #[inline]
    fn env(&self) -> &Environment {
        &self.env
    }

    #[inline]
    fn status(&self) -> &Status {
        &self.status
    }

    #[inline]
    fn stop_seen(&self) -> Option<Stop> {
        self.stop_seen.get().or_else(|| self.stop_heard.borrow().as_ref()?.get().copied())
    }

    fn allows_retries(&self) -> bool {
        self.env.interrupts.allows_retries() && !self.is_cancelled_by_operator()
    }

    fn seal(&self) -> bool {
        self.status.seal(self.frame_key())
    }

    fn note_panic(&self, culprit: TaskInfo) {
        self.taint(culprit);
    }

    fn thread_name(&self) -> Arc<str> {
        Arc::clone(&self.thread_name)
    }

    fn sequel(&self, kind: FailureKind) -> &'static str {
        match (self.host, kind) {
            (Host::Submitter, _) => "its submitter, who ran it because the pool was full, goes on",
            (Host::OwnThread, _) => "its thread ends",
            (Host::Worker { replaced_after_panic: true }, FailureKind::Panicked) => {
                "the worker ends, and a fresh one takes over"
            }
            (Host::Worker { .. }, _) => "the worker goes on to the next task",
        }
    }

    #[inline]
    fn end(&self, attempt: &Attempt<'_, Self>, failure: Option<&Failure>) {
        if self.has_hooks {
            attempt.after(failure);
        }
        // A listener on another thread may look only after the frame has gone.
        if let Some(heard) = &*self.stop_heard.borrow()
            && self.seal()
        {
            _ = heard.set(Stop::Operator);
        }
        if self.is_inline.get() { self.status.pop() } else { self.status.end() }
    }
}

impl Attempt<'_, Runner> {
    #[inline(never)]
    fn before(&self) {
        self.enter_contexts(|context| self.executor.entered.borrow_mut().push(context));
        self.call_before_hooks();
    }

    #[inline(never)]
    fn after(&self, failure: Option<&Failure>) {
        self.call_after_hooks(failure);
        self.leave_contexts(|| self.executor.entered.borrow_mut().pop());
    }
}
