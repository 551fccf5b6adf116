#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

// Each group uses only those above it.

mod clock;
mod errands;
mod error;
mod exit;
mod role;
mod stack;
mod stderr;
mod sync;
mod sys;
mod text;
mod unwind;
mod wait;

mod failure;

mod atomic_site;
mod idle;
mod queue;
mod stats;
mod task;
mod wheel;

mod pool;

mod group;

mod schedule;
mod scope;

mod inspect;
mod map;

#[cfg(all(feature = "control", unix))]
mod control;

mod launch;

pub use clock::ManualClock;
pub use error::Error;
pub use failure::{Failure, FailureKind, TaskInfo};
pub use group::{Failures, Group};
pub use inspect::{BlockedOn, Dump, Health, Problem, QueuedTasks, WorkerInfo, WorkerState};
pub use map::Map;
pub use pool::{
    Builder, ExitReason, Lifecycle, Limits, Pool, RejectReason, Rejected, Retrying, ShutdownReport,
    Spawner, TaskBuilder, WhenFull,
};
pub use schedule::{
    Job, JobRun, JobState, JobStatus, MissedTicks, Replica, ReplicaBuilder, Schedule, SharedStatus,
    current_run, store,
};
pub use scope::Scope;
pub use stack::{Stack, StackFrame};
pub use stats::Stats;
pub use task::{
    CancelToken, Cancelled, FailedAttempt, Handle, JoinError, PlainValueUseSubmitForResult,
    Priority, Retry, TaskError, TaskOutput, TaskResult, TaskState, WorkerLocal, is_cancelled,
    sleep,
};
pub use unwind::{PanicLocation, record_panic};

#[cfg(all(doctest, feature = "cron"))]
#[doc = include_str!("../docs/scheduling.md")]
struct SchedulingPage;
