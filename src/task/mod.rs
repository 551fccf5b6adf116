//! A task, from the closure that was submitted to the outcome that is read or reported.
//!
//! A task can only be run or discarded. Either way it ends in [`Outcomes::settle`]. Nothing here knows
//! of queues, keys or timers: the pool frees those between the steps that a cell goes through.

mod body;
mod cell;
mod closure;
mod current;
mod discard;
mod hooks;
mod join_error;
mod meta;
mod options;
mod outcomes;
mod output;
mod retry;
mod runner;
mod state;
mod stats;
mod worker_local;

pub(crate) use body::{Body, Task};
pub(crate) use cell::{ClaimedTask, Finished, Receiver, TaskRef, free_spare_cells};
pub(crate) use closure::Closure;
pub use current::{Cancelled, is_cancelled, sleep};
pub(crate) use current::{Interrupts, with_worker};
pub(crate) use discard::{Discard, HandBack};
pub(crate) use hooks::{Carried, TaskHooks};
pub use join_error::JoinError;
pub(crate) use meta::{MaybeMeta, Meta, Observer};
pub(crate) use options::Options;
pub use options::Priority;
pub(crate) use outcomes::Outcomes;
pub use output::{PlainValueUseSubmitForResult, TaskError, TaskOutput, TaskResult};
pub(crate) use retry::{Attempts, Backoff, Callable, Once, Repeated, random_part_of};
pub use retry::{FailedAttempt, Retry};
pub(crate) use runner::{Environment, Host, Runner};
pub(crate) use state::Claim;
pub use state::TaskState;
pub use stats::Stats;
pub use worker_local::WorkerLocal;
pub(crate) use worker_local::{drop_worker_locals, is_worker_local_borrowed};
