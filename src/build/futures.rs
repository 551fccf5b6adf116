//! A pool's settings for futures.

use super::Builder;

impl Builder {
    /// Sets the runtime on which futures run, and inside which the workers do, as with
    /// `spawn_blocking`. Otherwise a future runs on the runtime that is current where it is
    /// spawned, or else on the one that is current where the pool is built, and the workers run
    /// inside the latter.
    ///
    /// ```
    /// let runtime = tokio::runtime::Runtime::new()?;
    /// let pool = steadypool::Pool::builder().runtime(runtime.handle().clone()).build()?;
    /// pool.spawn(async { tokio::task::yield_now().await }).join()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn runtime(mut self, runtime: tokio::runtime::Handle) -> Self {
        self.settings.runtimes.give(runtime);
        self
    }

    /// Sets how many futures may be in flight, counting those that wait for a key or a retry. The
    /// default is 1,048,576. Any more are rejected, unless they are runs of jobs; to wait for a
    /// place, see [`reserve`](crate::TaskBuilder::reserve).
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> steadypool::TaskResult {
    /// let pool = steadypool::Pool::builder().future_capacity(2).build()?;
    /// for page in 0..10 {
    ///     pool.task("fetch").reserve().await.spawn(async move { println!("page {page}") });
    /// }
    /// assert!(pool.close_async(std::time::Duration::from_secs(30)).await.is_clean());
    /// # Ok(()) }
    /// ```
    pub fn future_capacity(mut self, futures: usize) -> Self {
        self.settings.future_capacity = Some(futures);
        self
    }
}
