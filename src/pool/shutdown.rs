//! Waiting for a pool to go idle, and ending it.

use std::cell::OnceCell;
use std::mem;
use std::ops::Deref;
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::closer::Closer;
use super::{Core, Ending, Lifecycle, ShutdownReport, dispatch, flight, timekeeping};
use crate::failure::{Cause, FailureKind, TaskInfo};
use crate::registry::{Activity, Need, Role, Until, View};
use crate::task::{TaskRef, free_spare_cells};
use crate::time::{Offload, Timekeeper};
use crate::util::Deadline;

/// How long `close` gives running tasks to notice that they are asked to stop.
const WIND_DOWN: Duration = Duration::from_millis(100);
/// How long `close` gives the stores of shared jobs, however short the grace was. A run that is not
/// on record when the process exits is taken for lost.
const LAST_RECORDS: Duration = Duration::from_secs(5);
/// How long `close` gives the handler, however short the grace was.
const LAST_REPORTS: Duration = Duration::from_secs(1);

const LAST_HOOK: &str = "the `on_terminated` hook";

/// How long running tasks may submit during a shutdown with no grace and no `stall_after`.
const PATIENCE: Duration = Duration::from_secs(60);

/// Keeps the pool from counting as idle or terminated. A thread other than a worker takes one
/// before it moves or settles a task, since meanwhile that task is in none of the pool's parts.
pub(crate) struct Hold<C: Deref<Target = Core>>(pub(super) C);

impl<C: Deref<Target = Core>> Hold<C> {
    pub(crate) fn new(core: C) -> Self {
        core.lifecycle.hold();
        Self(core)
    }
}

impl<C: Deref<Target = Core>> Drop for Hold<C> {
    fn drop(&mut self) {
        self.0.lifecycle.release();
        review(&self.0);
    }
}

/// What a scope is to a graceful shutdown, which takes its tasks unless it is late.
pub(crate) enum OpenScope<'a> {
    /// The task that opened it keeps the pool from terminating.
    InTask,
    /// It keeps the pool from terminating, but not from being idle, until this is dropped.
    Outside(&'a Core),
    Late,
}

impl<'a> OpenScope<'a> {
    pub(crate) fn new(core: &'a Core) -> Self {
        if runs_task(core) {
            Self::InTask
        } else if !core.id.is_inherited() && core.lifecycle.open_scope() {
            Self::Outside(core)
        } else {
            Self::Late
        }
    }
}

impl Drop for OpenScope<'_> {
    fn drop(&mut self) {
        if let Self::Outside(core) = self
            && !core.id.is_inherited()
        {
            // The stage changes under the same lock, so this review or the shutdown's sees both.
            core.lifecycle.close_scopes(1);
            review(core);
        }
    }
}

/// Follows any change that may have left the pool idle or finished.
#[inline]
pub(super) fn review(core: &Core) {
    if core.lifecycle.is_watched() || core.lifecycle.is_ending() {
        review_now(core);
    }
}

#[cold]
fn review_now(core: &Core) {
    if is_drained(core) {
        // A job's last run may be on its way in. After this it has either arrived or will be
        // abandoned.
        core.capacity.seal();
        if is_drained(core) && core.lifecycle.take_on_termination() {
            let core = core.to_arc();
            return <Offload>::default().run(move || terminate(&core));
        }
    }
    note_change(core);
}

/// Whether `also` holds, and no task is queued or being moved. Asked while every worker is parked.
fn is_quiet(core: &Core, also: impl FnOnce() -> bool) -> bool {
    // A hold covers a task's way into a part and its way out, so holds are read on both sides of
    // each.
    let is_free = || !core.lifecycle.is_held();
    is_free() && also() && is_free() && core.queue.is_empty() && is_free()
}

/// Whether a shutdown has nothing left to wait for. No worker parks during one.
fn is_drained(core: &Core) -> bool {
    core.lifecycle.is_ending()
        && !core.lifecycle.awaits_scope()
        && core.workers.are_idle(|| is_quiet(core, || !has_background_work(core)))
}

/// Whether there is work that a shutdown waits for, and `wait_idle` need not.
fn has_background_work(core: &Core) -> bool {
    core.timers.tasks() > 0 || core.own_threads.any() || core.futures.counts().0 > 0
}

