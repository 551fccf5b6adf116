//! What is wrong with a pool right now. The watchdog reports it, and `health` returns it.

use std::time::Duration;

use super::deadlock;
use super::snapshot::Snapshot;
use super::workers::{Doing, state_of};
use crate::failure::{Cause, Failure, FailureKind, Origin, Span, TaskInfo};
use crate::registry::{Activity, Frame, Role, View};
use crate::util::text::Count;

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

impl<'a> Finding<'a> {
    fn new(thread: &'a View, frame: &Frame, age: Duration, failure: Failure) -> Self {
        let id = (failure.kind(), thread.id(), [thread.frames[0].serial, frame.serial]);
        let failure = failure.on_worker(&thread.name);
        Self { id, age, failure, thread: Some(thread), is_ours_to_report: true }
    }
}

impl Snapshot<'_> {
    pub(super) fn findings(&self) -> Vec<Finding<'_>> {
        let troubles =
            self.threads.iter().flat_map(|it| [self.stall(it), self.held_up_shutdown(it)]);
        troubles.flatten().chain(self.deadlocks()).chain(self.stuck_queue()).collect()
    }

    /// Each frame has its own threshold. The outermost that is past it speaks for those inside.
    fn stall<'a>(&self, thread: &'a View) -> Option<Finding<'a>> {
        let threshold = |frame: &Frame| {
            frame.task().and_then(|task| task.stall_after).unwrap_or(self.core.settings.stall_after)
        };
        // A callback inside a task is part of that task, which may have been given longer.
        let has_task = thread.tasks().next().is_some();
        let mut frames =
            thread.frames.iter().filter(|it| it.is_notable() && it.task().is_some() == has_task);
        let frame = frames.find(|frame| frame.age(self.now) >= threshold(frame))?;

        let age = frame.age(self.now);
        let why =
            format!("it began at least {age:.1?} ago{}", Doing(&state_of(thread, frame, self.now)));
        let cause = Cause::new(FailureKind::Stalled, why);
        let failure = match frame.activity {
            Activity::Task(ref task, _) => self.about_task(task, cause),
            Activity::Callback(what) => {
                self.core.reporter().own_failure(what.trim_end_matches(" of"), cause)
            }
            Activity::BetweenTasks => {
                self.core.reporter().own_failure("a hook, destructor or logger", cause)
            }
        };
        let keeps = if thread.role() == Role::Worker { "worker" } else { "thread" };
        let next = format!("it keeps its {keeps}, and is reported again at twice the age");
        Some(Finding::new(thread, frame, age, failure.followed_by(next)))
    }

    fn held_up_shutdown<'a>(&self, thread: &'a View) -> Option<Finding<'a>> {
        let (frame, task) = thread.frames.iter().find_map(|frame| Some((frame, frame.task()?)))?;
        let waited = self.shutting_down_for?.min(frame.age(self.now));
        (waited >= HOLDS_UP_AFTER && self.core.settings.stall_after != Duration::MAX).then(|| {
            let doing = Doing(&state_of(thread, frame, self.now));
            let why = format!("the pool has waited at least {waited:.1?} for it{doing}");
            let failure = self.about_task(task, Cause::new(FailureKind::ShutdownHeldUp, why));
            let next = "the shutdown waits on; `close` would give up after its grace";
            Finding::new(thread, frame, waited, failure.followed_by(next))
        })
    }

    /// Each pool in a cycle finds it, so that all of them are unhealthy. Only the first reports it.
    fn deadlocks(&self) -> Vec<Finding<'_>> {
        let as_finding = |mut cycle: Vec<deadlock::Join>| {
            let first_of_ours = cycle.iter().position(|join| join.pool == self.core.id)?;
            cycle.rotate_left(first_of_ours);
            let thread = self.threads.iter().find(|thread| thread.id() == cycle[0].thread)?;
            let others =
                cycle[1..].iter().map(|join| format!("{}, which waits on ", join.describe()));
            let why = format!("it waits on {}this task", String::from_iter(others));
            let failure = self.about_task(&cycle[0].task, Cause::new(FailureKind::Deadlocked, why));
            let failure =
                failure.followed_by("none of them can ever finish, and each keeps its worker");
            let frame = thread.frames.first()?;
            let finding = Finding::new(thread, frame, frame.age(self.now), failure);
            Some(Finding { is_ours_to_report: first_of_ours == 0, ..finding })
        };
        if self.threads.iter().all(|thread| thread.blocked.is_none()) {
            return Vec::new();
        }
        deadlock::cycles().into_iter().filter_map(as_finding).collect()
    }

    fn stuck_queue(&self) -> Option<Finding<'_>> {
        let is_stuck =
            |&(_, age): &_| age >= self.core.settings.stall_after && self.stats.queued > 0;
        let (popped, age) = self.standstill.filter(is_stuck)?;
        let busy =
            self.threads.iter().filter(|it| it.role() == Role::Worker && it.outermost().is_some());
        let (tasks, busy) =
            (Count(self.stats.queued, "task"), Count(busy.count() as u64, "busy worker"));
        let why = format!("none of its {tasks} has started for at least {age:.1?}, behind {busy}");
        let failure =
            self.core.reporter().own_failure("the queue", Cause::new(FailureKind::QueueStuck, why));
        let failure =
            failure.followed_by("the tasks wait on; a dump shows what the workers are doing");
        let id = (FailureKind::QueueStuck, 0, [popped; 2]);
        Some(Finding { id, age, failure, thread: None, is_ours_to_report: true })
    }

    fn about_task(&self, task: &TaskInfo, cause: Cause) -> Failure {
        self.core.reporter().failure(Origin::of_task(task.clone(), Span::default()), cause)
    }
}
