//! A task, from the closure that was submitted to the outcome that is read or reported.
//!
//! A [`Task`] can only be run or discarded, and dropping it discards it. A run ends in
//! `Attempt::end` and a discard in [`Discard::settle`], so every outcome is counted.

mod cell;
mod current;
mod detached;
mod erased;
mod handle;
mod help;
mod hooks;
mod join_error;
mod meta;
mod options;
mod outcomes;
mod output;
mod owner;
mod retry;
mod runner;
mod seat;
mod state;
mod stats;
mod worker_local;

pub(crate) use cell::{ClaimedTask, Finished, TaskRef};
pub use current::{Cancelled, is_cancelled, sleep};
pub(crate) use current::{note_blocked, running_on, with_worker, working_as};
pub(crate) use detached::Detached;
pub(crate) use erased::{Body, Task, Work};
pub use handle::{CancelToken, Handle};
pub(crate) use help::{Lookout, is_starving, may_help};
pub(crate) use hooks::{Carried, TaskHooks};
pub use join_error::JoinError;
pub(crate) use meta::{Meta, Observer};
pub(crate) use options::Options;
pub use options::Priority;
pub(crate) use outcomes::{Discard, Outcomes};
pub use output::{PlainValueUseSubmitForResult, TaskError, TaskOutput, TaskResult};
pub(crate) use owner::{Owner, Registration};
pub(crate) use retry::{Attempts, Backoff, Callable, Once, Repeated, random_part_of};
pub use retry::{FailedAttempt, Retry};
pub(crate) use runner::{Host, Runner};
pub(crate) use seat::{Blocked, Seat};
pub use state::TaskState;
pub use stats::Stats;
pub(crate) use stats::{BadOutcomes, Counter};
pub use worker_local::WorkerLocal;
pub(crate) use worker_local::drop_worker_locals;
