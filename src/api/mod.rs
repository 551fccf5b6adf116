//! What users hold: a pool, a spawner, a task that is yet to be submitted, and a handle.

mod handle;
mod help;
mod key;
mod latch;
mod pool;
mod task_builder;
mod verbs;

pub use {handle::*, pool::*, task_builder::*};
pub(crate) use {help::*, latch::*, verbs::*};
