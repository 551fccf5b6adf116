//! Waking, starting, parking, replacing and retiring workers.
//!
//! Every such step happens under the roster's lock. A parked worker has no timeout of its own: the
//! timekeeper retires it, so being woken and timing out cannot race. Retiring turns a parked worker
//! into one that may be started, which leaves the pool just as able to take a task.

use std::io;
use std::sync::Arc;

use super::refusal::Refusal;
use super::roster::{Desk, ExitReason, Order, Roster, WorkerName};
use super::{Core, Lifecycle, Limits, worker};
use crate::failure::{Cause, FailureKind, MayBlock, TaskInfo};
use crate::task::Discard;
use crate::time::Tick;
use crate::util::error::Error;
use crate::util::sync::{MutexGuard, Ordering, fence, thread};
use crate::util::text::Count;

const OTHERS_CARRY_ON: &str = "queued tasks wait for those, and the pool tries again";

/// What a worker that found nothing to do does next.
pub(super) enum Rest {
    /// A task has come after all; the worker still counts as searching.
    KeepSearching,
    Park,
    /// The worker is off the roster.
    Leave,
}

impl Core {
    /// The caller has fenced since it queued a task, or since it stopped searching.
    #[inline]
    pub(super) fn wake_if_needed(&self) {
        if self.idle.needs_waking() {
            self.wake_one();
        }
    }

    #[cold]
    fn wake_one(&self) {
        let roster = self.roster.lock();
        if !self.idle.needs_waking() || self.lanes.is_empty() {
            return;
        }
        if !roster.parked.is_empty() {
            self.unpark_newest(roster, Order::Search);
        } else if self.lanes.len() > roster.starting {
            self.grow(roster);
        }
    }

    /// Has a worker searching by the time that a timer fires.
    pub(super) fn wake_in_advance(&self) {
        if !self.idle.anyone_searches() {
            self.unpark_newest(self.roster.lock(), Order::Expect);
        }
    }

    fn unpark_newest(&self, mut roster: MutexGuard<'_, Roster>, order: Order) {
        let Some((desk, _)) = roster.parked.pop_back() else { return };
        self.idle.start_searching();
        self.mirror(&roster);
        drop(roster);
        desk.parker.unpark(order);
    }

    /// Starts a worker, and returns whether it could.
    pub(super) fn grow(&self, roster: MutexGuard<'_, Roster>) -> bool {
        self.start_worker(roster)
            .inspect_err(|error| self.report_refusal(error, OTHERS_CARRY_ON))
            .is_ok()
    }

    /// With `queue_before_growing`, a task can be admitted for an extra worker that then retires.
    pub(super) fn grow_if_overfull(&self, roster: MutexGuard<'_, Roster>) {
        let may_grow = roster.limits.queue_before_growing
            && !roster.has_spare()
            && roster.members.len() < roster.limits.max_threads;
        if may_grow
            && self.lanes.len() > roster.starting
            && self.lanes.normal().pushed() > self.exact_limit(&roster)
        {
            self.grow(roster);
        }
    }

    pub(super) fn prestart(&self) -> io::Result<usize> {
        // A worker may retire while the next starts, so the count is fixed beforehand.
        let core_threads = self.roster.lock().limits.core_threads;
        for started in 0..core_threads {
            let roster = self.roster.lock();
            if roster.members.len() >= roster.limits.core_threads
                || roster.lifecycle != Lifecycle::Running
            {
                return Ok(started);
            }
            self.start_worker(roster)?;
        }
        Ok(core_threads)
    }

