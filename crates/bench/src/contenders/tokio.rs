use futures_lite::future::block_on;
use tokio::runtime::{Builder, Runtime};

impl super::Pool for Runtime {
    fn new(workers: usize) -> Self {
        // Only the blocking pool is used, so the runtime gets no async workers.
        Builder::new_current_thread()
            .max_blocking_threads(workers)
            .build()
            .expect("cannot start tokio")
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(task);
    }

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = self.spawn_blocking(task);
        // Spares tokio the cost of entering its runtime for every join.
        move || block_on(handle).expect("the task failed")
    }
}
