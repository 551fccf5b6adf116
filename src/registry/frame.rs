//! One thing that a thread is in the middle of, and how long it has been.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::failure::TaskInfo;
use crate::stack::OsThread;
use crate::time::Tick;

/// Over a shorter time, a share of a CPU means nothing.
const LEAST_MEASURED: Duration = Duration::from_millis(5);

/// Tells a task from any other that is alive. It is zero for one that nobody can join or cancel.
pub(crate) type TaskId = usize;

#[derive(Clone)]
pub(crate) enum Activity {
    Task(TaskInfo, TaskId),
    /// A hook, destructor, logger or other code of the user's, by the name that reports give it, and
    /// the task that it is for.
    Callback(&'static str, Option<TaskInfo>),
    /// A worker is awake, and runs no task.
    BetweenTasks,
}

/// What a thread waits for in a call of this crate.
#[derive(Clone)]
pub(crate) enum Blocked {
    /// The id is given if the join has no timeout.
    Joining(TaskInfo, Option<TaskId>),
    /// For room in the pool of this name.
    Submitting(Arc<str>),
}

#[derive(Clone)]
pub(crate) struct Frame {
    pub(crate) activity: Activity,
    /// Tells it from the frames that had its place in the stack before.
    pub(crate) serial: u64,
    /// The first sample that saw it.
    since: Option<Tick>,
    /// The real time and the thread's CPU time at the second, so a short task costs no system call.
    confirmed: Option<(Instant, Option<Duration>)>,
}

impl Frame {
    pub(super) fn new(activity: Activity, serial: u64) -> Self {
        Self { activity, serial, since: None, confirmed: None }
    }

    pub(super) fn sample(&mut self, now: Tick, thread: Option<OsThread>) {
        if self.since.is_some() {
            self.confirmed
                .get_or_insert_with(|| (Instant::now(), thread.and_then(|it| it.cpu_time())));
        }
        self.since.get_or_insert(now);
    }

    pub(crate) fn task(&self) -> Option<&TaskInfo> {
        if let Activity::Task(task, _) = &self.activity { Some(task) } else { None }
    }

    /// It has lasted at least this long.
    pub(crate) fn age(&self, now: Tick) -> Duration {
        self.since.map_or(Duration::ZERO, |since| now.since(since))
    }

    /// Whether it is a task, or has been seen by two samples. Anything else passes in a moment.
    pub(crate) fn is_notable(&self) -> bool {
        self.task().is_some() || self.confirmed.is_some()
    }

    pub(crate) fn cpu_share(&self, thread: OsThread) -> Option<f64> {
        let (at, cpu_then) = self.confirmed.filter(|(at, _)| at.elapsed() >= LEAST_MEASURED)?;
        Some(thread.cpu_time()?.saturating_sub(cpu_then?).div_duration_f64(at.elapsed()).min(1.0))
    }
}
