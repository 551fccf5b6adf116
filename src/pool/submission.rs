//! The verbs that submit a task.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt::{self, Debug, Formatter};
use std::panic::Location;
use std::time::Duration;

use super::admission::IfFull;
use super::{Pool, Rejected, Shared, Spawner};
use crate::failure::FailureKind;
use crate::task::{Detached, Handle, Label, PlainValueUseSubmitForResult, TaskOutput};

/// A task's name and options, waiting for a verb.
///
/// ```
/// let pool = steadypool::Pool::new(1);
/// pool.task("reindex").execute(|| ());
/// pool.task(format!("user {}", 7)).submit(|| "7".parse::<u8>()).join()?;
/// pool.task("answer").compute(|| 42).join()?;
/// pool.task("ping").try_execute(|| ())?;
/// pool.task("remind").after(std::time::Duration::from_millis(1), || ()).join()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing is submitted until a verb such as `execute` is called"]
pub struct TaskBuilder<'a> {
    shared: &'a Shared,
    label: Label,
}

impl TaskBuilder<'_> {
    /// As [`Pool::execute`]. See the [example](Self).
    #[inline]
    #[track_caller]
    pub fn execute<F, R, M: 'static>(self, task: F)
    where
        F: FnOnce() -> R + Send + 'static,
        R: TaskOutput<M>,
    {
        match self.label.with_context() {
            label if label.is_blank() => {
                self.shared.admit(Location::caller(), Detached::new((), task))
            }
            label => self.shared.admit(Location::caller(), Detached::new(label, task)),
        }
    }

    /// As [`Pool::try_execute`]. See the [example](Self).
    ///
    /// # Errors
    ///
    /// Hands the task back if the pool is full, is shut down, or can start no thread.
    #[inline]
    #[track_caller]
    pub fn try_execute<F, R, M: 'static>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() -> R + Send + 'static,
        R: TaskOutput<M>,
    {
        let (shared, site) = (self.shared, Location::caller());
        let admitted = match self.label.with_context() {
            label if label.is_blank() => {
                shared.try_admit(site, Detached::new((), task), IfFull::Refuse).map_err(unwrapped)
            }
            label => shared
                .try_admit(site, Detached::new(label, task), IfFull::Refuse)
                .map_err(unwrapped),
        };
        admitted.inspect_err(|_| shared.ledger.outcomes.count(FailureKind::Rejected))
    }

    /// As [`Pool::submit`]. See the [example](Self).
    #[inline]
    #[track_caller]
    pub fn submit<F, R, M: 'static>(self, task: F) -> Handle<R::Value, R::Error>
    where
        F: FnOnce() -> R + Send + 'static,
        R: TaskOutput<M, Value: Send, Error: Send> + 'static,
    {
        let site = Location::caller();
        let (ticket, handle) = Handle::new(self.shared.id, site, self.label.with_context(), task);
        self.shared.admit(site, ticket);
        handle
    }

    /// As [`Pool::compute`]. See the [example](Self).
    #[inline]
    #[track_caller]
    pub fn compute<F, T, M>(self, task: F) -> Handle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: PlainValueUseSubmitForResult<M> + Send + 'static,
    {
        self.submit(move || Ok::<T, Infallible>(task()))
    }

    /// As [`Pool::after`]. See the [example](Self).
    #[track_caller]
    pub fn after<F, R, M: 'static>(self, delay: Duration, task: F) -> Handle<R::Value, R::Error>
    where
        F: FnOnce() -> R + Send + 'static,
        R: TaskOutput<M, Value: Send, Error: Send> + 'static,
    {
        let due = self.shared.clock().now().plus(delay);
        let (ticket, handle) =
            Handle::new(self.shared.id, Location::caller(), self.label.with_context(), task);
        self.shared.admit_at(due, ticket);
        handle
    }
}

fn unwrapped<L, F, M>(rejected: Rejected<Detached<L, F, M>>) -> Rejected<F> {
    Rejected { task: rejected.task.body, refusal: rejected.refusal }
}

impl Debug for TaskBuilder<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskBuilder")
            .field("pool", &self.shared.name())
            .field("label", &self.label)
            .finish()
    }
}

