//! A task, from the closure that was submitted to the outcome that is read or reported.
//!
//! A task can only be run or discarded. Either way it ends in [`Outcomes::settle`]. Nothing here
//! knows of queues, keys or timers: the pool frees those between the steps that a cell goes
//! through.

mod attempt;
mod awaited;
mod body;
mod cell;
mod closure;
mod current;
mod error;
mod hooks;
mod join_error;
mod meta;
mod outcomes;
mod output;
mod poll_state;
mod poller;
mod retry;
mod runner;
mod state;
mod stop;
mod worker_local;

use attempt::{Attempt, Executor};
pub(crate) use {
    awaited::*, body::*, cell::*, closure::*, current::*, hooks::*, poll_state::*, poller::*,
    runner::*,
};
pub use {
    error::*, join_error::*, meta::*, outcomes::*, output::*, retry::*, state::*, stop::*,
    worker_local::*,
};
