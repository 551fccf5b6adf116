//! The client's side of the control socket: finding a process, asking it, and reading its reply.

mod directory;
mod discovery;
mod process;
pub mod reply;
mod wire;

pub use discovery::{all, choose};
pub use process::{Process, Stacks};
pub use wire::Gone;
