//! Counters, and the snapshot that users see.

use std::fmt::{self, Display, Formatter};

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
