//! A task, from the closure that was submitted to the outcome that is read or reported.
//!
//! A [`Task`] can only be run or discarded, and dropping it discards it. Running goes through
//! [`Runner::attempt`] and discarding through [`Discard::settle`], so every outcome is counted.

mod cell;
mod current;
mod detached;
mod erased;
mod handle;
mod join_error;
mod label;
mod ledger;
mod output;
mod owner;
mod runner;
mod state;

pub(crate) use cell::{Finished, Ticket, TimerSlot};
pub use current::{Cancelled, is_cancelled, sleep};
pub(crate) use current::{watching, work_for};
pub(crate) use detached::Detached;
pub(crate) use erased::{Body, Task, Work};
pub use handle::{CancelToken, Handle};
pub use join_error::JoinError;
pub(crate) use label::Label;
pub(crate) use ledger::{Discard, Ledger};
pub use output::{PlainValueUseSubmitForResult, TaskError, TaskOutput, TaskResult};
pub(crate) use owner::{Owner, Registration};
pub(crate) use runner::{Runner, Seat};
pub(crate) use state::State;
pub use state::TaskState;