/// Counts this look too. A pool that is drained has yet to terminate, so it is not idle.
fn times_idle(core: &Core) -> u64 {
    let may_rest = || {
        let (futures, always_on) = core.futures.counts();
        let has_more = || has_background_work(core) || core.lifecycle.awaits_scope();
        futures == always_on && (!core.lifecycle.is_ending() || has_more())
    };
    core.workers.times_idle(|| is_quiet(core, may_rest))
}

fn note_change(core: &Core) {
    times_idle(core);
    core.lifecycle.changed.wake_all();
}

fn terminate(core: &Core) {
    let hooks = mem::take(&mut *core.settings.on_terminated.lock());
    hooks.into_iter().for_each(|hook| _ = core.reporter().call(LAST_HOOK, hook));
    core.reporter().flush();
    if core.lifecycle.terminate() {
        release_threads(core);
    }
    note_change(core);
}

/// Whether the pool can neither go idle nor end before this thread goes on.
fn is_in_task(core: &Core) -> bool {
    let role = core.registry().role_here();
    matches!(role, Some(Role::Worker | Role::AlwaysOn | Role::Guest)) || runs_task(core)
}

/// Waits for the pool to end or, from inside it, for its other workers to.
fn watch(core: &Core, by: Deadline, done: impl Fn() -> bool) -> bool {
    watch_until(core, by, || Until::Terminated, done)
}

fn watch_until(
    core: &Core,
    by: Deadline,
    until: impl Fn() -> Until,
    done: impl Fn() -> bool,
) -> bool {
    let needs = || Need::Pool(core.id, if is_in_task(core) { Until::OthersIdle } else { until() });
    core.lifecycle.watch(core.registry().role_here() == Some(Role::Worker), by, needs, done)
}

/// Whether a wait for the pool is sure to last while `thread` sleeps. The view is the pool's own,
/// if it has one.
pub(crate) fn holds_up(core: &Core, until: Until, thread: ThreadId, view: Option<&View>) -> bool {
    let shows = |test: fn(&View) -> bool| view.is_some_and(test);
    // A worker that has left counts until its last hook has run, and a submitter's task has a hold.
    let is_at_work = shows(|view| {
        view.frames.iter().any(|frame| match frame.activity {
            Activity::Task(..) | Activity::BetweenTasks => true,
            Activity::Callback(what, _) => what == LAST_HOOK,
            Activity::Poll(_) | Activity::Blocking(_) => false,
        })
    });
    match until {
        Until::Idle(times) => {
            is_at_work
                && shows(|view| view.role != Role::AlwaysOn)
                && core.workers.times_idle(|| false) <= times
        }
        Until::OthersIdle => shows(|view| view.role == Role::Worker && !view.has_left),
        Until::Terminated => {
            !core.lifecycle.is_terminated()
                && (is_at_work || core.lifecycle.awaits_scope_on(thread))
        }
        Until::Delivered(last) => {
            shows(|view| view.role == Role::Handler) && !core.reporter().backlog.has_handled(last)
        }
    }
}

/// Returns whether the pool was idle in time.
pub(crate) fn wait_idle(core: &Core, by: Deadline) -> bool {
    if core.id.is_inherited() {
        return true;
    }
    let (is_in_task, lifecycle) = (is_in_task(core), &core.lifecycle);
    // Taken at the first look, by when this thread counts as a watcher.
    let before = OnceCell::new();
    let before = || *before.get_or_init(|| core.workers.times_idle(|| false));
    // A destructor or the like may be running under this thread's own hold.
    let may_hold = core.registry().is_inside(|activity| matches!(activity, Activity::Callback(..)));
    let is_free = || may_hold || !lifecycle.is_moving_tasks();
    let are_idle = || core.workers.are_idle_but_for(lifecycle.watching_workers(), &core.queue);
    let until = || Until::Idle(before());
    let was_idle = watch_until(core, by, until, || match is_in_task {
        true => is_free() && are_idle() && is_free(),
        false => before() < times_idle(core),
    });
    if was_idle {
        core.reporter().wait_until_delivered(by);
    }
    was_idle
}

pub(crate) fn await_termination(core: &Core, timeout: Duration) -> bool {
    if core.id.is_inherited() {
        return true;
    }
    let is_awaited = is_in_task(core) || core.lifecycle.awaits_scope_on(thread::current().id());
    let by = Deadline::after(if is_awaited { Duration::ZERO } else { timeout });
    let terminated = watch(core, by, || core.lifecycle.is_terminated());
    if terminated {
        core.reporter().wait_until_delivered(by);
    }
    terminated
}

