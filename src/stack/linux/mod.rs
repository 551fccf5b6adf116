//! Stacks on Linux x86-64: copy the thread's stack while it holds still, then unwind the copy.

mod blocked;
mod cfi;
mod elf_file;
mod files;
mod functions;
mod module;
mod prologue;
mod signal;
mod symbols;
mod sys;
#[cfg(test)]
mod tests;
mod walk;

use super::{Note, RawStack};
pub(super) use symbols::frames_at;
pub(crate) use sys::OsThread;

const RUNNING: Note = Note::Borrowed("it is running on a CPU, not blocked");
const KEEPS_WAKING: Note =
    Note::Borrowed("it keeps waking, and did not stay blocked for long enough");
const ENDED: Note = Note::Borrowed("the thread has ended");
const FOREIGN_STACK: Note = Note::Borrowed("it is not on its thread's own stack");

impl OsThread {
    /// Takes the stack of a blocked thread, without disturbing it. If it `may_signal`, a thread
    /// that is on a CPU is sent a signal, and has a second to answer.
    pub(crate) fn capture(self, may_signal: bool) -> RawStack {
        let snapshot = match blocked::snapshot(self) {
            Err(why) if why == RUNNING && may_signal => signal::snapshot(self),
            other => other,
        };
        let mut addresses = Vec::new();
        let note = snapshot.and_then(|snapshot| walk::unwind(&snapshot, &mut addresses)).err();
        RawStack { addresses, note }
    }
}

/// The most bytes of a stack that are copied.
const COPY_LIMIT: usize = 1 << 20;

/// A thread's registers and stack at one instant.
struct Snapshot {
    ip: u64,
    sp: u64,
    /// The kernel does not tell the frame pointer of a blocked thread.
    bp: Option<u64>,
    /// The stack from `sp` upwards.
    bytes: Vec<u8>,
}

impl Snapshot {
    fn word_at(&self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(self.sp)? as usize;
        self.bytes.get(offset..)?.first_chunk().copied().map(u64::from_ne_bytes)
    }
}

/// How much to copy from `sp` upwards, if that is within the bounds of the stack.
fn bytes_to_copy([low, high]: [u64; 2], sp: u64) -> Option<usize> {
    (low..high).contains(&sp).then(|| COPY_LIMIT.min((high - sp) as usize))
}
