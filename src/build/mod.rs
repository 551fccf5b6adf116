//! Puts a pool together from all the layers.

mod builder;
mod control;
mod hooks;
mod presets;

pub use builder::Builder;
