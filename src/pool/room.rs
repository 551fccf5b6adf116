//! How full a pool is, and waiting for room in it.
//!
//! A pool is full when it holds as many unfinished tasks as it may have workers plus places in its
//! queue. Counting so, and not the queue alone, admits a task for a worker that has yet to start or
//! wake, and makes a capacity of zero a hand-off.
//!
//! Places are taken by pushes to the queue and by *debits*, which stand for permits and for tasks
//! that wait for a key or a retry. They are given back by runs and by withdrawals. No counter is
//! shared per task: the sum is made only when the queue reaches a cached limit.

use std::task::Waker;

use super::Core;
use super::roster::Roster;
use crate::pool::Lifecycle;
use crate::queue::{NoPlace, Place};
use crate::task::Counter;
use crate::time::Tick;
use crate::util::sync::{AtomicBool, AtomicU64, Ordering, fence};

#[derive(Default)]
pub(super) struct Room {
    /// The normal lane has room below this position. Written under the roster's lock, and relaxed: a
    /// submitter that read it just before a debit or a resize may get one task past the bound.
    limit: AtomicU64,
    /// Someone waits for room. The waiter sets this, fences and counts finished tasks; a worker
    /// counts its task, fences and reads this.
    wanted: AtomicBool,
    /// Tasks that held a place and were settled without running.
    withdrawn: Counter,
}

/// A place in the pool that no task has yet. Dropping it gives the place back.
pub(super) struct Permit<'a>(&'a Core);

impl<'a> Permit<'a> {
    /// Trades the permit for a position in the normal lane, unless that has closed. The time is
    /// given if the task is to be timed.
    pub(super) fn into_place(self) -> Option<(Place<'a>, Option<Tick>)> {
        let shared = self.0;
        let mut roster = shared.roster.lock();
        let place = shared.lanes.normal().reserve(u64::MAX).ok()?;
        self.pass_on();
        roster.debits -= 1;
        let timed_from = shared.pick_sample(&mut roster);
        shared.refresh_limit(&roster);
        Some((place, timed_from))
    }

    /// Leaves the debit to a task.
    pub(super) fn pass_on(self) {
        std::mem::forget(self);
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.free_places(1);
    }
}

impl Core {
    /// Takes a position in the normal lane without a lock, if there is known to be room.
    #[inline(always)]
    pub(super) fn place_at_once(&self) -> Option<Place<'_>> {
        self.lanes.normal().reserve(self.room.limit.load(Ordering::Relaxed)).ok()
    }

    pub(super) fn try_permit(&self) -> Result<Permit<'_>, NoPlace> {
        loop {
            let mut roster = self.roster.lock_in_turn();
            if roster.lifecycle != Lifecycle::Running {
                return Err(NoPlace::Closed);
            }
            // The exact limit reads a counter of each worker, so the cached one is tried first.
            let pushed = self.lanes.normal().pushed();
            if pushed < self.room.limit.load(Ordering::Relaxed) {
                return Ok(self.debit(&mut roster));
            }
            if pushed < self.exact_limit(&roster) {
                let permit = self.debit(&mut roster);
                self.refresh_limit(&roster);
                return Ok(permit);
            }
            let limits = roster.limits;
            if !limits.queue_before_growing
                || roster.members.len() >= limits.max_threads
                || !self.grow(roster)
            {
                return Err(NoPlace::Full);
            }
        }
    }

    /// Takes a place whether there is one or not.
    pub(super) fn debit(&self, roster: &mut Roster) -> Permit<'_> {
        roster.debits += 1;
        let limit = &self.room.limit;
        limit.store(limit.load(Ordering::Relaxed).saturating_sub(1), Ordering::Relaxed);
        Permit(self)
    }

    /// Takes over the place of a task that was evicted.
    pub(super) fn inherit_place(&self) -> Permit<'_> {
        let mut roster = self.roster.lock();
        self.room.withdrawn.add(1);
        self.debit(&mut roster)
    }

    pub(super) fn refresh_limit(&self, roster: &Roster) {
        let untimed = roster.timing.untimed(self.lanes.pushed());
        let untimed_until = self.lanes.normal().pushed().saturating_add(untimed);
        self.room.limit.store(self.exact_limit(roster).min(untimed_until), Ordering::Relaxed);
    }

    /// The position in the normal lane at which the pool is full.
    pub(super) fn exact_limit(&self, roster: &Roster) -> u64 {
        let limits = &roster.limits;
        let workers = roster.members.len().clamp(limits.threads_on_demand(), limits.max_threads);
        let places = (limits.queue_capacity as u64).saturating_add(workers as u64);
        let given_back = roster.runs() + self.room.withdrawn.get();
        let taken_elsewhere = roster.debits + self.lanes.pushed_with_priority();
        places.saturating_add(given_back).saturating_sub(taken_elsewhere)
    }

    /// Gives back the places of tasks that will not run.
    pub(super) fn free_places(&self, count: usize) {
        self.room.withdrawn.add(count as u64);
        fence(Ordering::SeqCst);
        if self.room.wanted.load(Ordering::Relaxed) {
            self.wake_waiters(count);
        }
    }

    /// Wakes a submitter that waits for room. The caller has fenced since it made some.
    #[inline]
    pub(super) fn offer_room(&self) {
        if self.room.wanted.load(Ordering::Relaxed) {
            self.wake_waiters(1);
        }
    }

    /// Wakes those that have waited longest.
    #[cold]
    pub(super) fn wake_waiters(&self, count: usize) {
        let mut roster = self.roster.lock();
        let woken: Vec<_> =
            std::iter::from_fn(|| roster.room_waiters.pop_first()).take(count).collect();
        self.room.wanted.store(!roster.room_waiters.is_empty(), Ordering::Relaxed);
        drop(roster);
        self.wake(woken.into_iter().map(|(_, waker)| waker));
    }

    pub(super) fn wake(&self, wakers: impl IntoIterator<Item = Waker>) {
        let reporter = &self.outcomes.reporter;
        for waker in wakers {
            reporter.guard("a waker", || reporter.own_origin(), || waker.wake());
        }
    }
}

/// A thread or a future in line for room.
pub(super) struct Waiter<'a> {
    shared: &'a Core,
    /// It keeps its number, and so its turn, when it is woken and finds the room taken.
    number: Option<u64>,
}

impl<'a> Waiter<'a> {
    pub(super) fn new(shared: &'a Core) -> Self {
        Self { shared, number: None }
    }

    /// Returns `None` while the pool is full, and has `waker` woken when it may not be.
    pub(super) fn poll(&mut self, waker: Option<&Waker>) -> Option<Result<Permit<'a>, NoPlace>> {
        if let Some(waker) = waker.cloned() {
            let mut roster = self.shared.roster.lock();
            roster.waiters_numbered += 1;
            let number = *self.number.get_or_insert(roster.waiters_numbered);
            let _superseded = roster.room_waiters.insert(number, waker);
            self.shared.room.wanted.store(true, Ordering::Relaxed);
            drop(roster);
            fence(Ordering::SeqCst);
        }
        Some(self.shared.try_permit()).filter(|permit| !matches!(permit, Err(NoPlace::Full)))
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let Some(number) = self.number else { return };
        let unused_waker = self.shared.roster.lock().room_waiters.remove(&number);
        // A wake-up that came after its last look belongs to the next in line.
        if unused_waker.is_none() {
            self.shared.offer_room();
        }
    }
}
