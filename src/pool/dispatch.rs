//! The steps of a task that has been accepted: to the queue, through its attempts, and to its
//! handle.

use std::time::Duration;

use super::{
    ANY_TASK, Core, Hold, Reservation, Sample, Timer, flight, own_thread, scaling, timekeeping,
};
use crate::failure::{Cause, FailureKind, Span};
use crate::task::{
    Body, Claim, ClaimedTask, Discard, Finished, HandBack, Runner, Stop, Task, TaskRef,
};
use crate::time::on_clock_thread;
use crate::util::{ONE_STEP, Ordering, fence, fence_after_rmw, with_stack};

/// What std gives a thread.
const DEFAULT_STACK: usize = 2 << 20;

/// Lets in a task whose time has come. It was accepted earlier, so it queues even if the pool is
/// full.
pub(super) fn release_due(core: &Core, task: TaskRef) {
    if task.is_future() {
        core.futures.force(&task)
    } else {
        core.capacity.force().fill()
    }
    line_up(core, task.into()).unwrap_or_else(|it| too_late(core, it));
}

/// Puts a task that has a place behind its key, or in the queue. It comes back if the pool is
/// stopping.
pub(super) fn line_up(core: &Core, task: Task) -> Result<(), Task> {
    let task = match task.into_parts() {
        (_, Body::Cell(task, _)) => task,
        (site, closure) => return enqueue(core, Task::new(site, closure)),
    };
    let deadline = timekeeping::start_deadline(core, &task);
    let id = task.state().id();
    match core.keys.acquire(task) {
        Some(task) => enqueue(core, task.into())?,
        // A worker that waits for it may now have to run the key's holder. It registers before it
        // looks under the keys' lock, so that lock stands in for the fence.
        None => {
            core.workers.helpers.wake_if_any([id, ANY_TASK]);
            // The holder may be a future, for which the watchdog does not stay awake.
            core.registry().resume_if_paused();
        }
    }
    timekeeping::watch_start(core, deadline);
    Ok(())
}

/// Queues a task that has kept its place and has its key.
pub(super) fn requeue(core: &Core, task: TaskRef) {
    enqueue(core, task.into()).unwrap_or_else(|it| too_late(core, it));
}

fn enqueue(core: &Core, mut task: Task) -> Result<(), Task> {
    if task.is_future() {
        return flight::release(core, task.into_cell());
    }
    if task.meta().is_always_on() {
        own_thread::start(core, task.into_cell());
        return Ok(());
    }
    let id = task.cell().inspect(|task| task.state().make_ready()).map(|task| task.state().id());
    sample(core, &mut task);
    core.capacity.enqueue(&core.queue, task)?;
    scaling::grow_if_overfull(core);
    scaling::wake_if_needed(core);
    core.workers.helpers.wake_if_any(id.into_iter().chain([ANY_TASK]));
    Ok(())
}

fn too_late(core: &Core, task: Task) {
    let cause = Cause::new(FailureKind::Abandoned, "the pool was shut down as its time came");
    off_the_clock(core, move |core| _ = discard(core, task, &cause, None));
}

/// Notes the time on a task that is about to be queued, if it is one of those that are timed.
#[inline(always)]
pub(super) fn sample(core: &Core, task: &mut Task) {
    if let Body::Cell(_, queued_at) = &mut *task.body {
        *queued_at = core.sampler.pick(&core.queue, core.clock());
    }
}

/// Makes one attempt at a task. If that gives a cell its outcome, the caller must [`publish`] it.
#[inline(always)]
pub(super) fn run(core: &Core, task: Task, runner: &Runner) -> Option<Finished> {
    let (task, queued_at) = match task.into_parts() {
        (_, Body::Cell(task, queued_at)) => (task.claim(Claim::Ready)?, queued_at),
        (site, Body::Closure(closure)) => {
            closure.run(site, runner);
            return None;
        }
    };
    let times = queued_at.map(|queued_at| (queued_at, core.clock().now()));
    let finished = attempt(core, task, runner);
    if let Some((queued_at, began)) = times {
        let (wait, run) = (began.since(queued_at), core.clock().now().since(began));
        core.sampler.record(Sample { wait, run });
    }
    finished
}

/// Lets `code` run a task in the middle of another. Those can nest without limit, as when each
/// joins the one before, so each gets at least half of `stack_size`.
pub(super) fn inline(core: &Core, runner: &Runner, code: impl FnOnce()) {
    with_stack(core.settings.stack_size.unwrap_or(DEFAULT_STACK) / 2, || runner.inline(code));
}

/// Runs a queued task out of turn, on a worker that waits for it. Returns whether it was ready.
pub(crate) fn run_inline(core: &Core, task: &TaskRef, worker: &Runner) -> bool {
    let is_ready = task.state().is_ready() && !task.is_future();
    if is_ready && let Some(task) = task.clone().claim(Claim::Ready) {
        // Before the run: a retry would make the task's old entries look live again.
        note_tombstone(core, task.task());
        let has_span = task.task().meta().details().is_some_and(|details| !details.span.is_none());
        let run = || {
            let finished = attempt(core, task, worker);
            core.capacity.release(1);
            if let Some(finished) = finished {
                publish(core, finished);
            }
        };
        // It must not take the waiting task's span for its own.
        inline(core, worker, || if has_span { run() } else { Span::outside_all(run) });
    }
    is_ready
}

#[inline(always)]
pub(super) fn attempt(core: &Core, task: ClaimedTask, runner: &Runner) -> Option<Finished> {
    let has_details = task.task().meta().details().is_some();
    if has_details && let Err(cause) = begin_attempt(core, task.task()) {
        runner.skip();
        return Some(settle_unrun(core, task, &cause));
    }
    task.run(runner).map_or_else(|(task, delay)| retry(core, task, delay), Some)
}

