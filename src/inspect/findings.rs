//! What is wrong with a pool right now. The watchdog reports it, and `health` returns it.

use std::time::Duration;

use super::deadlock::{self, Join};
use super::snapshot::Snapshot;
use super::workers::{doing, state_of};
use crate::failure::FailureKind::{self, Deadlocked, QueueStuck, ShutdownHeldUp, Stalled};
use crate::failure::{Cause, Failure};
use crate::registry::{Activity, Frame, Role, View};
use crate::util::Count;

/// A task that a shutdown has waited this long for is holding it up.
const HOLDS_UP_AFTER: Duration = Duration::from_secs(10);

/// Tells one spell of trouble from the next: its kind, its thread, and that thread's frames.
pub(super) type FindingId = (FailureKind, usize, [u64; 2]);

pub(super) struct Finding<'a> {
    pub(super) id: FindingId,
    /// How long it has lasted.
    pub(super) age: Duration,
    pub(super) failure: Failure,
    pub(super) thread: Option<&'a View>,
    /// False for a cycle of joins that another pool in it reports.
    pub(super) is_ours_to_report: bool,
}

impl Snapshot<'_> {
    pub(super) fn findings(&self) -> Vec<Finding<'_>> {
        let late = self.threads.iter().flat_map(|it| [self.stall(it), self.held_up_shutdown(it)]);
        let may_deadlock = self.threads.iter().any(|thread| thread.blocked.is_some());
        let cycles = if may_deadlock { deadlock::cycles() } else { Vec::new() };
        let deadlocks = cycles.into_iter().map(|cycle| self.deadlock(cycle));
        late.chain(deadlocks).chain([self.stuck_queue()]).flatten().collect()
    }

    /// Each frame has its own threshold. The outermost that is past it speaks for those inside.
    fn stall<'a>(&self, thread: &'a View) -> Option<Finding<'a>> {
        let threshold = |it: &Frame| it.task().and_then(|task| task.stall_after);
        // A callback inside a task is part of that task, which may have been given longer.
        let has_task = thread.tasks().next().is_some();
        let frames = thread.frames.iter().filter(|frame| frame.task().is_some() == has_task);
        let mut frames = frames.filter(|frame| frame.is_notable());
        let frame =
            frames.find(|it| it.age(self.now) >= threshold(it).unwrap_or(self.stall_after))?;

        let (age, doing) = (frame.age(self.now), doing(&state_of(thread, frame, self.now)));
        let cause = Cause::new(Stalled, format!("it began at least {age:.1?} ago{doing}"));
        let keeps = if thread.role() == Role::Worker { "worker" } else { "thread" };
        let next = format!("it keeps its {keeps}, and is reported again at twice the age");
        Some(self.finding(thread, frame, age, cause, next))
    }

    fn held_up_shutdown<'a>(&self, thread: &'a View) -> Option<Finding<'a>> {
        let frame = thread.frames.iter().find(|frame| frame.task().is_some())?;
        let waited = self.shutting_down_for?.min(frame.age(self.now));
        (waited >= HOLDS_UP_AFTER && self.stall_after != Duration::MAX).then(|| {
            let doing = doing(&state_of(thread, frame, self.now));
            let why = format!("the pool has waited at least {waited:.1?} for it{doing}");
            let next = "the shutdown waits on; `close` would give up after its grace";
            self.finding(thread, frame, waited, Cause::new(ShutdownHeldUp, why), next.into())
        })
    }

    /// Each pool in a cycle finds it, so that all of them are unhealthy. Only the first reports it.
    fn deadlock(&self, mut cycle: Vec<Join>) -> Option<Finding<'_>> {
        let first_of_ours = cycle.iter().position(|join| join.pool == self.core.id)?;
        cycle.rotate_left(first_of_ours);
        let thread = self.threads.iter().find(|thread| thread.id() == cycle[0].thread)?;
        let frame = thread.frames.iter().rfind(|frame| frame.task().is_some())?;
        let others = cycle[1..].iter().map(|join| format!("{}, which waits on ", join.task));
        let cause =
            Cause::new(Deadlocked, format!("it waits on {}this task", String::from_iter(others)));
        let next = "none of them can ever finish, and each keeps its worker";
        let finding = self.finding(thread, frame, frame.age(self.now), cause, next.into());
        Some(Finding { is_ours_to_report: first_of_ours == 0, ..finding })
    }

    fn stuck_queue(&self) -> Option<Finding<'_>> {
        let (popped, age) = self.standstill.filter(|&(_, age)| age >= self.stall_after)?;
        let tasks = Count(Some(self.stats.queued).filter(|&queued| queued > 0)?, "task");
        let workers = self.threads.iter().filter(|thread| thread.role() == Role::Worker);
        let busy = Count(workers.filter_map(View::outermost).count() as u64, "busy worker");
        let why = format!("none of its {tasks} has started for at least {age:.1?}, behind {busy}");
        let next = "the tasks wait on; a dump shows what the workers are doing";
        let failure =
            self.reporter.own_failure("the queue", Cause::new(QueueStuck, why)).followed_by(next);
        let id = (QueueStuck, 0, [popped; 2]);
        Some(Finding { id, age, failure, thread: None, is_ours_to_report: true })
    }

    fn finding<'a>(
        &self,
        thread: &'a View,
        frame: &Frame,
        age: Duration,
        cause: Cause,
        next: String,
    ) -> Finding<'a> {
        let id = (cause.kind, thread.id(), [thread.frames[0].serial, frame.serial]);
        let own = |culprit| self.reporter.own_failure(culprit, cause.clone());
        let failure = match frame.activity {
            Activity::Task(ref task, _) => self.reporter.failure(task.clone().into(), cause),
            Activity::Callback(what, Some(ref task)) => {
                self.reporter.failure(task.clone().into(), cause).blaming(what)
            }
            Activity::Callback(what, None) => own(what),
            Activity::BetweenTasks => own("a hook, destructor or logger"),
        };
        let failure = failure.followed_by(next).noting(|it| it.worker = Some(thread.name.clone()));
        Finding { id, age, failure, thread: Some(thread), is_ours_to_report: true }
    }
}
