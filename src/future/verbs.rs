//! `spawn`.

use std::panic::Location;

use super::Driver;
use crate::api::{Handle, Retrying, TaskBuilder, pool_and_spawner};
use crate::pool::{FutureTerms, Terms, admit};
use crate::task::{Body, Promise, Retry, TaskOutput};
use crate::util::Site;

pool_and_spawner! {
    /// Runs `future` on a tokio runtime, and returns a handle to its outcome. If it returns `Err`,
    /// panics or never ends, that is reported, unless the handle is read. It holds no worker.
    ///
    /// The runtime is the [builder's](crate::Builder::runtime), else the one that is current here,
    /// else the one that was current when the pool was built. With none, the future is rejected.
    /// This never blocks: past [`future_capacity`](crate::Builder::future_capacity) it is rejected
    /// too.
    ///
    /// A cancel or a [time limit](TaskBuilder::time_limit) drops the future; to finish first, await
    /// [`cancelled`](crate::cancelled). Dropping the pool abandons it, so end with
    /// [`close_async`](crate::Pool::close_async).
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> steadypool::TaskResult {
    /// let pool = steadypool::Pool::new(2);
    /// pool.spawn(async { println!("no one need await this") });
    /// let port = pool.spawn(async { "8080".parse::<u16>() });
    /// assert_eq!(port.await?, 8080);
    /// pool.close_async(std::time::Duration::from_secs(30)).await;
    /// # Ok(()) }
    /// ```
    #[inline]
    #[track_caller]
    pub fn spawn<F, M>(&self, future: F) -> Handle<<F::Output as TaskOutput<M>>::Value, <F::Output as TaskOutput<M>>::Error>
    where
        F: Future<Output: TaskOutput<M, Value: Send, Error: Send>> + Send + 'static,
        M: 'static,
    {
        self.task("").spawn(future)
    }
}

impl TaskBuilder<'_, 'static> {
    /// As [`Pool::spawn`](crate::Pool::spawn). A priority has no effect on a future.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// use std::time::Duration;
    /// use steadypool::{FailureKind, Pool};
    ///
    /// let (pool, hangs) = (Pool::new(1), std::future::pending::<()>());
    /// let call = pool.task("call").time_limit(Duration::from_millis(5)).spawn(hangs);
    /// assert_eq!(call.await.unwrap_err().kind(), FailureKind::TimedOut);
    /// # }
    /// ```
    #[inline]
    #[track_caller]
    pub fn spawn<F, M>(
        self,
        future: F,
    ) -> Handle<<F::Output as TaskOutput<M>>::Value, <F::Output as TaskOutput<M>>::Error>
    where
        F: Future<Output: TaskOutput<M, Value: Send, Error: Send>> + Send + 'static,
        M: 'static,
    {
        let never = false.then_some(|| -> F { unreachable!("a future has one attempt") });
        self.launch(Location::caller(), None, Some(future), never)
    }

    #[inline]
    fn launch<F, R, M>(
        mut self,
        site: Site,
        retry: Option<Retry>,
        future: Option<F>,
        make: Option<impl FnMut() -> F + Send + 'static>,
    ) -> Handle<R::Value, R::Error>
    where
        F: Future<Output = R> + Send + 'static,
        R: TaskOutput<M, Value: Send, Error: Send> + 'static,
        M: 'static,
    {
        let (core, meta) = (self.core, self.take_meta(site));
        let (promise, receiver) = Promise::with_receiver(core.id, site, meta, retry);
        core.settings.runtimes.with_chosen(|runtime| {
            let future_terms =
                FutureTerms { place: self.future_place.take(), has_runtime: runtime.is_some() };
            let terms = Terms { future: Some(future_terms), ..Terms::default() };
            drop(self);
            let task = promise.task().clone();
            let _never_handed_back = admit(core, site, terms, || Body::Cell(task, None));
            match runtime.filter(|_| !promise.task().state().is_claimed()) {
                Some(runtime) => runtime.spawn(Driver::new(core, promise, future, make)),
                None => core.reporter().dispose((future, make), || promise.task().origin()),
            }
        });
        Handle(receiver)
    }
}

impl Retrying<'_, 'static> {
    /// As [`Pool::spawn`](crate::Pool::spawn), with a future from a clone of `body` for each
    /// attempt. State that must last from one to the next goes behind an `Arc`.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> steadypool::TaskResult {
    /// # async fn send(_: &str) -> std::io::Result<()> { Ok(()) }
    /// use steadypool::{Pool, Retry};
    ///
    /// let (pool, mail) = (Pool::new(1), String::from("hello"));
    /// pool.task("mail").retry(Retry::attempts(3)).spawn(async move || send(&mail).await).await?;
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn spawn<B, F, M>(
        self,
        body: B,
    ) -> Handle<<F::Output as TaskOutput<M>>::Value, <F::Output as TaskOutput<M>>::Error>
    where
        B: FnOnce() -> F + Clone + Send + 'static,
        F: Future<Output: TaskOutput<M, Value: Send, Error: Send>> + Send + 'static,
        M: 'static,
    {
        self.task.launch(Location::caller(), Some(self.retry), None, Some(move || body.clone()()))
    }
}
