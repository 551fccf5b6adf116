//! The error for many tasks at once.

use std::convert::Infallible;
use std::fmt::{self, Debug, Display, Formatter};
use std::vec;

use crate::task::JoinError;
use crate::util::Count;

/// Every failure of a scope or a group, in the order they happened.
///
/// Iterating over it, or printing it, reads them. If it is dropped unread, each is reported.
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
    /// Returns the failures, which then all count as read. See the [example](Self).
    pub fn iter(&self) -> std::slice::Iter<'_, JoinError<E>> {
        self.0.iter().for_each(JoinError::mark_read);
        self.0.iter()
    }

    fn write(
        &self,
        f: &mut Formatter<'_>,
        write: impl Fn(&JoinError<E>, &mut Formatter<'_>) -> fmt::Result,
    ) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("there was no task to succeed");
        }
        write!(f, "{} failed:", Count(self.0.len() as u64, "task"))?;
        self.iter().try_for_each(|error| f.write_str("\n- ").and_then(|()| write(error, f)))
    }
}

impl<E> IntoIterator for Failures<E> {
    type Item = JoinError<E>;
    type IntoIter = vec::IntoIter<JoinError<E>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter().for_each(JoinError::mark_read);
        self.0.into_iter()
    }
}

impl<'a, E> IntoIterator for &'a Failures<E> {
    type Item = &'a JoinError<E>;
    type IntoIter = std::slice::Iter<'a, JoinError<E>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// A line for each failure.
impl<E> Display for Failures<E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, Display::fmt)
    }
}

/// The whole report of each.
impl<E> Debug for Failures<E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, Debug::fmt)
    }
}

impl<E> std::error::Error for Failures<E> {}
