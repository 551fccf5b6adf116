//! One poll of a future, as a part of an attempt.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::{
    Attempt, ClaimedTask, Environment, Executor, FUTURE_IS_DROPPED, Finished, JoinError, Promise,
    Stop, TaskOutput, TaskRef,
};
use crate::failure::{Cause, Failure, FailureKind, TaskInfo};
use crate::registry::Status;

pub(crate) type Ended<R, M> =
    Result<<R as TaskOutput<M>>::Value, JoinError<<R as TaskOutput<M>>::Error>>;

/// The means of a runtime's thread to poll one task.
pub(crate) struct Poller<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) status: &'a Status,
    pub(crate) task: &'a TaskRef,
    /// The future was dropped for a reason that ends its attempts.
    pub(crate) is_abandoned: bool,
}

impl Executor for Poller<'_> {
    #[inline]
    fn env(&self) -> &Environment {
        self.env
    }

    #[inline]
    fn status(&self) -> &Status {
        self.status
    }

    #[inline]
    fn stop_seen(&self) -> Option<Stop> {
        self.task.polls()?.stop_seen().filter(|_| !self.is_abandoned)
    }

    fn allows_retries(&self) -> bool {
        !self.is_abandoned && self.env.interrupts.allows_retries()
    }

    /// The thread is the runtime's, which keeps it.
    fn note_panic(&self, _: TaskInfo) {}

    fn thread_name(&self) -> Arc<str> {
        self.status.name()
    }

    fn sequel(&self, _: FailureKind) -> &'static str {
        FUTURE_IS_DROPPED
    }

    #[inline]
    fn end(&self, attempt: &Attempt<'_, Self>, failure: Option<&Failure>) {
        if !self.env.hooks.after.is_empty() {
            self.in_context(|_| attempt.call_after_hooks(failure));
        }
    }
}

impl Poller<'_> {
    /// Comes before the first poll of an attempt.
    #[inline]
    pub(crate) fn begin(&self) {
        if !self.env.hooks.before.is_empty() {
            self.in_context(|attempt| attempt.call_before_hooks());
        }
    }

    /// Calls `poll` in the task's span and context.
    #[inline]
    pub(crate) fn poll<R: TaskOutput<M>, M>(
        &self,
        poll: impl FnOnce() -> Poll<R>,
    ) -> Poll<Ended<R, M>> {
        let poll = || match poll() {
            Poll::Ready(output) => output.into_result().map(Some),
            Poll::Pending => Ok(None),
        };
        let polled = self.in_context(|attempt| attempt.call(R::view, poll));
        polled.transpose().map_or(Poll::Pending, Poll::Ready)
    }

    /// Calls `drop` in the task's span and context, and reports its panic.
    pub(crate) fn dispose(&self, drop: impl FnOnce()) {
        self.in_context(|attempt| attempt.guard("a destructor of", || attempt.in_span(drop)));
    }

    /// What an attempt gives whose future was dropped for `cause`.
    #[cold]
    pub(crate) fn dropped<E>(&self, cause: Cause) -> JoinError<E> {
        let failure = self.attempt().failure(cause);
        self.env.outcomes.note_if_abandoned(&failure);
        JoinError::new(failure)
    }

    /// An error says that the task wants another attempt, and after how long.
    #[inline]
    pub(crate) fn conclude<R: TaskOutput<M>, M>(
        &self,
        promise: &Promise<R, M>,
        claim: ClaimedTask,
        result: Ended<R, M>,
    ) -> Result<Finished, (ClaimedTask, Duration)> {
        promise.conclude(claim, &self.attempt(), result)
    }

    /// Ends an attempt at a task that has been settled meanwhile, for `cause`.
    #[cold]
    pub(crate) fn end_too_late(&self, cause: Cause) {
        self.attempt().end(Some(&self.attempt().failure(cause)));
    }

    #[inline]
    fn in_context<T>(&self, code: impl FnOnce(&Attempt<'_, Self>) -> T) -> T {
        let attempt = self.attempt();
        if self.env.hooks.capture.is_empty() {
            return code(&attempt);
        }
        let mut entered = Vec::new();
        attempt.enter_contexts(|context| entered.push(context));
        let result = code(&attempt);
        attempt.leave_contexts(|| entered.pop());
        result
    }

    #[inline]
    fn attempt(&self) -> Attempt<'_, Self> {
        Attempt { executor: self, site: self.task.header().site, meta: self.task.meta() }
    }
}
