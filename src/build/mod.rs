//! Puts a pool together from all the layers.

mod builder;
mod control;
#[cfg(feature = "tokio")]
mod futures;
mod hooks;

pub use builder::Builder;
