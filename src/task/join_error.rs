//! The error that a handle yields.

use std::any::Any;
use std::convert::Infallible;
use std::error::Error;
use std::fmt::{self, Debug, Display, Formatter};
use std::io;
use std::sync::{Arc, Mutex, Weak};

use super::ErrorView;
use crate::failure::{Failure, FailureKind, find_error};
use crate::report::Unread;
use crate::util::unpoisoned;

/// Why a task gave no value, with the task's own error inside if it returned one.
///
/// `Display` is one line that ends with that error's message, so that a log of it alone names the
/// cause. `Debug` is the whole report. Both shorten a [very long message](Failure::message), which
/// [`error`](Self::error) gives whole. Its [`source`](Error::source) is that error, unless it is
/// mere text. `?` makes an [`io::Error`] of it, which keeps the kind of the task's own.
///
/// ```
/// use std::{fs, io};
/// use steadypool::{FailureKind, Pool};
///
/// let error = Pool::new(1).submit(|| fs::read("no such file")).join().unwrap_err();
/// assert_eq!(error.kind(), FailureKind::Errored);
/// assert_eq!(error.failure().submitted_at().file(), file!());
/// assert_eq!(error.error().unwrap().kind(), io::ErrorKind::NotFound);
/// let typed: io::Error = error.into_error().unwrap();
/// ```
pub struct JoinError<E = Infallible>(Box<Inner<E>>);

struct Inner<E> {
    /// Present while the error waits in a handle. First, so that it reports before the rest drops.
    unread: Option<Arc<Unread>>,
    failure: Failure,
    remains: Remains<E>,
}

/// What the task left behind.
pub(super) enum Remains<E> {
    Nothing,
    Error(E, fn(&E) -> ErrorView<'_>),
    /// The mutex is never locked; it makes the payload `Sync`.
    Payload(Mutex<Box<dyn Any + Send>>),
}

impl<E> JoinError<E> {
    /// Returns what went wrong. See the [example](Self).
    pub fn kind(&self) -> FailureKind {
        self.0.failure.kind()
    }

    /// Returns the whole report. See the [example](Self).
    pub fn failure(&self) -> &Failure {
        &self.0.failure
    }

    /// Returns the task's own error, if it returned one. See the [example](Self).
    pub fn error(&self) -> Option<&E> {
        if let Remains::Error(error, _) = &self.0.remains { Some(error) } else { None }
    }

    /// Takes out the task's own error, if it returned one. See the [example](Self).
    pub fn into_error(self) -> Option<E> {
        if let Remains::Error(error, _) = self.0.remains { Some(error) } else { None }
    }

    /// Takes out the payload, if the task panicked, as for [`std::panic::resume_unwind`].
    ///
    /// ```
    /// let error = steadypool::Pool::new(1).submit(|| panic!("boom")).join().unwrap_err();
    /// assert_eq!(error.into_panic().unwrap().downcast_ref(), Some(&"boom"));
    /// ```
    pub fn into_panic(self) -> Option<Box<dyn Any + Send>> {
        let Remains::Payload(payload) = self.0.remains else { return None };
        Some(unpoisoned(payload.into_inner()))
    }

    pub(crate) fn new(failure: Failure) -> Self {
        Self::with_remains(failure, Remains::Nothing)
    }

    pub(super) fn with_remains(failure: Failure, remains: Remains<E>) -> Self {
        Self(Box::new(Inner { unread: None, failure, remains }))
    }

    pub(super) fn amended(mut self, change: impl FnOnce(Failure) -> Failure) -> Self {
        self.0.failure = change(self.0.failure);
        self
    }

    pub(super) fn as_std_error(&self) -> Option<&(dyn Error + 'static)> {
        let Remains::Error(error, view) = &self.0.remains else { return None };
        if let ErrorView::Error(error) = view(error) { Some(error.as_error()) } else { None }
    }

    /// What it counts as inside an [`io::Error`].
    pub(crate) fn io_kind(&self) -> io::ErrorKind {
        if self.0.failure.kind() == FailureKind::TimedOut {
            return io::ErrorKind::TimedOut;
        }
        self.as_std_error().and_then(find_error).map_or(io::ErrorKind::Other, io::Error::kind)
    }

    /// Sets the duty to report the error unless it is read. Dropping an earlier one does that duty,
    /// unless a scope shares it.
    pub(crate) fn with_unread(mut self, unread: Option<Arc<Unread>>) -> Self {
        self.0.unread = unread;
        self
    }

    pub(crate) fn is_unread(&self) -> bool {
        self.0.unread.as_ref().is_some_and(|unread| !unread.is_read())
    }

    pub(crate) fn mark_read(&self) {
        self.0.unread.iter().for_each(|unread| unread.mark_read());
    }

    /// Marks the error as read, on its way to the caller.
    pub(crate) fn read(self) -> Self {
        self.mark_read();
        self.log_earlier_attempts();
        self.with_unread(None)
    }

    /// As [`read`](Self::read), for an error that can be looked at again.
    pub(crate) fn read_in_place(&self) {
        if self.is_unread() {
            self.mark_read();
            self.log_earlier_attempts();
        }
    }

    /// No report will show them now.
    fn log_earlier_attempts(&self) {
        if let Some(log) = self.failure().notes().attempt_log.as_ref().and_then(Weak::upgrade) {
            log.outcome_was_read(self.failure());
        }
    }
}

impl<E> Display for JoinError<E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.failure.headline())
    }
}

impl<E> Debug for JoinError<E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.0.failure, f)
    }
}

impl<E> Error for JoinError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.as_std_error()
    }
}

impl<E: Send + Sync + 'static> From<JoinError<E>> for io::Error {
    fn from(error: JoinError<E>) -> Self {
        Self::new(error.io_kind(), error)
    }
}