/// Gives a type the verbs of [`TaskBuilder`], for tasks with no name.
macro_rules! verbs {
    ($type:ty) => {
        impl $type {
            /// Runs `task` on a worker. If it returns `Err`, panics or never runs, that is reported.
            ///
            /// Waits for room if the queue is full.
            ///
            /// ```
            /// use steadypool::{Pool, TaskResult};
            ///
            /// let pool = Pool::new(2);
            /// // To use `?`, name the return type.
            /// pool.execute(|| -> TaskResult {
            ///     let port: u16 = "8080".parse()?;
            ///     println!("listening on {port}");
            ///     Ok(())
            /// });
            /// pool.execute(|| println!("hello"));
            /// ```
            #[inline]
            #[track_caller]
            pub fn execute<F, R, M: 'static>(&self, task: F)
            where
                F: FnOnce() -> R + Send + 'static,
                R: TaskOutput<M>,
            {
                self.task("").execute(task);
            }

            /// Like [`execute`](Self::execute), but never waits. See the [example](Rejected).
            ///
            /// # Errors
            ///
            /// Hands the task back if the pool is full, is shut down, or can start no thread. That
            /// is counted as a rejection, and not reported.
            #[inline]
            #[track_caller]
            pub fn try_execute<F, R, M: 'static>(&self, task: F) -> Result<(), Rejected<F>>
            where
                F: FnOnce() -> R + Send + 'static,
                R: TaskOutput<M>,
            {
                self.task("").try_execute(task)
            }

            /// Runs `task` on a worker, and returns a handle to its outcome. A failure that no one
            /// reads from the handle is reported.
            ///
            /// Waits for room if the queue is full.
            ///
            /// ```
            /// let pool = steadypool::Pool::new(2);
            /// let port = pool.submit(|| "8080".parse::<u16>());
            /// assert_eq!(port.join()?, 8080);
            /// # Ok::<(), Box<dyn std::error::Error>>(())
            /// ```
            #[inline]
            #[track_caller]
            pub fn submit<F, R, M: 'static>(&self, task: F) -> Handle<R::Value, R::Error>
            where
                F: FnOnce() -> R + Send + 'static,
                R: TaskOutput<M, Value: Send, Error: Send> + 'static,
            {
                self.task("").submit(task)
            }

            /// Like [`submit`](Self::submit), for a task that returns a plain value. One that
            /// returns a `Result` does not compile here, since its `Err` would go unseen.
            ///
            /// ```
            /// assert_eq!(steadypool::Pool::new(2).compute(|| 6 * 7).join()?, 42);
            /// # Ok::<(), steadypool::JoinError>(())
            /// ```
            #[inline]
            #[track_caller]
            pub fn compute<F, T, M>(&self, task: F) -> Handle<T>
            where
                F: FnOnce() -> T + Send + 'static,
                T: PlainValueUseSubmitForResult<M> + Send + 'static,
            {
                self.task("").compute(task)
            }

            /// Like [`submit`](Self::submit), but the task joins the queue only after `delay`, and
            /// does so even if the queue is full. A shutdown before then abandons it.
            ///
            /// ```
            /// let pool = steadypool::Pool::new(2);
            /// pool.after(std::time::Duration::from_millis(5), || println!("later")).join()?;
            /// # Ok::<(), steadypool::JoinError>(())
            /// ```
            #[track_caller]
            pub fn after<F, R, M: 'static>(
                &self,
                delay: Duration,
                task: F,
            ) -> Handle<R::Value, R::Error>
            where
                F: FnOnce() -> R + Send + 'static,
                R: TaskOutput<M, Value: Send, Error: Send> + 'static,
            {
                self.task("").after(delay, task)
            }

            /// Begins a task with a name, which reports and dumps show. A literal name costs no
            /// allocation. See the [example](TaskBuilder).
            #[inline]
            pub fn task(&self, name: impl Into<Cow<'static, str>>) -> TaskBuilder<'_> {
                TaskBuilder { shared: self.shared(), label: Label::named(name.into()) }
            }
        }
    };
}
verbs!(Pool);
verbs!(Spawner);
