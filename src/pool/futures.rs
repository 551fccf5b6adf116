//! A pool's futures: how many there are, and which of them have been handed to their runtime.
//!
//! A future has a *place* from when it is accepted until it is settled. For each attempt it is also
//! *listed*, with the others from its call site and oldest first. So the watchdog need not look at
//! each of a million.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::registry::TaskId;
use crate::report::Reporter;
use crate::task::TaskRef;
use crate::time::Tick;
use crate::util::{Mutex, Ordering, WaitList, shrink_if_sparse};

/// The positions of a future that is not listed. Any other is an index, plus `LISTED`.
const NO_PLACE: u32 = 0;
const HAS_PLACE: u32 = 1;
const BETWEEN_ATTEMPTS: u32 = 2;
const LISTED: u32 = 3;

/// A list that is no longer than this is not worth shrinking.
const SHORT: usize = 1024;

pub(crate) struct Futures {
    pub(crate) capacity: usize,
    /// Those who wait for a place.
    pub(super) waiters: WaitList,
    state: CachePadded<Mutex<State>>,
    reporter: Arc<Reporter>,
}

#[derive(Default)]
struct State {
    places: usize,
    /// Futures that have a place and wait for another.
    greedy: usize,
    /// How many futures have given up a place.
    left: u64,
    between_attempts: usize,
    listed: usize,
    /// How many of those are runs of always-on jobs.
    always_on: usize,
    /// No future may be listed any more.
    closed: bool,
    /// By the address of the call site, and the threshold.
    lists: BTreeMap<(usize, Option<Duration>), List>,
    /// What operators know listed futures by, for those that one has asked about.
    numbers: HashMap<TaskId, u64>,
}

#[derive(Default)]
struct List {
    /// Oldest first, with a gap for each that has ended.
    tasks: Vec<Option<TaskRef>>,
    /// There are only gaps before this index.
    first: usize,
    live: usize,
    /// How long `tasks` was at each sample that found it longer, and when that was.
    samples: Vec<(usize, Tick)>,
}

/// The listed futures of one call site and threshold.
pub(crate) struct Cohort {
    pub(crate) oldest: TaskRef,
    /// When a sample first saw that one.
    pub(crate) since: Option<Tick>,
    pub(crate) count: usize,
}

/// A place that no future has yet. Dropping it gives the place back.
pub(crate) struct FuturePlace<'a>(&'a Futures);

impl FuturePlace<'_> {
    pub(super) fn fill(self, task: &TaskRef) {
        set_position(task, HAS_PLACE);
        std::mem::forget(self);
    }
}

impl Drop for FuturePlace<'_> {
    fn drop(&mut self) {
        self.0.state.lock().places -= 1;
        self.0.offer_room();
    }
}

impl Futures {
    pub(super) fn new(capacity: usize, reporter: Arc<Reporter>) -> Self {
        Self { capacity, waiters: WaitList::default(), state: CachePadded::default(), reporter }
    }

