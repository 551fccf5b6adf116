//! What a task may return.
//!
//! Each trait has a `Marker` parameter that the compiler infers. It exists only to keep apart
//! impls that would otherwise overlap.

use std::borrow::Cow;
use std::convert::Infallible;
use std::error::Error;
use std::ops::Deref;

/// A result that takes any error, for using `?` in a task.
///
/// ```
/// use steadypool::{Pool, TaskResult};
///
/// let pool = Pool::new(1);
/// pool.execute(|| -> TaskResult {
///     let port: u16 = "8080".parse()?;
///     println!("{port}");
///     Ok(())
/// });
/// ```
pub type TaskResult<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// What a task returns: `()` or a `Result`, so that the pool can see an `Err`. It is sealed.
///
/// ```
/// let pool = steadypool::Pool::new(1);
/// pool.execute(|| ());
/// pool.execute(|| "7".parse::<u8>());
/// ```
#[diagnostic::on_unimplemented(
    message = "a task returns `()` or a `Result`, not `{Self}`",
    note = "for a plain value use `compute`, or end the closure with `;` to discard it"
)]
pub trait TaskOutput<Marker>: sealed::Output<Marker> {
    /// What the task's handle yields on success.
    type Value;
    /// The task's own error type.
    type Error;

    #[doc(hidden)]
    fn into_result(self) -> Result<Self::Value, Self::Error>;
    #[doc(hidden)]
    fn view(error: &Self::Error) -> ErrorView<'_>;
}

/// An error that a task may return: any [`Error`], a pointer to one such as `anyhow::Error` or
/// `Box<dyn Error>`, or a string. It is sealed.
///
/// ```
/// let pool = steadypool::Pool::new(1);
/// let error = pool.submit(|| Err::<(), _>("no route")).join().unwrap_err();
/// assert_eq!(error.into_error(), Some("no route"));
/// ```
#[diagnostic::on_unimplemented(
    message = "a report cannot describe the error type `{Self}`",
    note = "implement `std::error::Error` for it, or turn it into a string with `map_err`"
)]
pub trait TaskError<Marker>: sealed::Viewable<Marker> {}

impl<E: sealed::Viewable<M>, M> TaskError<M> for E {}

/// Any type but a `Result`, whose `Err` would go unseen in [`compute`](crate::Pool::compute).
///
/// The compiler quotes this trait's name when it refuses one.
///
/// ```compile_fail,E0283
/// steadypool::Pool::new(1).compute(|| "7".parse::<u8>());
/// ```
pub trait PlainValueUseSubmitForResult<Marker>: sealed::Plain<Marker> {}

impl<T> sealed::Plain<()> for T {}
impl<T> PlainValueUseSubmitForResult<()> for T {}
// A second candidate makes the marker of a `Result`, and of nothing else, ambiguous.
impl<T, E> sealed::Plain<sealed::Fallible<()>> for Result<T, E> {}
impl<T, E> PlainValueUseSubmitForResult<sealed::Fallible<()>> for Result<T, E> {}

pub(crate) use sealed::ErrorView;

#[allow(missing_debug_implementations, reason = "users never hold one of these")]
mod sealed {
    use super::Error;

    pub trait Output<Marker> {}
    pub trait Plain<Marker> {}
    pub trait Viewable<Marker> {
        fn view(&self) -> ErrorView<'_>;
    }

    pub enum ErrorView<'a> {
        Error(&'a (dyn Error + 'static)),
        Text(&'a str),
    }

    pub struct Fallible<M>(M);
    pub struct Itself;
    pub struct Pointer;
    pub struct LocalPointer;
    pub struct Text;

    /// Names `!`, which stable Rust allows only as a return type.
    pub trait Returns {
        type Output;
    }
    impl<R> Returns for fn() -> R {
        type Output = R;
    }
    pub type Never = <fn() -> ! as Returns>::Output;
}

/// Implements `TaskOutput` for a type that cannot fail.
macro_rules! infallible_output {
    ($type:ty, $marker:ty) => {
        impl sealed::Output<$marker> for $type {}
        impl TaskOutput<$marker> for $type {
            type Value = ();
            type Error = Infallible;

            fn into_result(self) -> Result<(), Infallible> {
                Ok(())
            }

            fn view(error: &Infallible) -> ErrorView<'_> {
                match *error {}
            }
        }
    };
}
infallible_output!((), ());
infallible_output!(sealed::Never, Infallible);

impl<T, E, M> sealed::Output<sealed::Fallible<M>> for Result<T, E> {}
impl<T, E: TaskError<M>, M> TaskOutput<sealed::Fallible<M>> for Result<T, E> {
    type Value = T;
    type Error = E;

    fn into_result(self) -> Self {
        self
    }

    fn view(error: &E) -> ErrorView<'_> {
        error.view()
    }
}

impl<E: Error + 'static> sealed::Viewable<sealed::Itself> for E {
    fn view(&self) -> ErrorView<'_> {
        ErrorView::Error(self)
    }
}

impl<E: Deref<Target = dyn Error + Send + Sync>> sealed::Viewable<sealed::Pointer> for E {
    fn view(&self) -> ErrorView<'_> {
        ErrorView::Error(&**self)
    }
}

impl sealed::Viewable<sealed::LocalPointer> for Box<dyn Error> {
    fn view(&self) -> ErrorView<'_> {
        ErrorView::Error(&**self)
    }
}

macro_rules! text_error {
    ($($type:ty),+) => {$(
        impl sealed::Viewable<sealed::Text> for $type {
            fn view(&self) -> ErrorView<'_> {
                ErrorView::Text(self)
            }
        }
    )+};
}
text_error!(String, &str, Cow<'_, str>);
