//! What users hold: a pool, a spawner, a task that is yet to be submitted, and a handle.

mod closing;
mod handle;
mod help;
mod latch;
mod pool;
mod task_builder;
mod verbs;

pub use handle::{CancelToken, Handle};
pub(crate) use help::{Helper, help_until};
pub(crate) use latch::ScopeLatch;
pub use pool::{Pool, Spawner};
pub use task_builder::{Retrying, TaskBuilder};
pub(crate) use verbs::verbs;