    /// Takes a place if there is one. If every future that has one is waiting for another, none
    /// would ever come free, so one of those that `is_greedy` gets it regardless.
    pub(super) fn reserve(&self, is_greedy: bool) -> Option<FuturePlace<'_>> {
        let mut state = self.state.lock_or_back_off();
        let has_room = state.places < self.capacity || (is_greedy && state.greedy >= state.places);
        has_room.then(|| state.places += 1).map(|()| FuturePlace(self))
    }

    /// Gives the run of a job a place, whether there is one or not.
    pub(super) fn force(&self, task: &TaskRef) {
        let mut state = self.state.lock_or_back_off();
        // Its job can cancel it before it is admitted, and then it may have left already.
        if !task.state().is_claimed() {
            state.places += 1;
            set_position(task, HAS_PLACE);
        }
    }

    pub(super) fn count_greedy(&self, step: isize) {
        let greedy = &mut self.state.lock().greedy;
        *greedy = greedy.wrapping_add_signed(step);
    }

    /// Lists a future that has a place. It comes back if the list is closed.
    pub(super) fn list(&self, task: TaskRef) -> Result<(), TaskRef> {
        let mut state = self.state.lock_or_back_off();
        // Whoever has claimed it may have looked for it here already.
        if state.closed || task.state().is_claimed() {
            return Err(task);
        }
        state.list(task);
        Ok(())
    }

    /// Gives a new future a place and lists it, if there is room and `is_open` holds.
    #[inline]
    pub(super) fn enter(&self, task: TaskRef, is_open: impl Fn() -> bool) -> Result<(), TaskRef> {
        let mut state = self.state.lock_or_back_off();
        if state.closed || state.places >= self.capacity || !is_open() {
            return Err(task);
        }
        state.places += 1;
        state.list(task);
        Ok(())
    }

    /// Follows an attempt that is to be followed by another.
    pub(super) fn unlist(&self, task: &TaskRef) {
        let mut state = self.state.lock_or_back_off();
        if state.unlist(task).is_some() {
            state.between_attempts += 1;
            set_position(task, BETWEEN_ATTEMPTS);
        }
    }

    /// Forgets a future that has its outcome.
    #[inline]
    pub(super) fn leave(&self, task: &TaskRef) {
        let mut state = self.state.lock_or_back_off();
        let _entry = state.unlist(task);
        state.between_attempts -= usize::from(position(task) == BETWEEN_ATTEMPTS);
        let had_place = position(task) != NO_PLACE;
        state.places -= usize::from(had_place);
        state.left += u64::from(had_place);
        set_position(task, NO_PLACE);
        // A waiter registers before it takes the lock, which therefore orders this look.
        let is_wanted = self.waiters.is_occupied();
        drop(state);
        if is_wanted {
            self.offer_room();
        }
    }

    /// Wakes the longest waiter or, if only one that is greedy could go on, all of them.
    #[cold]
    pub(super) fn offer_room(&self) {
        let State { places, greedy, .. } = *self.state.lock();
        if places < self.capacity {
            self.wake_waiters(1);
        } else if greedy >= places {
            self.wake_waiters(usize::MAX);
        }
    }

    pub(super) fn wake_waiters(&self, count: usize) {
        self.reporter.wake(self.waiters.take(None).take(count));
    }

    /// How many calls wait for a place.
    pub(crate) fn waiting(&self) -> usize {
        self.waiters.len()
    }

    /// While there is no place, how many futures have ever given one up.
    pub(crate) fn left_if_full(&self) -> Option<u64> {
        let State { places, left, .. } = *self.state.lock();
        (places >= self.capacity).then_some(left)
    }

    pub(super) fn close(&self) {
        self.state.lock().closed = true;
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    /// How many are listed, and how many of those are runs of always-on jobs.
    pub(crate) fn counts(&self) -> (usize, usize) {
        let State { listed, always_on, .. } = *self.state.lock();
        (listed, always_on)
    }

    /// How many have a place, and how many of those wait for a key.
    #[cfg(feature = "metrics")]
    pub(crate) fn places(&self) -> (usize, usize) {
        let State { places, listed, between_attempts, .. } = *self.state.lock();
        (places, places - listed - between_attempts)
    }

    pub(crate) fn all(&self) -> Vec<TaskRef> {
        let state = self.state.lock();
        state.lists.values().flat_map(|list| list.tasks.iter().flatten()).cloned().collect()
    }

    /// Notes that those which are listed have been there since `now` at the latest.
    pub(crate) fn sample(&self, now: Tick) {
        self.state.lock().lists.retain(|_, List { tasks, live, samples, .. }| {
            if samples.last().is_none_or(|&(seen, _)| seen < tasks.len()) {
                samples.push((tasks.len(), now));
            }
            *live > 0
        });
    }

    pub(crate) fn cohorts(&self) -> Vec<Cohort> {
        let cohort = |list: &List| {
            let oldest = list.tasks.get(list.first)?.clone()?;
            Some(Cohort { oldest, since: list.first_seen(list.first), count: list.live })
        };
        self.state.lock().lists.values().filter_map(cohort).collect()
    }

    /// How many of the cohort of `task` a sample had seen by `time`.
    pub(crate) fn count_seen_by(&self, task: &TaskRef, time: Tick) -> usize {
        self.state.lock().lists.get(&key_of(task)).map_or(0, |list| {
            let early = &list.samples[..list.samples.partition_point(|&(_, at)| at <= time)];
            let seen = early.last().map_or(0, |&(seen, _)| seen);
            list.live - list.tasks[seen..].iter().flatten().count()
        })
    }
}

