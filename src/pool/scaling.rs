//! Waking, starting and retiring workers, and carrying on when the system refuses a thread.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use super::{Core, Hold, Limits, Need, NewWorker, Refusal, dispatch, worker};
use crate::failure::{Cause, FailureKind};
use crate::registry::{Role, Status, View};
use crate::time::{Offload, Tick, on_clock_thread};
use crate::util::{Count, Defer, Error, ErrorKind, LOOM, Ordering, fence};

const OTHERS_CARRY_ON: &str = "queued tasks wait for those, and the pool tries again";

/// The caller has fenced since it queued a task, or since it stopped searching.
#[inline]
pub(super) fn wake_if_needed(core: &Core) {
    if core.workers.idle.needs_waking() {
        wake_one(core);
    }
}

#[cold]
fn wake_one(core: &Core) {
    if let Some(new) = core.workers.wake_one(&core.queue) {
        grow(core, new);
    }
}

/// With `queue_before_growing`, a task can be admitted for an extra worker that then retires.
#[inline]
pub(super) fn grow_if_overfull(core: &Core) {
    let is_overfull = core.workers.could_overflow(&core.queue) && resize(core);
    if is_overfull && let Some(new) = core.workers.enrol(Need::Overflow) {
        grow(core, new);
    }
}

/// Starts a worker that the pool can do without.
pub(super) fn grow(core: &Core, new: NewWorker) {
    let grow =
        |core: &Core| _ = launch(core, new).inspect_err(|error| undo_start(core, error, true));
    let calls_user = core.settings.thread_name.is_some() || core.settings.thread_spawner.is_some();
    if !(calls_user && on_clock_thread()) {
        return grow(core);
    }
    let core = core.to_arc();
    <Offload>::default().run(move || grow(&core));
}

/// Starts a worker for a caller who passes the error on.
pub(super) fn start(core: &Core, new: NewWorker) -> io::Result<()> {
    launch(core, new).inspect_err(|error| undo_start(core, error, false))
}

/// After an error, the worker is still counted as starting.
pub(super) fn launch(core: &Core, NewWorker(number): NewWorker) -> io::Result<()> {
    spawn(core, Role::Worker, number, |core, thread| match thread {
        Ok(status) => worker::run(core, status),
        Err(error) => undo_start(core, &error, true),
    })
}

/// Starts a thread with the pool's settings. `main` is as for [`Threads::spawn`](super::Threads).
pub(super) fn spawn(
    core: &Core,
    role: Role,
    number: u64,
    main: impl FnOnce(&Core, io::Result<Arc<Status>>) + Send + 'static,
) -> io::Result<()> {
    // It may be done before its thread is listed, and the pool must not end until that is.
    let _hold = Hold::new(core);
    let status = core.registry().add(role, format!("{}-{number}", core.name()).into());
    let (pool, own_status) = (core.to_arc(), Arc::clone(&status));
    let body = move |thread: io::Result<()>| main(&pool, thread.map(|()| own_status));
    // Its thread is listed for as long as users' code can run on it.
    let (registry, changed) = (core.reporter().registry.clone(), core.lifecycle.changed.clone());
    let last = Defer(move || {
        // A task that calls `exit` has its thread's thread-locals dropped, and is still to be
        // named.
        if LOOM || View::of(Arc::clone(&status)).tasks().next().is_none() {
            registry.remove(&status);
        }
        changed.wake_all();
    });
    core.threads.spawn(&core.settings, core.reporter(), number, Arc::new(last), Box::new(body))
}

/// Submitters have counted on the worker that never came, so its duties fall to this call.
fn undo_start(core: &Core, error: &io::Error, reports: bool) {
    let (_hold, stranded) = (Hold::new(core), core.workers.start_failed(&core.queue));
    resize(core);
    core.workers.helpers.wake_all();
    // With no worker left, the rejection of each task says why.
    if reports && stranded.is_none() {
        report_refusal(core, error, OTHERS_CARRY_ON);
    }
    let Some(stranded) = stranded else { return };
    // Those behind them go too. One by one, each would try for a thread inside the call before.
    let keys: HashSet<_> = stranded.iter().filter_map(|task| task.meta().options()?.key).collect();
    let waiting = core.keys.drain(&|key| keys.contains(&key));
    let cause = Refusal::no_thread(error).cause();
    dispatch::off_the_clock(core, move |core| {
        let discarded = stranded.into_iter().map(|it| dispatch::discard(core, it, &cause, None));
        let queued = discarded.filter(|&was_live| was_live).count();
        core.capacity.release(queued + dispatch::discard_held_back(core, waiting, &cause));
    });
}

pub(super) fn report_refusal(core: &Core, error: &io::Error, next: &str) {
    if let Some(workers) = core.workers.take_on_refusal_report() {
        let cause = Cause::new(FailureKind::ThreadRefused, error.to_string());
        let next = format!("with {}, {next}", Count(workers as u64, "worker"));
        core.reporter().report(core.reporter().own_failure("a worker", cause).followed_by(next));
    }
}

pub(crate) fn prestart(core: &Core) -> io::Result<usize> {
    if core.id.is_inherited() {
        return Err(io::Error::other(Refusal::Inherited.to_string()));
    }
    // A worker may retire while the next starts, so the most is fixed beforehand.
    let wanted =
        (0..core.workers.limits().core_threads).map_while(|_| core.workers.enrol(Need::Core));
    wanted.map(|new| start(core, new).map(|()| 1)).sum()
}

pub(crate) fn reconfigure(core: &Core, change: impl FnOnce(&mut Limits)) -> Result<(), Error> {
    if core.id.is_inherited() {
        return Err(Error::new(ErrorKind::Inherited, Refusal::Inherited));
    }
    core.workers.reconfigure(change)?;
    retire(core, core.clock().now());
    resize(core);
    // Pairs with the fence of a submitter that saw no spare worker.
    fence(Ordering::SeqCst);
    wake_if_needed(core);
    core.capacity.wake_waiters(usize::MAX);
    core.workers.helpers.wake_all();
    Ok(())
}

/// The clock thread's part. Returns when a worker is next due to retire.
pub(super) fn tend(core: &Core, now: Tick) -> Tick {
    // Both try again for a thread that was refused.
    wake_if_needed(core);
    grow_if_overfull(core);
    core.workers.retire(now)
}

/// Retires the workers that are due to, and has the clock thread come back for the next.
pub(super) fn retire(core: &Core, now: Tick) {
    let _tried_again_at_the_next_wake = core.timers.alarm.ring_by(core.workers.retire(now));
}

/// Follows a change in the limits or the number of workers. Returns whether the pool is overfull.
pub(super) fn resize(core: &Core) -> bool {
    core.capacity.resize(&core.queue, &core.workers.places)
}
