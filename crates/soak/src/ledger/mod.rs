//! The books of an episode, kept outside the pool.

mod audit;
mod books;
mod entry;
pub mod logger;
mod report;

pub use audit::audit;
pub use books::{CAPACITY, Ledger};
pub use entry::{Id, MOST_ATTEMPTS, Mark};
pub use report::without_stack;
