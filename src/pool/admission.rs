//! The one way into a pool, and what happens at a full one.

use std::sync::Arc;
use std::time::Duration;

use super::refusal::Refusal;
use super::room::{Permit, Waiter};
use super::{Core, Lifecycle};
use crate::failure::{Cause, FailureKind, Site};
use crate::queue::{NoPlace, Place};
use crate::task::{self, Blocked, Body, Discard, Host, Priority, Runner, Seat, Task};
use crate::time::Tick;
use crate::util::sync::{Deadline, thread};
use crate::util::wait;

/// What `execute`, `submit` and `compute` do when the pool is full.
///
/// For any other policy, `try_execute` hands the task back. Async code can wait for room with
/// [`reserve`](crate::TaskBuilder::reserve).
///
/// ```
/// use steadypool::{FailureKind, Pool, WhenFull};
///
/// let pool = Pool::builder().threads(1).queue_capacity(0).when_full(WhenFull::Reject).build()?;
/// let busy = pool.submit(|| steadypool::sleep(std::time::Duration::MAX));
/// assert_eq!(pool.submit(|| ()).join().unwrap_err().kind(), FailureKind::Rejected);
/// busy.cancel();
/// # Ok::<(), steadypool::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenFull {
    /// Wait for room. The pool's own threads queue past the bound instead, so they cannot deadlock.
    #[default]
    Block,
    /// Wait as `Block` does, for this long at most in real time, and then reject the task.
    BlockFor(Duration),
    /// Reject the task.
    Reject,
    /// Run the task on the submitting thread, with the same hooks, counters and reports. A task
    /// with a key waits as for `Block` instead, since it may not overtake that key's others.
    CallerRuns,
    /// Evict the oldest queued task of the lowest priority. If none is queued at or below the new
    /// one's, reject the new one. Tasks that wait for a key or a retry are not evicted.
    EvictOldest,
}

/// An admitted task's position in the queue, and the time if it is to be timed.
pub(super) struct Entry<'a>(&'a Core, Place<'a>, Option<Tick>);

impl Entry<'_> {
    #[inline(always)]
    pub(super) fn fill(self, site: Site, body: Body) {
        self.1.fill(site, if self.2.is_none() { body } else { self.0.timed(site, body, self.2) });
        self.0.wake_if_needed();
    }
}

