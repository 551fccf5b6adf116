//! Looking into a pool from outside: dumps, health, the watchdog and metrics.

#[cfg(all(feature = "control", unix))]
pub(crate) mod control;
mod dump;
mod exit_report;
mod findings;
mod health;
#[cfg(feature = "json")]
pub(crate) mod json;
#[cfg(feature = "metrics")]
mod metrics;
mod watchdog;
mod workers;

use std::any::Any;
use std::sync::Arc;

#[cfg(all(feature = "control", unix))]
pub(crate) use dump::Stacks;
pub use dump::{Dump, QueuedTasks};
pub use health::{Health, Problem};
pub(crate) use watchdog::Watchdog;
pub use workers::{BlockedOn, WorkerInfo, WorkerState};

use crate::pool::Core;
use crate::task::Owner;

/// Every pool of the process, oldest first.
pub(crate) fn all_pools() -> Vec<Arc<Core>> {
    let owners = <dyn Owner>::all().into_iter();
    owners.filter_map(|owner| (owner as Arc<dyn Any + Send + Sync>).downcast().ok()).collect()
}
