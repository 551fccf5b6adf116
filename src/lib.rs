#![doc = include_str!("guide.md")]
// Marks each item that needs a feature.
#![cfg_attr(docsrs, feature(doc_cfg))]
#![deny(unsafe_code)]
// The lower layers keep their few steps for futures, so that they read the same in every build.
#![cfg_attr(not(feature = "tokio"), allow(dead_code))]

// Rustdoc lists a type's methods in the order of these modules, so the common calls come first.
// docs/architecture.md has them as layers.
mod build;

mod job;

#[cfg(feature = "tokio")]
mod future;

mod api;

mod join;

mod inspect;

mod failure;
mod pool;
mod queue;
mod registry;
mod report;
mod stack;
mod task;
mod time;
mod util;

pub use api::{CancelToken, Handle, Pool, Retrying, Spawner, TaskBuilder};
pub use build::Builder;
pub use failure::{Failure, FailureKind, TaskInfo};
#[cfg(feature = "tokio")]
pub use future::cancelled;
/// Shared with the `steadypool` command, and exempt from semver.
#[cfg(feature = "json")]
#[doc(hidden)]
pub use inspect::json;
pub use inspect::{
    BlockedOn, Dump, Health, PendingFutures, Problem, QueuedTasks, WorkerInfo, WorkerState,
};
#[cfg(feature = "shared")]
pub use job::shared::{Replica, ReplicaBuilder, SharedStatus, store};
pub use job::{Job, JobRun, JobState, JobStatus, MissedTicks, Schedule, current_run, heartbeat};
pub use join::{Failures, Group, Map, Scope};
pub use pool::{ExitReason, Lifecycle, Limits, RejectReason, Rejected, ShutdownReport, WhenFull};
pub use stack::{Stack, StackFrame};
pub use task::{
    Cancelled, DebugError, FailedAttempt, JoinError, PlainValueUseSubmitForResult, Priority, Retry,
    ReturnedError, Stats, TaskError, TaskOutput, TaskResult, TaskState, WorkerLocal, is_cancelled,
    sleep,
};
pub use time::ManualClock;
pub use util::{Error, ErrorKind, PanicLocation, record_panic};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(all(doctest, feature = "tokio"))]
#[doc = include_str!("../docs/async.md")]
struct AsyncPage;

#[cfg(all(doctest, feature = "cron"))]
#[doc = include_str!("../docs/scheduling.md")]
struct SchedulingPage;
