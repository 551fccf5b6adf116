//! How many workers a pool has, which of them are parked, and when one more or one fewer is called
//! for.
//!
//! A parked worker has no timeout of its own: the clock thread retires it, so being woken and
//! timing out cannot race. Retiring turns a parked worker into one that may be started, which
//! leaves the pool just as able to take a task.

use std::collections::VecDeque;
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crossbeam_utils::CachePadded;

use super::Limits;
use crate::failure::TaskInfo;
use crate::queue::{Idle, Lanes};
use crate::registry::Status;
use crate::task::Task;
use crate::time::Tick;
use crate::util::{Defer, Error, Mutex, Ordering, Parker, Topic, WaitList, fence};

/// The topic of helpers that are woken when any task that was held back is queued, or no worker is
/// spare.
pub(crate) const ANY_TASK: Topic = 0;

/// How many ended workers a dump remembers.
const DEPARTURES_KEPT: usize = 8;

/// Why a worker ended. See the example of [`Dump`](crate::Dump).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ExitReason {
    /// This task panicked on it.
    Panicked(TaskInfo),
    /// It was idle for the whole keep-alive.
    Idle,
    /// The pool was resized, and had more workers than its new maximum.
    Surplus,
    /// The pool shut down.
    Shutdown,
}

impl Display for ExitReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(task) => write!(f, "{task} panicked"),
            Self::Idle => f.write_str("idle for the whole keep-alive"),
            Self::Surplus => f.write_str("the pool was made smaller"),
            Self::Shutdown => f.write_str("the pool shut down"),
        }
    }
}

/// What the pool needs of a worker's thread. Whoever unparks it has counted it as searching, or has
/// marked it as having left.
pub(super) struct Slot {
    pub(super) name: Arc<str>,
    pub(super) status: Arc<Status>,
    pub(super) parker: Parker,
}

/// A worker that is counted, and whose thread the caller must start. Its number counts from 1.
#[must_use]
pub(super) struct NewWorker(pub(super) u64);

/// Why a worker may be wanted, apart from a task that finds none idle.
#[derive(Clone, Copy)]
pub(super) enum Need {
    First,
    Core,
    /// The queue is full, and the pool grows only then.
    Overflow,
}

/// What a worker that found nothing to do does next.
pub(super) enum Rest {
    /// A task has come after all; the worker still counts as searching.
    KeepSearching,
    Park,
    Leave,
}

/// The workers at one moment.
#[derive(Clone)]
pub(crate) struct Census {
    pub(crate) limits: Limits,
    /// Set from one refused thread until one starts.
    pub(crate) threads_refused: bool,
    /// The names of those that ended lately, why and when, oldest first.
    pub(crate) departures: VecDeque<(Arc<str>, ExitReason, Tick)>,
}

impl Default for Census {
    fn default() -> Self {
        Self { limits: Limits::DEFAULT, threads_refused: false, departures: VecDeque::new() }
    }
}

#[derive(Default)]
pub(crate) struct Workers {
    pub(super) idle: CachePadded<Idle>,
    /// Workers that wait for a task, by its id. They are woken when it is queued, or has ended.
    pub(crate) helpers: WaitList,
    /// These mirror the state. Relaxed: the flags are checked again under the lock, and a stale
    /// number of places is mended by the next `Capacity::resize`.
    surplus: AtomicBool,
    may_overflow: AtomicBool,
    /// How many unfinished tasks the pool has room for.
    pub(super) places: AtomicU64,
    /// Makes `reconfigure` one step. It guards no data, and nothing else waits for it.
    reconfiguring: Mutex<()>,
    state: CachePadded<Mutex<State>>,
}

