//! Threads that drain a queue for each level, under one lock.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};
use std::thread;

use super::task::{Task, run};
use crate::features::trial::Trial;
use crate::leak::leak;

/// Each queued task carries a `Tag`.
#[derive(Default)]
pub struct Prioritized<Tag> {
    state: Mutex<Levels<Tag>>,
    filled: Condvar,
}

#[derive(Default)]
struct Levels<Tag> {
    queues: [VecDeque<(Tag, Task)>; 3],
    /// Counted because std's `notify_one` makes a system call even if no one waits.
    sleepers: usize,
}

impl<Tag: Default + Send> Prioritized<Tag> {
    pub fn start(trial: Trial) -> &'static Self {
        let pool = leak(Self::default());
        for _ in 0..trial.setup.workers {
            thread::spawn(move || {
                loop {
                    run(pool.take());
                }
            });
        }
        pool
    }

    /// Level 0 goes first.
    pub fn execute(&self, level: usize, tag: Tag, task: impl FnOnce() + Send + 'static) {
        let task = Box::new(task);
        let mut state = self.state.lock().unwrap();
        state.queues[level].push_back((tag, task));
        if state.sleepers > 0 {
            state.sleepers -= 1;
            drop(state);
            self.filled.notify_one();
        }
    }

    pub fn for_each_queued(&self, mut visit: impl FnMut(&Tag)) {
        self.state.lock().unwrap().queues.iter().flatten().for_each(|(tag, _)| visit(tag));
    }

    fn take(&self) -> Task {
        let mut state = self.state.lock().unwrap();
        loop {
            if let Some((_, task)) = state.queues.iter_mut().find_map(VecDeque::pop_front) {
                return task;
            }
            state.sleepers += 1;
            state = self.filled.wait(state).unwrap();
        }
    }
}
