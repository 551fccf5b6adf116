//! Plumbing that knows nothing of tasks.

pub(crate) mod chores;
mod deep;
mod digest_map;
mod error;
pub(crate) mod exit;
mod kernel_timer;
mod lend;
mod process;
mod prune;
#[cfg_attr(not(feature = "tokio"), path = "no_runtime.rs")]
#[cfg_attr(all(feature = "tokio", steadypool_loom), path = "loom_runtime.rs")]
pub(crate) mod runtime;
mod scheduling;
mod site;
mod spawn;
mod spin;
pub(crate) mod stderr;
mod sync;
pub(crate) mod sys;
mod text;
pub(crate) mod unwind;
pub(crate) mod wait;
mod wait_list;

pub(crate) use digest_map::DigestMap;
pub use error::{Error, ErrorKind};
pub(crate) use exit::ExitHook;
pub(crate) use kernel_timer::KernelTimer;
pub(crate) use scheduling::Scheduling;
pub(crate) use spawn::spawn_named;
pub(crate) use spin::{Spinner, back_off};
pub(crate) use unwind::{Caught, Defer, Panic, Scene};
pub use unwind::{PanicLocation, record_panic};
pub(crate) use wait::Parker;
pub(crate) use {deep::*, lend::*, process::*, prune::*, site::*, sync::*, text::*, wait_list::*};
