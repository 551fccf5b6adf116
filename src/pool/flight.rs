//! The steps of a future that differ from those of a closure. It is listed where a closure is
//! queued, and its driver takes the part of the worker.

use std::collections::HashSet;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use super::{Core, Ending, FuturePlace, Hold, Lifecycle, Refusal, dispatch, shutdown, timekeeping};
use crate::failure::{Cause, FailureKind};
use crate::task::{Claim, ClaimedTask, Finished, Options, Stop, Task, TaskRef, with_task};
use crate::util::Defer;

/// Takes in a future, with the `place` that it may have reserved.
#[inline]
pub(super) fn accept(
    core: &Core,
    task: Task,
    place: Option<FuturePlace<'_>>,
) -> Result<(), (Task, Refusal)> {
    let mut task = task.into_cell();
    let needs_more = |options: &Options| options.key.is_some() || options.start_within.is_some();
    if place.is_none() && !task.meta().options().is_some_and(needs_more) {
        // A shutdown changes the stage and then looks at the list, so it sees this or this sees it.
        let is_open = || core.lifecycle.stage() == Lifecycle::Running;
        let Err(refused) = core.futures.enter(task, is_open) else {
            watch(core);
            return Ok(());
        };
        task = refused;
    }
    let _hold = Hold::new(core);
    if !shutdown::accepts(core, false) || core.futures.is_closed() {
        return Err((task.into(), Refusal::ShutDown));
    }
    let Some(place) = place.or_else(|| core.futures.reserve(false)) else {
        return Err((task.into(), Refusal::TooManyFutures(core.futures.capacity)));
    };
    place.fill(&task);
    task.state().hold_back();
    dispatch::line_up(core, task.into()).map_err(|task| (task, Refusal::ShutDown))
}

/// Waits for a place without blocking the thread. Returns `None` if the pool has shut down.
pub(crate) async fn reserve(core: &Core) -> Option<FuturePlace<'_>> {
    if core.id.is_inherited() {
        return None;
    }
    let futures = &core.futures;
    if let place @ Some(_) = futures.reserve(false) {
        return place;
    }
    let is_own = |task: &TaskRef| task.is_future() && task.header().pool == core.id;
    let is_greedy = with_task(is_own) == Some(true);
    futures.count_greedy(is_greedy.into());
    // A wake-up that came after its last look belongs to the next in line.
    let _leave = Defer(|| {
        futures.count_greedy(-isize::from(is_greedy));
        futures.offer_room();
    });
    let mut waiter = futures.waiters.waiter(0);
    poll_fn(|context| {
        waiter.register(context.waker());
        core.registry().resume_if_paused();
        match shutdown::accepts(core, false) {
            true => futures.reserve(is_greedy).map_or(Poll::Pending, |it| Poll::Ready(Some(it))),
            false => Poll::Ready(None),
        }
    })
    .await
}

/// Lets the driver begin an attempt. The task comes back if the pool takes no more futures.
pub(super) fn release(core: &Core, task: TaskRef) -> Result<(), Task> {
    let listed = core.futures.list(task.clone());
    task.state().make_ready();
    listed?;
    task.wake_driver();
    watch(core);
    Ok(())
}

/// Has the watchdog note the age of a future that has just been listed.
#[inline]
fn watch(core: &Core) {
    if core.clock().is_manual() {
        core.futures.sample(core.clock().now());
    }
    core.registry().resume_if_paused();
}

/// What the driver finds when it asks for an attempt.
pub(crate) enum Clearance {
    Go,
    /// It waits for its key or its next attempt.
    Wait,
    /// Someone else has given it its outcome.
    Settled,
}

/// Begins an attempt if the task may have one. Until that ends, the claim is left in the cell.
#[inline]
pub(crate) fn begin(core: &Core, task: &TaskRef) -> Clearance {
    if !task.state().claim_in_place() {
        return if task.state().is_claimed() { Clearance::Settled } else { Clearance::Wait };
    }
    let Err(cause) = timekeeping::begin_attempt(core, task) else { return Clearance::Go };
    let _hold = Hold::new(core);
    task.take_claim().into_iter().for_each(|task| dispatch::withdraw(core, task, &cause));
    Clearance::Settled
}

/// Has `conclude` end an attempt, and returns whether the task is to have another. Returns `None`,
/// without the call, if the task has been settled meanwhile.
#[inline]
pub(crate) fn end(
    core: &Core,
    task: &TaskRef,
    conclude: impl FnOnce(ClaimedTask) -> Result<Finished, (ClaimedTask, Duration)>,
) -> Option<bool> {
    let Some(claimed) = task.take_claim() else {
        // The attempt may have set it just after that.
        timekeeping::clear_deadline(core, task);
        return None;
    };
    let concluded = conclude(claimed);
    let _hold = Hold::new(core);
    let finished = concluded.map_or_else(|(it, delay)| dispatch::retry(core, it, delay), Some);
    Some(finished.map(|finished| dispatch::publish(core, finished)).is_none())
}

/// Why a future was dropped that had been asked to `stop`.
pub(crate) fn cause_of_drop(stop: Stop) -> Cause {
    match stop {
        Stop::Operator | Stop::Shutdown => stop.cause(),
        // The end of the attempt turns this into a time-out if it was one.
        _ => Cause::new(FailureKind::Cancelled, "its future was dropped"),
    }
}

/// Lets the pool end without the running future, if that is its own. It is about to wait for that.
pub(crate) fn spare_the_closer(core: &Core) {
    with_task(|task| {
        let polls =
            task.polls().filter(|_| task.header().pool == core.id && !core.id.is_inherited())?;
        let _hold = Hold::new(core);
        polls.note_closing_pool();
        core.futures.unlist(task);
        Some(())
    });
}

/// Takes no more futures, and has the drivers look whether theirs must stop.
pub(super) fn stop_all(core: &Core) {
    core.futures.close();
    core.futures.all().iter().for_each(TaskRef::wake_driver);
}

/// Settles the listed futures that are `chosen`, and all that wait for a key, without the help of
/// their runtime, which may never run again. Each driver drops its future when it is next polled.
pub(crate) fn abandon(core: &Core, ending: Ending, chosen: fn(&TaskRef) -> bool) {
    if core.id.is_inherited() {
        return;
    }
    let _hold = Hold::new(core);
    core.futures.close();
    let abandoned = Cause::new(
        FailureKind::Abandoned,
        format!("{} before its future had ended", ending.reason()),
    );
    // Or each would get its key only to be refused, inside the call that settles the one before.
    let behind_keys = core.keys.drain_futures();
    let listed = Vec::from_iter(core.futures.all().into_iter().filter(chosen));
    // One that has begun may be in a poll, or hold what its key guards, until it is dropped.
    let begun = listed.iter().filter(|task| task.state().is_claimed_in_place());
    let held: HashSet<_> = begun.filter_map(|task| task.meta().options()?.key).collect();
    let closures = core.keys.drain(&|key| held.contains(&key));
    let why = format!("{} while a future had its key", ending.reason());
    let cause = Cause::new(FailureKind::Abandoned, why);
    core.capacity.release(dispatch::discard_held_back(core, closures, &cause));
    for task in listed.into_iter().chain(behind_keys) {
        let Some(claimed) = task.clone().claim(Claim::Any).or_else(|| task.take_claim()) else {
            continue;
        };
        let cancelled = task.state().cancel_asked().then(|| cause_of_drop(Stop::Cancel));
        dispatch::withdraw(core, claimed, cancelled.as_ref().unwrap_or(&abandoned));
    }
    core.traces.note_settled();
}
