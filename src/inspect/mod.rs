//! Looking into a pool from outside.

mod dump;
mod last_words;

pub use dump::{Dump, QueuedTasks, WorkerInfo, WorkerState};
