//! A task as the hand-written pools queue and run it.

use std::panic::{AssertUnwindSafe, catch_unwind};

pub type Task = Box<dyn FnOnce() + Send>;

/// A usable pool outlives a task's panic.
pub fn run(task: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(task));
}
