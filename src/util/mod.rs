//! Plumbing that knows nothing of tasks.

pub(crate) mod chores;
pub(crate) mod exit;
mod lend;
mod scheduling;
mod site;
pub(crate) mod stderr;
mod sync;
pub(crate) mod sys;
mod text;
pub(crate) mod unwind;
pub(crate) mod wait;
mod wait_list;

use std::sync::atomic;

pub(crate) use exit::ExitHook;
pub(crate) use scheduling::Scheduling;
pub use text::Error;
pub(crate) use unwind::{Caught, Defer, Panic, Scene};
pub use unwind::{PanicLocation, record_panic};
pub(crate) use wait::{Parker, Spinner};
pub(crate) use {lend::*, site::*, sync::*, text::*, wait_list::*};

/// A number that tells the pools of a process apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PoolId(u32);

impl PoolId {
    pub(crate) fn fresh() -> Self {
        static NEXT: atomic::AtomicU32 = atomic::AtomicU32::new(0);
        // Relaxed: only uniqueness matters.
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
