//! The inside of a pool.
//!
//! [`Core`] holds a few *parts*, each with private state and a lock of its own. No part knows the pool.
//! The *operations* are the functions that take a `&Core`: they go from part to part, and hold no lock
//! in between.

// The parts.
mod capacity;
mod keys;
mod lifecycle;
mod limits;
mod refusal;
mod sampler;
mod settings;
mod shutdown_report;
mod threads;
mod timers;
mod workers;

mod core;

// The operations.
mod admit;
pub(crate) mod dispatch;
pub(crate) mod scaling;
pub(crate) mod shutdown;
pub(crate) mod timekeeping;
mod when_full;
mod worker;

pub(crate) use admit::{Admitted, Terms, admit};
pub(crate) use capacity::Reservation;
pub(crate) use lifecycle::Ending;
pub use lifecycle::Lifecycle;

pub use limits::Limits;

pub use refusal::{RejectReason, Rejected};
pub(crate) use settings::Settings;
pub use settings::WhenFull;
pub(crate) use shutdown::Hold;
pub use shutdown_report::ShutdownReport;

pub(crate) use timers::{Event, Timer};
pub(crate) use when_full::reserve_async;
pub(crate) use workers::Census;
pub use workers::ExitReason;

pub(crate) use self::core::{Core, Extension};
