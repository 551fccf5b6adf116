//! The one way out: every task's outcome is counted here, and a bad one is left with someone.

use std::sync::Arc;

use super::{Meta, Runner, Stats};
use crate::failure::{Failure, FailureKind, TaskInfo};
use crate::registry::Status;
use crate::report::{Reporter, Unread};
use crate::util::{Counter, Mutex};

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

/// The duty to report a failure, which its handle must keep.
type Duty = Option<Arc<Unread>>;

pub(crate) struct Outcomes {
    pub(crate) reporter: Arc<Reporter>,
    /// By kind. These are rare enough to share. Only the kinds up to `Abandoned` are outcomes of tasks.
    failures: [Counter; FailureKind::Abandoned as usize + 1],
    /// Failed attempts that were followed by another, and so are no outcome.
    pub(super) retries: Counter,
    /// For the next shutdown report.
    abandoned: Mutex<Vec<TaskInfo>>,
}

impl Outcomes {
    pub(crate) fn new(reporter: Arc<Reporter>) -> Self {
        let (failures, retries, abandoned) = Default::default();
        Self { reporter, failures, retries, abandoned }
    }

    /// Gives a task its one outcome.
    #[inline]
    pub(super) fn settle(&self, meta: &Meta, outcome: Outcome<'_>, reader: Reader) -> Duty {
        match outcome {
            Outcome::Succeeded(status) => status.count_success(),
            Outcome::Known(kind) => self.failures[kind as usize].bump(),
            Outcome::Failed(failure) => return self.settle_failure(meta, failure, reader),
        }
        None
    }

    #[cold]
    fn settle_failure(&self, meta: &Meta, failure: &Failure, reader: Reader) -> Duty {
        self.failures[failure.kind() as usize].bump();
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

    pub(crate) fn take_abandoned(&self) -> Vec<TaskInfo> {
        std::mem::take(&mut self.abandoned.lock())
    }

    /// The counts of finished tasks and of retries. The other fields are zero.
    pub(crate) fn stats(&self) -> Stats {
        let count = |kind: FailureKind| self.failures[kind as usize].get();
        Stats {
            succeeded: self.reporter.registry.successes(),
            errored: count(FailureKind::Errored),
            panicked: count(FailureKind::Panicked),
            cancelled: count(FailureKind::Cancelled),
            timed_out: count(FailureKind::TimedOut),
            rejected: count(FailureKind::Rejected),
            evicted: count(FailureKind::Evicted),
            abandoned: count(FailureKind::Abandoned),
            retries: self.retries.get(),
            ..Stats::default()
        }
    }
}
