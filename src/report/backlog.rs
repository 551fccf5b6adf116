//! Every failure that has been neither read nor delivered, and the latest that were reported.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::{FAILURES_SHOWN, Recent};
use crate::failure::{Failure, FailureKind, Likeness};
use crate::registry::{self, Need, Until};
use crate::time::Tick;
use crate::util::{Condvar, Deadline, Mutex, MutexGuard, PoolId, WaitList};

/// How many reports may wait besides the one that the handler has.
const HANDLER_CAPACITY: usize = 4096;
/// Up to how many the clock thread adds reports that could also stay where they are.
const DEFERRED_BEYOND: usize = 2 * HANDLER_CAPACITY;
/// Up to how many a thread that must not wait adds to them, while the handler makes progress.
const HANDLER_OVERDRAFT: usize = 32 * HANDLER_CAPACITY;
/// A handler that spends this long, in real time, on one report counts as stalled.
pub(crate) const HANDLER_STALL: Duration = Duration::from_secs(5);
/// How long it may spend on one once the time to close a pool is up.
const HANDLER_HURRIED: Duration = Duration::from_secs(1);

/// Whom a failure waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Handler,
    Logger,
    Reader,
}

/// How a report gets to the handler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Passage {
    Barred,
    /// Its thread waits for room.
    InTurn,
    /// Its thread must not wait.
    AtOnce,
}

/// The number is unique, and gives the order within a stage.
pub(super) type Key = (Stage, u64);

type Locked<'a> = MutexGuard<'a, State>;

#[derive(Default)]
pub(crate) struct Backlog {
    state: Mutex<State>,
    /// The handler has more to do, or has made progress.
    changed: Condvar,
    /// Woken when a report has left the handler's stage.
    handled: WaitList,
}

#[derive(Default)]
struct State {
    /// By stage and number, each with the time of its arrival.
    entries: [BTreeMap<u64, (Failure, Tick)>; 3],
    serial: u64,
    recent: Recent,
    handler_runs: bool,
    /// The handler is given no more.
    closed: bool,
    /// Set while the handler's code is running.
    busy_since: Option<Instant>,
}

impl State {
    fn insert(&mut self, stage: Stage, failure: Failure, now: Tick) -> Key {
        self.serial += 1;
        self.entries[stage as usize].insert(self.serial, (failure, now));
        (stage, self.serial)
    }

    fn remove(&mut self, (stage, number): Key) -> Option<Failure> {
        self.entries[stage as usize].remove(&number).map(|(failure, _)| failure)
    }

    fn at(&self, stage: Stage) -> impl Iterator<Item = (Key, &(Failure, Tick))> {
        self.entries[stage as usize].iter().map(move |(&number, entry)| ((stage, number), entry))
    }

    fn for_handler(&self) -> usize {
        self.entries[Stage::Handler as usize].len()
    }

    fn handler_is_open(&self) -> bool {
        self.handler_runs && !self.closed
    }

    fn handler_has_room(&self) -> bool {
        self.for_handler() <= HANDLER_CAPACITY
    }

    /// When the handler will have spent `span` on its present report, or on the next.
    fn busy_for(&self, span: Duration) -> Deadline {
        Deadline::At(self.busy_since.unwrap_or_else(Instant::now) + span)
    }

    fn handler_is_stalled(&self) -> bool {
        self.busy_for(HANDLER_STALL).has_passed()
    }
}

impl Backlog {
    pub(super) fn add_unread(&self, failure: Failure, now: Tick) -> Key {
        self.state.lock_or_back_off().insert(Stage::Reader, failure, now)
    }

    /// Files a report for the handler, for as long as that makes progress, or else for the logger.
    pub(super) fn add_report(
        &self,
        failure: &Failure,
        likeness: Likeness,
        passage: Passage,
        now: Tick,
    ) -> Key {
        let (remembered, mut state) = (failure.bare(), self.state.lock_or_back_off());
        state.recent.add(remembered, likeness, now);
        // Only if it must wait does a report for the handler pass through the logger's stage.
        if passage != Passage::Barred && state.handler_has_room() && state.handler_is_open() {
            return self.hand_over(state, failure.clone());
        }
        let key = state.insert(Stage::Logger, failure.clone(), now);
        let fits = match passage {
            Passage::Barred => false,
            Passage::AtOnce => {
                state.for_handler() < HANDLER_OVERDRAFT && !state.handler_is_stalled()
            }
            Passage::InTurn => {
                let is_decided = |it: &State| it.handler_has_room() || !it.handler_is_open();
                state = self.wait_unless_stalled(state, Deadline::Never, is_decided);
                state.handler_has_room()
            }
        };
        let is_taken = fits && state.handler_is_open();
        let Some(failure) = is_taken.then(|| state.remove(key)).flatten() else { return key };
        self.hand_over(state, failure)
    }

