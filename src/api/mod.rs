//! What users hold: a pool, a spawner, a task that is yet to be submitted, and a handle.

// The docs of `Pool` list its methods in the order of these modules.
mod verbs;

mod ending;
mod handle;
mod help;
mod key;
mod latch;
mod pool;
mod task_builder;

pub use {handle::*, pool::*, task_builder::*};
pub(crate) use {help::*, latch::*, verbs::*};
