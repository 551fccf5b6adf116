//! Plumbing that knows nothing of tasks.

pub(crate) mod error;
pub(crate) mod exit;
pub(crate) mod lend;
pub(crate) mod pool_id;
pub(crate) mod site;
pub(crate) mod stderr;
pub(crate) mod sync;
pub(crate) mod sys;
pub(crate) mod text;
pub(crate) mod unwind;
pub(crate) mod wait;
pub(crate) mod wait_list;
