//! Plumbing that knows nothing of tasks.

pub(crate) mod atomic_site;
pub(crate) mod error;
pub(crate) mod exit;
pub(crate) mod role;
pub(crate) mod stderr;
pub(crate) mod sync;
pub(crate) mod sys;
pub(crate) mod text;
pub(crate) mod unwind;
pub(crate) mod wait;
