//! Stacks on Linux x86-64: copy the thread's stack while it holds still, then unwind the copy.

mod blocked;
mod module;
mod prologue;
mod signal;
mod snapshot;
mod symbols;
mod sys;
#[cfg(test)]
mod tests;
mod walk;

use super::RawStack;
use snapshot::Miss;
pub(super) use symbols::frames_at;
pub(super) use sys::Thread;

pub(super) fn capture(thread: Thread) -> RawStack {
    blocked::snapshot(thread).map_or_else(RawStack::missing, walk::unwind)
}

pub(super) fn capture_with_signal(thread: Thread) -> RawStack {
    let snapshot = match blocked::snapshot(thread) {
        Err(Miss::Running) => signal::snapshot(thread),
        other => other,
    };
    snapshot.map_or_else(RawStack::missing, walk::unwind)
}
