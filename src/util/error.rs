//! The error of a call that sets something up.

use std::fmt::{self, Debug, Display, Formatter};
use std::io;

/// Why a pool could not be built or changed, or a job could not be scheduled. It names the setting
/// at fault and its value.
///
/// ```
/// use steadypool::{ErrorKind, Pool};
///
/// let error = Pool::builder().core_threads(8).max_threads(2).build().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Invalid);
/// assert_eq!(error.to_string(), "core_threads is 8, but must be at most max_threads (2)");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

/// What sort of [`Error`] it is. See the example there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, a schedule or the call itself is wrong, and trying again will not help.
    Invalid,
    /// The pool or the replica has a job of that name already.
    NameTaken,
    /// The pool has shut down, or the job has stopped.
    Stopped,
    /// An async job has no runtime to run on.
    NoRuntime,
    /// The system refused a thread or a socket.
    System,
    /// The pool belongs to the process that this one was forked from.
    Inherited,
}

impl Error {
    /// Returns what sort of error it is. See the [example](Self).
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string().into() }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn setting(name: &str, value: impl Debug, rule: impl Display) -> Self {
        Self::invalid(format_args!("{name} is {value:?}, but must {rule}"))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind {
            ErrorKind::Invalid => io::ErrorKind::InvalidInput,
            ErrorKind::NameTaken => io::ErrorKind::AlreadyExists,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
