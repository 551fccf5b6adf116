//! The stack of another thread of this process.
//!
//! Taking one has two steps: [`OsThread::capture`] finds addresses, which is quick, and
//! [`RawStack::resolve`] names them, which is not.

mod filter;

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

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use crate::util::text::Line;

/// A thread as the kernel knows it.
///
/// The kernel in time gives the id of an ended thread to another, so forget this when the thread
/// ends. Using it later is safe, but may describe the wrong thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OsThread(platform::Thread);

impl OsThread {
    pub(crate) fn current() -> Self {
        Self(platform::Thread::current())
    }

    /// The kernel's id for the thread, as `top -H` and debuggers show it.
    pub(crate) fn id(&self) -> Option<u32> {
        self.0.id()
    }

    pub(crate) fn cpu_time(&self) -> Option<Duration> {
        self.0.cpu_time()
    }

    /// Takes the stack of a blocked thread. It never signals or otherwise disturbs the thread.
    pub(crate) fn capture(&self) -> RawStack {
        platform::capture(self.0)
    }

    /// As `capture`, but a thread that is on a CPU is sent a signal, and has a second to answer.
    pub(crate) fn capture_with_signal(&self) -> RawStack {
        platform::capture_with_signal(self.0)
    }
}

/// A stack whose frames have no names yet.
#[derive(Debug)]
pub(crate) struct RawStack {
    /// An address within the current instruction of each frame, innermost first.
    addresses: Vec<u64>,
    note: Option<String>,
}

impl RawStack {
    fn missing(why: impl Display) -> Self {
        Self { addresses: Vec::new(), note: Some(why.to_string()) }
    }

    /// Names the frames and hides the noise. The first call reads the program's debug information.
    pub(crate) fn resolve(self) -> Stack {
        let frames = filter::without_noise(self.all_frames(), self.note.is_none());
        let all_hidden = || frames.is_empty().then(|| "it is in the pool's own code".to_owned());
        Stack { note: self.note.or_else(all_hidden), frames }
    }

    fn all_frames(&self) -> Vec<StackFrame> {
        self.addresses.iter().flat_map(|&address| platform::frames_at(address)).collect()
    }
}

/// Where a thread is in its code.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stack {
    /// The calls in progress, innermost first, without the pool's own.
    pub frames: Vec<StackFrame>,
    /// Why there are no frames, or why they are cut short.
    pub note: Option<String>,
}

/// One call in a [`Stack`]. It displays as `function at place`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StackFrame {
    /// The function's path, or `module+offset` if it has no symbol.
    pub function: String,
    /// `file:line`, if the program has debug information.
    pub place: Option<String>,
}

impl Display for StackFrame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Line(&self.function))?;
        self.place.as_deref().map_or(Ok(()), |place| write!(f, " at {}", Line(place)))
    }
}
