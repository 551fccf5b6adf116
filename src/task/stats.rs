//! Counters, and the snapshot that users see.

use std::fmt::{self, Display, Formatter};

use crate::failure::FailureKind;
use crate::util::sync::{AtomicU64, Ordering};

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
    /// Tasks running now.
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
        counts
            .filter(|&(_, count)| count > 0)
            .try_for_each(|(what, count)| write!(f, ", {count} {what}"))
    }
}

/// A count that only grows. It releases and acquires, so a reader who sees a task counted also
/// sees that it was submitted.
#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Release);
    }

    /// Adds one without a read-modify-write, which is right only for a counter's sole writer.
    #[inline]
    pub(crate) fn bump_as_owner(&self) {
        self.0.store(self.0.load(Ordering::Relaxed) + 1, Ordering::Release);
    }
}

/// The outcomes other than success, which are rare enough to share. Workers count their own successes.
#[derive(Debug, Default)]
pub(crate) struct BadOutcomes {
    errored: Counter,
    panicked: Counter,
    cancelled: Counter,
    timed_out: Counter,
    rejected: Counter,
    evicted: Counter,
    pub(crate) retries: Counter,
    abandoned: Counter,
}

impl BadOutcomes {
    pub(crate) fn count(&self, outcome: FailureKind) {
        let counter = match outcome {
            FailureKind::Errored => &self.errored,
            FailureKind::Panicked => &self.panicked,
            FailureKind::Cancelled => &self.cancelled,
            FailureKind::TimedOut => &self.timed_out,
            FailureKind::Evicted => &self.evicted,
            FailureKind::Rejected => &self.rejected,
            FailureKind::Abandoned => &self.abandoned,
            _ => {
                unreachable!("{outcome:?} is not the outcome of a task")
            }
        };
        counter.add(1);
    }

    pub(crate) fn snapshot(&self) -> Stats {
        Stats {
            errored: self.errored.get(),
            panicked: self.panicked.get(),
            cancelled: self.cancelled.get(),
            rejected: self.rejected.get(),
            abandoned: self.abandoned.get(),
            timed_out: self.timed_out.get(),
            evicted: self.evicted.get(),
            retries: self.retries.get(),
            ..Stats::default()
        }
    }
}
