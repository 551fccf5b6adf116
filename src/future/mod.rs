//! Futures, on the user's tokio runtime.
//!
//! A future is a task like any other: it has a cell, and is admitted and settled by the same steps.
//! But no worker runs it. Its `driver` is a task of the `runtime`, which holds the future, asks the
//! pool for each attempt, and brings back the outcome.

mod cancelled;
mod driver;
mod grace;
mod trace;
mod verbs;

pub use cancelled::cancelled;
pub(crate) use driver::Driver;
