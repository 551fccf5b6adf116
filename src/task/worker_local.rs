//! State that each worker keeps between tasks.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::fmt::{self, Debug, Formatter};
use std::sync::{Arc, Weak};

use crate::report::Reporter;
use crate::util::{Defer, per_thread};

/// A thread's values, each with the identity of its `WorkerLocal`.
type Values = Vec<(Weak<()>, Box<dyn Any>)>;

per_thread! {
    static VALUES: RefCell<Values> = RefCell::new(Vec::new());
    static IS_BORROWED: Cell<bool> = Cell::new(false);
}

/// A value that each worker has its own of, such as a connection or a buffer.
///
/// A worker builds its value at first use and drops it when it ends, so one that replaces a worker
/// after a panic builds a new one. A panic inside [`with`](Self::with) drops the value at once.
/// Clones give the same values.
///
/// ```
/// use steadypool::{Pool, WorkerLocal};
///
/// let pool = Pool::new(1);
/// let buffer = WorkerLocal::new(|| String::with_capacity(4096));
/// let lengths = ["a", "b"].map(|text| {
///     let buffer = buffer.clone();
///     pool.compute(move || buffer.with(|buffer| { buffer.push_str(text); buffer.len() }))
/// });
/// assert_eq!(lengths.map(|length| length.join().unwrap()), [1, 2]);
/// ```
pub struct WorkerLocal<T, E = Infallible> {
    identity: Arc<()>,
    build: Arc<dyn Fn() -> Result<T, E> + Send + Sync>,
}

impl<T: 'static> WorkerLocal<T> {
    /// Makes one whose values come from `build`. See the [example](Self).
    pub fn new(build: impl Fn() -> T + Send + Sync + 'static) -> Self {
        Self::try_new(move || Ok(build()))
    }

    /// Lends this thread's value to `code`. See the [example](Self).
    ///
    /// Meanwhile a join does not run its task inline, so that task cannot meet the value half
    /// changed. A nested call gets a spare value.
    pub fn with<R>(&self, code: impl FnOnce(&mut T) -> R) -> R {
        let Ok(result) = self.try_with(|value| Ok::<R, Infallible>(code(value)));
        result
    }
}

impl<T: 'static, E> WorkerLocal<T, E> {
    /// Makes one whose values can fail to build. See the example of [`try_with`](Self::try_with).
    pub fn try_new(build: impl Fn() -> Result<T, E> + Send + Sync + 'static) -> Self {
        Self { identity: Arc::new(()), build: Arc::new(build) }
    }

    /// Like [`with`](WorkerLocal::with), for `code` that can fail too.
    ///
    /// # Errors
    ///
    /// The error of `code`, or of building the value, which the next call tries again.
    ///
    /// ```
    /// let journal = steadypool::WorkerLocal::try_new(|| std::fs::File::open("no such file"));
    /// let size = steadypool::Pool::new(1).submit(move || journal.try_with(|file| file.metadata()));
    /// assert!(size.join().is_err());
    /// ```
    pub fn try_with<R, F: From<E>>(
        &self,
        code: impl FnOnce(&mut T) -> Result<R, F>,
    ) -> Result<R, F> {
        let was_borrowed = IS_BORROWED.with(|it| it.replace(true));
        let _restore = Defer(|| IS_BORROWED.with(|it| it.set(was_borrowed)));
        let mut value = match self.take() {
            Some(value) => value,
            None => {
                drop(take_values(|owner| owner.strong_count() == 0));
                Box::new((self.build)()?)
            }
        };
        let result = code(value.downcast_mut().expect("an identity has one type"));
        let _spare = self.take();
        let entry = (Arc::downgrade(&self.identity), value);
        let _thread_is_ending = VALUES.try_with(|values| values.borrow_mut().push(entry));
        result
    }

    fn take(&self) -> Option<Box<dyn Any>> {
        let is_own = |(owner, _): &mut (Weak<()>, _)| owner.as_ptr() == Arc::as_ptr(&self.identity);
        Some(VALUES.try_with(|values| values.borrow_mut().extract_if(.., is_own).next()).ok()??.1)
    }
}

fn take_values(which: impl Fn(&Weak<()>) -> bool) -> Values {
    let take = |values: &mut Values| values.extract_if(.., |(owner, _)| which(owner)).collect();
    VALUES.try_with(|values| take(&mut values.borrow_mut())).unwrap_or_default()
}

/// Drops a worker's values while a panic there can still be reported; in a thread-local's
/// destructor it would abort.
pub(crate) fn drop_worker_locals(reporter: &Arc<Reporter>) {
    for value in take_values(|_| true) {
        reporter.call("the destructor of a `WorkerLocal`", || drop(value));
    }
}

pub(crate) fn is_worker_local_borrowed() -> bool {
    IS_BORROWED.with(Cell::get)
}

impl<T, E> Clone for WorkerLocal<T, E> {
    fn clone(&self) -> Self {
        Self { identity: Arc::clone(&self.identity), build: Arc::clone(&self.build) }
    }
}

impl<T, E> Debug for WorkerLocal<T, E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerLocal").finish_non_exhaustive()
    }
}
