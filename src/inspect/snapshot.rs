//! A pool at one moment, and what is wrong with it. The watchdog, health, dumps and metrics each
//! work from one of these.

use std::time::{Duration, SystemTime};

use super::deadlock::{self, Join};
use super::{doing, state_of};
use crate::failure::FailureKind::{self, Deadlocked, QueueStuck, ShutdownHeldUp, Stalled};
use crate::failure::{Cause, Failure};
use crate::pool::{Census, Core, Lifecycle};
use crate::registry::{Activity, Frame, Role, View};
use crate::task::Stats;
use crate::time::Tick;
use crate::util::Count;

/// A task that a shutdown has waited this long for is holding it up.
const HOLDS_UP_AFTER: Duration = Duration::from_secs(10);

/// Tells one spell of trouble from the next: its kind, its thread, and that thread's frames.
pub(super) type FindingId = (FailureKind, usize, [u64; 2]);

/// Something that is wrong right now. The watchdog reports it, and `health` returns it.
pub(super) struct Finding<'a> {
    pub(super) id: FindingId,
    /// How long it has lasted.
    pub(super) age: Duration,
    pub(super) failure: Failure,
    pub(super) thread: Option<&'a View>,
    /// False for a cycle of joins that another pool in it reports.
    pub(super) is_ours_to_report: bool,
}

/// It leaves out the jobs, since there can be very many and the watchdog needs none.
pub(super) struct Snapshot<'a> {
    pub(super) core: &'a Core,
    pub(super) now: Tick,
    pub(super) wall: SystemTime,
    pub(super) lifecycle: Lifecycle,
    pub(super) census: Census,
    pub(super) stats: Stats,
    /// What is in progress, thread by thread.
    pub(super) threads: Vec<View>,
}

impl<'a> Snapshot<'a> {
    pub(super) fn of(core: &'a Core) -> Self {
        let ((now, wall), (stats, threads)) = (core.clock().both(), core.observe());
        let (lifecycle, census) = (core.lifecycle.stage(), core.workers.census());
        Self { core, now, wall, lifecycle, census, stats, threads }
    }

    pub(super) fn workers(&self) -> impl Iterator<Item = &View> {
        self.threads.iter().filter(|thread| thread.role == Role::Worker)
    }

    pub(super) fn findings(&self) -> Vec<Finding<'_>> {
        let late = self.threads.iter().flat_map(|it| [self.stall(it), self.held_up_shutdown(it)]);
        let may_deadlock = self.threads.iter().any(|thread| thread.blocked.is_some());
        let cycles = if may_deadlock { deadlock::cycles() } else { Vec::new() };
        let deadlocks = cycles.into_iter().map(|cycle| self.deadlock(cycle));
        late.chain(deadlocks).chain([self.stuck_queue()]).flatten().collect()
    }

    /// Each frame has its own threshold. The outermost that is past it speaks for those inside.
    fn stall<'t>(&self, thread: &'t View) -> Option<Finding<'t>> {
        let default = self.core.registry().stall_after;
        let threshold = |it: &Frame| it.task().and_then(|task| task.stall_after).unwrap_or(default);
        // A callback inside a task is part of that task, which may have been given longer.
        let has_task = thread.tasks().next().is_some();
        let frames = thread.frames.iter().filter(|frame| frame.task().is_some() == has_task);
        let mut frames = frames.filter(|frame| frame.is_notable());
        let frame = frames.find(|it| it.age(self.now) >= threshold(it))?;

        let (age, doing) = (frame.age(self.now), doing(&state_of(thread, frame, self.now)));
        let cause = Cause::new(Stalled, format!("it began at least {age:.1?} ago{doing}"));
        let keeps = if thread.role == Role::Worker { "worker" } else { "thread" };
        let next = format!("it keeps its {keeps}, and is reported again at twice the age");
        Some(self.finding(thread, frame, cause, &next))
    }

    fn held_up_shutdown<'t>(&self, thread: &'t View) -> Option<Finding<'t>> {
        let frame = thread.frames.iter().find(|frame| frame.task().is_some())?;
        let waited = self.now.since(self.core.lifecycle.shutdown_began()?).min(frame.age(self.now));
        (waited >= HOLDS_UP_AFTER && self.core.registry().stall_after != Duration::MAX).then(|| {
            let doing = doing(&state_of(thread, frame, self.now));
            let why = format!("the pool has waited at least {waited:.1?} for it{doing}");
            let next = "the shutdown waits on; `close` would give up after its grace";
            let finding = self.finding(thread, frame, Cause::new(ShutdownHeldUp, why), next);
            Finding { age: waited, ..finding }
        })
    }

    /// Each pool in a cycle finds it, so that all of them are unhealthy. Only the first reports it.
    fn deadlock(&self, mut cycle: Vec<Join>) -> Option<Finding<'_>> {
        let first_of_ours = cycle.iter().position(|join| join.pool == self.core.id)?;
        cycle.rotate_left(first_of_ours);
        let thread = self.threads.iter().find(|thread| thread.id() == cycle[0].thread)?;
        let frame = thread.frames.iter().rfind(|frame| frame.task().is_some())?;
        let others = cycle[1..].iter().map(|join| format!("{}, which waits on ", join.task));
        let why = format!("it waits on {}this task", String::from_iter(others));
        let next = "none of them can ever finish, and each keeps its worker";
        let finding = self.finding(thread, frame, Cause::new(Deadlocked, why), next);
        Some(Finding { is_ours_to_report: first_of_ours == 0, ..finding })
    }

    fn stuck_queue(&self) -> Option<Finding<'_>> {
        let (popped, since) = self.core.queue.standstill()?;
        let age =
            Some(self.now.since(since)).filter(|&age| age >= self.core.registry().stall_after)?;
        let tasks = Count(Some(self.stats.queued).filter(|&queued| queued > 0)?, "task");
        let busy = Count(self.workers().filter_map(View::outermost).count() as u64, "busy worker");
        let why = format!("none of its {tasks} has started for at least {age:.1?}, behind {busy}");
        let next = "the tasks wait on; a dump shows what the workers are doing";
        let failure = self.core.reporter().own_failure("the queue", Cause::new(QueueStuck, why));
        let (id, failure) = ((QueueStuck, 0, [popped; 2]), failure.followed_by(next));
        Some(Finding { id, age, failure, thread: None, is_ours_to_report: true })
    }

    /// A finding that has lasted as long as `frame`.
    fn finding<'t>(&self, on: &'t View, frame: &Frame, cause: Cause, next: &str) -> Finding<'t> {
        let id = (cause.kind, on.id(), [on.frames[0].serial, frame.serial]);
        let (reporter, age) = (self.core.reporter(), frame.age(self.now));
        let failure = match &frame.activity {
            Activity::Task(task, _) => reporter.failure(task.clone().into(), cause),
            Activity::Callback(what, Some(task)) => {
                reporter.failure(task.clone().into(), cause).blaming(what)
            }
            Activity::Callback(what, None) => reporter.own_failure(what, cause),
            Activity::BetweenTasks => reporter.own_failure("a hook, destructor or logger", cause),
        };
        let failure = failure.followed_by(next.to_owned());
        let failure = failure.noting(|it| it.worker = Some(on.name.clone()));
        Finding { id, age, failure, thread: Some(on), is_ours_to_report: true }
    }
}
