//! Waiting for many tasks at once.

mod failures;
mod group;
mod map;
mod scope;

pub use {failures::Failures, group::Group, map::Map, scope::Scope};
