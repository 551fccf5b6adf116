//! Threads that drain a bounded channel.

use std::thread;

use crossbeam_channel::{Receiver, Sender};

use super::task::{Task, run};
use crate::features::trial::Trial;

pub struct Bounded {
    sender: Sender<Task>,
    receiver: Receiver<Task>,
}

impl Bounded {
    pub fn new(trial: Trial, capacity: usize) -> Self {
        let (sender, receiver) = crossbeam_channel::bounded::<Task>(capacity);
        for _ in 0..trial.setup.workers {
            let receiver = receiver.clone();
            thread::spawn(move || receiver.iter().for_each(run));
        }
        Self { sender, receiver }
    }

    pub fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.sender.send(Box::new(task)).expect("the workers are gone");
    }

    pub fn try_execute(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Task> {
        self.sender.try_send(Box::new(task)).map_err(|full| full.into_inner())
    }

    pub fn execute_or_run(&self, task: impl FnOnce() + Send + 'static) {
        self.try_execute(task).unwrap_or_else(run);
    }

    pub fn execute_or_evict(&self, task: impl FnOnce() + Send + 'static) {
        let mut task: Task = Box::new(task);
        while let Err(full) = self.sender.try_send(task) {
            task = full.into_inner();
            drop(self.receiver.try_recv());
        }
    }
}