/// Moves the pool on to `ShuttingDown` or `Stopping`.
pub(crate) fn shut_down(core: &Core, stage: Lifecycle, ending: Ending) {
    if core.id.is_inherited() {
        return;
    }
    let _hold = Hold::new(core);
    let for_jobs = if core.settings.jobs_end_quietly { Ending::Asked } else { ending };
    let jobs = Vec::from_iter(core.extensions.iter().flat_map(|it| it.shut_down(core, for_jobs)));
    core.lifecycle.amend_report(|report| report.stopped_jobs.extend(jobs));
    advance(core, stage, ending);
}

/// All of [`shut_down`] but stopping the jobs.
fn advance(core: &Core, stage: Lifecycle, ending: Ending) {
    let (_hold, stops) = (Hold::new(core), stage == Lifecycle::Stopping);
    core.env.outcomes.list_abandoned_from_now();
    timekeeping::fire_timers(core, core.clock().now());
    let keeps_timers = core.settings.finish_timers && !stops;
    if !keeps_timers {
        core.env.interrupts.end_retries();
    }
    let scheduled = core.timers.close(keeps_timers, ending != Ending::Dropped);

    // With no grace, a task that renews itself must not keep the pool from ending.
    let patience = Some(core.registry().stall_after).filter(|&it| it < Duration::MAX);
    stay_open_to_tasks(core, patience.unwrap_or(PATIENCE), false);
    core.queue.normal().close();
    core.lifecycle.advance(stage, core.clock().now());
    let (mut queued, mut keyed) = (Vec::new(), Vec::new());
    if stops {
        keyed = core.keys.drain(&|_| true);
        core.capacity.seal();
        queued = core.queue.drain();
        // After the drain, or tasks that obey would make way for queued ones.
        core.env.interrupts.stop_all();
        flight::stop_all(core);
    }
    core.workers.close();
    core.capacity.wake_waiters(usize::MAX);
    core.futures.wake_waiters(usize::MAX);
    if core.futures.counts().0 > 0 {
        // The watchdog rests beside futures, for ever if they are meant to last.
        core.registry().resume_if_paused();
    }

    let cause = |when| Cause::new(FailureKind::Abandoned, format!("{} {when}", ending.reason()));
    let waiting = &cause("while it was queued");
    queued.into_iter().for_each(|task| _ = dispatch::discard(core, task, waiting, None));
    dispatch::discard_held_back(core, keyed, waiting);
    dispatch::discard_held_back(core, scheduled, &cause("before its time came"));
    if ending == Ending::Dropped {
        // Their runtime may be waiting for this very thread.
        flight::abandon(core, ending, |_| true);
    }
}

fn open_to_tasks(core: &Core) -> Option<Deadline> {
    core.lifecycle.open_to_tasks(core.clock().now())
}

/// Whether a graceful shutdown has begun, and still has time.
pub(crate) fn is_in_grace(core: &Core) -> bool {
    core.lifecycle.stage() == Lifecycle::ShuttingDown && open_to_tasks(core).is_some()
}

fn stay_open_to_tasks(core: &Core, span: Duration, overrides: bool) {
    let until = (core.clock().now().plus(span), Deadline::after(span));
    core.lifecycle.stay_open_to_tasks(until, overrides);
}

/// Whether the pool takes a task from this thread. A graceful shutdown finishes accepted work with
/// its parts, so it takes what open scopes and running tasks submit.
pub(super) fn accepts(core: &Core, is_scoped: bool) -> bool {
    match core.lifecycle.stage() {
        Lifecycle::Running => true,
        Lifecycle::ShuttingDown => is_scoped || (runs_task(core) && open_to_tasks(core).is_some()),
        _ => false,
    }
}

/// Follows a shutdown's refusal of `task`. If that was a part of accepted work, it is left undone.
pub(super) fn note_refusal(core: &Core, task: TaskInfo, is_scoped: bool) {
    if is_scoped || runs_task(core) {
        core.lifecycle.amend_report(|report| report.note_rejected(task));
    }
}

fn runs_task(core: &Core) -> bool {
    core.registry().is_inside(|activity| matches!(activity, Activity::Task(..) | Activity::Poll(_)))
}

/// A thread that ends the pool cannot wait for its own scopes.
fn forgo_own_scopes(core: &Core) {
    core.lifecycle.close_scopes(usize::MAX);
}

