//! Plumbing that knows nothing of tasks.

mod error;
pub(crate) mod exit;
mod lend;
mod pool_id;
mod site;
pub(crate) mod stderr;
mod sync;
pub(crate) mod sys;
mod text;
pub(crate) mod unwind;
pub(crate) mod wait;
mod wait_list;

pub use error::Error;
pub use unwind::{PanicLocation, record_panic};
pub(crate) use {
    exit::ExitHook, unwind::Caught, unwind::Defer, unwind::Panic, unwind::Scene, wait::Parker,
    wait::Spinner,
};
pub(crate) use {lend::*, pool_id::*, site::*, sync::*, text::*, wait_list::*};
