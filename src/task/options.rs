//! What a submitter may ask of one task.

use std::time::Duration;

use crate::time::{Tick, TimerSlot};
use crate::util::{AtomicU64, Ordering};

/// Which tasks go first. Among equals it is first come, first served.
///
/// No level starves: a worker passes over a waiting task 32 times at most.
///
/// ```
/// use steadypool::{Pool, Priority};
///
/// Pool::new(1).task("page someone").priority(Priority::High).execute(|| ());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// After the others.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Before the others.
    High,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) priority: Priority,
    /// The hash of the user's key.
    pub(crate) key: Option<u64>,
    pub(crate) start_within: Option<Duration>,
    /// How much of that had passed before the task was admitted, as for a run of a job that is late.
    pub(crate) late: Duration,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) cancel_on_drop: bool,
    /// A full pool rejects it, whatever the pool's policy.
    pub(crate) reject_if_full: bool,
    pub(crate) deadline: Deadline,
}

/// The deadline that one task is under: first to start by, then to end by.
#[derive(Debug, Default)]
pub(crate) struct Deadline {
    pub(crate) timer: TimerSlot,
    /// The bits of a `Tick` inverted, so that zero is never. Relaxed: the queue orders its setting
    /// before the run that takes it.
    start_by: AtomicU64,
}

impl Deadline {
    pub(crate) fn set_start_by(&self, deadline: Tick) {
        self.start_by.store(!deadline.0, Ordering::Relaxed);
    }

    /// Only the first attempt has one. Only the task's claimant calls this.
    pub(crate) fn take_start_by(&self) -> Option<Tick> {
        let start_by = Tick(!self.start_by.load(Ordering::Relaxed));
        (start_by != Tick::NEVER).then_some(start_by).inspect(|_| self.set_start_by(Tick::NEVER))
    }
}

/// A copy is for another task, which is under no deadline yet.
impl Clone for Deadline {
    fn clone(&self) -> Self {
        Self::default()
    }
}
