//! The books of an episode, kept outside the pool.

mod audit;
mod books;
mod entry;
mod jobs;
pub mod logger;
mod pages;
mod report;
mod tally;

pub use audit::audit;
pub use books::Ledger;
pub use entry::{MOST_ATTEMPTS, Mark};
pub use pages::{CAPACITY, Id};
pub use report::without_stack;
