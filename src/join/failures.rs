//! The error for many tasks at once.

use std::convert::Infallible;
use std::error::Error;
use std::fmt::{self, Debug, Display, Formatter};
use std::iter::Inspect;
use std::{io, slice, vec};

use crate::failure::FailureKind;
use crate::task::{Cancelled, JoinError};
use crate::util::{Count, Line};

/// A task may pass this error on, and what its report would clip must not count as read.
const MOST_DISPLAYED: usize = 6 << 10;

/// Every failure of a scope or a group, in the order they happened.
///
/// A failure counts as read once an iterator has yielded it, or `Display` has printed it. The rest
/// are reported when this is dropped.
///
/// ```
/// let pool = steadypool::Pool::new(2);
/// let failures = pool.scope(|scope| {
///     scope.execute(|| Err::<(), _>("one"));
///     scope.execute(|| Err::<(), _>("two"));
/// }).unwrap_err();
/// assert_eq!(failures.iter().count(), 2);
/// println!("{failures}");
/// ```
pub struct Failures<E = Infallible>(pub(super) Vec<JoinError<E>>);

impl<E> Failures<E> {
    /// Returns the failures. See the [example](Self).
    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    fn write_heading(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.len() {
            0 => f.write_str("there was no task to succeed"),
            count => write!(f, "{} failed:", Count(count as u64, "task")),
        }
    }
}

impl<E> IntoIterator for Failures<E> {
    type Item = JoinError<E>;
    type IntoIter = Inspect<vec::IntoIter<JoinError<E>>, fn(&JoinError<E>)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter().inspect(JoinError::read_in_place)
    }
}

impl<'a, E> IntoIterator for &'a Failures<E> {
    type Item = &'a JoinError<E>;
    type IntoIter = Inspect<slice::Iter<'a, JoinError<E>>, fn(&&'a JoinError<E>)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter().inspect(|error| error.read_in_place())
    }
}

/// A line for each failure, up to a few KiB. The rest stay unread.
impl<E> Display for Failures<E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_heading(f)?;
        let mut length = 0;
        for (index, error) in self.0.iter().enumerate() {
            let mut line = format!("\n- {error}");
            line.extend(error.failure().causes().map(|cause| format!(": {}", Line(cause))));
            length += line.len();
            if length > MOST_DISPLAYED {
                return write!(f, "\n- {} not shown", self.0.len() - index);
            }
            f.write_str(&line)?;
            error.read_in_place();
        }
        Ok(())
    }
}

/// The whole report of each.
impl<E> Debug for Failures<E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_heading(f)?;
        self.0.iter().try_for_each(|error| write!(f, "\n- {error:?}"))
    }
}

/// If they are all cancels the source is [`Cancelled`], so that a cancelled task can pass them on.
impl<E> Error for Failures<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        let is_cancel = |error: &JoinError<E>| error.kind() == FailureKind::Cancelled;
        (!self.0.is_empty() && self.0.iter().all(is_cancel)).then_some(&Cancelled(()))
    }
}

/// It has the kind that each [`JoinError`] would give, if they agree.
impl<E: Send + Sync + 'static> From<Failures<E>> for io::Error {
    fn from(failures: Failures<E>) -> Self {
        let mut kinds = failures.0.iter().map(JoinError::io_kind);
        let common = kinds.next().filter(|&first| kinds.all(|kind| kind == first));
        Self::new(common.unwrap_or(io::ErrorKind::Other), failures)
    }
}