    pub(crate) fn reconfigure(&self, change: impl FnOnce(&mut Limits)) -> Result<(), Error> {
        let one_at_a_time = self.reconfiguring.lock();
        let mut limits = self.roster.lock().limits;
        change(&mut limits);
        let limits = limits.checked()?;
        let mut roster = self.roster.lock();
        drop(one_at_a_time);
        roster.limits = limits;
        let next_retirement = self.retire_idle(&mut roster, self.clock().now());
        self.note_resized(&roster);
        drop(roster);
        // Pairs with the fence of a submitter that saw no spare worker.
        fence(Ordering::SeqCst);
        self.wake_if_needed();
        self.wake_waiters(usize::MAX);
        self.alert_helpers();
        let _tried_again_at_the_next_wake = self.alarm.ring_by(next_retirement);
        Ok(())
    }

    /// Called by a busy worker between tasks. Returns whether it was one too many, and has left.
    pub(super) fn resign(&self, desk: &Arc<Desk>) -> bool {
        let roster = self.roster.lock();
        roster.has_surplus().then(|| self.dismiss(roster, desk, ExitReason::Surplus)).is_some()
    }

    pub(super) fn start_first_worker(&self) -> io::Result<()> {
        let roster = self.roster.lock();
        if roster.members.is_empty() && roster.lifecycle == Lifecycle::Running {
            self.start_worker(roster)?;
        }
        Ok(())
    }

    fn start_worker(&self, mut roster: MutexGuard<'_, Roster>) -> io::Result<()> {
        let (name, desk) = roster.enrol();
        self.mirror(&roster);
        drop(roster);
        self.launch(name, &desk).inspect_err(|error| self.undo_start(&desk, error))
    }

    fn launch(&self, name: WorkerName, desk: &Arc<Desk>) -> io::Result<()> {
        let (shared, desk, fallback_name) =
            (self.to_arc(), Arc::clone(desk), Arc::clone(&name.text));
        self.threads.spawn(name, &self.outcomes, move |thread| match thread {
            Ok(()) => worker::run(
                &shared,
                &desk,
                thread::current().name().map_or(fallback_name, Arc::from),
            ),
            Err(error) => {
                let _settling = shared.start_settling(shared.roster.lock());
                shared.undo_start(&desk, &error);
                shared.report_refusal(&error, OTHERS_CARRY_ON);
            }
        })
    }

    /// Turns a worker that was starting into one that searches.
    pub(super) fn arrive(&self, desk: &Arc<Desk>, name: Arc<str>) {
        let mut roster = self.roster.lock();
        roster.note_arrival(desk, name);
        self.idle.start_searching();
    }

    /// Submitters have counted on the worker that never came, so its duties fall to this call.
    fn undo_start(&self, desk: &Arc<Desk>, error: &io::Error) {
        let mut roster = self.roster.lock();
        roster.strike(desk);
        roster.starting -= 1;
        roster.threads_refused = true;
        self.note_resized(&roster);
        // Pairs with the fence of a submitter that saw no spare worker.
        fence(Ordering::SeqCst);
        let stranded = if roster.members.is_empty() { self.lanes.drain() } else { Vec::new() };
        let _settling = self.start_settling(roster);
        self.alert_helpers();
        let discard =
            Discard { outcomes: &self.outcomes, cause: Refusal::no_thread(error).cause() };
        self.free_places(stranded.into_iter().filter_map(|task| task.discard(&discard)).count());
    }

    fn report_refusal(&self, error: &io::Error, next: &str) {
        let mut roster = self.roster.lock();
        let workers = Count(roster.members.len() as u64, "worker");
        // With no worker left, the rejection of each task has said why.
        if roster.members.is_empty() || std::mem::replace(&mut roster.refusal_reported, true) {
            return;
        }
        let _settling = self.start_settling(roster);
        let reporter = &self.outcomes.reporter;
        let cause = Cause::new(FailureKind::ThreadRefused, error.to_string());
        let failure = reporter.failure(reporter.own_origin(), cause).blaming("a worker");
        reporter.report(failure.followed_by(format!("with {workers}, {next}")), MayBlock::No);
    }

