//! The one way out: every task's outcome is counted here, and a bad one is left with someone.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use super::Meta;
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
    pub(super) fn of_run(status: &'a Status, failure: Option<&'a Failure>) -> Self {
        failure.map_or(Self::Succeeded(status), Self::Failed)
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
    /// By kind. These are rare enough to share. Only the kinds up to `Abandoned` are outcomes of
    /// tasks.
    failures: [Counter; FailureKind::Abandoned as usize + 1],
    /// Failed attempts that were followed by another, and so are no outcome.
    pub(super) retries: Counter,
    /// For the next shutdown report.
    /// `None` until a shutdown begins: a runtime that has ended abandons futures without limit.
    abandoned: Mutex<Option<Vec<TaskInfo>>>,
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
            Outcome::Known(kind) => {
                self.failures[kind as usize].bump();
                #[cfg(feature = "metrics")]
                if kind != FailureKind::Cancelled {
                    self.reporter.publish_soon();
                }
            }
            Outcome::Failed(failure) => return self.settle_failure(meta, failure, reader),
        }
        None
    }

    #[cold]
    fn settle_failure(&self, meta: &Meta, failure: &Failure, reader: Reader) -> Duty {
        self.failures[failure.kind() as usize].bump();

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

    pub(super) fn note_if_abandoned(&self, failure: &Failure) {
        if failure.kind() == FailureKind::Abandoned {
            self.abandoned.lock().iter_mut().for_each(|it| it.push(failure.origin().task.clone()));
        }
    }

    pub(crate) fn list_abandoned_from_now(&self) {
        self.abandoned.lock().get_or_insert_default();
    }

    pub(crate) fn take_abandoned(&self) -> Vec<TaskInfo> {
        self.abandoned.lock().as_mut().map(std::mem::take).unwrap_or_default()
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

/// A pool's counters. Each run of a periodic job counts as a task.
///
/// Every submitted task is scheduled, queued, running or finished, and each finished task counts
/// under exactly one outcome. A task is counted before its handle is told, but while work is
/// moving the fields are read at slightly different moments.
///
/// ```
/// let pool = steadypool::Pool::new(2);
/// pool.execute(|| ());
/// pool.submit(|| Err::<(), _>("no")).join().unwrap_err();
/// pool.wait_idle();
///
/// let stats = pool.stats();
/// assert_eq!((stats.submitted, stats.succeeded, stats.errored), (2, 1, 1));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Worker threads alive now.
    pub threads: usize,
    /// The most worker threads that were ever alive at once.
    pub peak_threads: usize,
    /// Tasks ever offered to the pool, rejected ones included.
    pub submitted: u64,
    /// Submitters waiting for room in a full pool.
    pub blocked_submitters: usize,
    /// Tasks waiting for their time, or for their next attempt.
    pub scheduled: u64,
    /// Tasks waiting for a worker, or for their key.
    pub queued: u64,
    /// Tasks running now, and futures that have been handed to their runtime.
    pub running: u64,
    /// Tasks that returned `()`, `Ok` or a plain value.
    pub succeeded: u64,
    /// Tasks that returned `Err`.
    pub errored: u64,
    /// Tasks that panicked.
    pub panicked: u64,
    /// Tasks cancelled before they started, or that stopped because they were told to.
    pub cancelled: u64,
    /// Tasks that missed their deadline to start, or outlasted their time limit.
    pub timed_out: u64,
    /// Tasks that the pool refused.
    pub rejected: u64,
    /// Tasks pushed out of a full queue.
    pub evicted: u64,
    /// Tasks that a shutdown kept from starting.
    pub abandoned: u64,
    /// Failed attempts that were followed by another, and so are no outcome.
    pub retries: u64,
}

impl Stats {
    /// Returns the sum of all outcomes.
    ///
    /// ```
    /// let pool = steadypool::Pool::new(1);
    /// pool.compute(|| 1).join().unwrap();
    /// assert_eq!(pool.stats().finished(), 1);
    /// ```
    pub fn finished(&self) -> u64 {
        self.outcomes().iter().map(|(_, count)| count).sum()
    }

    pub(crate) fn outcomes(&self) -> [(&'static str, u64); 8] {
        [
            ("succeeded", self.succeeded),
            ("errored", self.errored),
            ("panicked", self.panicked),
            ("cancelled", self.cancelled),
            ("timed out", self.timed_out),
            ("rejected", self.rejected),
            ("evicted", self.evicted),
            ("abandoned", self.abandoned),
        ]
    }
}

/// One line, without the counts that are zero.
impl Display for Stats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} submitted", self.submitted)?;
        let unfinished =
            [("scheduled", self.scheduled), ("queued", self.queued), ("running", self.running)];
        let counts = unfinished.into_iter().chain(self.outcomes());
        counts.filter(|it| it.1 > 0).try_for_each(|(what, count)| write!(f, ", {count} {what}"))
    }
}