impl Core {
    /// Finds a task that has no options its position without a lock, if there is known to be room.
    #[inline(always)]
    pub(super) fn entry_at_once(&self) -> Option<Entry<'_>> {
        if self.idle.is_deserted() {
            return None;
        }
        Some(Entry(self, self.place_at_once()?, None))
    }

    /// Finds a task that has no options its position, as `policy` says.
    pub(super) fn entry(&self, policy: WhenFull) -> Result<Entry<'_>, Refusal> {
        if let Some(entry) = self.entry_at_once() {
            return Ok(entry);
        }
        let permit = self.permit(policy, Priority::Normal)?;
        let (place, timed_from) = permit.into_place().ok_or(Refusal::ShutDown)?;
        Ok(Entry(self, place, timed_from))
    }

    #[cold]
    pub(super) fn admit_slowly(&self, site: Site, body: Body) {
        let task = Task::new(site, body);
        match self.entry(self.when_full) {
            Ok(entry) => entry.fill(site, task.into_parts().1),
            Err(refusal) => {
                self.submitted_aside.add(1);
                self.turn_away(task, refusal, self.when_full);
            }
        }
    }

    /// Gets a place in the pool as `policy` says.
    pub(super) fn permit(
        &self,
        policy: WhenFull,
        priority: Priority,
    ) -> Result<Permit<'_>, Refusal> {
        // Starting the first worker beforehand lets a task be refused while the caller still has it.
        if self.idle.is_deserted() {
            self.start_first_worker().map_err(|error| Refusal::no_thread(&error))?;
        }
        let permit = self.try_permit().or_else(|why| match policy {
            _ if why == NoPlace::Closed => Err(why),
            WhenFull::Block => self.wait_for_permit(Deadline::NEVER),
            WhenFull::BlockFor(timeout) => self.wait_for_permit(Deadline::after(timeout)),
            WhenFull::EvictOldest => self.evict_for_permit(priority),
            WhenFull::Reject | WhenFull::CallerRuns => Err(why),
        });
        permit.map_err(|why| match (why, policy) {
            (NoPlace::Closed, _) => Refusal::ShutDown,
            (NoPlace::Full, WhenFull::BlockFor(timeout)) => self.full(Some(timeout)),
            (NoPlace::Full, _) => self.full(None),
        })
    }

    fn full(&self, waited: Option<Duration>) -> Refusal {
        let limits = self.roster.lock().limits;
        Refusal::Full { capacity: limits.queue_capacity, threads: limits.max_threads, waited }
    }

    fn wait_for_permit(&self, by: Deadline) -> Result<Permit<'_>, NoPlace> {
        // A pool's own thread would be waiting for itself.
        if self.id.role_here().is_some() {
            return Ok(self.debit(&mut self.roster.lock()));
        }
        let mut waiter = Waiter::new(self);
        task::note_blocked(|| {
            Some(Blocked::Submitting { pool: Arc::clone(&self.outcomes.reporter.pool_name) })
        });
        let permit = wait::block_on(by, |waker| waiter.poll(waker));
        task::note_blocked(|| None);
        permit.unwrap_or(Err(NoPlace::Full))
    }

    fn evict_for_permit(&self, priority: Priority) -> Result<Permit<'_>, NoPlace> {
        let mut roster = self.roster.lock();
        // The destructor of an evicted task may submit another, which must not evict in turn.
        if self.id.is_hosting_callback() {
            return Ok(self.debit(&mut roster));
        }
        // With no queue, a task that seems to wait has been handed to a worker.
        let has_queue = roster.limits.queue_capacity > 0;
        let _settling = self.start_settling(roster);
        let cause =
            Cause::new(FailureKind::Evicted, "the queue was full, and a newer task took its place");
        let discard = Discard { outcomes: &self.outcomes, cause };
        loop {
            let can_evict =
                has_queue && self.lanes.up_to(priority).any(|(_, lane)| !lane.is_empty());
            match self.try_permit() {
                Err(NoPlace::Full) if can_evict => {}
                permit => return permit,
            }
            match self.lanes.evict(priority).map(|task| task.discard(&discard)) {
                // The victim's place is never given back, so no one else can take it.
                Some(Some(_)) => return Ok(self.inherit_place()),
                Some(None) => {}
                None => thread::yield_now(),
            }
        }
    }

    /// Settles a task that was refused, or has its submitter run it.
    #[cold]
    pub(super) fn turn_away(&self, task: Task, mut refusal: Refusal, policy: WhenFull) {
        if matches!(refusal, Refusal::Full { .. }) && policy == WhenFull::CallerRuns {
            let roster = self.roster.lock();
            if roster.lifecycle == Lifecycle::Running {
                let _settling = self.start_settling(roster);
                return self.run_on_submitter(task);
            }
            refusal = Refusal::ShutDown;
        }
        task.discard(&Discard { outcomes: &self.outcomes, cause: refusal.cause() });
    }

    fn run_on_submitter(&self, task: Task) {
        let seat = Seat::new();
        let name = Arc::from(std::thread::current().name().unwrap_or("the submitter"));
        let runner = Runner::new(self, &seat, name, Host::Submitter);
        let run = || task.run(&runner).into_iter().for_each(|finished| finished.publish(&runner));
        self.id.as_guest(|| task::running_on(&runner, run));
        self.roster.lock().other_successes += seat.succeeded();
        // If the submitter is itself a worker, the panic has happened on a worker's thread.
        if let Some(culprit) = runner.take_taint() {
            task::with_worker(|worker| worker.taint(culprit));
        }
    }
}
