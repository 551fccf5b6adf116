//! The stack of another thread of this process.
//!
//! Taking one has two steps: [`OsThread::capture`] finds addresses, which is quick, and
//! [`RawStack::resolve`] names them, which is not.

mod frame;

#[cfg_attr(
    all(
        feature = "stacks",
        target_os = "linux",
        target_arch = "x86_64",
        target_pointer_width = "64",
        not(any(steadypool_loom, miri))
    ),
    path = "linux/mod.rs"
)]
mod platform;

pub use frame::{Stack, StackFrame};
pub(crate) use platform::OsThread;

impl OsThread {
    /// Takes the stack of a blocked thread, without disturbing it. If it `may_signal`, a thread that is
    /// on a CPU is sent a signal, and has a second to answer.
    pub(crate) fn capture(self, may_signal: bool) -> RawStack {
        let mut addresses = Vec::new();
        let note = platform::capture(self, may_signal, &mut addresses).err();
        RawStack { addresses, note }
    }
}

/// A stack whose frames have no names yet.
#[derive(Debug)]
pub(crate) struct RawStack {
    /// An address within the current instruction of each frame, innermost first.
    addresses: Vec<u64>,
    /// Why there are no addresses, or why the outer ones are missing.
    note: Option<String>,
}

impl RawStack {
    /// Names the frames, and hides those of this crate and of the runtime. The first call reads the
    /// program's debug information.
    pub(crate) fn resolve(&self) -> Stack {
        let frames = frame::user_frames(self.all_frames(), self.note.is_none());
        let all_hidden = || frames.is_empty().then(|| "it is in the pool's own code".to_owned());
        Stack { note: self.note.clone().or_else(all_hidden), frames }
    }

    fn all_frames(&self) -> Vec<StackFrame> {
        self.addresses.iter().flat_map(|&address| platform::frames_at(address)).collect()
    }
}
