//! Jobs whose runs are futures.

use std::borrow::Cow;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use super::{Job, JobRun, Launcher, Schedule, as_run, call_unlocked};
use crate::api::{Retrying, TaskBuilder, pool_and_spawner};
use crate::future::Driver;
use crate::pool::Refusal;
use crate::task::{PlainValueUseSubmitForResult, Promise, Retry, TaskOutput, running_task};
use crate::util::runtime::Runtime;
use crate::util::{Error, ErrorKind, Mutex};

pool_and_spawner! {
    /// As [`schedule`](Self::schedule), for a job whose runs are futures. They hold no worker, and
    /// run on the runtime that [`spawn`](Self::spawn) would choose here.
    ///
    /// Each run calls a clone of `body`, so state that must last from one to the next goes behind
    /// an `Arc`. A cancel, a time limit or a lost lease drops the future of a run.
    ///
    /// # Errors
    ///
    /// As [`schedule`](Self::schedule), or if there is no runtime.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> steadypool::TaskResult {
    /// # async fn sync(_: &str) -> std::io::Result<()> { Ok(()) }
    /// use std::time::Duration;
    /// use steadypool::{Pool, Schedule};
    ///
    /// let (pool, minute) = (Pool::new(2), Duration::from_secs(60));
    /// let db = String::from("a connection pool");
    /// pool.schedule_async("sync", Schedule::every(minute), async move || sync(&db).await)?;
    /// pool.close_async(minute).await;
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn schedule_async<B, F, M, UseSubmitOrSpawn>(
        &self,
        name: impl Into<Cow<'static, str>>,
        schedule: Schedule,
        body: B,
    ) -> Result<Job, Error>
    where
        B: FnOnce() -> F + Clone + Send + 'static,
        F: Future<Output: TaskOutput<M, Value: PlainValueUseSubmitForResult<UseSubmitOrSpawn>>>,
        F: Send + 'static,
        M: 'static,
    {
        self.task(name).schedule_async(schedule, body)
    }
}

impl TaskBuilder<'_, 'static> {
    /// As [`Pool::schedule_async`](crate::Pool::schedule_async), with these options for each run.
    ///
    /// # Errors
    ///
    /// As [`Pool::schedule_async`](crate::Pool::schedule_async).
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> steadypool::TaskResult {
    /// # use {std::time::Duration, steadypool::{Pool, Retry, Schedule}};
    /// async fn ping() {}
    ///
    /// let (pool, minute) = (Pool::new(2), Duration::from_secs(60));
    /// pool.task("ping").time_limit(minute).schedule_async(Schedule::every(minute), ping)?;
    /// pool.task("pong").retry(Retry::attempts(3)).schedule_async(Schedule::every(minute), ping)?;
    /// # pool.shutdown();
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn schedule_async<B, F, M, UseSubmitOrSpawn>(
        self,
        schedule: Schedule,
        body: B,
    ) -> Result<Job, Error>
    where
        B: FnOnce() -> F + Clone + Send + 'static,
        F: Future<Output: TaskOutput<M, Value: PlainValueUseSubmitForResult<UseSubmitOrSpawn>>>,
        F: Send + 'static,
        M: 'static,
    {
        start(self, None, schedule, body)
    }
}

impl Retrying<'_, 'static> {
    /// As [`TaskBuilder::schedule_async`]; see the example there. Each run has all its attempts
    /// afresh.
    ///
    /// # Errors
    ///
    /// As [`Pool::schedule_async`](crate::Pool::schedule_async).
    #[track_caller]
    pub fn schedule_async<B, F, M, UseSubmitOrSpawn>(
        self,
        schedule: Schedule,
        body: B,
    ) -> Result<Job, Error>
    where
        B: FnOnce() -> F + Clone + Send + 'static,
        F: Future<Output: TaskOutput<M, Value: PlainValueUseSubmitForResult<UseSubmitOrSpawn>>>,
        F: Send + 'static,
        M: 'static,
    {
        start(self.task, Some(self.retry), schedule, body)
    }
}

#[track_caller]
fn start<F: Future<Output: TaskOutput<M>> + Send + 'static, M: 'static>(
    task: TaskBuilder<'_, 'static>,
    retry: Option<Retry>,
    schedule: Schedule,
    body: impl FnOnce() -> F + Clone + Send + 'static,
) -> Result<Job, Error> {
    let Some(runtime) = task.core.settings.runtimes.with_chosen(|it| it.cloned()) else {
        let job =
            task.meta.clone().with(|it| it.periodic = true).info(std::panic::Location::caller());
        return Err(Error::new(
            ErrorKind::NoRuntime,
            format!("{} cannot be scheduled: {}", job.subject(), Refusal::NoRuntime),
        ));
    };
    let has_retries = retry.as_ref().is_some_and(Retry::allows_retries);
    Job::start(task, schedule, has_retries, launcher(runtime, retry, body))
}

/// Makes each run a future, from a clone of `body` for each attempt.
fn launcher<F: Future<Output: TaskOutput<M>> + Send + 'static, M: 'static>(
    runtime: Runtime,
    retry: Option<Retry>,
    body: impl FnOnce() -> F + Clone + Send + 'static,
) -> Launcher {
    let clones = Arc::new(Mutex::new(Some(move || body.clone())));
    Box::new(move |run, meta| {
        let promise = Promise::detached(run.job.core.id, run.job.site, meta, retry.clone());
        let task = promise.task().clone();
        task.state().hold_back();
        let (clones, runtime) = (Arc::clone(&clones), runtime.clone());
        let spawn = move || {
            let core = Arc::clone(&run.job.core);
            let make = move || attempt(run.clone(), call_unlocked(&clones));
            runtime.spawn(Driver::new(&core, promise, None, Some(make)));
        };
        (task, Some(Box::new(spawn)))
    })
}

async fn attempt<F: Future>(run: JobRun, body: impl FnOnce() -> F) -> F::Output {
    run.job.note_start();
    let current = (run, running_task());
    let mut future = pin!(as_run(&current, body));
    poll_fn(|context| as_run(&current, || future.as_mut().poll(context))).await
}
