use threadpool::ThreadPool;

impl super::traits::Pool for ThreadPool {
    fn new(workers: usize) -> Self {
        ThreadPool::new(workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        ThreadPool::execute(self, task);
    }
}