#[derive(Default)]
struct State {
    census: Census,
    /// Includes those that are starting.
    workers: usize,
    /// Workers whose threads have yet to reach the queue.
    starting: usize,
    /// Threads that have begun and not finished, their hooks included.
    threads: usize,
    peak: usize,
    ever: u64,
    /// How often the pool has been found idle. A waiter that wakes late learns from it that it was.
    times_idle: u64,
    /// Longest idle first. The newest is woken, so that spare workers reach their keep-alive.
    parked: VecDeque<(Arc<Slot>, Tick)>,
    /// No new task will come, so a worker that finds the queue empty leaves.
    closed: bool,
    /// The present streak of refused threads has been reported.
    refusal_reported: bool,
    /// The thread that holds `reconfiguring`, which must not wait for itself.
    reconfigurer: Option<std::thread::ThreadId>,
}

impl State {
    fn has_spare(&self) -> bool {
        !self.parked.is_empty() || self.workers < self.census.limits.threads_on_demand()
    }

    fn all_parked(&self) -> bool {
        self.parked.len() == self.workers.max(self.threads)
    }

    fn has_surplus(&self) -> bool {
        self.workers > self.census.limits.max_threads
    }

    fn enrol(&mut self) -> NewWorker {
        (self.workers, self.starting) = (self.workers + 1, self.starting + 1);
        self.ever += 1;
        NewWorker(self.ever)
    }

    fn dismiss(&mut self, slot: &Slot, reason: ExitReason, now: Tick) {
        self.workers -= 1;
        slot.status.has_left.store(true, Ordering::Relaxed);
        let departures = &mut self.census.departures;
        departures.drain(..departures.len().saturating_sub(DEPARTURES_KEPT - 1));
        departures.push_back((Arc::clone(&slot.name), reason, now));
    }

    /// When the longest idle worker is due to retire.
    fn next_retirement(&self) -> Tick {
        let limits = &self.census.limits;
        match self.parked.front() {
            Some(_) if self.has_surplus() => Tick(0),
            Some((_, at)) if self.workers > limits.threads_kept() => at.plus(limits.keep_alive),
            _ => Tick::NEVER,
        }
    }
}

impl Workers {
    pub(super) fn new(limits: Limits) -> Self {
        let workers = Self::default();
        workers.change(|state| state.census.limits = limits);
        workers
    }

    pub(crate) fn limits(&self) -> Limits {
        self.state.lock().census.limits
    }

    pub(crate) fn census(&self) -> Census {
        self.state.lock().census.clone()
    }

    /// How many workers there are, and the most that there have been.
    pub(super) fn count_and_peak(&self) -> (usize, usize) {
        let State { workers, peak, .. } = *self.state.lock();
        (workers, peak.max(workers))
    }

    pub(super) fn has_surplus(&self) -> bool {
        self.surplus.load(Ordering::Relaxed)
    }

    /// Whether a queued task would have to wait for a busy worker.
    pub(crate) fn is_saturated(&self) -> bool {
        let state = self.state.lock();
        state.census.threads_refused
            || !(state.has_spare() || state.starting > 0 || self.idle.anyone_searches())
    }

    /// Whether every worker is parked and `also` holds, which is asked while none can be woken.
    pub(super) fn are_idle(&self, also: impl FnOnce() -> bool) -> bool {
        let state = self.state.lock();
        state.all_parked() && also()
    }

    /// Looks as [`are_idle`](Self::are_idle) does, and returns how often that has held so far.
    pub(super) fn times_idle(&self, also: impl FnOnce() -> bool) -> u64 {
        let mut state = self.state.lock();
        state.times_idle += u64::from(state.all_parked() && also());
        state.times_idle
    }

    /// Whether nothing more can happen until the `waiting` workers go on.
    pub(super) fn are_idle_but_for(&self, waiting: usize, queue: &Lanes) -> bool {
        let state = self.state.lock();
        state.parked.len() + waiting >= state.workers
            && (queue.is_empty() || !state.has_spare() || state.census.threads_refused)
    }

