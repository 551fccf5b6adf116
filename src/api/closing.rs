//! Closing a pool from async code.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use super::Pool;
use crate::pool::ShutdownReport;
use crate::util::Mutex;

#[derive(Default)]
struct Closing {
    /// Until a thread takes it to close it.
    pool: Option<Pool>,
    report: Option<ShutdownReport>,
    waker: Option<Waker>,
}

impl Pool {
    /// Like [`close`](Self::close), but waits on a thread of its own, and so blocks no runtime.
    ///
    /// The pool is shut down when this returns, and closes even if the future is dropped.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let pool = steadypool::Pool::new(2);
    /// pool.execute(|| ());
    /// assert!(pool.close_async(std::time::Duration::from_secs(30)).await.is_clean());
    /// # }
    /// ```
    pub fn close_async(
        self,
        grace: Duration,
    ) -> impl Future<Output = ShutdownReport> + Send + 'static {
        self.shutdown();
        let builder = thread::Builder::new().name(format!("{}-close", self.core().name()));
        let closing = Arc::new(Mutex::new(Closing { pool: Some(self), ..Closing::default() }));
        let ours = Arc::clone(&closing);
        let close = move || {
            let pool = ours.lock().pool.take();
            let report = pool.map(|pool| pool.close(grace));
            let closed =
                std::mem::replace(&mut *ours.lock(), Closing { report, ..Closing::default() });
            closed.waker.into_iter().for_each(Waker::wake);
        };
        if builder.spawn(close.clone()).is_err() {
            // Blocking is better than losing the queue.
            close();
        }
        poll_fn(move |context| {
            let mut closing = closing.lock();
            closing.waker = Some(context.waker().clone());
            closing.report.take().map_or(Poll::Pending, Poll::Ready)
        })
    }
}
