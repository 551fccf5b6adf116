use steadypool::Pool;

impl super::Pool for Pool {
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
