//! The hand-written peers that take more than a few lines.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::{Condvar, Mutex};
use std::thread;

use super::trial::{Trial, leak};
use crate::contenders::{Channel, Pool};

type Task = Box<dyn FnOnce() + Send>;

/// Threads that drain a bounded channel.
pub struct Bounded(crossbeam_channel::Sender<Task>);

impl Bounded {
    pub fn new(trial: Trial, capacity: usize) -> Self {
        let (sender, receiver) = crossbeam_channel::bounded::<Task>(capacity);
        for _ in 0..trial.setup.workers {
            let receiver = receiver.clone();
            thread::spawn(move || receiver.iter().for_each(|task| task()));
        }
        Self(sender)
    }

    pub fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(task)).expect("the workers are gone");
    }
}

/// Threads that drain a queue for each level, under one lock.
#[derive(Default)]
pub struct Prioritized {
    state: Mutex<Levels>,
    filled: Condvar,
}

#[derive(Default)]
struct Levels {
    queues: [VecDeque<Task>; 3],
    /// Counted because std's `notify_one` makes a system call even if no one waits.
    sleepers: usize,
}

impl Prioritized {
    pub fn start(trial: Trial) -> &'static Self {
        let pool = leak(Self::default());
        for _ in 0..trial.setup.workers {
            thread::spawn(move || {
                loop {
                    pool.take()();
                }
            });
        }
        pool
    }

    /// Level 0 goes first.
    pub fn execute(&self, level: usize, task: impl FnOnce() + Send + 'static) {
        let task = Box::new(task);
        let mut state = self.state.lock().unwrap();
        state.queues[level].push_back(task);
        if state.sleepers > 0 {
            state.sleepers -= 1;
            drop(state);
            self.filled.notify_one();
        }
    }

    fn take(&self) -> Task {
        let mut state = self.state.lock().unwrap();
        loop {
            if let Some(task) = state.queues.iter_mut().find_map(VecDeque::pop_front) {
                return task;
            }
            state.sleepers += 1;
            state = self.filled.wait(state).unwrap();
        }
    }
}

/// A line for each busy key. A thread per shard would be simpler, but would make a task wait
/// behind other keys while a worker is idle.
pub struct Keyed {
    pool: &'static Channel,
    lines: Mutex<HashMap<usize, VecDeque<Task>>>,
}

impl Keyed {
    pub fn start(trial: Trial) -> &'static Self {
        leak(Self { pool: trial.plain(), lines: Mutex::default() })
    }

    pub fn execute(&'static self, key: usize, task: impl FnOnce() + Send + 'static) {
        match self.lines.lock().unwrap().entry(key) {
            Entry::Occupied(mut line) => return line.get_mut().push_back(Box::new(task)),
            Entry::Vacant(line) => line.insert(VecDeque::new()),
        };
        self.pool.execute(move || {
            task();
            while let Some(next) = self.next(key) {
                next();
            }
        });
    }

    fn next(&self, key: usize) -> Option<Task> {
        let mut lines = self.lines.lock().unwrap();
        let next = lines.get_mut(&key)?.pop_front();
        if next.is_none() {
            lines.remove(&key);
        }
        next
    }
}
