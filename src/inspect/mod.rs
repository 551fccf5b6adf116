//! Looking into a pool from outside: dumps, health, the watchdog and metrics.

#[cfg(all(feature = "control", unix))]
pub(crate) mod control;
mod deadlock;
mod dump;
mod health;
#[cfg(feature = "json")]
pub mod json;
#[cfg(feature = "metrics")]
mod metrics;
mod snapshot;
mod watchdog;
mod workers;

pub use dump::{Dump, QueuedTasks};
pub use health::{Health, Problem};
use snapshot::{Finding, FindingId, Snapshot};
pub(crate) use watchdog::Watchdog;
pub use workers::{BlockedOn, WorkerInfo, WorkerState};
use workers::{Stacks, at_least, doing, stack_of, state_of};
