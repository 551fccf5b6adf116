//! What a service would watch its pool with, each checked against the pool's own account.

pub mod control;
pub mod metrics;
pub mod spans;
