//! Scheduled jobs.
//!
//! From the bottom up: a `schedule` says when runs are due. The `machine` holds a job's status and
//! its active run. `state` pairs it with a source that drives it with ticks, from the `local` clock
//! or from a `shared` store, and `cell` puts the two behind a lock and carries out what they
//! decide. `list`, `run` and `handle` hold cells, and the `tally` sums them up. `always` adds
//! to the schedule and the machine what an always-on job needs, and `pulse` carries heartbeats.
//! `next_delay` lets a run choose when the next is due.

mod always;
#[cfg(feature = "tokio")]
mod asynchronous;
mod cell;
#[cfg(feature = "cron")]
mod cron;
mod handle;
mod list;
mod local;
mod machine;
mod next_delay;
mod pulse;
mod run;
mod schedule;
#[cfg(feature = "shared")]
pub(crate) mod shared;
mod state;
mod status;
mod tally;
mod wall;

pub(crate) use list::Jobs;
#[cfg(feature = "metrics")]
pub(crate) use tally::JobFigures;
use {always::*, cell::*, machine::*, pulse::*, state::*, tally::*, wall::*};
pub use {handle::*, run::*, schedule::*, status::*};
