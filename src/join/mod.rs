//! Waiting for many tasks at once.

mod failures;
mod group;
mod map;
mod scope;

pub use failures::Failures;
pub use group::Group;
pub use map::Map;
pub use scope::Scope;
