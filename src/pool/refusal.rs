//! Why a pool turns a task away.

use std::borrow::Cow;
use std::fmt::{self, Debug, Display, Formatter};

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

pub(crate) struct Refusal {
    pub(crate) reason: RejectReason,
    pub(crate) why: Cow<'static, str>,
}

impl Refusal {
    pub(crate) fn shut_down() -> Self {
        Self { reason: RejectReason::ShutDown, why: "the pool is shut down".into() }
    }

    pub(super) fn no_thread(error: &std::io::Error) -> Self {
        Self {
            reason: RejectReason::NoThread,
            why: format!("no thread could be started for it: {error}").into(),
        }
    }

    pub(super) fn cause(self) -> Cause {
        Cause::new(FailureKind::Rejected, self.why)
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
    pub(super) task: F,
    pub(super) refusal: Refusal,
}

impl<F> Rejected<F> {
    /// Returns why the task was refused. See the [example](Self).
    pub fn reason(&self) -> RejectReason {
        self.refusal.reason
    }

    /// Returns the task. See the [example](Self).
    pub fn into_inner(self) -> F {
        self.task
    }
}

impl<F> Debug for Rejected<F> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected").field("why", &self.refusal.why).finish_non_exhaustive()
    }
}

impl<F> Display for Rejected<F> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the task was rejected: {}", self.refusal.why)
    }
}

impl<F> std::error::Error for Rejected<F> {}
