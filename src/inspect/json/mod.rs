//! The JSON form of a dump, which the library writes and the `steadypool` command reads.
//!
//! Durations are in seconds and timestamps in seconds since 1970; null stands for "never" or "no
//! limit". Reading needs the feature `json-reader`, and ignores unknown keys. A new field must be
//! an `Option` or `#[default]`, so that the command can still read a process with an older library.

#![allow(missing_docs, reason = "each field is described where its value comes from")]

mod value;

use std::fmt::{self, Display, Formatter};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use self::value::to_line;
pub(super) use self::value::{ToValue, Value};
use crate::util::Escaped;
use crate::{Dump, WorkerState};

/// Grows when a reply changes in a way that an older client would misread.
pub const PROTOCOL: u64 = 1;

impl Dump {
    /// Returns the dump as one line of JSON. Needs the feature `json`, which is on by default.
    ///
    /// ```
    /// assert!(steadypool::Pool::new(2).dump().to_json().contains(r#""lifecycle":"running""#));
    /// ```
    pub fn to_json(&self) -> String {
        Pool::new(self, None).to_value().to_line()
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Dump {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Pool::new(self, None).to_value().serialize(serializer)
    }
}

/// Declares JSON objects, each as `Name(parameters) { key: Type = value, .. }`. That yields the
/// struct, `Name::new(parameters)`, the conversion to a `Value`, and `Deserialize`.
///
/// Attributes before the name apply to `new`. A field may have one of two serde options:
/// - `#[default]`: the key may be absent, and is left out if the value is `None`;
/// - `#[flatten]`: the value's own keys take its place.
macro_rules! objects {
    ($($(#[$attribute:meta])* $name:ident($($parameters:tt)*) {
        $($(#[$option:ident])? $key:ident: $type:ty = $value:expr),* $(,)?
    })*) => {$(
        #[derive(Clone, Debug, PartialEq)]
        #[cfg_attr(feature = "json-reader", derive(serde::Deserialize))]
        pub struct $name {
            $($(#[cfg_attr(feature = "json-reader", serde($option))])? pub $key: $type,)*
        }

        impl $name {
            $(#[$attribute])*
            pub(super) fn new($($parameters)*) -> Self { Self { $($key: $value,)* } }
        }

        impl ToValue for $name {
            fn to_value(&self) -> Value {
                object(&[$((stringify!($($option)?), stringify!($key), &self.$key),)*])
            }
        }
    )*};
}

objects! {
    // The control socket's reply to `dump`.
    #[cfg(all(feature = "control", unix))]
    Snapshot(pools: Vec<Pool>, rendered: String) {
        #[default] protocol: u64 = PROTOCOL,
        #[default] pid: u32 = std::process::id(),
        program: Option<Text> = std::env::args_os().next().map(|path| text(path.display())),
        pools: Vec<Pool> = pools,
        // The pools as `Dump` displays them. It has many lines, so the reader escapes each of them.
        text: String = rendered,
    }

    Pool(dump: &Dump, sampled: Option<Sampled>) {
        name: Text = text(&dump.name),
        taken_at: f64 = timestamp(dump.taken_at),
        lifecycle: Text = text(dump.lifecycle),
        settings: Settings = Settings::new(dump, &dump.limits),
        #[default] is_live: Option<bool> = Some(dump.health.is_live()),
        problems: Vec<Problem> = list(dump.health.problems(), Problem::new),
        stats: Stats = Stats::new(&dump.stats),
        // Only the control socket sends it.
        #[default] sampled: Option<Sampled> = sampled,
        workers: Vec<Worker> = list(&dump.workers, Worker::new),
        #[default] futures: Vec<Futures> = list(&dump.futures, Futures::new),
        queue: Vec<Queued> = list(&dump.queue, Queued::new),
        jobs: Vec<Job> = list(&dump.jobs, Job::new),
        recent_failures: Vec<Failure> = list(&dump.recent_failures, |(failure, ago)| {
            Failure { ago: seconds(*ago), ..Failure::new(failure) }
        }),
        unread_failures: Vec<Failure> = list(&dump.unread_failures, Failure::new),
    }

    Settings(dump: &Dump, limits: &crate::Limits) {
        core_threads: Option<u64> = bounded(limits.core_threads),
        max_threads: Option<u64> = bounded(limits.max_threads),
        keep_alive: Option<f64> = seconds(limits.keep_alive),
        #[default] core_timeout: bool = limits.core_timeout,
        queue_capacity: Option<u64> = bounded(limits.queue_capacity),
        #[default] queue_before_growing: bool = limits.queue_before_growing,
        #[default] when_full: Text = text(format!("{:?}", dump.when_full)),
        stall_after: Option<f64> = seconds(dump.stall_after),
    }

    Problem(problem: &crate::Problem) {
        #[default] kind: Text = text(format!("{:?}", problem.kind)),
        description: Text = text(&problem.description),
    }

    Stats(stats: &crate::Stats) {
        threads: usize = stats.threads,
        #[default] peak_threads: usize = stats.peak_threads,
        #[default] blocked_submitters: usize = stats.blocked_submitters,
        #[default] submitted: u64 = stats.submitted,
        #[default] scheduled: u64 = stats.scheduled,
        queued: u64 = stats.queued,
        running: u64 = stats.running,
        finished: u64 = stats.finished(),
        #[default] retries: u64 = stats.retries,
        succeeded: u64 = stats.succeeded,
        #[default] errored: u64 = stats.errored,
        #[default] panicked: u64 = stats.panicked,
        cancelled: u64 = stats.cancelled,
        #[default] timed_out: u64 = stats.timed_out,
        #[default] rejected: u64 = stats.rejected,
        #[default] evicted: u64 = stats.evicted,
        #[default] abandoned: u64 = stats.abandoned,
    }

    // Totals over the tasks that the pool has timed.
    #[cfg(all(feature = "control", unix))]
    Sampled(count: u64, wait: Duration, run: Duration) {
        count: u64 = count,
        wait: f64 = wait.as_secs_f64(),
        #[default] run: f64 = run.as_secs_f64(),
    }

    Worker(worker: &crate::WorkerInfo) {
        name: Text = text(&worker.name),
        thread_id: Option<u32> = worker.thread_id,
        stack: Option<Stack> = worker.stack().map(Stack::new),
        #[flatten] state: State = State::new(&worker.state),
    }

    // It has one key, and a later library may add others.
    BlockedOn(on: &crate::BlockedOn) {
        #[default] task: Option<Task> =
            if let crate::BlockedOn::Task(task) = on { Some(Task::new(task)) } else { None },
        #[default] full_queue: Option<Text> =
            if let crate::BlockedOn::FullQueue(pool) = on { Some(text(pool)) } else { None },
    }

    Task(task: &crate::TaskInfo) {
        name: Option<Text> = task.name().map(text),
        submitted_at: Text = text(task.submitted_at()),
    }

    Stack(stack: &crate::Stack) {
        frames: Vec<Frame> = list(&stack.frames, Frame::new),
        note: Option<Text> = stack.note.as_ref().map(text),
    }

    Frame(frame: &crate::StackFrame) {
        function: Text = text(&frame.function),
        place: Option<Text> = frame.place.as_ref().map(text),
    }

    Futures(futures: &crate::PendingFutures) {
        count: u64 = futures.count,
        oldest: Task = Task::new(&futures.oldest),
        age: f64 = futures.age.as_secs_f64(),
        stack: Option<Stack> = futures.stack().map(Stack::new),
    }

    Queued(tasks: &crate::QueuedTasks) {
        submitted_at: Text = text(tasks.submitted_at),
        count: u64 = tasks.count,
        oldest: f64 = tasks.oldest.as_secs_f64(),
    }

    Job(status: &crate::JobStatus) {
        #[flatten] task: Task = Task::new(&status.job),
        state: Text = text(status.state),
        stop_reason: Option<Text> = status.stop_reason.as_ref().map(text),
        #[default] always_on: bool = status.always_on,
        in_flight: bool = status.in_flight,
        overdue: bool = status.overdue,
        #[default] behind: bool = status.behind,
        runs: u64 = status.runs,
        failures: u64 = status.failures,
        failures_in_a_row: u64 = status.failures_in_a_row,
        #[default] missed_ticks: u64 = status.missed_ticks,
        last_start: Option<f64> = status.last_start.map(timestamp),
        last_success: Option<f64> = status.last_success.map(timestamp),
        last_failure: Option<Failure> = status.last_failure.as_ref().map(Failure::new),
        next_run: Option<f64> = status.next_run.map(timestamp),
        shared: Option<Shared> = {
            #[cfg(feature = "shared")] { status.shared.as_ref().map(Shared::new) }
            #[cfg(not(feature = "shared"))] { None }
        },
    }

    // What a job that replicas share last heard from its store.
    #[cfg(feature = "shared")]
    Shared(status: &crate::SharedStatus) {
        #[default] replica: Text = text(&status.replica),
        last_run: Option<SharedRun> = status.last_run.as_ref().map(SharedRun::new),
        paused_at: Option<f64> = status.paused_at.map(timestamp),
        store_failure: Option<Failure> = status.store_failure.as_ref().map(Failure::new),
    }

    #[cfg(feature = "shared")]
    SharedRun(run: &crate::store::Run) {
        replica: Text = text(&run.replica),
        #[default] token: u64 = run.token,
        #[default] scheduled_at: f64 = timestamp(run.scheduled_at),
        started_at: f64 = timestamp(run.started_at),
        ended_at: Option<f64> = run.outcome.as_ref().map(|_| timestamp(run.until)),
        outcome: Text = text(run.outcome.as_ref().map_or("running", |outcome| outcome.name())),
        message: Option<Text> = run.outcome.as_ref().and_then(|it| it.message()).map(text),
    }

    Failure(failure: &crate::Failure) {
        kind: Text = text(format!("{:?}", failure.kind())),
        task: Option<Text> = failure.task_name().map(text),
        submitted_at: Text = text(failure.submitted_at()),
        worker: Option<Text> = failure.worker().map(text),
        #[default] attempt: u32 = failure.attempt(),
        message: Text = text(failure.message()),
        causes: Vec<Text> = failure.causes().map(text).collect(),
        panicked_at: Option<Text> = failure.panic_location().map(text),
        // Only in `recent_failures`.
        #[default] ago: Option<f64> = None,
    }
}

/// Declares `State`, each variant as `pattern => Name("tag") { key: Type = value, .. }`, where the
/// pattern matches a `WorkerState`. It yields the same items as `objects!`.
macro_rules! worker_states {
    ($($pattern:pat => $name:ident($tag:literal) $({
        $($key:ident: $type:ty = $value:expr,)*
    })?,)*) => {
        #[derive(Clone, Debug, PartialEq)]
        #[cfg_attr(feature = "json-reader", derive(serde::Deserialize), serde(tag = "state"))]
        pub enum State {
            $(#[cfg_attr(feature = "json-reader", serde(rename = $tag))]
            $name $({ $($key: $type,)* })?,)*
            /// One that a later library has added.
            #[cfg_attr(feature = "json-reader", serde(other))]
            Unknown,
        }

        impl State {
            fn new(state: &WorkerState) -> Self {
                match state { $($pattern => Self::$name $({ $($key: $value,)* })?,)* }
            }
        }

        impl ToValue for State {
            fn to_value(&self) -> Value {
                match self {
                    $(State::$name $({ $($key,)* })? => object(&[
                        ("", "state", &text($tag)), $($(("", stringify!($key), $key),)*)?
                    ]),)*
                    State::Unknown => Value::Null,
                }
            }
        }
    };
}

worker_states! {
    WorkerState::Running { task, age, inline, blocked_on, cpu } => Running("running") {
        task: Task = Task::new(task),
        age: f64 = age.as_secs_f64(),
        inline: Vec<Task> = list(inline, Task::new),
        blocked_on: Option<BlockedOn> = blocked_on.as_ref().map(BlockedOn::new),
        cpu: Option<f64> = *cpu,
    },
    WorkerState::Waiting => Waiting("waiting"),
    WorkerState::BetweenTasks { age } => BetweenTasks("between_tasks") {
        age: f64 = age.as_secs_f64(),
    },
    WorkerState::Terminated { reason, ago } => Terminated("terminated") {
        reason: Text = text(reason),
        ago: f64 = ago.as_secs_f64(),
    },
}

/// A string from the process. `Display` escapes whatever a terminal would act on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json-reader", derive(serde::Deserialize))]
pub struct Text(String);

impl Text {
    /// For comparing and for sending back, never for showing.
    pub fn raw(&self) -> &str {
        &self.0
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // The command prints a whole dump as one of these, so it must not be clipped.
        f.pad(&Escaped(&self.0).to_string())
    }
}

impl ToValue for Text {
    fn to_value(&self) -> Value {
        self.0.to_value()
    }
}

pub fn text(value: impl ToString) -> Text {
    Text(value.to_string())
}

/// Builds an object from each field's serde option, key and value. Its keys are in order.
fn object(fields: &[(&str, &'static str, &dyn ToValue)]) -> Value {
    let mut members = Vec::<(&str, Value)>::new();
    let mut add =
        |(key, value)| members.insert(members.partition_point(|it| it.0 < key), (key, value));
    for &(option, key, value) in fields {
        match (option, value.to_value()) {
            ("default", Value::Null) => {}
            ("flatten", Value::Object(inner)) => inner.into_iter().for_each(&mut add),
            (_, value) => add((key, value)),
        }
    }
    Value::Object(members)
}

/// A plain loop, which is much less code for each type than `map` and `collect`.
fn list<T, U>(items: &[T], each: fn(&T) -> U) -> Vec<U> {
    let mut list = Vec::with_capacity(items.len());
    for item in items {
        list.push(each(item));
    }
    list
}

fn bounded(size: usize) -> Option<u64> {
    (size != usize::MAX).then_some(size as u64)
}

fn seconds(duration: Duration) -> Option<f64> {
    (duration != Duration::MAX).then_some(duration.as_secs_f64())
}

fn timestamp(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}
