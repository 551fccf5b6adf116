//! The user's code that a pool calls at set points.

use std::any::Any;
use std::sync::Arc;

use super::Builder;
use crate::failure::{Failure, TaskInfo};
use crate::task::{Carried, ReturnedError};
use crate::time::Contained;

/// # Hooks
///
/// Each call adds a hook, and hooks of one kind run in that order. One that panics is reported, and
/// costs no task and no worker.
///
/// ```
/// let pool = steadypool::Pool::builder()
///     .on_thread_start(|| println!("a worker starts"))
///     .before_task(|task| println!("{task} starts"))
///     .after_task(|task, failure| println!("{task} ended: {failure:?}"))
///     .on_thread_stop(|| println!("a worker ends"))
///     .on_terminated(|| println!("all done"))
///     .build()?;
/// # Ok::<(), steadypool::Error>(())
/// ```
impl Builder {
    /// Runs `hook` on each worker thread before its first task. See the [example](#hooks).
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.settings.on_thread_start.push(Box::new(hook));
        self
    }

    /// Runs `hook` on each worker thread as it ends, for whatever reason. See the
    /// [example](#hooks).
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.settings.on_thread_stop.push(Box::new(hook));
        self
    }

    /// Runs `hook` before each attempt at a task, on its thread. See the [example](#hooks).
    pub fn before_task(mut self, hook: impl Fn(&TaskInfo) + Send + Sync + 'static) -> Self {
        self.task_hooks.before.push(Box::new(hook));
        self
    }

    /// Runs `hook` after each attempt at a task, on its thread and before its handle is told.
    /// Seeing a failure here does not count as reading it. See the [example](#hooks).
    pub fn after_task(
        mut self,
        hook: impl Fn(&TaskInfo, Option<&Failure>) + Send + Sync + 'static,
    ) -> Self {
        self.task_hooks.after.push(Box::new(hook));
        self
    }

    /// Runs `hook` once, after the last worker has ended and before the pool counts as terminated.
    /// See the [example](#hooks).
    pub fn on_terminated(self, hook: impl FnOnce() + Send + 'static) -> Self {
        self.settings.on_terminated.lock().push(Box::new(hook));
        self
    }

    /// Carries context from each submitter to its task, as is done for a `tracing` span.
    ///
    /// `capture` runs in the submitting call. `enter` runs before each attempt, and what it returns
    /// is dropped after. That must put the old context back, or whatever the thread runs next would
    /// inherit this one. Periodic jobs carry no context, since they outlive it.
    ///
    /// ```
    /// use std::cell::Cell;
    ///
    /// thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });
    ///
    /// struct Restore(u32);
    /// impl Drop for Restore {
    ///     fn drop(&mut self) {
    ///         TENANT.set(self.0);
    ///     }
    /// }
    ///
    /// let pool = steadypool::Pool::builder()
    ///     .threads(1)
    ///     .carry_context(|| TENANT.get(), |&id| Restore(TENANT.replace(id)))
    ///     .build()?;
    /// TENANT.set(7);
    /// assert_eq!(pool.compute(|| TENANT.get()).join()?, 7);
    /// # let (sender, seen) = std::sync::mpsc::channel();
    /// # let now = steadypool::Schedule::once_after(std::time::Duration::ZERO);
    /// # pool.schedule("job", now, move || sender.send(TENANT.get()))?;
    /// # assert_eq!(seen.recv()?, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn carry_context<C: Send + Sync + 'static, Guard: 'static>(
        mut self,
        capture: impl Fn() -> C + Send + Sync + 'static,
        enter: impl Fn(&C) -> Guard + Send + Sync + 'static,
    ) -> Self {
        let enter = Arc::new(enter);
        self.task_hooks.capture.push(Box::new(move || -> Carried {
            let (context, enter) = (Contained::new(capture()), Arc::clone(&enter));
            Arc::new(move || -> Box<dyn Any> { Box::new(enter(context.get())) })
        }));
        self
    }

    /// Lets an error tracker at a task's own error. A handler cannot be given that, since it need
    /// not be `Send`. So `capture` is called where the task has returned it, in its span, and the
    /// result goes with the failure, as [`Failure::captured`]. It is not called for an error that is
    /// mere text.
    ///
    /// ```
    /// # fn send_to_tracker(_: &str, _: &str) {}
    /// struct Event {
    ///     type_name: &'static str,
    ///     backtrace: String,
    /// }
    ///
    /// let pool = steadypool::Pool::builder()
    ///     .capture_error(|error| {
    ///         let anyhow = error.downcast_ref::<anyhow::Error>();
    ///         let backtrace = anyhow.map(|it| it.backtrace().to_string()).unwrap_or_default();
    ///         Event { type_name: error.type_name(), backtrace }
    ///     })
    ///     // Errors that are read from a handle, or tried again, do not come here.
    ///     .on_failure(|failure| match failure.captured::<Event>() {
    ///         Some(event) => send_to_tracker(event.type_name, &event.backtrace),
    ///         None => failure.log(),
    ///     })
    ///     .build()?;
    /// pool.execute(|| Err::<(), _>(anyhow::anyhow!("no total")));
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    pub fn capture_error<T: Any + Send + Sync>(
        mut self,
        capture: impl Fn(ReturnedError<'_>) -> T + Send + Sync + 'static,
    ) -> Self {
        self.task_hooks.capture_error =
            Some(Box::new(move |error| Arc::new(Contained::new(Box::new(capture(error))))));
        self
    }
}
