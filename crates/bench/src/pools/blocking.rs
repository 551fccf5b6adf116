use futures_lite::future::block_on;

/// The crate has one pool per process.
pub struct Global;

impl super::traits::Pool for Global {
    fn new(workers: usize) -> Self {
        blocking::set_max_blocking_threads(workers.try_into().expect("no workers"));
        Self
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        blocking::unblock(task).detach();
    }

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = blocking::unblock(task);
        move || block_on(handle)
    }
}
