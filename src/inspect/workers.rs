//! What each worker is doing.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use crate::failure::{LazyStack, TaskInfo};
use crate::pool::ExitReason;
use crate::registry::{Blocked, Frame, View};
use crate::stack::Stack;
use crate::util::Line;

/// One worker in a [`Dump`](crate::Dump); see the example there.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// The name of its thread.
    pub name: String,
    /// The kernel's id for its thread, as `top -H` shows it. Linux only.
    pub thread_id: Option<u32>,
    /// What it is doing.
    pub state: WorkerState,
    pub(super) stack: Option<LazyStack>,
}

impl WorkerInfo {
    /// Returns the stack of a worker that is running a task. Looking up its symbols takes about
    /// 100 ms the first time in a process. See the example of [`Dump`](crate::Dump).
    pub fn stack(&self) -> Option<&Stack> {
        self.stack.as_ref().map(LazyStack::get)
    }
}

/// What a worker is doing. See the example of [`Dump`](crate::Dump).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum WorkerState {
    /// It is running a task.
    #[non_exhaustive]
    Running {
        /// Which one.
        task: TaskInfo,
        /// For at least this long.
        age: Duration,
        /// The tasks that it is running inside that one, for a join or a scope, outermost first.
        inline: Vec<TaskInfo>,
        /// What it waits for, if it is blocked in a call of this crate.
        blocked_on: Option<BlockedOn>,
        /// The share of one CPU that it has used, from 0 to 1, once it has run for a while.
        cpu: Option<f64>,
    },
    /// It is waiting for work.
    Waiting,
    /// It has been in a hook, destructor, waker or logger, and not in a task, for some time.
    #[non_exhaustive]
    BetweenTasks {
        /// For at least this long.
        age: Duration,
    },
    /// It has ended.
    #[non_exhaustive]
    Terminated {
        /// Why.
        reason: ExitReason,
        /// How long ago.
        ago: Duration,
    },
}

/// What a running task waits for. See the example of [`Dump`](crate::Dump).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum BlockedOn {
    /// It is joining this task, or waits for a group or scope in which this one is unfinished.
    Task(TaskInfo),
    /// It is submitting to the pool of this name, which is full.
    FullQueue(String),
}

impl BlockedOn {
    pub(super) fn of(blocked: Blocked) -> Self {
        match blocked {
            Blocked::Joining(task) => Self::Task(task),
            Blocked::Submitting(pool) => Self::FullQueue(pool.to_string()),
        }
    }
}

/// What `thread` is doing, from `frame` inwards.
pub(super) fn state_of(thread: &View, frame: &Frame) -> WorkerState {
    let age = frame.age;
    let Some(task) = frame.task().cloned() else { return WorkerState::BetweenTasks { age } };
    let inner = thread.frames.iter().skip_while(|other| !std::ptr::eq(*other, frame)).skip(1);
    let inline = inner.filter_map(Frame::task).cloned().collect();
    let blocked_on = thread.blocked.clone().map(BlockedOn::of);
    let cpu = thread.thread.and_then(|thread| frame.cpu_share(thread));
    WorkerState::Running { task, age, inline, blocked_on, cpu }
}

/// Which workers' stacks are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stacks {
    None,
    Blocked,
    /// Also those that are on a CPU, which takes a signal.
    All,
}

/// Returns `None` if the stack is not wanted, or if the thread is idle or has moved on.
pub(super) fn stack_of(thread: &View, which: Stacks) -> Option<LazyStack> {
    let os_thread = thread.outermost().and(thread.thread).filter(|_| which != Stacks::None)?;
    let raw = os_thread.capture(which == Stacks::All);
    let is_async = thread.frames[0].activity.is_async();
    let resolve = move || if is_async { raw.resolve_async() } else { raw.resolve() };
    thread.is_current().then(|| LazyStack::new(resolve))
}

impl Display for WorkerState {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running { task, age, .. } => {
                write!(f, "running {task}{}{}", at_least(*age), doing(self))
            }
            Self::Waiting => f.write_str("waiting for work"),
            Self::BetweenTasks { age } => {
                write!(f, "in a hook, destructor or logger{}", at_least(*age))
            }
            Self::Terminated { reason, ago } => write!(f, "terminated {ago:.1?} ago: {reason}"),
        }
    }
}

impl Display for BlockedOn {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(task) => write!(f, "waiting on {task}"),
            Self::FullQueue(pool) => {
                write!(f, "blocked on the full queue of pool \"{}\"", Line(pool))
            }
        }
    }
}

/// What else is known of a running task, as clauses to follow it.
pub(super) fn doing(state: &WorkerState) -> String {
    let WorkerState::Running { inline, blocked_on, cpu, .. } = state else { return String::new() };
    let inside = inline.last().map(|innermost| format!(", now inside {innermost}"));
    let cpu = cpu.map(|share| format!(", using {:.0}% of a CPU", share * 100.0));
    [inside, blocked_on.as_ref().map(|on| format!(", {on}")), cpu].into_iter().flatten().collect()
}

/// An age, if anything is known of it.
pub(super) fn at_least(age: Duration) -> String {
    if age.is_zero() { String::new() } else { format!(", for at least {age:.1?}") }
}
