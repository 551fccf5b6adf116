//! Every failure that has been neither read nor delivered, and the latest that were reported.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::failure::Failure;
use crate::time::Tick;
use crate::util::{Condvar, Deadline, Mutex, MutexGuard};

/// How many reports may wait besides the one that the handler has.
const HANDLER_CAPACITY: usize = 4096;
/// A handler that spends this long, in real time, on one report counts as stalled.
const HANDLER_STALL: Duration = Duration::from_secs(5);
/// How many recent and unread failures a dump shows.
const FAILURES_SHOWN: usize = 10;

/// Whom a failure waits for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Handler,
    Logger,
    Reader,
}

/// The number is unique, and gives the order within a stage.
pub(super) type Key = (Stage, u64);

type Locked<'a> = MutexGuard<'a, State>;

#[derive(Default)]
pub(crate) struct Backlog {
    state: Mutex<State>,
    /// The handler has more to do, or has made progress.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with the time of its arrival.
    entries: BTreeMap<Key, (Failure, Tick)>,
    serial: u64,
    /// Newest first.
    recent: VecDeque<(Failure, Tick)>,
    /// How many entries are at the handler's stage.
    for_handler: usize,
    handler_runs: bool,
    /// The handler is given no more.
    closed: bool,
    /// Set while the handler's code is running.
    stalls_at: Option<Deadline>,
}

impl State {
    fn insert(&mut self, stage: Stage, failure: Failure, now: Tick) -> Key {
        self.serial += 1;
        self.for_handler += usize::from(stage == Stage::Handler);
        self.entries.insert((stage, self.serial), (failure, now));
        (stage, self.serial)
    }

    fn remove(&mut self, key: Key) -> Option<Failure> {
        let (failure, _) = self.entries.remove(&key)?;
        self.for_handler -= usize::from(key.0 == Stage::Handler);
        Some(failure)
    }

    fn at(&self, stage: Stage) -> impl Iterator<Item = (&Key, &(Failure, Tick))> {
        self.entries.range((stage, 0)..=(stage, u64::MAX))
    }

    fn handler_has_room(&self) -> bool {
        self.for_handler <= HANDLER_CAPACITY
    }
}

impl Backlog {
    pub(super) fn add_unread(&self, failure: Failure, now: Tick) -> Key {
        self.state.lock_or_back_off().insert(Stage::Reader, failure, now)
    }

    /// Files a report for the handler if it is `for_handler` and there is room, or else for the
    /// logger.
    pub(super) fn add_report(&self, failure: &Failure, for_handler: bool, now: Tick) -> Key {
        let (remembered, mut state) = (failure.without_span(), self.state.lock_or_back_off());
        if state.recent.len() == FAILURES_SHOWN {
            // One that keeps recurring must not push out the rest.
            let alike = state.recent.iter().rposition(|(earlier, _)| earlier.is_like(failure));
            state.recent.remove(alike.unwrap_or(FAILURES_SHOWN - 1));
        }
        state.recent.push_front((remembered, now));
        let key = state.insert(Stage::Logger, failure.clone(), now);
        if for_handler { self.pass_to_handler(state, key) } else { key }
    }

    /// Gives a report that found no room a second chance, for as long as the handler makes
    /// progress.
    pub(super) fn wait_for_handler(&self, key: Key) -> Key {
        let state = self.wait_unless_stalled(Deadline::Never, State::handler_has_room);
        self.pass_to_handler(state, key)
    }

    fn pass_to_handler(&self, mut state: Locked<'_>, key: Key) -> Key {
        let is_taken = state.handler_runs && !state.closed && state.handler_has_room();
        let Some(failure) = is_taken.then(|| state.remove(key)).flatten() else { return key };
        let key = state.insert(Stage::Handler, failure, Tick::NEVER);
        drop(state);
        self.changed.notify_all();
        key
    }

    /// Whoever takes a failure out deals with it, so that happens once.
    pub(super) fn remove(&self, key: Key) -> Option<Failure> {
        self.state.lock_or_back_off().remove(key)
    }

    /// The unread failure that has waited longest, and since when.
    pub(super) fn oldest_unread(&self) -> Option<(Key, Tick)> {
        self.state.lock().at(Stage::Reader).next().map(|(key, (_, since))| (*key, *since))
    }

    /// Takes out all that waits at `stage`.
    pub(super) fn drain(&self, stage: Stage) -> Vec<Failure> {
        let mut state = self.state.lock();
        let keys = Vec::from_iter(state.at(stage).map(|(key, _)| *key));
        self.changed.notify_all();
        keys.into_iter().filter_map(|key| state.remove(key)).collect()
    }

    /// The latest reports with their ages, newest first, and the oldest unread failures.
    pub(crate) fn recent_and_unread(&self, now: Tick) -> (Vec<(Failure, Duration)>, Vec<Failure>) {
        let state = self.state.lock();
        let recent = state.recent.iter().map(|(failure, at)| (failure.clone(), now.since(*at)));
        let unread = state.at(Stage::Reader).map(|(_, (failure, _))| failure.clone());
        (recent.collect(), unread.take(FAILURES_SHOWN).collect())
    }

    pub(super) fn set_handler_runs(&self, runs: bool) {
        let mut state = self.state.lock();
        (state.handler_runs, state.stalls_at) = (runs, None);
        self.changed.notify_all();
    }

    /// Waits for the handler's next report, and returns `None` once there will be no more.
    pub(super) fn next_for_handler(&self) -> Option<(Key, Failure)> {
        let mut state = self.state.lock();
        state.stalls_at = None;
        // The one before has just been removed.
        self.changed.notify_all();
        state = self.changed.wait_for(state, Deadline::Never, |it| it.closed || it.for_handler > 0);
        state.stalls_at = Some(Deadline::after(HANDLER_STALL));
        state.at(Stage::Handler).next().map(|(key, (failure, _))| (*key, failure.clone()))
    }

    /// Waits until the handler has had all that it was given so far.
    pub(super) fn wait_until_handled(&self, by: Deadline) {
        let state = self.state.lock();
        let last = (Stage::Handler, state.serial);
        let is_done = |state: &mut State| state.entries.range(..=last).next().is_none();
        drop(self.changed.wait_for(state, by, is_done));
    }

    pub(crate) fn handler_is_stalled(&self) -> bool {
        self.state.lock().stalls_at.is_some_and(Deadline::has_passed)
    }

    /// Gives the handler no more. It deals with the rest and ends.
    pub(crate) fn close(&self) {
        self.state.lock().closed = true;
        self.changed.notify_all();
    }

    /// Returns whether the handler has ended.
    pub(super) fn wait_until_handler_ends(&self, by: Deadline) -> bool {
        !self.wait_unless_stalled(by, |state| !state.handler_runs).handler_runs
    }

    fn wait_unless_stalled(&self, by: Deadline, ready: fn(&State) -> bool) -> Locked<'_> {
        let mut state = self.state.lock();
        loop {
            let give_up = by.min(state.stalls_at.unwrap_or(Deadline::after(HANDLER_STALL)));
            if ready(&state) || give_up.has_passed() {
                return state;
            }
            state = self.changed.wait(state, give_up);
        }
    }
}