/// An error says why the task must not start.
fn begin_attempt(core: &Core, task: &TaskRef) -> Result<(), Cause> {
    let stop = task.meta().inherited_stop();
    stop.map_or_else(|| timekeeping::begin_attempt(core, task), |stop| Err(stop.cause()))
}

#[inline(never)]
pub(super) fn retry(core: &Core, task: ClaimedTask, delay: Duration) -> Option<Finished> {
    let again = task.task().clone();
    timekeeping::clear_deadline(core, &again);
    if !again.state().is_retried() {
        core.retried.add(&again);
    }
    // A closure's attempt has given its place back. A future keeps its own.
    let place = (!again.is_future()).then(|| core.capacity.force());
    if again.is_future() {
        core.futures.unlist(&again);
    }
    if delay.is_zero() && core.env.interrupts.allows_retries() && !again.state().cancel_asked() {
        requeue(core, task.unclaim());
    } else if let Err((task, refusal)) = core.timers.retry(core.clock().now().plus(delay), task) {
        let cause = Cause::new(FailureKind::Abandoned, refusal.to_string());
        core.retried.remove(&again);
        return Some(settle_unrun(core, task, &cause));
    }
    place.into_iter().for_each(Reservation::fill);
    // A cancel may have come after the attempt was judged, and found the task still claimed.
    fence(Ordering::SeqCst);
    if again.state().cancel_asked() {
        cancel(core, &again);
    } else if again.state().is_cancelled_by_operator() {
        give_up(core, again, &Stop::Operator.cause());
    } else if let Some(stop) = again.meta().inherited_stop() {
        give_up(core, again, &stop.cause());
    }
    timekeeping::catch_up(core);
    None
}

/// Frees the deadline and the key of a task that has its outcome, and tells its handle.
#[inline]
pub(super) fn publish(core: &Core, finished: Finished) {
    if finished.task().is_future() {
        core.futures.leave(finished.task());
    }
    let Err(finished) = finished.publish_quietly() else { return };
    if finished.task().state().is_retried() {
        core.retried.remove(finished.task());
    }
    timekeeping::clear_deadline(core, finished.task());
    if let Some(next) = core.keys.release(finished.task()) {
        requeue(core, next);
    }
    let id = finished.task().state().id();
    finished.publish(&core.env.outcomes);
    // That has set `DONE`, in the read-modify-write that this completes.
    fence_after_rmw();
    core.workers.helpers.wake_if_any([id]);
}

/// Settles a task without running it. Returns false for a tombstone.
pub(super) fn discard(core: &Core, task: Task, cause: &Cause, hand_back: Option<HandBack>) -> bool {
    let discard = Discard { outcomes: &core.env.outcomes, cause, hand_back };
    task.discard(discard, |finished| publish(core, finished))
}

/// Settles tasks that were taken from where they were held back. Returns how many were closures
/// that were live, whose places are the caller's to give back.
pub(super) fn discard_held_back(core: &Core, tasks: Vec<TaskRef>, cause: &Cause) -> usize {
    let claimed = tasks.into_iter().filter_map(|task| task.claim(Claim::Any));
    let discard = |task: ClaimedTask| {
        let is_closure = !task.task().is_future();
        publish(core, settle_unrun(core, task, cause));
        usize::from(is_closure)
    };
    claimed.map(discard).sum()
}

/// Returns whether this call has kept the task from starting.
pub(crate) fn cancel(core: &Core, task: &TaskRef) -> bool {
    // Taken first: once the task is claimed, nothing else keeps the pool from ending without it.
    let _hold = Hold::new(core);
    let Some(claimed) = task.claim_to_cancel() else {
        core.env.interrupts.wake(task);
        return false;
    };
    // Dropping the closure may cancel another task, and so on.
    with_stack(ONE_STEP, || withdraw(core, claimed, &cancel_cause()));
    true
}

/// Settles a task for `cause`, unless it is running or has ended.
pub(crate) fn give_up(core: &Core, task: TaskRef, cause: &Cause) {
    let _hold = Hold::new(core);
    if let Some(task) = task.claim(Claim::Any) {
        withdraw(core, task, cause);
    }
}

pub(crate) fn cancel_cause() -> Cause {
    Cause::new(FailureKind::Cancelled, "it had not started")
}

/// Settles a task that was claimed while it waited, wherever that was.
#[inline]
pub(super) fn withdraw(core: &Core, task: ClaimedTask, cause: &Cause) {
    // The slot is set before the task can be claimed, so one that was never set needs no lock.
    let slot = &task.task().header().timer;
    let timer = slot.get().and_then(|_| core.timers.remove(slot));
    if !matches!(timer, Some(Timer::Delayed(_))) && !task.task().is_future() {
        core.capacity.release(1);
        note_tombstone(core, task.task());
    }
    publish(core, settle_unrun(core, task, cause));
}

pub(super) fn settle_unrun(core: &Core, task: ClaimedTask, cause: &Cause) -> Finished {
    task.discard(Discard { outcomes: &core.env.outcomes, cause, hand_back: None })
}

fn note_tombstone(core: &Core, task: &TaskRef) {
    drop(core.queue.open(task.meta().priority()).note_tombstone());
}

/// Takes a step that runs users' code, such as the destructor of a closure, now or else off the
/// clock thread. The pool does not go idle meanwhile.
pub(crate) fn off_the_clock(core: &Core, step: impl FnOnce(&Core) + Send + 'static) {
    if !on_clock_thread() {
        return step(core);
    }
    let hold = Hold::new(core.to_arc());
    core.offload.run(move || {
        step(&hold.0);
        drop(hold);
    });
}
