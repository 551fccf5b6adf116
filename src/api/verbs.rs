//! The verbs for a task with no name, written once for `Pool`, `Spawner` and `Scope`.

use std::borrow::Cow;
use std::time::Duration;

use super::{Handle, Pool, Spawner, TaskBuilder};
use crate::pool::Rejected;
use crate::task::{Meta, PlainValueUseSubmitForResult, TaskOutput};

/// Gives a type the verbs of [`TaskBuilder`], for closures that live as long as `$body`.
macro_rules! verbs {
    ($($life:lifetime),*; $type:ty, $body:lifetime) => {
        impl<$($life),*> $type {
            /// Runs `task` on a worker. If it returns `Err`, panics or never runs, that is
            /// reported. See [`TaskOutput`] for what it may return.
            ///
            /// If the pool is full, it waits for room, or does as [`WhenFull`](crate::WhenFull)
            /// says.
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
            pub fn execute<F, R, UseSpawnForFuture, UseSubmitOrSpawn>(&self, task: F)
            where
                F: FnOnce() -> R + Send + $body,
                R: TaskOutput<UseSpawnForFuture>,
                R::Value: PlainValueUseSubmitForResult<UseSubmitOrSpawn>,
            {
                self.task("").execute(task);
            }

            /// Like [`execute`](Self::execute), but never waits. See the [example](Rejected).
            ///
            /// # Errors
            ///
            /// Hands the task back if the pool is full, is shut down, or can start no thread. That
            /// is counted as a rejection, and not reported.
            #[track_caller]
            pub fn try_execute<F, R, UseSpawnForFuture, UseSubmitOrSpawn>(
                &self,
                task: F,
            ) -> Result<(), Rejected<F>>
            where
                F: FnOnce() -> R + Send + $body,
                R: TaskOutput<UseSpawnForFuture>,
                R::Value: PlainValueUseSubmitForResult<UseSubmitOrSpawn>,
            {
                self.task("").try_execute(task)
            }

            /// Runs `task` on a worker, and returns a handle to its outcome. A failure that no one
            /// reads from the handle is reported.
            ///
            /// If the pool is full, it waits for room, or does as [`WhenFull`](crate::WhenFull)
            /// says.
            ///
            /// ```
            /// let pool = steadypool::Pool::new(2);
            /// let port = pool.submit(|| "8080".parse::<u16>());
            /// assert_eq!(port.join()?, 8080);
            /// # Ok::<(), Box<dyn std::error::Error>>(())
            /// ```
            #[inline]
            #[track_caller]
            pub fn submit<F, R, UseSpawnForFuture>(&self, task: F) -> Handle<R::Value, R::Error>
            where
                F: FnOnce() -> R + Send + $body,
                R: TaskOutput<UseSpawnForFuture, Value: Send, Error: Send> + $body,
            {
                self.task("").submit(task)
            }

            /// Like [`submit`](Self::submit), for a task that returns a plain value. One that
            /// returns a `Result` does not compile here, since its `Err` would go unseen. Nor
            /// does one that returns a [future](TaskOutput#futures), which would never run.
            ///
            /// ```
            /// assert_eq!(steadypool::Pool::new(2).compute(|| 6 * 7).join()?, 42);
            /// # Ok::<(), steadypool::JoinError>(())
            /// ```
            #[track_caller]
            pub fn compute<F, T, UseSubmitOrSpawn>(&self, task: F) -> Handle<T>
            where
                F: FnOnce() -> T + Send + $body,
                T: PlainValueUseSubmitForResult<UseSubmitOrSpawn> + Send + $body,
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
            pub fn after<F, R, UseSpawnForFuture>(
                &self,
                delay: Duration,
                task: F,
            ) -> Handle<R::Value, R::Error>
            where
                F: FnOnce() -> R + Send + $body,
                R: TaskOutput<UseSpawnForFuture, Value: Send, Error: Send> + $body,
            {
                self.task("").after(delay, task)
            }
        }
    };
}

/// Defines the same methods for `Pool` and for `Spawner`.
macro_rules! pool_and_spawner {
    ($($method:item)*) => {
        impl $crate::Pool { $($method)* }
        impl $crate::Spawner { $($method)* }
    };
}
pub(crate) use {pool_and_spawner, verbs};

verbs!(; Pool, 'static);
verbs!(; Spawner, 'static);

pool_and_spawner! {
    /// Begins a task with a name, which reports and dumps show, and perhaps options. A literal name
    /// costs no allocation. See the [example](TaskBuilder).
    #[inline]
    pub fn task(&self, name: impl Into<Cow<'static, str>>) -> TaskBuilder<'_, 'static> {
        TaskBuilder::new(self.core(), Meta::named(name.into()))
    }
}
