use std::time::Duration;

use scheduled_thread_pool::{JobHandle, ScheduledThreadPool};

impl super::traits::Scheduler for ScheduledThreadPool {
    type Timer = JobHandle;

    fn new(workers: usize) -> Self {
        ScheduledThreadPool::new(workers)
    }

    fn after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> JobHandle {
        self.execute_after(delay, task)
    }

    /// Only sets a flag: the closure stays in the pool until it is due.
    fn cancel(timer: JobHandle) {
        timer.cancel();
    }
}
