//! A pool at one moment, and what is wrong with it. The watchdog, health, dumps and metrics each
//! work from one of these.

use std::time::{Duration, SystemTime};

use super::deadlock::{self, Waiter};
use super::starvation::Starved;
use super::{Watchdog, doing, state_of};
use crate::failure::FailureKind::{self, Deadlocked, QueueStuck, ShutdownHeldUp, Stalled};
use crate::failure::{Cause, Failure, TaskInfo};
use crate::pool::{Census, Cohort, Core, Lifecycle, overfull};
use crate::registry::{Activity, Frame, Role, View};
use crate::report::{HANDLER_STALL, LOGGER};
use crate::task::{Stats, TaskRef};
use crate::time::Tick;
use crate::util::Count;

/// A task that a shutdown has waited this long for is holding it up.
const HOLDS_UP_AFTER: Duration = Duration::from_secs(10);

/// To write a report is to name the frames of its stack, which the first time can take a second.
const LEAST_FOR_LOGGER: Duration = Duration::from_secs(3);

/// Tells one spell of trouble from the next: its kind, its thread, and that thread's frames.
pub(super) type FindingId = (FailureKind, usize, [u64; 2]);

/// Something that is wrong right now. The watchdog reports it, and `health` returns it.
pub(super) struct Finding<'a> {
    pub(super) failure: Failure,
    /// False if another pool, or another part of this one, reports it.
    pub(super) is_ours_to_report: bool,
    pub(super) thread: Option<&'a View>,
    pub(super) future: Option<TaskRef>,
}

impl Finding<'_> {
    pub(super) fn of(failure: Failure) -> Self {
        Self { failure, is_ours_to_report: true, thread: None, future: None }
    }
}

/// Says whether a finding of this identity and age is wanted, before it is put into words.
pub(super) type Wanted<'a> = &'a mut dyn FnMut(FindingId, Duration) -> bool;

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
    /// The futures that are in the middle of an attempt, and the time in which they age.
    pub(super) cohorts: Vec<Cohort>,
    pub(super) watched: Tick,
}

impl<'a> Snapshot<'a> {
    pub(super) fn of(core: &'a Core) -> Self {
        let ((now, wall), (stats, threads)) = (core.clock().both(), core.observe());
        let (lifecycle, census) = (core.lifecycle.stage(), core.workers.census());
        let (cohorts, watched) =
            (core.futures.cohorts(), core.extension::<Watchdog>().watched(now));
        Self { core, now, wall, lifecycle, census, stats, threads, cohorts, watched }
    }

    pub(super) fn workers(&self) -> impl Iterator<Item = &View> {
        self.threads.iter().filter(|thread| thread.role == Role::Worker)
    }

