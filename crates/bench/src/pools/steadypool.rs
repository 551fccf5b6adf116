use std::time::Duration;

use steadypool::{Handle, Pool};

impl super::traits::Pool for Pool {
    fn new(workers: usize) -> Self {
        Pool::new(workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        Pool::execute(self, task);
    }

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = self.compute(task);
        move || handle.join().expect("the task failed")
    }
}

impl super::traits::Scheduler for Pool {
    type Timer = Handle<()>;

    fn new(workers: usize) -> Self {
        Pool::new(workers)
    }

    fn after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Handle<()> {
        Pool::after(self, delay, task)
    }

    fn cancel(timer: Handle<()>) {
        assert!(timer.cancel(), "the timer had started");
    }
}