/// The `views` of other threads. Those of the pool's own that close it overlook one another, or
/// each would wait for the rest.
fn others(core: &Core, mut views: Vec<View>) -> Vec<View> {
    let closes = |view: &View| core.lifecycle.is_inner_closer(&view.name);
    let here = views.extract_if(.., |view| core.registry().is_here(view)).last();
    if here.as_ref().is_some_and(closes) {
        views.retain(|view| !closes(view));
    }
    views
}

fn is_alone(core: &Core) -> bool {
    others(core, core.registry().views()).iter().all(|it| !it.role.is_for_tasks())
}

/// What the shutdown has left undone since the last report that had not waited. With `has_waited`,
/// a worker that is still there counts as stuck.
pub(crate) fn take_report(core: &Core, has_waited: bool) -> ShutdownReport {
    if core.id.is_inherited() {
        return ShutdownReport::default();
    }
    let (stats, views) = core.observe();
    let futures = core.futures.all();
    // Read last, so that a task which is cut short meanwhile is in one list at least.
    let mut report = core.lifecycle.amend_report(|undone| {
        undone.abandoned.extend(core.env.outcomes.take_abandoned());
        let stuck_between_tasks = mem::take(&mut undone.stuck_between_tasks);
        // Were a `close` to take the lists, another would call the shutdown clean.
        let lists = if has_waited { undone.clone() } else { mem::take(undone) };
        ShutdownReport { stats, stuck_between_tasks, ..lists }
    });
    // To stop is the proper end of an always-on run, once it has had the time.
    let counts = |view: &&View| has_waited || view.role != Role::AlwaysOn;
    for view in others(core, views).iter().filter(counts) {
        let is_between_tasks = view.role.is_for_tasks() && view.tasks().next().is_none();
        report.stuck_between_tasks += usize::from(has_waited && is_between_tasks);
        report.running.extend(view.tasks().cloned());
    }
    report.running.extend(
        futures.iter().filter(|it| has_waited || !it.meta().is_always_on()).map(TaskRef::info),
    );
    // Then another thread holds the pool up, as in the destructor of a task that it cancels.
    let is_held_up = has_waited && !core.lifecycle.is_terminated() && !is_in_task(core);
    let is_held_up = is_held_up && unrecorded(core).is_empty();
    report.stuck_between_tasks +=
        usize::from(is_held_up && report.running.len() + report.stuck_between_tasks == 0);
    report
}

/// Finishes the queue and joins the threads.
pub(crate) fn finish(core: &Core) {
    forgo_own_scopes(core);
    shut_down(core, Lifecycle::ShuttingDown, Ending::Dropped);
    // A future that is being settled cannot be abandoned, and the pool waits for it.
    let may_wait = core.registry().role_here().is_none() && !runs_task(core);
    if may_wait {
        // A scope on another thread may be waiting for this one, so it has only as long as tasks
        // do.
        if let Some(by) = open_to_tasks(core).filter(|_| core.lifecycle.awaits_scope()) {
            watch(core, by, || core.lifecycle.is_terminated() || open_to_tasks(core).is_none());
        }
        core.lifecycle.forgo_scopes();
        review(core);
        watch(core, Deadline::Never, || core.lifecycle.is_terminated());
        core.threads.join_all();
    }
    disown(core, may_wait.then_some(Deadline::Never));
}

/// Shuts down gracefully, and leaves the pool to end by itself.
pub(crate) fn detach(core: &Core) {
    if core.id.is_inherited() {
        return;
    }
    core.lifecycle.detach();
    shut_down(core, Lifecycle::ShuttingDown, Ending::Asked);
    disown(core, None);
}

/// Shuts down gracefully, and returns the closers that users' code has blocked on the way.
pub(crate) fn begin_to_close(core: &Core, ending: Ending) -> Vec<Closer> {
    if core.id.is_inherited() {
        return Vec::new();
    }
    core.lifecycle.let_go();
    forgo_own_scopes(core);
    let stage = Lifecycle::ShuttingDown;
    let mut closers = Vec::from_iter(Closer::run(core, move |core| shut_down(core, stage, ending)));
    // Then the destructor of a job has blocked.
    if core.lifecycle.stage() < stage {
        closers.extend(Closer::run(core, move |core| advance(core, stage, ending)));
    }
    closers
}

