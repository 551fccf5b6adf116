//! How full a pool is, and how many tasks it has been offered.
//!
//! A pool is full when it holds as many unfinished tasks as it may have workers plus places in its
//! queue. Counting so, and not the queue alone, admits a task for a worker that has yet to start or
//! wake, and makes a capacity of zero a hand-off.
//!
//! Most tasks write to no counter here. The position that a task takes in the normal lane counts it
//! as submitted and is its place in the pool, so there is room below one position: the *limit*. Any
//! other place is taken by lowering the limit. Workers count the runs that give places back for
//! themselves, and those are added up only when the limit is reached.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crossbeam_utils::CachePadded;

use crate::queue::Lanes;
use crate::report::Reporter;
use crate::task::{Priority, Task};
use crate::util::{AtomicI64, Counter, Mutex, Ordering, WaitList};

/// More places than can ever be taken, and few enough for sums with them not to overflow.
const UNBOUNDED: u64 = 1 << 61;
/// Recursive work goes a little over the bound as a matter of course. This much is reported.
const GREAT_EXCESS: u64 = 10_000;

pub(super) struct Capacity {
    /// Relaxed: a submitter that reads it just before it is lowered may get one task past the
    /// bound, and the fences of `waiters` order a rise.
    limit: CachePadded<AtomicI64>,
    /// Those who wait for room.
    pub(super) waiters: CachePadded<WaitList>,
    /// Submitted tasks that did not go straight to the normal lane.
    pub(super) offered: Counter,
    /// The greatest excess that has been reported in this spell. Relaxed: it guards no data.
    reported_excess: AtomicU64,
    entrance: Mutex<Entrance>,
    reporter: Arc<Reporter>,
}

#[derive(Default)]
struct Entrance {
    /// The places and the runs that the limit allows for.
    places: u64,
    runs: u64,
    /// Pushes of tasks that were counted in `offered`.
    enqueued: u64,
    /// Not even a task that was accepted may be queued any more.
    sealed: bool,
}

/// A place in the pool that no task has yet. Dropping it gives the place back.
pub(crate) struct Reservation<'a>(&'a Capacity);

impl Reservation<'_> {
    /// Leaves the place to a task.
    pub(super) fn fill(self) {
        std::mem::forget(self);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.0.release(1);
    }
}

impl Capacity {
    pub(super) fn new(reporter: Arc<Reporter>) -> Self {
        let (limit, waiters, offered, reported_excess, entrance) = Default::default();
        Self { limit, waiters, offered, reported_excess, entrance, reporter }
    }

    /// The normal lane is known to have room below this position.
    #[inline]
    pub(super) fn limit(&self) -> u64 {
        self.limit.load(Ordering::Relaxed).max(0) as u64
    }

    /// Takes a place if there is one among the pool's `places`.
    pub(super) fn reserve(&self, queue: &Lanes, places: &AtomicU64) -> Option<Reservation<'_>> {
        let attempt = |runs: u64| {
            let mut entrance = self.entrance.lock_or_back_off();
            let gained = entrance.recount(places.load(Ordering::Relaxed), runs);
            let limit = self.limit.load(Ordering::Relaxed) + gained;
            let has_room = (queue.normal().pushed() as i64) < limit;
            // In one step, or a submitter that takes no lock could see the last place as free.
            self.limit.fetch_add(gained - i64::from(has_room), Ordering::Relaxed);
            has_room.then(|| Reservation(self))
        };
        // The exact count reads a cache line of each worker, so the last one is tried first.
        attempt(0).or_else(|| attempt(self.reporter.registry.runs()))
    }

    /// Takes a place whether there is one or not.
    pub(super) fn force(&self) -> Reservation<'_> {
        self.limit.fetch_sub(1, Ordering::Relaxed);
        Reservation(self)
    }

    /// Takes over the place of a task that was evicted. It is never given back, so no one else gets
    /// it.
    pub(super) fn inherit(&self) -> Reservation<'_> {
        Reservation(self)
    }

    /// Follows a change in the number of `places`. Returns whether more than those are taken.
    pub(super) fn resize(&self, queue: &Lanes, places: &AtomicU64) -> bool {
        let (runs, mut entrance) = (self.reporter.registry.runs(), self.entrance.lock());
        let gained = entrance.recount(places.load(Ordering::Relaxed), runs);
        self.limit.fetch_add(gained, Ordering::Relaxed) + gained < queue.normal().pushed() as i64
    }

    /// Gives back the places of tasks that end otherwise than by a worker's run from the queue.
    pub(super) fn release(&self, count: usize) {
        self.limit.fetch_add(count as i64, Ordering::Relaxed);
        self.wake_waiters(count);
    }

    /// Wakes a submitter that waits for room. The caller has fenced since it made some.
    #[inline]
    pub(super) fn offer_room(&self) {
        if self.waiters.is_occupied() {
            self.wake_waiters(1);
        }
    }

    /// Wakes those that have waited longest.
    #[cold]
    pub(super) fn wake_waiters(&self, count: usize) {
        self.reporter.wake(self.waiters.take(None).take(count));
    }

    /// Queues a task that has been counted and has a place, unless the entrance is sealed. Success
    /// includes a `SeqCst` fence.
    pub(super) fn enqueue(&self, queue: &Lanes, task: Task) -> Result<(), Task> {
        let priority = task.meta().priority();
        let mut entrance = self.entrance.lock_or_back_off();
        if entrance.sealed {
            return Err(task);
        }
        let (site, body) = task.into_parts();
        queue.open(priority).reserve_regardless().fill(site, body);
        entrance.enqueued += 1;
        // Its position in the normal lane now stands for its place.
        self.limit.fetch_add(i64::from(priority == Priority::Normal), Ordering::Relaxed);
        Ok(())
    }

    pub(super) fn seal(&self) {
        self.entrance.lock().sealed = true;
    }

    pub(super) fn submitted(&self, queue: &Lanes) -> u64 {
        let entrance = self.entrance.lock();
        queue.pushed() - entrance.enqueued + self.offered.get()
    }
}

/// Being far over the bound.
impl Capacity {
    /// How many tasks too many there are, if that is news. The caller has just found it full.
    pub(super) fn take_on_excess_report(&self, queue: &Lanes) -> Option<u64> {
        let excess = self.excess(queue);
        let is_news = |reported: u64| excess >= GREAT_EXCESS.max(reported.saturating_mul(10));
        let note = |reported| is_news(reported).then_some(excess).or((excess <= 1).then_some(0));
        self.reported_excess.try_update(Ordering::Relaxed, Ordering::Relaxed, note).ok()?;
        (excess > 1).then_some(excess)
    }

    /// How many tasks too many there are, if that has been reported and is still great.
    pub(super) fn great_excess(&self, queue: &Lanes, places: &AtomicU64) -> Option<u64> {
        let was_reported = self.reported_excess.load(Ordering::Relaxed) > 0;
        (was_reported && self.resize(queue, places))
            .then(|| self.excess(queue))
            .filter(|&excess| excess >= GREAT_EXCESS)
    }

    fn excess(&self, queue: &Lanes) -> u64 {
        (queue.normal().pushed() as i64 - self.limit.load(Ordering::Relaxed)).max(0) as u64
    }
}

impl Entrance {
    /// Returns by how much the limit must rise. `runs` may be stale, since it only grows.
    fn recount(&mut self, places: u64, runs: u64) -> i64 {
        let before = self.places + self.runs;
        (self.places, self.runs) = (places.min(UNBOUNDED), runs.max(self.runs));
        (self.places + self.runs) as i64 - before as i64
    }
}
