//! How long queued tasks have waited, without a clock read per push.
//!
//! The watchdog notes now and then how far the queue has come. A task has waited at least since
//! the first note that covers its position.

use std::collections::VecDeque;
use std::time::Duration;

use super::segments::Queue;
use crate::time::Tick;

/// Past this many notes, every other one goes; ages then stay true, but coarser.
const MOST_NOTES: usize = 1024;

/// Pairs of a time and the number of tasks pushed by then.
#[derive(Clone, Debug, Default)]
pub(super) struct Ages(VecDeque<(Tick, u64)>);

impl Ages {
    pub(super) fn note(&mut self, queue: &Queue, now: Tick) {
        let (popped, pushed) = (queue.popped(), queue.pushed());
        self.0.drain(..self.0.partition_point(|&(_, covered)| covered <= popped));
        if pushed > self.0.back().map_or(popped, |&(_, covered)| covered) {
            self.0.push_back((now, pushed));
        }
        if self.0.len() > MOST_NOTES {
            self.0 = self.0.iter().copied().step_by(2).collect();
        }
    }

    /// The task at `position` has waited at least this long.
    pub(super) fn age(&self, position: u64, now: Tick) -> Duration {
        let first_to_cover = self.0.partition_point(|&(_, covered)| covered <= position);
        self.0.get(first_to_cover).map_or(Duration::ZERO, |&(time, _)| now.since(time))
    }
}
