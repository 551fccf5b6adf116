#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

// Each uses only those above it.

mod util;

mod stack;

mod time;

mod failure;

mod task;

mod queue;

mod pool;

mod join;

mod job;

mod inspect;

mod launch;

pub use failure::{Failure, FailureKind, TaskInfo};
pub use inspect::{BlockedOn, Dump, Health, Problem, QueuedTasks, WorkerInfo, WorkerState};
#[cfg(feature = "shared")]
pub use job::shared::{Replica, ReplicaBuilder, SharedStatus, store};
pub use job::{Job, JobRun, JobState, JobStatus, MissedTicks, Schedule, current_run};
pub use join::{Failures, Group, Map, Scope};
pub use pool::{
    Builder, ExitReason, Lifecycle, Limits, Pool, RejectReason, Rejected, Retrying, ShutdownReport,
    Spawner, TaskBuilder, WhenFull,
};
pub use stack::{Stack, StackFrame};
pub use task::Stats;
pub use task::{
    CancelToken, Cancelled, FailedAttempt, Handle, JoinError, PlainValueUseSubmitForResult,
    Priority, Retry, TaskError, TaskOutput, TaskResult, TaskState, WorkerLocal, is_cancelled,
    sleep,
};
pub use time::ManualClock;
pub use util::error::Error;
pub use util::unwind::{PanicLocation, record_panic};

/// Shared with the `steadypool` command, and exempt from semver.
#[cfg(feature = "json")]
#[doc(hidden)]
pub mod json {
    pub use crate::inspect::json::*;
}

#[cfg(all(doctest, feature = "cron"))]
#[doc = include_str!("../docs/scheduling.md")]
struct SchedulingPage;
