//! The errors that a task may return, and how a report reads each.
//!
//! The `Marker` parameter, which the compiler infers, keeps apart impls that would overlap. No type
//! may match two of them, or its marker is ambiguous.

use std::any::Any;
use std::borrow::Cow;
use std::error::Error;
use std::fmt::{self, Debug, Display, Formatter};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::Arc;

pub(crate) use self::sealed::ErrorView;
use self::sealed::{
    Boxed, Itself, PointerIfAmbiguousMapErrToDebugError as Pointer, Text, Viewable,
};

/// An error that a task may return. It is sealed.
///
/// That is any [`Error`], a pointer to one such as `anyhow::Error` or `Box<dyn Error>`, a string,
/// `()`, or a panic's payload. Wrap a type that is only `Debug` in [`DebugError`], and likewise an
/// `Arc<dyn Error + Send + Sync>`, which the compiler cannot place. Turn an `Error` that borrows
/// into a string.
///
/// ```
/// let pool = steadypool::Pool::new(1);
/// let error = pool.submit(|| Err::<(), _>("no route")).join().unwrap_err();
/// assert_eq!(error.into_error(), Some("no route"));
/// ```
#[diagnostic::on_unimplemented(
    message = "a report cannot describe the error type `{Self}`",
    note = "add `.map_err(steadypool::DebugError)`, or implement `std::error::Error` for it"
)]
pub trait TaskError<Marker>: Viewable<Marker> {}

#[diagnostic::do_not_recommend]
impl<E: Viewable<M>, M> TaskError<M> for E {}

/// Makes an [`Error`] of a value that is only `Debug`, such as a status code.
///
/// ```
/// use steadypool::{DebugError, Pool};
///
/// let fetch = || Err::<String, u16>(503);
/// let error = Pool::new(1).submit(move || fetch().map_err(DebugError)).join().unwrap_err();
/// assert_eq!(error.into_error(), Some(DebugError(503)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugError<E>(pub E);

impl<E: Debug> Display for DebugError<E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<E: Debug> Error for DebugError<E> {}

/// The error that a task has just returned, as [`capture_error`](crate::Builder::capture_error)
/// sees it. See the example there.
#[derive(Clone, Copy)]
pub struct ReturnedError<'a> {
    error: &'a (dyn Error + 'static),
    returned: &'a dyn Any,
    type_name: &'static str,
}

impl<'a> ReturnedError<'a> {
    /// Returns the error itself, with its sources. Of a `Box` or an `anyhow::Error`, that is the one
    /// inside.
    pub fn as_error(&self) -> &'a (dyn Error + 'static) {
        self.error
    }

    /// Returns what the task returned, if that is an `E`. It is the way to an `anyhow::Error` and
    /// its backtrace.
    pub fn downcast_ref<E: Any>(&self) -> Option<&'a E> {
        self.returned.downcast_ref()
    }

    /// Returns the [name](std::any::type_name) of the type that the task returned.
    pub fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn view<E: Any>(returned: &'a E, error: &'a (dyn Error + 'static)) -> ErrorView<'a> {
        ErrorView::Error(Self { error, returned, type_name: std::any::type_name::<E>() })
    }
}

impl Debug for ReturnedError<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Debug::fmt(self.error, f)
    }
}

#[allow(missing_debug_implementations, reason = "users never hold one of these")]
mod sealed {
    use super::ReturnedError;

    pub trait Viewable<Marker> {
        fn view(&self) -> ErrorView<'_>;
    }

    pub enum ErrorView<'a> {
        Error(ReturnedError<'a>),
        Text(&'a str),
    }

    pub struct Itself;
    /// `Arc<dyn Error + Send + Sync>` is both a pointer and an error. The compiler then shows no
    /// note of ours, only this name.
    pub struct PointerIfAmbiguousMapErrToDebugError;
    pub struct Boxed;
    pub struct Text;
}

impl<E: Error + 'static> Viewable<Itself> for E {
    fn view(&self) -> ErrorView<'_> {
        ReturnedError::view(self, self)
    }
}

impl<E: Deref<Target = dyn Error + Send + Sync> + 'static> Viewable<Pointer> for E {
    fn view(&self) -> ErrorView<'_> {
        ReturnedError::view(self, &**self)
    }
}

/// As caches hand out an `anyhow::Error`.
impl<E: Deref<Target = dyn Error + Send + Sync> + DerefMut + 'static> Viewable<Boxed> for Arc<E> {
    fn view(&self) -> ErrorView<'_> {
        ReturnedError::view(self, &***self)
    }
}

macro_rules! boxed_error {
    ($($type:ty),+) => {$(
        impl Viewable<Boxed> for Box<$type> {
            fn view(&self) -> ErrorView<'_> {
                ReturnedError::view(self, &**self)
            }
        }
    )+};
}
boxed_error!(dyn Error, dyn Error + Send, dyn Error + Sync);

/// What joining a thread or catching a panic gives.
impl Viewable<Boxed> for Box<dyn Any + Send> {
    fn view(&self) -> ErrorView<'_> {
        let text = self.downcast_ref().copied().or(self.downcast_ref().map(String::as_str));
        ErrorView::Text(text.unwrap_or("a panic with no message"))
    }
}

macro_rules! text_error {
    ($($type:ty),+) => {$(
        impl Viewable<Text> for $type {
            fn view(&self) -> ErrorView<'_> {
                ErrorView::Text(self)
            }
        }
    )+};
}
text_error!(String, &String, &str, Cow<'_, str>, Box<str>, Arc<str>, Rc<str>);

impl Viewable<Text> for () {
    fn view(&self) -> ErrorView<'_> {
        ErrorView::Text("()")
    }
}