    /// Sees to it that someone looks at a task that has been queued.
    pub(super) fn wake_one(&self, queue: &Lanes) -> Option<NewWorker> {
        let (woken, new) = self.change(|state| {
            if !self.idle.needs_waking() || queue.is_empty() {
                return (None, None);
            }
            let woken = state.parked.pop_back().inspect(|_| _ = self.idle.start_searching());
            let must_grow = woken.is_none() && queue.len() > state.starting;
            (woken, must_grow.then(|| state.enrol()))
        });
        woken.inspect(|(slot, _)| slot.parker.unpark());
        new
    }

    pub(super) fn enrol(&self, need: Need) -> Option<NewWorker> {
        let mut state = self.state.lock();
        let limits = &state.census.limits;
        let wanted = match need {
            Need::First => 1,
            Need::Core => limits.core_threads,
            Need::Overflow => limits.queue_before_growing.then_some(limits.max_threads)?,
        };
        // A full pool is asked often, so a refusal must not write to what the workers read.
        (state.workers < wanted && !state.closed)
            .then(|| state.enrol())
            .inspect(|_| self.mirror(&state))
    }

    /// A number for a thread that is no worker, which no worker has or will have.
    pub(super) fn take_number(&self) -> u64 {
        let mut state = self.state.lock();
        state.ever += 1;
        state.ever
    }

    /// Whether a worker can be had for an overflow alone, and queued tasks have none on its way.
    pub(super) fn could_overflow(&self, queue: &Lanes) -> bool {
        self.may_overflow.load(Ordering::Relaxed) && queue.len() > self.state.lock().starting
    }

    /// A new worker has got no thread. If no other is left, returns the tasks that have counted on
    /// it.
    pub(super) fn start_failed(&self, queue: &Lanes) -> Option<Vec<Task>> {
        self.change(|state| {
            state.workers -= 1;
            state.starting -= 1;
            state.census.threads_refused = true;
            self.publish(state);
            (state.workers == 0).then(|| queue.drain())
        })
    }

    /// Returns the number of workers if a refused thread is news.
    pub(super) fn take_on_refusal_report(&self) -> Option<usize> {
        let State { workers, refusal_reported, .. } = &mut *self.state.lock();
        (!std::mem::replace(refusal_reported, true)).then_some(*workers)
    }

    pub(super) fn thread_began(&self) {
        let mut state = self.state.lock();
        state.threads += 1;
        (state.census.threads_refused, state.refusal_reported) = (false, false);
    }

    /// Turns a worker that was starting into one that searches.
    pub(super) fn arrive(&self) {
        let State { workers, starting, peak, .. } = &mut *self.state.lock();
        (*starting, *peak) = (*starting - 1, *workers.max(peak));
        self.idle.start_searching();
    }

    pub(super) fn thread_ended(&self) {
        self.state.lock().threads -= 1;
    }

    /// Called by a searching worker that has found nothing.
    pub(super) fn rest(&self, slot: &Arc<Slot>, queue: &Lanes, now: Tick) -> Rest {
        self.change(|state| {
            // From here on, whoever queues a task also wakes or starts a worker for it.
            state.parked.push_back((Arc::clone(slot), now));
            self.mirror(state);
            self.idle.stop_searching();
            let is_empty = queue.is_empty();
            if is_empty && !state.closed {
                return Rest::Park;
            }
            state.parked.pop_back();
            if is_empty {
                state.dismiss(slot, ExitReason::Shutdown, now);
                return Rest::Leave;
            }
            self.idle.start_searching();
            Rest::KeepSearching
        })
    }

    /// Makes a parked worker the next to be woken. Returns false if it is no longer parked.
    pub(super) fn put_first(&self, slot: &Arc<Slot>, now: Tick) -> bool {
        let parked = &mut self.state.lock().parked;
        let index = parked.iter().rposition(|(other, _)| Arc::ptr_eq(other, slot));
        let moved =
            index.filter(|&index| index + 1 < parked.len()).and_then(|it| parked.remove(it));
        parked.extend(moved.map(|(slot, _)| (slot, now)));
        index.is_some()
    }

