//! One thread spinning on each core. They belong to the runner, so that a contender's CPU time
//! does not count them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use crate::busy::work;

pub struct Neighbours {
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Neighbours {
    pub fn start() -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let spin = |core| {
            let stop = Arc::clone(&stop);
            thread::spawn(move || {
                // Or the kernel could put two on one core, and leave another to the pool.
                core_affinity::set_for_current(core);
                while !stop.load(Relaxed) {
                    work(10_000);
                }
            })
        };
        let cores = core_affinity::get_core_ids().expect("cannot list the cores");
        Self { threads: cores.into_iter().map(spin).collect(), stop }
    }
}

impl Drop for Neighbours {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        self.threads.drain(..).for_each(|thread| thread.join().expect("a neighbour panicked"));
    }
}
