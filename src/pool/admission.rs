//! The one way into a pool.
//!
//! A pool is full when it holds as many unfinished tasks as it has workers at most plus places in
//! its queue. Counting so, and not the queue alone, admits a task for a worker that has yet to
//! start or wake, and makes a capacity of zero a hand-off.

use std::borrow::Cow;
use std::fmt::{self, Debug, Display, Formatter};

use super::Shared;
use crate::failure::{Cause, FailureKind, Site};
use crate::queue::{NoPlace, Place};
use crate::stats::Counter;
use crate::sync::{AtomicBool, AtomicU64, Condvar, Deadline, Ordering, fence};
use crate::task::{Body, Discard, Work};

pub(super) struct Door {
    /// Every position below this is known to have room. It is only a cache: a stale value sends a
    /// submitter to work it out again, so relaxed accesses do.
    limit: AtomicU64,
    capacity: u64,
    /// A submitter is waiting for room, and no one has been sent to wake it yet. The submitter sets
    /// this, fences and counts finished tasks; a worker counts its task, fences and reads this.
    room_wanted: AtomicBool,
    /// With the roster's lock.
    pub(super) room: Condvar,
    /// Queued tasks that were settled without running.
    withdrawn: Counter,
    pub(super) refused: Counter,
}

impl Door {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            limit: AtomicU64::new(capacity as u64),
            capacity: capacity as u64,
            room_wanted: AtomicBool::new(false),
            room: Condvar::default(),
            withdrawn: Counter::default(),
            refused: Counter::default(),
        }
    }

    fn raise_limit(&self, limit: u64) -> u64 {
        self.limit.fetch_max(limit, Ordering::Relaxed).max(limit)
    }
}

/// What a submitter does when the pool is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfFull {
    Wait,
    Refuse,
}

impl Shared {
    /// Queues `work`, or settles it as rejected.
    #[inline]
    pub(super) fn admit<W: Work + 'static>(&self, site: Site, work: W) {
        if let Err(rejected) = self.try_admit(site, work, IfFull::Wait) {
            self.reject(site, rejected);
        }
    }

    /// Queues `work`, or hands it back for the caller to settle.
    #[inline]
    pub(super) fn try_admit<W: Work + 'static>(
        &self,
        site: Site,
        work: W,
        if_full: IfFull,
    ) -> Result<(), Rejected<W>> {
        match self.reserve(if_full) {
            Ok(place) => place.fill(site, Body::new(work)),
            Err(refusal) => return Err(Rejected { task: work, refusal: *refusal }),
        }
        self.wake_if_needed();
        Ok(())
    }

    #[cold]
    pub(super) fn reject<W: Work>(&self, site: Site, rejected: Rejected<W>) {
        rejected
            .task
            .discard(site, &Discard { ledger: &self.ledger, cause: rejected.refusal.cause() });
    }

    #[inline(always)]
    fn reserve(&self, if_full: IfFull) -> Result<Place<'_>, Box<Refusal>> {
        if !self.idle.is_deserted()
            && let Ok(place) = self.queue.reserve(self.door.limit.load(Ordering::Relaxed))
        {
            return Ok(place);
        }
        self.reserve_or_refuse(if_full)
    }

    #[cold]
    fn reserve_or_refuse(&self, if_full: IfFull) -> Result<Place<'_>, Box<Refusal>> {
        self.reserve_slowly(if_full).map_err(Box::new).inspect_err(|_| self.door.refused.add(1))
    }

    fn reserve_slowly(&self, if_full: IfFull) -> Result<Place<'_>, Refusal> {
        // Starting the first worker beforehand lets a task be refused while the caller still has it.
        if self.idle.is_deserted() {
            self.start_first_worker().map_err(|error| Refusal::no_thread(&error))?;
        }
        let surely_free = self.queue.popped().saturating_add(self.door.capacity);
        let place = match self.queue.reserve(self.door.raise_limit(surely_free)) {
            // A pool's own thread would be waiting for itself.
            Err(NoPlace::Full) if if_full == IfFull::Wait && self.id.role_here().is_some() => {
                self.queue.reserve(u64::MAX)
            }
            Err(NoPlace::Full) => self.reserve_exactly(if_full),
            place => place,
        };
        place.map_err(|why| match why {
            NoPlace::Closed => Refusal::shut_down(),
            NoPlace::Full => Refusal {
                reason: RejectReason::Full,
                why: format!("the queue is full (queue_capacity is {})", self.door.capacity).into(),
            },
        })
    }

    fn reserve_exactly(&self, if_full: IfFull) -> Result<Place<'_>, NoPlace> {
        let door = &self.door;
        let mut roster = self.roster.lock();
        let mut announced = false;
        loop {
            let room = door.capacity.saturating_add(roster.sizes.max_threads as u64);
            let limit = (roster.runs() + door.withdrawn.get()).saturating_add(room);
            match self.queue.reserve(door.raise_limit(limit)) {
                Err(NoPlace::Full) if if_full == IfFull::Wait => {}
                place => {
                    // One wake-up may stand for many free places, so it is passed on.
                    if announced && roster.blocked_submitters > 0 {
                        door.room.notify_one();
                    }
                    return place;
                }
            }
            if announced && door.room_wanted.load(Ordering::Relaxed) {
                roster.blocked_submitters += 1;
                roster = door.room.wait(roster, Deadline::NEVER);
                roster.blocked_submitters -= 1;
            } else {
                door.room_wanted.store(true, Ordering::Relaxed);
                fence(Ordering::SeqCst);
                announced = true;
            }
        }
    }

    /// Wakes a submitter that waits for room. The caller has fenced since it made some.
    #[inline]
    pub(super) fn offer_room(&self) {
        if self.door.room_wanted.load(Ordering::Relaxed) {
            self.wake_submitter();
        }
    }

    #[cold]
    fn wake_submitter(&self) {
        let roster = self.roster.lock();
        self.door.room_wanted.store(false, Ordering::Relaxed);
        let anyone_waits = roster.blocked_submitters > 0;
        drop(roster);
        if anyone_waits {
            self.door.room.notify_one();
        }
    }

    /// Gives back the places of queued tasks that will not run.
    pub(crate) fn free_places(&self, count: usize) {
        self.door.withdrawn.add(count as u64);
        fence(Ordering::SeqCst);
        self.offer_room();
    }
}

