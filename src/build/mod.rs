//! Puts a pool together from all the layers.

mod builder;
mod control;
mod hooks;

pub use builder::Builder;
