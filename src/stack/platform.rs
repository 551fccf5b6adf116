//! Stands in for `linux` in builds that cannot take stacks.

use std::time::Duration;

use super::{RawStack, StackFrame};

#[derive(Clone, Copy, Debug)]
pub(crate) struct OsThread;

impl OsThread {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn id(self) -> Option<u32> {
        None
    }

    pub(crate) fn cpu_time(self) -> Option<Duration> {
        None
    }

    pub(crate) fn capture(self, _may_signal: bool) -> RawStack {
        let is_linux = cfg!(target_os = "linux");
        let why = if cfg!(any(steadypool_loom, miri)) {
            "stacks cannot be taken under loom or Miri"
        } else if is_linux && cfg!(all(target_arch = "x86_64", target_pointer_width = "64")) {
            "steadypool was built without its `stacks` feature"
        } else {
            "stacks can be taken only on Linux x86-64"
        };
        RawStack { addresses: Vec::new(), note: Some(why.into()) }
    }
}

pub(super) fn frames_at(_addresses: &[u64]) -> Vec<StackFrame> {
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::OsThread;

    #[test]
    fn the_note_says_why_there_are_no_frames() {
        let stack = OsThread::current().capture(false).resolve();
        assert!(stack.frames.is_empty());
        assert!(stack.note.unwrap().contains("stacks"));
    }
}
