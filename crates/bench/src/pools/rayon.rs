use rayon::{ThreadPool, ThreadPoolBuilder};

impl super::traits::Pool for ThreadPool {
    fn new(workers: usize) -> Self {
        ThreadPoolBuilder::new().num_threads(workers).build().expect("cannot start rayon")
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}
