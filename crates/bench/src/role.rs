//! The part that a contender plays in a comparison.

pub const SUBJECT: &str = "steadypool";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Subject,
    RustPeer,
    ThreadPoolExecutor,
    ForkJoinPool,
    ScheduledThreadPoolExecutor,
    /// Printed for scale, but no usable pool and so no peer.
    Baseline,
}

impl Role {
    pub fn is_java(self) -> bool {
        !matches!(self, Self::Subject | Self::RustPeer | Self::Baseline)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Subject => SUBJECT,
            Self::RustPeer => "Best Rust peer",
            Self::ThreadPoolExecutor => "ThreadPoolExecutor",
            Self::ForkJoinPool => "ForkJoinPool",
            Self::ScheduledThreadPoolExecutor => "ScheduledThreadPoolExecutor",
            Self::Baseline => "Baseline",
        }
    }
}
