#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

// Each group uses only those above it.

mod clock;
mod error;
mod exit;
mod role;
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

mod inspect;
mod schedule;

pub use clock::ManualClock;
pub use error::Error;
pub use failure::{Failure, FailureKind, TaskInfo};
pub use inspect::{Dump, QueuedTasks, WorkerInfo, WorkerState};
pub use pool::{
    Builder, ExitReason, Lifecycle, Pool, RejectReason, Rejected, ShutdownReport, Spawner,
    TaskBuilder,
};
pub use schedule::{Job, JobState, JobStatus, Schedule};
pub use stats::Stats;
pub use task::{
    CancelToken, Cancelled, Handle, JoinError, PlainValueUseSubmitForResult, TaskError, TaskOutput,
    TaskResult, TaskState, is_cancelled, sleep,
};
pub use unwind::{PanicLocation, record_panic};
