//! The hand-written peers that take more than a few lines.

mod bounded;
mod keyed;
mod plain;
mod prioritized;
pub mod time_limit;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use self::bounded::Bounded;
pub use self::keyed::Keyed;
pub use self::plain::Plain;
pub use self::prioritized::Prioritized;

type Task = Box<dyn FnOnce() + Send>;

/// A usable pool outlives a task's panic.
fn run(task: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(task));
}
