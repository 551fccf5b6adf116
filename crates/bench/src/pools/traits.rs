//! The interfaces through which the rows use a pool.

use std::time::Duration;

/// What the rows need of a pool. Generic throughout, so no pool pays for a box it would not make.
pub trait Pool: Sync + 'static {
    fn new(workers: usize) -> Self;

    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Returns the call that joins the task. Pools with a handle of their own override this.
    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let receiver = self.submit_any(task);
        move || receiver.recv().expect("the task was dropped")
    }

    /// The handle that a user would add to a pool that has none.
    fn submit_any<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (sender, receiver) = oneshot::channel();
        self.execute(move || drop(sender.send(task())));
        receiver
    }
}

/// What the timer rows need of a pool.
pub trait Scheduler {
    /// Dropping it leaves the timer set.
    type Timer;

    fn new(workers: usize) -> Self;

    fn after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Timer;

    fn cancel(timer: Self::Timer);

    /// Waits for the part of earlier calls that the pool leaves to its own threads.
    fn settle(&self, _pending: usize) {}
}
