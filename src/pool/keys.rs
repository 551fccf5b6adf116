//! Whose turn it is for each key. A key with no task takes no memory.

use std::collections::VecDeque;
use std::collections::hash_map::{Entry, HashMap};

use crate::task::TaskRef;

struct Line {
    /// The identity of the task that is queued, running or between attempts.
    holder: usize,
    waiting: VecDeque<TaskRef>,
}

/// A task that is claimed while it waits has been cancelled or has expired. It is never made the
/// holder, because its one call of `release` may have come already.
#[derive(Default)]
pub(super) struct Keys(HashMap<u64, Line>);

fn is_live(task: &TaskRef) -> bool {
    !task.header().state.is_claimed()
}

impl Keys {
    /// Returns `task` if it need not wait.
    pub(super) fn acquire(
        &mut self,
        key: u64,
        task: TaskRef,
        husks: &mut Vec<TaskRef>,
    ) -> Option<TaskRef> {
        match self.0.entry(key) {
            Entry::Occupied(line) => {
                let waiting = &mut line.into_mut().waiting;
                if waiting.len() == waiting.capacity() {
                    husks.extend(waiting.iter().filter(|task| !is_live(task)).cloned());
                    waiting.retain(is_live);
                    // Leaving room for as many again keeps this constant-time on average.
                    waiting.reserve(waiting.len());
                }
                waiting.push_back(task);
                return None;
            }
            Entry::Vacant(line) if is_live(&task) => {
                line.insert(Line {
                    holder: task.header().state.identity(),
                    waiting: VecDeque::new(),
                });
            }
            Entry::Vacant(_) => {}
        }
        Some(task)
    }

    /// If `task` holds `key`, returns the task that takes it over.
    pub(super) fn release(
        &mut self,
        key: u64,
        task: &TaskRef,
        husks: &mut Vec<TaskRef>,
    ) -> Option<TaskRef> {
        let line =
            self.0.get_mut(&key).filter(|line| line.holder == task.header().state.identity())?;
        while let Some(next) = line.waiting.pop_front() {
            if is_live(&next) {
                line.holder = next.header().state.identity();
                return Some(next);
            }
            husks.push(next);
        }
        self.0.remove(&key);
        if self.0.capacity() > 4 * self.0.len().max(16) {
            self.0.shrink_to(2 * self.0.len());
        }
        None
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn waiting(&self) -> impl Iterator<Item = &TaskRef> {
        self.0.values().flat_map(|line| &line.waiting).filter(|task| is_live(task))
    }

    pub(super) fn drain(&mut self) -> Vec<TaskRef> {
        self.0.drain().flat_map(|(_, line)| line.waiting).collect()
    }
}
