//! An adapter for each Rust pool.

mod blocking;
mod executors;
mod plain;
mod rayon;
mod rusty_pool;
mod scheduled_thread_pool;
mod segqueue;
mod steadypool;
mod threadpool;
mod tokio;
mod traits;

pub use self::blocking::Global;
pub use self::executors::{Channel, Stealing};
pub use self::plain::Plain;
pub use self::segqueue::Bare;
pub use self::traits::{Pool, Scheduler};
