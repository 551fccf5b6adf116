use rusty_pool::{Builder, ThreadPool};

impl super::traits::Pool for ThreadPool {
    fn new(workers: usize) -> Self {
        Builder::new().core_size(workers).max_size(workers).build()
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        ThreadPool::execute(self, task);
    }

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = self.evaluate(task);
        move || handle.await_complete()
    }
}