    /// Called by a searching worker that has found nothing.
    pub(super) fn rest(&self, desk: &Arc<Desk>) -> Rest {
        let now = self.clock().now();
        let mut roster = self.roster.lock();
        if self.work_has_ended(&roster) {
            self.idle.stop_searching();
            self.dismiss(roster, desk, ExitReason::Shutdown);
            return Rest::Leave;
        }
        roster.parked.push_back((Arc::clone(desk), now));
        self.mirror(&roster);
        self.idle.stop_searching();
        // During a shutdown no one would come to wake it.
        if !self.lanes.is_empty() || roster.lifecycle != Lifecycle::Running {
            roster.parked.pop_back();
            self.idle.start_searching();
            self.mirror(&roster);
            return Rest::KeepSearching;
        }
        let next_retirement = self.retire_idle(&mut roster, now);
        self.review(roster);
        let _tried_again_at_the_next_wake = self.alarm.ring_by(next_retirement);
        Rest::Park
    }

    /// Hands `desk` to a fresh thread. Returns false if none can start, and the worker must stay.
    pub(super) fn replace(&self, desk: &Arc<Desk>, culprit: TaskInfo) -> bool {
        let reason = ExitReason::Panicked(culprit);
        let mut roster = self.roster.lock();
        if self.work_has_ended(&roster) || roster.has_surplus() {
            self.dismiss(roster, desk, reason);
            return true;
        }
        // Recorded first, since the successor may leave the pool idle before this thread runs again.
        let successor = roster.fresh_name();
        let name = roster.rename(desk, Arc::clone(&successor.text));
        roster.record_departure(Arc::clone(&name), reason, self.clock().now());
        roster.starting += 1;
        drop(roster);
        let Err(error) = self.launch(successor, desk) else { return true };
        let mut roster = self.roster.lock();
        roster.departures.retain(|departure| departure.name != name);
        roster.rename(desk, Arc::clone(&name));
        drop(roster);
        self.report_refusal(&error, "the one that panicked stays on");
        self.arrive(desk, name);
        false
    }

    /// Has every parked worker look at the pool again.
    pub(super) fn wake_all(&self, roster: &mut Roster) {
        for (desk, _) in std::mem::take(&mut roster.parked) {
            self.idle.start_searching();
            desk.parker.unpark(Order::Search);
        }
        self.mirror(roster);
    }

    /// Called by the timekeeper. Returns when a worker is next due to retire.
    pub(super) fn tend_workers(&self, now: Tick) -> Tick {
        // Tries again for a thread that was refused.
        self.wake_if_needed();
        let mut roster = self.roster.lock();
        let next_retirement = self.retire_idle(&mut roster, now);
        self.grow_if_overfull(roster);
        next_retirement
    }

    fn retire_idle(&self, roster: &mut Roster, now: Tick) -> Tick {
        while roster.next_retirement() <= now
            && let Some((desk, _)) = roster.parked.pop_front()
        {
            let reason = if roster.has_surplus() { ExitReason::Surplus } else { ExitReason::Idle };
            let name = roster.strike(&desk);
            roster.record_departure(name, reason, now);
            self.note_resized(roster);
            desk.parker.unpark(Order::Retire);
        }
        roster.next_retirement()
    }

    /// Whoever queues a held-back task later also wakes or starts a worker for it.
    fn work_has_ended(&self, roster: &Roster) -> bool {
        roster.lifecycle != Lifecycle::Running && self.lanes.is_empty()
    }

    fn dismiss(&self, mut roster: MutexGuard<'_, Roster>, desk: &Arc<Desk>, reason: ExitReason) {
        let name = roster.strike(desk);
        roster.record_departure(name, reason, self.clock().now());
        self.note_resized(&roster);
    }

    fn note_resized(&self, roster: &Roster) {
        self.mirror(roster);
        self.surplus.store(roster.has_surplus(), Ordering::Relaxed);
        self.refresh_limit(roster);
    }

    fn mirror(&self, roster: &Roster) {
        self.idle.mirror(roster.has_spare(), roster.members.is_empty());
    }
}
