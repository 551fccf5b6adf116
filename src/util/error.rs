//! The error for a bad setting.

use std::fmt::{self, Display, Formatter};

/// Why a pool could not be built or a job could not be scheduled. It names the setting at fault and
/// its value.
///
/// ```
/// let error = steadypool::Pool::builder().core_threads(8).max_threads(2).build().unwrap_err();
/// assert_eq!(error.to_string(), "core_threads is 8, but must be at most max_threads (2)");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<str>);

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string().into())
    }

    pub(crate) fn setting(name: &str, value: impl fmt::Debug, rule: impl Display) -> Self {
        Self::new(format_args!("{name} is {value:?}, but must {rule}"))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
