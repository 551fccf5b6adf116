//! The inside of a pool.
//!
//! [`Core`] holds a few *parts*, each with private state and a lock of its own. No part knows the
//! pool. The *steps* are the functions that take a `&Core`: they go from part to part, and hold no
//! lock in between.

// The parts.
mod capacity;
mod futures;
mod keys;
mod lifecycle;
mod refusal;
mod retried;
mod sampler;
mod settings;
mod shutdown_report;
mod threads;
mod timers;
mod traces;
mod workers;

mod core;

// The steps.
mod admit;
mod closer;
pub(crate) mod dispatch;
pub(crate) mod flight;
mod own_thread;
pub(crate) mod scaling;
pub(crate) mod shutdown;
pub(crate) mod timekeeping;
mod when_full;
mod whereabouts;
mod worker;

pub(crate) use self::core::{Core, Extension};
pub(crate) use {admit::*, capacity::*, futures::*, keys::*, sampler::*, timers::*, traces::*};
pub use {lifecycle::*, refusal::*, settings::*, shutdown_report::*, workers::*};
use {own_thread::OwnThreads, threads::Threads};
pub(crate) use {shutdown::Hold, when_full::overfull, when_full::reserve_async, whereabouts::*};