/// Why a pool refused a task. See the example of [`Rejected`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// Every worker is busy and the queue is full.
    Full,
    /// The pool has been shut down.
    ShutDown,
    /// The pool has no thread to run the task, and could not start one.
    NoThread,
}

pub(crate) struct Refusal {
    pub(crate) reason: RejectReason,
    pub(crate) why: Cow<'static, str>,
}

impl Refusal {
    pub(super) fn shut_down() -> Self {
        Self { reason: RejectReason::ShutDown, why: "the pool is shut down".into() }
    }

    pub(super) fn no_thread(error: &std::io::Error) -> Self {
        Self {
            reason: RejectReason::NoThread,
            why: format!("no thread could be started for it: {error}").into(),
        }
    }

    pub(super) fn cause(self) -> Cause {
        Cause::new(FailureKind::Rejected, self.why)
    }
}

/// A task that the pool refused, handed back unrun.
///
/// ```
/// use steadypool::{Pool, RejectReason};
///
/// let pool = Pool::new(1);
/// pool.shutdown();
/// let rejected = pool.try_execute(|| println!("still wanted")).unwrap_err();
/// assert_eq!(rejected.reason(), RejectReason::ShutDown);
/// rejected.into_inner()();
/// ```
pub struct Rejected<F> {
    pub(super) task: F,
    pub(super) refusal: Refusal,
}

impl<F> Rejected<F> {
    /// Returns why the task was refused. See the [example](Self).
    pub fn reason(&self) -> RejectReason {
        self.refusal.reason
    }

    /// Returns the task. See the [example](Self).
    pub fn into_inner(self) -> F {
        self.task
    }
}

impl<F> Debug for Rejected<F> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected").field("why", &self.refusal.why).finish_non_exhaustive()
    }
}

impl<F> Display for Rejected<F> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the task was rejected: {}", self.refusal.why)
    }
}

impl<F> std::error::Error for Rejected<F> {}
