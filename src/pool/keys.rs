//! Whose turn it is for each key. A key with no task takes no memory.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::failure::TaskInfo;
use crate::registry::{Need, TaskId};
use crate::task::TaskRef;
use crate::util::{DigestMap, Mutex, Site, push_and_prune, shrink_if_sparse};

struct Line {
    /// The task that is queued, running or between attempts.
    holder: TaskRef,
    waiting: VecDeque<TaskRef>,
    /// So many at the front are known to be claimed, which spares the watchdog another look.
    known_dead: usize,
}

impl Line {
    /// The call site of the next in line.
    fn next(&mut self) -> Option<Site> {
        let Self { waiting, known_dead, .. } = self;
        *known_dead += waiting.range(*known_dead..).take_while(|task| !is_live(task)).count();
        waiting.get(*known_dead).map(|task| task.header().site)
    }

    fn is_behind_endless_future(&self) -> bool {
        !self.waiting.is_empty() && self.holder.is_future() && id_if_endless(&self.holder).is_some()
    }
}

#[derive(Default)]
struct Lines {
    /// A key is a seeded hash.
    by_key: DigestMap<Line>,
    /// The keys of the holders that may run for ever.
    endless: BTreeMap<TaskId, u64>,
    /// Those that a future holds and a task may be waiting for, which are few among a million
    /// connections. Each has a number that tells this spell of waiting from any other.
    contested: BTreeMap<u64, u64>,
    spells: u64,
}

/// A task that is claimed while it waits has been cancelled or has expired. It is never made the
/// holder, because its one call of `release` may have come already.
///
/// Dropping the last reference to such a task drops its context, so that is done after the unlock.
#[derive(Default)]
pub(crate) struct Keys(Mutex<Lines>);

fn key_of(task: &TaskRef) -> Option<u64> {
    task.meta().options()?.key
}

fn is_live(task: &TaskRef) -> bool {
    !task.state().is_claimed()
}

fn id_if_endless(task: &TaskRef) -> Option<TaskId> {
    (task.meta().details()?.stall_after? == Duration::MAX).then(|| task.state().id())
}

impl Keys {
    /// Returns `task` if it need not wait.
    pub(super) fn acquire(&self, task: TaskRef) -> Option<TaskRef> {
        let Some(key) = key_of(&task) else { return Some(task) };
        let dead;
        let Lines { by_key, endless, contested, spells } = &mut *self.0.lock_or_back_off();
        match by_key.entry(key) {
            Entry::Occupied(line) => {
                let line = line.into_mut();
                dead = push_and_prune(&mut line.waiting, task, |task| !is_live(task));
                if !dead.is_empty() {
                    line.known_dead = 0;
                }
                if line.is_behind_endless_future() {
                    *spells += 1;
                    contested.entry(key).or_insert(*spells);
                }
                return None;
            }
            Entry::Vacant(line) if is_live(&task) => {
                line.insert(Line { holder: task.clone(), waiting: VecDeque::new(), known_dead: 0 });
                endless.extend(id_if_endless(&task).map(|id| (id, key)));
            }
            Entry::Vacant(_) => {}
        }
        Some(task)
    }

    /// If `task` holds a key, returns the task that takes it over.
    pub(super) fn release(&self, task: &TaskRef) -> Option<TaskRef> {
        let (key, mut dead) = (key_of(task)?, Vec::new());
        let Lines { by_key: lines, endless, contested, spells } = &mut *self.0.lock_or_back_off();
        // The caller's reference to `task` outlasts the one that is dropped here.
        let line = lines.get_mut(&key).filter(|it| it.holder.state().id() == task.state().id())?;
        endless.remove(&task.state().id());
        contested.remove(&key);
        line.known_dead = 0;
        while let Some(next) = line.waiting.pop_front() {
            if is_live(&next) {
                line.holder = next.clone();
                endless.extend(id_if_endless(&next).map(|id| (id, key)));
                if line.is_behind_endless_future() {
                    *spells += 1;
                    contested.insert(key, *spells);
                }
                return Some(next);
            }
            dead.push(next);
        }
        lines.remove(&key);
        shrink_if_sparse(lines);
        None
    }

    /// The holder of the key that `task` waits behind, if it does.
    pub(crate) fn ahead_of(&self, task: &TaskRef) -> Option<TaskRef> {
        let key = key_of(task).filter(|_| is_live(task))?;
        let lines = self.0.lock();
        let Line { holder, waiting, .. } = lines.by_key.get(&key)?;
        // One that is delayed has yet to join the line, and the wait for it may as well clear that.
        (holder.state().id() != task.state().id() && !waiting.is_empty()).then(|| holder.clone())
    }

    /// The call site of the next in line, if `holder` has a key and may run for ever.
    pub(crate) fn next_behind_endless(&self, holder: TaskId) -> Option<Site> {
        let Lines { by_key, endless, .. } = &mut *self.0.lock();
        by_key.get_mut(endless.get(&holder)?)?.next()
    }

    /// Each future that may keep its key for ever from a task that waits, with the number of that
    /// spell and the call site of the next in line.
    pub(crate) fn behind_endless_futures(&self) -> Vec<(TaskInfo, u64, Site)> {
        let (Lines { by_key, contested, .. }, mut found) = (&mut *self.0.lock(), Vec::new());
        contested.retain(|key, &mut spell| {
            let Some(line) = by_key.get_mut(key) else { return false };
            line.next().map(|next| found.push((line.holder.info(), spell, next))).is_some()
        });
        found
    }

    /// The task that holds `key`, and what that needs.
    pub(crate) fn holder(&self, key: u64) -> Option<(TaskId, Need)> {
        self.0.lock().by_key.get(&key).map(|line| (line.holder.state().id(), line.holder.need()))
    }

    /// For each key that tasks wait for, what its holder needs, and their number. They are in the
    /// order of the keys, which no resizing of the table changes.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (Need, u64)> + use<> {
        let summary = |(&key, line): (&u64, &Line)| {
            let behind = line.waiting.iter().filter(|task| is_live(task)).count() as u64;
            (behind > 0).then(|| (key, (line.holder.need(), behind)))
        };
        let mut lines = Vec::from_iter(self.0.lock().by_key.iter().filter_map(summary));
        lines.sort_unstable_by_key(|&(key, _)| key);
        lines.into_iter().map(|(_, summary)| summary)
    }

    /// The call sites of the tasks that wait.
    pub(crate) fn waiting(&self) -> Vec<Site> {
        let lines = self.0.lock();
        let waiting = lines.by_key.values().flat_map(|line| &line.waiting);
        waiting.filter(|task| is_live(task)).map(|task| task.header().site).collect()
    }

    /// Takes out the tasks that wait for the keys that are `chosen`.
    pub(super) fn drain(&self, chosen: &dyn Fn(u64) -> bool) -> Vec<TaskRef> {
        let mut tasks = Vec::new();
        for (_, line) in self.0.lock().by_key.iter_mut().filter(|(key, _)| chosen(**key)) {
            line.known_dead = 0;
            tasks.extend(std::mem::take(&mut line.waiting));
        }
        tasks
    }

    /// Takes out the futures that wait for any key.
    pub(super) fn drain_futures(&self) -> Vec<TaskRef> {
        let mut futures = Vec::new();
        for line in self.0.lock().by_key.values_mut() {
            let taken: VecDeque<_>;
            (taken, line.waiting) = line.waiting.drain(..).partition(TaskRef::is_future);
            line.known_dead = 0;
            futures.extend(taken);
        }
        futures
    }
}
