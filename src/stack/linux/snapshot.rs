//! A thread's registers and stack at one instant, or the reason why they could not be had.

use std::fmt::{self, Display, Formatter};
use std::io;

/// The most bytes of a stack that are copied.
pub(super) const COPY_LIMIT: usize = 1 << 20;

pub(super) struct Snapshot {
    pub(super) ip: u64,
    pub(super) sp: u64,
    /// The kernel does not tell the frame pointer of a blocked thread.
    pub(super) bp: Option<u64>,
    /// The stack from `sp` upwards.
    pub(super) bytes: Vec<u8>,
}

impl Snapshot {
    pub(super) fn word_at(&self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(self.sp)? as usize;
        self.bytes.get(offset..)?.first_chunk().copied().map(u64::from_ne_bytes)
    }
}

#[derive(Debug)]
pub(super) enum Miss {
    Running,
    Moving,
    Ended,
    ForeignStack,
    Proc(io::Error),
    NoFreeSignal,
    Timer(io::Error),
    HandlerBusy,
    NoAnswer,
}

impl Display for Miss {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Running => "it is running on a CPU, not blocked",
            Self::Moving => "it keeps waking, and did not stay blocked for long enough",
            Self::Ended => "the thread has ended",
            Self::ForeignStack => "it is not on its thread's own stack",
            Self::Proc(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                "access to /proc/self/task is denied: the process is sandboxed, \
                 or not dumpable (as after a change of user)"
            }
            Self::Proc(error) => return write!(f, "/proc/self/task cannot be read: {error}"),
            Self::NoFreeSignal => "it is running, and every real-time signal is masked or in use",
            Self::Timer(error) => {
                return write!(f, "it is running, and cannot be signalled: {error}");
            }
            Self::HandlerBusy => "it is running, and an earlier request for a stack has not ended",
            Self::NoAnswer => "it is running, and did not answer the signal in time",
        })
    }
}
