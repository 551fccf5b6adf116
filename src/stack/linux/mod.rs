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

use snapshot::Error;
pub(super) use symbols::frames_at;
pub(crate) use sys::OsThread;

/// Pushes an address for each frame, innermost first. An error says why the rest are missing.
pub(super) fn capture(
    thread: OsThread,
    may_signal: bool,
    out: &mut Vec<u64>,
) -> Result<(), String> {
    let snapshot = match blocked::snapshot(thread) {
        Err(Error::Running) if may_signal => signal::snapshot(thread),
        other => other,
    };
    Ok(walk::unwind(&snapshot.map_err(Error::into_note)?, out)?)
}
