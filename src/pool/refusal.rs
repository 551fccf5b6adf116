//! Why a pool turns a task away.

use std::fmt::{self, Debug, Display, Formatter};
use std::time::Duration;

use crate::failure::{Cause, FailureKind};

/// Why a pool refused a task. See the example of [`Rejected`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// Every worker is busy and the queue is full.
    Full,
    /// The pool has been shut down.
    ShutDown,
    /// The pool has no thread to run the task, and could not start one.
    NoThread,
}

/// Put into words only when someone asks, since a pool that sheds load refuses often.
pub(crate) enum Refusal {
    Full { queue_capacity: usize, max_threads: usize, waited: Option<Duration> },
    ShutDown,
    NoThread(String),
    Inherited,
    TooManyFutures(usize),
    NoRuntime,
}

impl Refusal {
    pub(super) fn no_thread(error: &std::io::Error) -> Self {
        Self::NoThread(error.to_string())
    }

    pub(super) fn cause(&self) -> Cause {
        Cause::new(FailureKind::Rejected, self.to_string())
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full { queue_capacity, max_threads, waited } => {
                let stayed = waited.map(|waited| format!("stayed full for {waited:?}"));
                write!(f, "the queue {}", stayed.as_deref().unwrap_or("is full"))?;
                write!(f, " (queue_capacity is {queue_capacity}, max_threads is {max_threads})")
            }
            Self::ShutDown => f.write_str("the pool is shut down"),
            Self::Inherited => f.write_str(
                "the pool was built before a `fork`, and has no threads in this process",
            ),
            Self::TooManyFutures(capacity) => {
                write!(f, "too many futures are in flight (future_capacity is {capacity})")
            }
            Self::NoRuntime => f.write_str(
                "there is no tokio runtime here, nor was there one where the pool was built; \
                 give it one with `Builder::runtime`",
            ),
            Self::NoThread(error) => write!(f, "no thread could be started for it: {error}"),
        }
    }
}

/// A task that the pool refused, handed back unrun.
///
/// ```
/// use steadypool::{Pool, RejectReason};
///
/// let pool = Pool::new(1);
/// pool.shutdown();
/// let rejected = pool.try_execute(|| println!("still wanted")).unwrap_err();
/// assert_eq!(rejected.reason(), RejectReason::ShutDown);
/// rejected.into_inner()();
/// ```
pub struct Rejected<F> {
    pub(crate) task: F,
    pub(crate) refusal: Refusal,
}

impl<F> Rejected<F> {
    /// Returns why the task was refused. See the [example](Self).
    pub fn reason(&self) -> RejectReason {
        match self.refusal {
            Refusal::Full { .. } | Refusal::TooManyFutures(_) => RejectReason::Full,
            Refusal::ShutDown => RejectReason::ShutDown,
            Refusal::NoThread(_) | Refusal::Inherited | Refusal::NoRuntime => {
                RejectReason::NoThread
            }
        }
    }

    /// Returns the task. See the [example](Self).
    pub fn into_inner(self) -> F {
        self.task
    }
}

impl<F> Debug for Rejected<F> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected").field("why", &self.refusal.to_string()).finish_non_exhaustive()
    }
}

impl<F> Display for Rejected<F> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the task was rejected: {}", self.refusal)
    }
}

impl<F> std::error::Error for Rejected<F> {}

/// Drops the task, which need not be `Sync` as an error must.
impl<F> From<Rejected<F>> for std::io::Error {
    fn from(Rejected { refusal, .. }: Rejected<F>) -> Self {
        Self::other(Rejected { task: (), refusal })
    }
}
