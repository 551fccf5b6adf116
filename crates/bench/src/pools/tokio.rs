use std::thread;
use std::time::Duration;

use futures_lite::future::block_on;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

impl super::traits::Pool for Runtime {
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

impl super::traits::Scheduler for Runtime {
    type Timer = JoinHandle<()>;

    fn new(workers: usize) -> Self {
        Builder::new_multi_thread()
            .worker_threads(workers)
            .enable_time()
            .build()
            .expect("cannot start tokio")
    }

    fn after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
        // Fixed here, or the wait for the first poll would count as lateness.
        let due = Instant::now() + delay;
        self.spawn(async move {
            sleep_until(due).await;
            task();
        })
    }

    fn cancel(timer: JoinHandle<()>) {
        timer.abort();
    }

    /// The workers set a task's timer at its first poll, and drop the task after an abort.
    fn settle(&self, pending: usize) {
        let metrics = self.metrics();
        while metrics.global_queue_depth() > 0 || metrics.num_alive_tasks() > pending {
            thread::sleep(Duration::from_micros(50));
        }
    }
}
