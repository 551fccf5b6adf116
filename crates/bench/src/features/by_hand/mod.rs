//! The hand-written peers that take more than a few lines.

mod bounded;
mod keyed;
mod prioritized;
mod task;
pub mod time_limit;

pub use self::bounded::Bounded;
pub use self::keyed::Keyed;
pub use self::prioritized::Prioritized;
