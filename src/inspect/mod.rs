//! Looking into a pool from outside: dumps, health, the watchdog and metrics.

#[cfg(all(feature = "control", unix))]
pub(crate) mod control;
mod deadlock;
mod dump;
mod futures;
mod health;
#[cfg(feature = "json")]
pub mod json;
#[cfg(feature = "metrics")]
mod metrics;
mod snapshot;
mod starvation;
mod watchdog;
mod workers;

use snapshot::{Finding, FindingId, Snapshot, id_of};
pub(crate) use watchdog::Watchdog;
pub use {dump::*, futures::*, health::*, workers::*};