/// Finishes what it can within `grace`, stops the rest, and leaves behind what will not stop.
pub(crate) fn close(core: &Core, grace: Duration, ending: Ending) -> ShutdownReport {
    if core.id.is_inherited() {
        return ShutdownReport::default();
    }
    let (grace_ends, on_the_pools_clock) = (Deadline::after(grace), core.clock().now().plus(grace));

    let own_futures = usize::from(core.registry().is_inside(|it| matches!(it, Activity::Poll(_))));
    let is_last = || is_in_task(core) && core.futures.counts().0 <= own_futures;
    let has_ended = || (core.lifecycle.is_terminated() || is_last()) && is_alone(core);
    if core.registry().role_here().is_some_and(Role::is_for_tasks) {
        core.lifecycle.add_inner_closer(core.registry().enter().name());
    }
    stay_open_to_tasks(core, grace, true);
    let mut blocked = begin_to_close(core, ending);
    watch(core, grace_ends, || has_ended() || core.clock().now() >= on_the_pools_clock);

    if !core.lifecycle.is_terminated() {
        blocked.extend(Closer::run(core, move |core| advance(core, Lifecycle::Stopping, ending)));
    }
    let wind_down_ends = Deadline::after(WIND_DOWN);
    let blocked = blocked.into_iter().filter_map(Closer::wait).count();
    watch(core, wind_down_ends, has_ended);
    if core.futures.counts().0 > 0 {
        flight::abandon(core, ending, |_| true);
        watch(core, Deadline::after(WIND_DOWN), has_ended);
    }
    if !unrecorded(core).is_empty() {
        watch(core, Deadline::after(LAST_RECORDS), || unrecorded(core).is_empty());
        watch(core, Deadline::after(WIND_DOWN), has_ended);
    }
    core.lifecycle.amend_report(|report| report.stuck_between_tasks += blocked);
    let mut report = take_report(core, true);
    if core.registry().role_here().is_none() && has_ended() {
        match core.settings.thread_spawner {
            None => core.threads.join_all(),
            // It may have wrapped code round the workers, which can block where nothing else sees
            // it. If there is no thread to wait with, they are detached.
            Some(_) => {
                let by = grace_ends.max(Deadline::after(LAST_REPORTS));
                let joiner = Closer::start(core, |core| core.threads.join_all());
                let is_late = joiner.and_then(|joiner| joiner.wait_until(by)).is_some();
                report.stuck_between_tasks += usize::from(is_late);
            }
        }
    }
    report_left_behind(core, &report, grace);
    let may_wait = core.registry().role_here().is_none();
    disown(core, may_wait.then(|| grace_ends.max(Deadline::after(LAST_REPORTS))));
    report
}

fn report_left_behind(core: &Core, report: &ShutdownReport, grace: Duration) {
    let reporter = core.reporter();
    let why = format!("it did not end within the {grace:?} that closing the pool allowed");
    let cause = || Cause::new(FailureKind::Stalled, why.clone());
    let tasks = report.running.iter().map(|task| reporter.failure(task.clone().into(), cause()));
    let worker = |_| reporter.own_failure("a hook, destructor, waker or logger", cause());
    for failure in tasks.chain((0..report.stuck_between_tasks).map(worker)) {
        reporter.report(failure.followed_by("its thread is detached, and runs on"));
    }
    for job in unrecorded(core) {
        let why = "its last run was not on record when closing the pool gave up";
        let failure = reporter.failure(job.into(), Cause::new(FailureKind::StoreFailed, why));
        reporter
            .report(failure.followed_by("if the process exits now, that run is taken for lost"));
    }
}

fn unrecorded(core: &Core) -> Vec<TaskInfo> {
    core.extensions.iter().flat_map(|it| it.unrecorded()).collect()
}

/// The `Pool` is done with. Its clock and handler threads end now or, if this thread may not wait
/// for the reports, with the last worker.
fn disown(core: &Core, reports_by: Option<Deadline>) {
    if let Some(reports_by) = reports_by {
        core.reporter().flush();
        core.reporter().finish(reports_by);
        core.timers.alarm.stop();
        // Detached tasks and spawners can still give it something to do.
        let _reported_at_exit_instead = core.timers.alarm.ring_by(core.keep_time());
    }
    free_spare_cells();
    if core.lifecycle.disown(core.to_arc()) {
        release_threads(core);
    }
}

fn release_threads(core: &Core) {
    core.reporter().backlog.close();
    core.timers.alarm.release();
    // The last round, which a clock thread makes as it is released.
    if core.clock().is_manual() {
        core.keep_time();
    }
}
