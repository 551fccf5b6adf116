//! A line for each busy key. A thread per shard would be simpler, but would make a task wait
//! behind other keys while a worker is idle.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

use super::task::{Task, run};
use crate::features::trial::Trial;
use crate::leak::leak;
use crate::pools::{Plain, Pool};

pub struct Keyed {
    pool: &'static Plain,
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
            run(task);
            while let Some(next) = self.next(key) {
                run(next);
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
