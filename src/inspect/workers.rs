//! What each worker is doing.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;
use std::time::Duration;

use crate::failure::{LazyStack, TaskInfo};
use crate::pool::{Desk, ExitReason, Member, Roster};
use crate::stack::{OsThread, Stack};
use crate::task::Blocked;
use crate::time::Tick;
use crate::util::text::Line;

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
    /// It is joining this task.
    Task(TaskInfo),
    /// It is submitting to the pool of this name, which is full.
    FullQueue(String),
}

/// A live worker at one moment, with the means to look closer.
pub(super) struct Observed {
    pub(super) info: WorkerInfo,
    pub(super) desk: Arc<Desk>,
    /// Which of the desk's tasks it was on.
    pub(super) turn: u64,
    thread: Option<OsThread>,
}

impl Observed {
    pub(super) fn all(roster: &Roster, now: Tick) -> Vec<Self> {
        let leaving = roster.leaving.iter().map(|member| Self::one(member, now));
        let lingering = leaving.filter(|worker| !matches!(worker.info.state, WorkerState::Waiting));
        roster.members.iter().map(|member| Self::one(member, now)).chain(lingering).collect()
    }

    fn one(member: &Member, now: Tick) -> Self {
        let view = member.desk.seat.view();
        let sighting =
            member.sighting.as_ref().filter(|seen| seen.is_of(view.turn, !view.tasks.is_empty()));
        let age = sighting.map_or(Duration::ZERO, |seen| now.since(seen.since));
        let mut tasks = view.tasks.into_iter();
        let state = match tasks.next() {
            Some(task) => WorkerState::Running {
                task,
                age,
                inline: tasks.collect(),
                blocked_on: view.blocked.map(|blocked| match blocked {
                    Blocked::Joining { task, .. } => BlockedOn::Task(task),
                    Blocked::Submitting { pool } => BlockedOn::FullQueue(pool.to_string()),
                }),
                cpu: sighting.and_then(|seen| seen.cpu_share(member.os_thread?)),
            },
            None if sighting.is_some_and(|seen| seen.was_confirmed()) => {
                WorkerState::BetweenTasks { age }
            }
            None => WorkerState::Waiting,
        };
        let (name, thread) = (member.name.to_string(), member.os_thread);
        let info = WorkerInfo {
            name,
            thread_id: thread.and_then(|thread| thread.id()),
            state,
            stack: None,
        };
        Self { info, desk: Arc::clone(&member.desk), turn: view.turn, thread }
    }

    /// Returns `None` if the worker is waiting, or has moved on to another task.
    pub(super) fn stack(&self, may_signal: bool) -> Option<LazyStack> {
        let thread = self.thread.filter(|_| !matches!(self.info.state, WorkerState::Waiting))?;
        let raw = if may_signal { thread.capture_with_signal() } else { thread.capture() };
        (self.desk.seat.view().turn == self.turn).then(|| LazyStack::new(raw))
    }
}

impl Display for WorkerState {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running { task, age, .. } => {
                write!(f, "running {task}{}{}", AtLeast(*age), Activity(self))
            }
            Self::Waiting => f.write_str("waiting for work"),
            Self::BetweenTasks { age } => {
                write!(f, "in a hook, destructor or logger{}", AtLeast(*age))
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
pub(super) struct Activity<'a>(pub(super) &'a WorkerState);

impl Display for Activity<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let WorkerState::Running { inline, blocked_on, cpu, .. } = self.0 else { return Ok(()) };
        inline.last().map_or(Ok(()), |innermost| write!(f, ", now inside {innermost}"))?;
        blocked_on.iter().try_for_each(|blocked_on| write!(f, ", {blocked_on}"))?;
        cpu.iter().try_for_each(|share| write!(f, ", using {:.0}% of a CPU", share * 100.0))
    }
}

/// An age, if anything is known of it.
pub(super) struct AtLeast(pub(super) Duration);

impl Display for AtLeast {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.0.is_zero() { Ok(()) } else { write!(f, ", for at least {:.1?}", self.0) }
    }
}
