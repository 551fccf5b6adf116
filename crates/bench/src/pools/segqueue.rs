use std::thread;

use crossbeam_queue::SegQueue;
use crossbeam_utils::Backoff;

type Queue = SegQueue<Box<dyn FnOnce() + Send>>;

/// What a box and a queue cost alone: the workers never sleep, stop or catch a panic.
pub struct Bare(&'static Queue);

impl super::traits::Pool for Bare {
    fn new(workers: usize) -> Self {
        let queue: &Queue = Box::leak(Box::default());
        for _ in 0..workers {
            thread::spawn(move || {
                let backoff = Backoff::new();
                loop {
                    match queue.pop() {
                        Some(task) => {
                            task();
                            backoff.reset();
                        }
                        None => backoff.snooze(),
                    }
                }
            });
        }
        Self(queue)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.push(Box::new(task));
    }
}