    /// Wakes a parked worker for no task, unless one is awake and idle.
    pub(super) fn rouse_one(&self) {
        let rouse = |state: &mut State| {
            let woken = (!self.idle.anyone_searches()).then(|| state.parked.pop_back())?;
            woken.inspect(|_| _ = self.idle.start_searching())
        };
        self.change(rouse).inspect(|(slot, _)| slot.parker.unpark());
    }

    /// Called by a busy worker between tasks. Returns whether it was one too many, and has left.
    pub(super) fn resign(&self, slot: &Slot, now: Tick) -> bool {
        let leave = |state: &mut State| state.dismiss(slot, ExitReason::Surplus, now);
        self.change(|state| state.has_surplus().then(|| leave(state)).is_some())
    }

    /// Dismisses a worker on which `culprit` has panicked, and returns its successor if it needs
    /// one.
    pub(super) fn replace(
        &self,
        slot: &Slot,
        culprit: TaskInfo,
        queue: &Lanes,
        now: Tick,
    ) -> Option<NewWorker> {
        self.change(|state| {
            let was_surplus = state.has_surplus();
            state.dismiss(slot, ExitReason::Panicked(culprit), now);
            self.publish(state);
            (!(was_surplus || (state.closed && queue.is_empty()))).then(|| state.enrol())
        })
    }

    /// The worker's successor has got no thread, so it takes that one's place and arrives again.
    pub(super) fn reinstate(&self, slot: &Slot) {
        self.state.lock().census.departures.retain(|(name, ..)| *name != slot.name);
        slot.status.has_left.store(false, Ordering::Relaxed);
        self.arrive();
    }

    /// Retires those that have been idle too long or are too many. Returns when the next is due to.
    pub(super) fn retire(&self, now: Tick) -> Tick {
        self.change(|state| {
            while state.next_retirement() <= now
                && let Some((slot, _)) = state.parked.pop_front()
            {
                let why = if state.has_surplus() { ExitReason::Surplus } else { ExitReason::Idle };
                state.dismiss(&slot, why, now);
                slot.parker.unpark();
            }
            state.next_retirement()
        })
    }

    pub(super) fn reconfigure(&self, change: impl FnOnce(&mut Limits)) -> Result<(), Error> {
        let thread = Some(std::thread::current().id());
        if self.state.lock().reconfigurer == thread {
            return Err(Error::invalid(
                "limits cannot be changed from the closure of `reconfigure`",
            ));
        }
        let _one_at_a_time = self.reconfiguring.lock();
        self.state.lock().reconfigurer = thread;
        let _done = Defer(|| self.state.lock().reconfigurer = None);
        let mut limits = self.limits();
        change(&mut limits);
        limits.checked().map(|limits| self.change(|state| state.census.limits = limits))
    }

    /// Has every worker leave once the queue is empty. The queue must be closed first.
    pub(super) fn close(&self) {
        self.change(|state| {
            state.closed = true;
            for (slot, _) in std::mem::take(&mut state.parked) {
                self.idle.start_searching();
                slot.parker.unpark();
            }
        });
    }

    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        self.mirror(&state);
        result
    }

    /// Comes before a look at the queue. Pairs with the fence of a submitter that saw no spare
    /// worker.
    fn publish(&self, state: &State) {
        self.mirror(state);
        fence(Ordering::SeqCst);
    }

    /// Stores what others read without the lock.
    fn mirror(&self, state: &State) {
        let (limits, workers) = (&state.census.limits, state.workers);
        self.idle.mirror(state.has_spare(), workers == 0);
        self.surplus.store(state.has_surplus(), Ordering::Relaxed);
        let may_overflow = !state.has_spare() && workers < limits.max_threads;
        self.may_overflow.store(may_overflow, Ordering::Relaxed);
        let workers = workers.clamp(limits.threads_on_demand(), limits.max_threads) as u64;
        self.places.store(workers.saturating_add(limits.queue_capacity as u64), Ordering::Relaxed);
    }
}
