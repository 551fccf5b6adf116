//! The one way out: every task's outcome is counted here, and a bad one is left with someone.

use std::sync::Arc;

use super::{Meta, Runner, Stats};
use crate::failure::{Failure, FailureKind, TaskInfo};
use crate::registry::Status;
use crate::report::{Reporter, Unread};
use crate::util::sync::{Counter, Mutex};

pub(super) enum Outcome<'a> {
    /// On the thread that has this status.
    Succeeded(&'a Status),
    Failed(&'a Failure),
    /// The task's owner has cancelled it or been handed it back, so there is no one left to tell.
    Known(FailureKind),
}

impl<'a> Outcome<'a> {
    #[inline]
    pub(super) fn of_run(runner: &'a Runner, failure: Option<&'a Failure>) -> Self {
        failure.map_or(Self::Succeeded(&runner.status), Self::Failed)
    }
}

/// Who can read a task's outcome.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reader {
    Nobody,
    /// A handle, which may never be asked.
    Handle,
    /// A thread that is in a join with no timeout, and so is sure to.
    Joiner,
}

pub(crate) struct Outcomes {
    pub(crate) reporter: Arc<Reporter>,
    counters: Counters,
    /// For the next shutdown report.
    abandoned: Mutex<Vec<TaskInfo>>,
}

/// These are rare enough to share.
#[derive(Default)]
struct Counters {
    errored: Counter,
    panicked: Counter,
    cancelled: Counter,
    timed_out: Counter,
    rejected: Counter,
    evicted: Counter,
    abandoned: Counter,
    retries: Counter,
}

impl Outcomes {
    pub(crate) fn new(reporter: Arc<Reporter>) -> Self {
        Self { reporter, counters: Counters::default(), abandoned: Mutex::default() }
    }

    /// Gives a task its one outcome. Returns the duty to report it, which its handle must keep.
    #[inline]
    pub(super) fn settle(
        &self,
        meta: &Meta,
        outcome: Outcome<'_>,
        reader: Reader,
    ) -> Option<Arc<Unread>> {
        match outcome {
            Outcome::Succeeded(status) => status.count_success(),
            Outcome::Known(kind) => self.counter(kind).bump(),
            Outcome::Failed(failure) => return self.settle_failure(meta, failure, reader),
        }
        None
    }

    #[cold]
    fn settle_failure(
        &self,
        meta: &Meta,
        failure: &Failure,
        reader: Reader,
    ) -> Option<Arc<Unread>> {
        self.counter(failure.kind()).bump();
        if failure.kind() == FailureKind::Abandoned {
            self.abandoned.lock().push(failure.origin().task.clone());
        }
        let may_go_unread = reader == Reader::Handle && failure.kind() != FailureKind::Cancelled;
        let unread = may_go_unread.then(|| Unread::new(&self.reporter, failure.clone()));
        match meta.observer() {
            _ if reader != Reader::Nobody && !may_go_unread => {}
            Some(observer) => observer.failed(failure, unread.as_ref(), &self.reporter),
            None if may_go_unread => {}
            None => self.reporter.report(failure.clone()),
        }
        unread
    }

    /// A failed attempt that is followed by another is no outcome.
    pub(super) fn count_retry(&self) {
        self.counters.retries.bump();
    }

    pub(crate) fn take_abandoned(&self) -> Vec<TaskInfo> {
        std::mem::take(&mut self.abandoned.lock())
    }

    /// The counts of finished tasks and of retries. The other fields are zero.
    pub(crate) fn stats(&self) -> Stats {
        let counters = &self.counters;
        Stats {
            succeeded: self.reporter.registry.successes(),
            errored: counters.errored.get(),
            panicked: counters.panicked.get(),
            cancelled: counters.cancelled.get(),
            timed_out: counters.timed_out.get(),
            rejected: counters.rejected.get(),
            evicted: counters.evicted.get(),
            abandoned: counters.abandoned.get(),
            retries: counters.retries.get(),
            ..Stats::default()
        }
    }

    fn counter(&self, outcome: FailureKind) -> &Counter {
        match outcome {
            FailureKind::Errored => &self.counters.errored,
            FailureKind::Panicked => &self.counters.panicked,
            FailureKind::Cancelled => &self.counters.cancelled,
            FailureKind::TimedOut => &self.counters.timed_out,
            FailureKind::Rejected => &self.counters.rejected,
            FailureKind::Evicted => &self.counters.evicted,
            FailureKind::Abandoned => &self.counters.abandoned,
            _ => unreachable!("{outcome:?} is not the outcome of a task"),
        }
    }
}
