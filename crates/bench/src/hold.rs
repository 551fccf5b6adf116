//! Keeps every worker of a pool busy, so that further tasks stay queued.

use std::sync::Barrier;

use crate::leak::leak;

pub struct Hold(&'static Barrier);

impl Hold {
    pub fn new(workers: usize, execute: impl Fn(Box<dyn FnOnce() + Send>)) -> Self {
        let gate = leak(Barrier::new(workers + 1));
        // One at a time, or a worker that takes a batch could hold two of them.
        let arrival = leak(Barrier::new(2));
        for _ in 0..workers {
            execute(Box::new(move || {
                arrival.wait();
                gate.wait();
            }));
            arrival.wait();
        }
        Self(gate)
    }

    pub fn release(self) {
        self.0.wait();
    }
}
