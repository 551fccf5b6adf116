//! A thread's registers and stack at one instant, or the reason why they could not be had.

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

/// How much to copy from `sp` upwards, if that is within the bounds of the stack.
pub(super) fn bytes_to_copy([low, high]: [u64; 2], sp: u64) -> Option<usize> {
    (low..high).contains(&sp).then(|| COPY_LIMIT.min((high - sp) as usize))
}

#[derive(Debug)]
pub(super) enum Error {
    Running,
    KeepsWaking,
    Ended,
    ForeignStack,
    Other(String),
}

impl Error {
    pub(super) fn into_note(self) -> String {
        match self {
            Self::Running => "it is running on a CPU, not blocked".into(),
            Self::KeepsWaking => "it keeps waking, and did not stay blocked for long enough".into(),
            Self::Ended => "the thread has ended".into(),
            Self::ForeignStack => "it is not on its thread's own stack".into(),
            Self::Other(note) => note,
        }
    }
}