    fn hand_over(&self, mut state: Locked<'_>, failure: Failure) -> Key {
        let key = state.insert(Stage::Handler, failure, Tick::NEVER);
        drop(state);
        self.changed.notify_all();
        key
    }

    /// Whether the handler has much to do, and is doing it.
    pub(super) fn handler_is_catching_up(&self) -> bool {
        let state = self.state.lock();
        state.for_handler() >= DEFERRED_BEYOND && !state.handler_is_stalled()
    }

    /// Whoever takes a failure out deals with it, so that happens once.
    pub(super) fn remove(&self, key: Key) -> Option<Failure> {
        self.state.lock_or_back_off().remove(key)
    }

    /// The unread failure that has waited longest, and since when.
    pub(super) fn oldest_unread(&self) -> Option<(Key, Tick)> {
        self.state.lock().at(Stage::Reader).next().map(|(key, (_, since))| (key, *since))
    }

    /// Takes out all that waits at `stage`.
    pub(super) fn drain(&self, stage: Stage) -> Vec<Failure> {
        let mut state = self.state.lock();
        let keys = Vec::from_iter(state.at(stage).map(|(key, _)| key));
        self.changed.notify_all();
        let drained = keys.into_iter().filter_map(|key| state.remove(key)).collect();
        drop(state);
        self.handled.wake_all();
        drained
    }

    /// The latest reports with their ages, newest first, and the oldest unread failures.
    pub(crate) fn recent_and_unread(&self, now: Tick) -> (Vec<(Failure, Duration)>, Vec<Failure>) {
        let state = self.state.lock();
        let unread = state.at(Stage::Reader).map(|(_, (failure, _))| failure.clone());
        // A scope keeps the cancels of its tasks here, and they are no failures.
        let unread = unread.filter(|failure| failure.kind() != FailureKind::Cancelled);
        (state.recent.with_ages(now), unread.take(FAILURES_SHOWN).collect())
    }

    pub(super) fn set_handler_runs(&self, runs: bool) {
        let mut state = self.state.lock();
        (state.handler_runs, state.busy_since) = (runs, None);
        self.changed.notify_all();
    }

    /// Waits for the handler's next report, and returns `None` once there will be no more.
    pub(super) fn next_for_handler(&self) -> Option<(Key, Failure)> {
        // The one before has just been removed.
        self.handled.wake_all();
        let mut state = self.state.lock();
        state.busy_since = None;
        self.changed.notify_all();
        state =
            self.changed.wait_for(state, Deadline::Never, |it| it.closed || it.for_handler() > 0);
        state.busy_since = Some(Instant::now());
        state.at(Stage::Handler).next().map(|(key, (failure, _))| (key, failure.clone()))
    }

    /// Waits until the handler has had all that it was given so far.
    pub(super) fn wait_until_handled(&self, pool: PoolId, by: Deadline) {
        let last = self.state.lock().serial;
        let needs = || Need::Pool(pool, Until::Delivered(last));
        registry::wait_until(&self.handled, by, &needs, &|| self.has_handled(last));
    }

    pub(crate) fn has_handled(&self, last: u64) -> bool {
        self.state.lock().at(Stage::Handler).next().is_none_or(|((_, oldest), _)| oldest > last)
    }

    /// Gives the handler no more. It deals with the rest and ends.
    pub(crate) fn close(&self) {
        self.state.lock().closed = true;
        self.changed.notify_all();
    }

    /// Returns whether the handler has ended.
    pub(super) fn wait_until_handler_ends(&self, by: Deadline) -> bool {
        !self.wait_unless_stalled(self.state.lock(), by, |it| !it.handler_runs).handler_runs
    }

    /// Waits for as long as the handler makes progress, which must be brisk once `by` has passed.
    fn wait_unless_stalled<'a>(
        &self,
        mut state: Locked<'a>,
        by: Deadline,
        ready: fn(&State) -> bool,
    ) -> Locked<'a> {
        loop {
            let give_up =
                by.max(state.busy_for(HANDLER_HURRIED)).min(state.busy_for(HANDLER_STALL));
            if ready(&state) || give_up.has_passed() {
                return state;
            }
            state = self.changed.wait(state, give_up);
        }
    }
}