    pub(super) fn findings(&self) -> Vec<Finding<'_>> {
        self.findings_if(&mut |_, _| true)
    }

    pub(super) fn findings_if(&self, wanted: Wanted<'_>) -> Vec<Finding<'_>> {
        let watchdog = self.core.extension::<Watchdog>();
        let shutdown = watchdog.shutdown_age();
        let mut findings = Vec::new();
        for thread in &self.threads {
            findings.extend(self.stall(thread, wanted));
            findings.extend(self.held_up_shutdown(thread, shutdown, wanted));
            findings.extend(self.blocked_runtime(thread, wanted));
        }
        for cohort in &self.cohorts {
            findings.extend(self.stalled_futures(cohort, wanted));
            findings.extend(self.futures_holding_up_shutdown(cohort, shutdown, wanted));
        }
        let mut deadlocked = Vec::new();
        if self.threads.iter().any(|thread| thread.sleep.is_some_and(|it| !it.is_timed)) {
            for cycle in deadlock::cycles() {
                deadlocked.extend(cycle.iter().map(|waiter| waiter.thread));
                findings.extend(self.deadlock(cycle, wanted));
            }
        }
        let is_reported =
            |thread: &View| self.is_stalled(thread) || deadlocked.contains(&thread.id());
        let starved = watchdog.waits.lock().starved(self, is_reported);
        findings.extend(starved.into_iter().filter_map(|it| self.stuck_queue(it, wanted)));
        findings.extend(self.held_up_calls(wanted));
        findings.extend(self.refused_clock());
        let is_reported_already =
            |failure| Finding { is_ours_to_report: false, ..Finding::of(failure) };
        findings.extend(overfull(self.core).map(is_reported_already));
        findings
    }

    /// Whether something on `thread` is past its `stall_after`, or ignores its time limit.
    pub(super) fn is_stalled(&self, thread: &View) -> bool {
        self.overdue(thread).is_some() || thread.frames.iter().any(|frame| frame.has_overrun)
    }

    /// Each frame has its own threshold. The outermost that is past it speaks for those inside.
    pub(super) fn overdue<'t>(&self, thread: &'t View) -> Option<&'t Frame> {
        // All other reports wait behind the handler, so it has less time.
        let most = if thread.role == Role::Handler { HANDLER_STALL } else { Duration::MAX };
        let default = self.core.registry().stall_after.min(most);
        let threshold = |it: &Frame| match &it.activity {
            Activity::Task(task, _) => task.stall_after.unwrap_or(default),
            Activity::Callback(LOGGER, _) => default.max(LEAST_FOR_LOGGER),
            _ => default,
        };
        let is_overdue = |it: &&Frame| {
            it.age >= threshold(it) || ignored_cancel(it).is_some_and(|it| it >= default)
        };
        // A callback inside a task is part of that task, which may have been given longer.
        let has_task = thread.tasks().next().is_some();
        let frames = thread.frames.iter().filter(|frame| frame.task().is_some() == has_task);
        frames.filter(|it| it.is_notable() && !it.activity.is_async()).find(is_overdue)
    }

    fn stall<'t>(&self, thread: &'t View, wanted: Wanted<'_>) -> Option<Finding<'t>> {
        let Some(frame) = self.overdue(thread) else { return self.overrun(thread) };
        let (event, age) = match ignored_cancel(frame) {
            Some(age) => ("an operator asked it to stop", age),
            None => ("it began", frame.age),
        };
        wanted(id_of(Stalled, thread, frame), age).then(|| {
            let doing = doing(&state_of(thread, frame));
            let cause = Cause::new(Stalled, format!("{event} at least {age:.1?} ago{doing}"));
            let keeps = if thread.role == Role::Worker { "worker" } else { "thread" };
            let next = format!("it keeps its {keeps}, and is reported again at twice the age");
            self.finding(thread, frame, cause, &next)
        })
    }

    /// Its timer has reported it.
    fn overrun<'t>(&self, thread: &'t View) -> Option<Finding<'t>> {
        let frame = thread.frames.iter().find(|frame| frame.has_overrun)?;
        let is_always_on = thread.role == Role::AlwaysOn;
        let why =
            if is_always_on { "it has not stopped" } else { "it has run past its time limit" };
        let cause = Cause::new(Stalled, why);
        let finding = self.finding(thread, frame, cause, "it has been asked to stop");
        Some(Finding { is_ours_to_report: false, ..finding })
    }

    fn held_up_shutdown<'t>(
        &self,
        thread: &'t View,
        shutdown: Duration,
        wanted: Wanted<'_>,
    ) -> Option<Finding<'t>> {
        let frame = thread.frames.iter().find(|frame| frame.task().is_some())?;
        let waited = shutdown.min(frame.age);
        let is_long = self.is_long_for_a_shutdown(waited, frame.task()?);
        (is_long && wanted(id_of(ShutdownHeldUp, thread, frame), waited)).then(|| {
            let doing = doing(&state_of(thread, frame));
            let why = format!("the pool has waited at least {waited:.1?} for it{doing}");
            let next = "the shutdown waits on; `close` would give up after its grace";
            self.finding(thread, frame, Cause::new(ShutdownHeldUp, why), next)
        })
    }

    /// In the background a task may take as long as ever, unless it would never count as stalled.
    pub(super) fn is_long_for_a_shutdown(&self, waited: Duration, task: &TaskInfo) -> bool {
        waited >= HOLDS_UP_AFTER
            && self.core.registry().stall_after != Duration::MAX
            && (task.is_endless() || !self.core.lifecycle.is_in_background())
    }

    /// Each pool in a cycle finds it, so that all of them are unhealthy. Only the first reports it.
    fn deadlock(&self, mut cycle: Vec<Waiter>, wanted: Wanted<'_>) -> Option<Finding<'_>> {
        let first_of_ours = cycle.iter().position(|waiter| waiter.pool == self.core.id)?;
        cycle.rotate_left(first_of_ours);
        let thread = self.threads.iter().find(|thread| thread.id() == cycle[0].thread)?;
        let task = thread.frames.iter().rfind(|frame| frame.task().is_some());
        let frame = task.or(thread.frames.last())?;
        wanted(id_of(Deadlocked, thread, frame), frame.age).then(|| {
            let cause = Cause::new(Deadlocked, deadlock::describe(&cycle));
            let next = "none of them can ever finish, and each keeps its worker";
            let finding = self.finding(thread, frame, cause, next);
            Finding { is_ours_to_report: first_of_ours == 0, ..finding }
        })
    }

    fn stuck_queue(&self, starved: Starved, wanted: Wanted<'_>) -> Option<Finding<'_>> {
        let Starved { id, age, why } = starved;
        wanted(id, age).then(|| {
            let next = "the tasks wait on; a dump shows what the workers are doing";
            let failure =
                self.core.reporter().own_failure("the queue", Cause::new(QueueStuck, why));
            Finding::of(failure.followed_by(next))
        })
    }

    /// Calls that wait for a thread are on none, so no stall shows them.
    fn held_up_calls(&self, wanted: Wanted<'_>) -> Option<Finding<'_>> {
        let guests = self.threads.iter().filter(|thread| thread.role == Role::Guest);
        let age = guests.filter_map(|thread| Some(self.overdue(thread)?.age)).max()?;
        let calls = self.core.offload.held_up() + self.core.reporter().destructors.held_up();
        (calls > 0 && wanted((QueueStuck, 2, [0; 2]), age)).then(|| {
            let calls = Count(calls as u64, "call");
            let why = format!("it has {calls} behind blocked ones, and no more threads for them");
            let what = "the queue of destructors and next-time functions";
            let failure = self.core.reporter().own_failure(what, Cause::new(QueueStuck, why));
            let failure = failure.followed_by("they are made once a blocked one returns");
            Finding::of(failure)
        })
    }

    /// The worker that missed the clock thread has reported it.
    fn refused_clock(&self) -> Option<Finding<'_>> {
        let error = self.workers().next().and_then(|_| self.core.registry().alarm.try_again())?;
        let failure = Watchdog::refusal(self.core, error.to_string());
        Some(Finding { is_ours_to_report: false, ..Finding::of(failure) })
    }

    pub(super) fn finding<'t>(
        &self,
        on: &'t View,
        frame: &Frame,
        cause: Cause,
        next: &str,
    ) -> Finding<'t> {
        let reporter = self.core.reporter();
        let failure = match &frame.activity {
            Activity::Task(task, _) => reporter.failure(task.clone().into(), cause),
            Activity::Callback(what, Some(task)) => {
                reporter.failure(task.clone().into(), cause).blaming(what)
            }
            Activity::Callback(what, None) => reporter.own_failure(what, cause),
            Activity::Poll(task) => reporter.failure(task.clone().into(), cause),
            Activity::Blocking(call) => reporter.own_failure(call.name(), cause),
            Activity::BetweenTasks => reporter.own_failure("a hook, destructor or logger", cause),
        };
        let failure = failure.followed_by(next.to_owned());
        let failure = failure.noting(|it| it.worker = Some(on.name.clone()));
        Finding { thread: Some(on), ..Finding::of(failure) }
    }
}

/// How long a task that is never too old has gone on after an operator's cancel.
fn ignored_cancel(frame: &Frame) -> Option<Duration> {
    frame.since_cancel().filter(|_| frame.task().is_some_and(TaskInfo::is_endless))
}

pub(super) fn id_of(kind: FailureKind, thread: &View, frame: &Frame) -> FindingId {
    (kind, thread.id(), [thread.frames[0].serial, frame.serial])
}