#[cfg(all(feature = "control", unix))]
impl Futures {
    /// Returns the number of a listed future, a `fresh` one if it has none, and when a sample first
    /// saw it.
    pub(crate) fn number(&self, task: &TaskRef, fresh: fn() -> u64) -> Option<(u64, Option<Tick>)> {
        let mut state = self.state.lock();
        let index = position(task).checked_sub(LISTED)?;
        let since = state.lists.get(&key_of(task))?.first_seen(index as usize);
        Some((*state.numbers.entry(task.state().id()).or_insert_with(fresh), since))
    }

    pub(crate) fn numbered(&self, number: u64) -> Option<TaskRef> {
        let state = self.state.lock();
        let (&id, _) = state.numbers.iter().find(|&(_, &other)| other == number)?;
        let mut listed = state.lists.values().flat_map(|list| list.tasks.iter().flatten());
        listed.find(|task| task.state().id() == id).cloned()
    }
}

impl State {
    #[inline]
    fn list(&mut self, task: TaskRef) {
        self.listed += 1;
        self.between_attempts -= usize::from(position(&task) == BETWEEN_ATTEMPTS);
        self.always_on += usize::from(task.meta().is_always_on());
        let list = self.lists.entry(key_of(&task)).or_default();
        if list.tasks.len() == list.tasks.capacity() && list.live <= list.tasks.len() / 2 {
            list.close_gaps();
        }
        set_position(&task, LISTED + list.tasks.len() as u32);
        list.tasks.push(Some(task));
        list.live += 1;
    }

    #[inline]
    fn unlist(&mut self, task: &TaskRef) -> Option<TaskRef> {
        let index = position(task).checked_sub(LISTED)?;
        let list = self.lists.get_mut(&key_of(task))?;
        let entry = list.tasks[index as usize].take();
        if !self.numbers.is_empty() {
            self.numbers.remove(&task.state().id());
            shrink_if_sparse(&mut self.numbers);
        }
        set_position(task, HAS_PLACE);
        (list.live, self.listed) = (list.live - 1, self.listed - 1);
        self.always_on -= usize::from(task.meta().is_always_on());
        list.first += list.tasks[list.first..].iter().take_while(|it| it.is_none()).count();
        if list.live == 0 || list.tasks.len() > SHORT.max(4 * list.live) {
            list.close_gaps();
        }
        entry
    }
}

impl List {
    fn first_seen(&self, index: usize) -> Option<Tick> {
        let sample = self.samples.partition_point(|&(seen, _)| seen <= index);
        self.samples.get(sample).map(|&(_, since)| since)
    }

    fn close_gaps(&mut self) {
        let (mut from, mut kept) = (0, 0);
        self.samples.retain_mut(|(seen, _)| {
            let live = self.tasks[from..*seen].iter().flatten().count();
            (from, kept) = (*seen, kept + live);
            *seen = kept;
            live > 0
        });
        self.tasks.retain(Option::is_some);
        self.tasks.shrink_to(SHORT.max(2 * self.live));
        self.tasks.iter().flatten().zip(LISTED..).for_each(|(task, at)| set_position(task, at));
        self.first = 0;
    }
}

#[inline]
fn key_of(task: &TaskRef) -> (usize, Option<Duration>) {
    (
        std::ptr::from_ref(task.header().site).addr(),
        task.meta().details().and_then(|details| details.stall_after),
    )
}

fn position(task: &TaskRef) -> u32 {
    task.polls().map_or(NO_PLACE, |polls| polls.position.load(Ordering::Relaxed))
}

fn set_position(task: &TaskRef, position: u32) {
    task.polls().inspect(|polls| polls.position.store(position, Ordering::Relaxed));
}
