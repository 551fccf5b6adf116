//! Getting a place in a pool, and what a submitter does at a full one.

use std::future::poll_fn;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::{
    Core, Hold, Limits, Need, Refusal, Reservation, WhenFull, dispatch, scaling, shutdown,
};
use crate::failure::{Cause, Failure, FailureKind};
use crate::registry::{self, Activity, Blocked, BlockingCall, Role, Wait};
use crate::task::Priority;
use crate::util::{Deadline, Waiter, thread};

type Reserved<'a> = Result<Reservation<'a>, Refusal>;

pub(super) fn reserve(
    core: &Core,
    policy: WhenFull,
    priority: Priority,
    is_scoped: bool,
) -> Reserved<'_> {
    // Starting the first worker beforehand lets a task be refused while the caller still has it.
    if core.workers.idle.has_no_worker()
        && let Some(first) = core.workers.enrol(Need::First)
    {
        scaling::start(core, first).map_err(|error| Refusal::no_thread(&error))?;
    }
    let reserved = try_reserve(core, is_scoped).or_else(|| match policy {
        WhenFull::Block => wait_for_room(core, Duration::MAX, is_scoped),
        WhenFull::BlockFor(timeout) => wait_for_room(core, timeout, is_scoped),
        WhenFull::EvictOldest => evict(core, priority, is_scoped),
        WhenFull::Reject | WhenFull::CallerRuns => None,
    });
    reserved.unwrap_or_else(|| {
        let waited = if let WhenFull::BlockFor(timeout) = policy { Some(timeout) } else { None };
        let Limits { queue_capacity, max_threads, .. } = core.workers.limits();
        Err(Refusal::Full { queue_capacity, max_threads, waited })
    })
}

/// Waits for room without blocking the thread. Returns `None` if the pool has shut down.
pub(crate) async fn reserve_async(core: &Core, is_scoped: bool) -> Option<Reservation<'_>> {
    if core.id.is_inherited() {
        return None;
    }
    let mut in_line = InLine::new(core, is_scoped);
    poll_fn(|context| {
        let reserved = in_line.poll(None).or_else(|| in_line.poll(Some(context.waker())));
        reserved.map_or(Poll::Pending, |reserved| Poll::Ready(reserved.ok()))
    })
    .await
}

/// Here and below, `None` means that the pool is full.
fn try_reserve(core: &Core, is_scoped: bool) -> Option<Reserved<'_>> {
    let mut may_grow = true;
    while shutdown::accepts(core, is_scoped) {
        if let Some(reservation) = core.capacity.reserve(&core.queue, &core.workers.places) {
            return Some(Ok(reservation));
        }
        scaling::grow(core, may_grow.then(|| core.workers.enrol(Need::Overflow))??);
        may_grow = !core.workers.census().threads_refused;
    }
    Some(Err(Refusal::ShutDown))
}

fn wait_for_room(core: &Core, timeout: Duration, is_scoped: bool) -> Option<Reserved<'_>> {
    // A pool's own thread would be waiting for itself, unless it holds neither worker nor place.
    if core.registry().role_here().is_some_and(|role| role != Role::AlwaysOn) {
        return Some(Ok(overfill(core)));
    }
    let mut in_line = InLine::new(core, is_scoped);
    core.registry().block(BlockingCall::FullQueue, || {
        registry::block_on(&mut in_line, Deadline::after(timeout), None, InLine::poll)
    })
}

fn evict(core: &Core, priority: Priority, is_scoped: bool) -> Option<Reserved<'_>> {
    // What an eviction sets off, such as a destructor or a report, must not evict in turn.
    if core.registry().is_inside(|activity| matches!(activity, Activity::Callback(..))) {
        return Some(Ok(overfill(core)));
    }
    // With no queue, a task that seems to wait has been handed to a worker.
    let (_hold, has_queue) = (Hold::new(core), core.workers.limits().queue_capacity > 0);
    loop {
        let can_evict = has_queue && core.queue.can_evict(priority);
        if let reserved @ Some(_) = try_reserve(core, is_scoped) {
            return reserved;
        }
        can_evict.then_some(())?;
        let why = "the queue was full, and a newer task took its place";
        let cause = &Cause::new(FailureKind::Evicted, why);
        match core.queue.evict(priority).map(|task| dispatch::discard(core, task, cause, None)) {
            Some(true) => return Some(Ok(core.capacity.inherit())),
            Some(false) => {}
            // The oldest task is still being written.
            None => thread::yield_now(),
        }
    }
}

/// Takes a place beyond the pool's bound, and reports that once it has gone far.
fn overfill(core: &Core) -> Reservation<'_> {
    let place = core.capacity.force();
    if let Some(excess) = core.capacity.take_on_excess_report(&core.queue) {
        core.reporter().report(excess_failure(core, excess));
    }
    place
}

/// Says so if the pool's own threads have taken its queue far beyond its capacity.
pub(crate) fn overfull(core: &Core) -> Option<Failure> {
    core.capacity
        .great_excess(&core.queue, &core.workers.places)
        .map(|excess| excess_failure(core, excess))
}

fn excess_failure(core: &Core, excess: u64) -> Failure {
    let why = format!(
        "it holds {excess} tasks beyond its queue_capacity of {}",
        core.workers.limits().queue_capacity
    );
    let next = "they stay queued, since the pool's own threads cannot wait for room in it";
    let cause = Cause::new(FailureKind::QueueOverfull, why);
    core.reporter().own_failure("the queue", cause).followed_by(next)
}

/// A thread or a future in line for room.
struct InLine<'a> {
    core: &'a Core,
    waiter: Waiter<'a>,
    is_scoped: bool,
}

impl<'a> InLine<'a> {
    fn new(core: &'a Core, is_scoped: bool) -> Self {
        Self { core, waiter: core.capacity.waiters.waiter(0), is_scoped }
    }

    /// Has `waker` woken when the pool may no longer be full.
    fn poll(&mut self, waker: Option<&Waker>) -> Option<Reserved<'a>> {
        waker.inspect(|waker| self.waiter.register(waker));
        try_reserve(self.core, self.is_scoped)
    }
}

impl Wait for InLine<'_> {
    fn needs(&self, visit: &mut dyn FnMut(registry::Need) -> ControlFlow<()>) {
        _ = visit(registry::Need::Room(self.core.id));
    }

    fn shown(&self) -> Option<Blocked> {
        Some(Blocked::Submitting(Arc::clone(&self.core.reporter().name)))
    }
}

impl Drop for InLine<'_> {
    fn drop(&mut self) {
        // A wake-up that came after its last look belongs to the next in line.
        if self.waiter.leave() {
            self.core.capacity.offer_room();
        }
    }
}
