//! What a task may return.
//!
//! Each trait has a `Marker` parameter that the compiler infers. It keeps apart impls that would
//! otherwise overlap. It also stands in for negative bounds: a type that is to be refused gets a
//! second impl, which makes its marker ambiguous. The compiler then shows no note of ours, only the
//! trait's name, so the name has to give the advice. For an `async` block it shows only the name
//! of the verb's marker parameter, which therefore gives it too.

use std::convert::Infallible;
use std::error::Error;

use self::sealed::NotAFutureUsePoolSpawnWithFeatureTokio;
use super::{ErrorView, TaskError};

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
///
/// # Futures
///
/// A future that a task returns would never be polled, so no verb takes such a task, whether the
/// future is bare or inside `Ok`. Give the future to `Pool::spawn`, or the closure to
/// `Pool::schedule_async`. Both need the feature `tokio`.
///
/// ```compile_fail,E0283
/// async fn send_mail() {}
/// steadypool::Pool::new(1).compute(|| send_mail());
/// ```
///
/// Handles and some receivers are futures too. To return one on purpose, wrap it in a tuple:
///
/// ```
/// let pool = steadypool::Pool::new(2);
/// let spawner = pool.spawner();
/// let (inner,) = pool.compute(move || (spawner.compute(|| 42),)).join()?;
/// assert_eq!(inner.join()?, 42);
/// # Ok::<(), steadypool::JoinError>(())
/// ```
///
/// # A `Result` inside `Ok`
///
/// `Ok(Err(..))`, as from a call under a timeout, is a success to the pool. So `execute`,
/// `try_execute` and `schedule`, which give no handle to read it from, refuse it. Unwrap one layer
/// with `?` or [`Result::flatten`].
///
/// ```compile_fail,E0283
/// steadypool::Pool::new(1).execute(|| Ok::<_, String>("7".parse::<u8>()));
/// ```
///
/// # Generic wrappers
///
/// The pool looks no deeper than that, as into a `Vec<Result>`, and cannot look behind a type
/// parameter. A generic function keeps these checks for its callers by repeating its verb's bound:
///
/// ```
/// use steadypool::{Handle, PlainValueUseSubmitForResult, Pool, TaskOutput};
///
/// fn execute<R, M, N>(pool: &Pool, task: impl FnOnce() -> R + Send + 'static)
/// where
///     R: TaskOutput<M, Value: PlainValueUseSubmitForResult<N>>,
/// {
///     pool.execute(task);
/// }
///
/// fn submit<R, M>(pool: &Pool, task: fn() -> R) -> Handle<R::Value, R::Error>
/// where
///     R: TaskOutput<M, Value: Send, Error: Send> + 'static,
/// {
///     pool.submit(task)
/// }
///
/// fn compute<T, M>(pool: &Pool, task: fn() -> T) -> Handle<T>
/// where
///     T: PlainValueUseSubmitForResult<M> + Send + 'static,
/// {
///     pool.compute(task)
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "a task returns `()` or a `Result`, not `{Self}`",
    note = "for a future use the pool's `spawn` or `schedule_async`, with the feature `tokio`",
    note = "for a plain value use `compute`, or `map` in place of `try_map`; a future wraps it in `Ok`"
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

/// Any type but a `Result`, whose `Err` would go unseen, or a future, which would never run.
///
/// It is what [`compute`](crate::Pool::compute) and [`map`](crate::Pool::map) may return, and what
/// a task with no handle may have inside `Ok`. The compiler quotes this trait's name when it
/// refuses a `Result`. See [`TaskOutput`] for what to do instead. It is sealed.
///
/// ```compile_fail,E0283
/// steadypool::Pool::new(1).compute(|| "7".parse::<u8>());
/// ```
pub trait PlainValueUseSubmitForResult<Marker>: sealed::Plain<Marker> {}

impl<T: NotAFutureUsePoolSpawnWithFeatureTokio<M>, M> sealed::Plain<M> for T {}
impl<T: NotAFutureUsePoolSpawnWithFeatureTokio<M>, M> PlainValueUseSubmitForResult<M> for T {}
impl<T, E> sealed::Plain<sealed::Fallible<(), ()>> for Result<T, E> {}
impl<T, E> PlainValueUseSubmitForResult<sealed::Fallible<(), ()>> for Result<T, E> {}

impl<T> NotAFutureUsePoolSpawnWithFeatureTokio<()> for T {}
impl<T: IntoFuture> NotAFutureUsePoolSpawnWithFeatureTokio<sealed::UsePoolSpawn> for T {}

#[allow(missing_debug_implementations, reason = "users never hold one of these")]
mod sealed {
    pub trait Output<Marker> {}
    pub trait Plain<Marker> {}
    pub trait NotAFutureUsePoolSpawnWithFeatureTokio<Marker> {}

    pub struct Fallible<ValueMarker, ErrorMarker>(ValueMarker, ErrorMarker);
    pub struct UsePoolSpawn;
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
infallible_output!(!, Infallible);

impl<T, E, V, M> sealed::Output<sealed::Fallible<V, M>> for Result<T, E> {}
impl<T, E, V, M> TaskOutput<sealed::Fallible<V, M>> for Result<T, E>
where
    T: NotAFutureUsePoolSpawnWithFeatureTokio<V>,
    E: TaskError<M>,
{
    type Value = T;
    type Error = E;

    fn into_result(self) -> Self {
        self
    }

    fn view(error: &E) -> ErrorView<'_> {
        error.view()
    }
}
