//! One queue for each priority. A pool that uses none but the normal one never looks at the others.

use super::{Cursor, Queue};
use crate::task::{Body, Priority, Task};
use crate::util::sync::{AtomicBool, Ordering};

const LANES: usize = 3;
const NORMAL: usize = Priority::Normal as usize;
/// A worker serves a lane once it has passed it over this many times, or once more if another lane
/// has waited as long.
const PATIENCE: u32 = 31;

pub(crate) struct Lanes {
    /// Lowest priority first.
    queues: [Queue; LANES],
    /// Set before the first push to another lane, so the fence of that push publishes it too.
    prioritised: AtomicBool,
}

/// A worker's view of the lanes.
#[derive(Default)]
pub(crate) struct Cursors {
    lanes: [Cursor; LANES],
    passed_over: [u32; LANES],
}

impl Lanes {
    pub(crate) fn new() -> Self {
        Self { queues: std::array::from_fn(|_| Queue::new()), prioritised: AtomicBool::new(false) }
    }

    #[inline]
    pub(crate) fn normal(&self) -> &Queue {
        &self.queues[NORMAL]
    }

    /// The lane to push to.
    pub(crate) fn open(&self, priority: Priority) -> &Queue {
        if priority != Priority::Normal && !self.is_prioritised() {
            self.prioritised.store(true, Ordering::Relaxed);
        }
        &self.queues[priority as usize]
    }

    /// The lanes in use with their numbers, highest priority first.
    #[inline]
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (usize, &Queue)> {
        let in_use = if self.is_prioritised() { 0..LANES } else { NORMAL..NORMAL + 1 };
        in_use.rev().map(|lane| (lane, &self.queues[lane]))
    }

    #[inline]
    pub(crate) fn pop<'c>(&self, cursors: &'c mut Cursors) -> Option<Task<&'c Body>> {
        let lane = if self.is_prioritised() { self.choose(cursors)? } else { NORMAL };
        self.queues[lane].pop(&mut cursors.lanes[lane])
    }

    #[inline]
    pub(crate) fn has_next(&self, cursors: &mut Cursors) -> bool {
        self.iter().any(|(lane, queue)| queue.has_next(&mut cursors.lanes[lane]))
    }

    /// Takes the oldest task of the lowest priority, if that is at most `up_to`.
    pub(crate) fn evict(&self, up_to: Priority) -> Option<Task> {
        self.up_to(up_to)
            .find_map(|(_, queue)| queue.pop(&mut Cursor::default()).map(Task::into_owned))
    }

    /// The lanes in use up to `priority`, lowest first.
    pub(crate) fn up_to(&self, priority: Priority) -> impl Iterator<Item = (usize, &Queue)> {
        self.iter().rev().take_while(move |&(lane, _)| lane <= priority as usize)
    }

    pub(crate) fn drain(&self) -> Vec<Task> {
        self.iter().flat_map(|(_, queue)| queue.drain()).collect()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.iter().all(|(_, queue)| queue.is_empty())
    }

    pub(crate) fn len(&self) -> usize {
        self.iter().map(|(_, queue)| queue.len()).sum()
    }

    pub(crate) fn pushed(&self) -> u64 {
        self.iter().map(|(_, queue)| queue.pushed()).sum()
    }

    pub(crate) fn popped(&self) -> u64 {
        self.iter().map(|(_, queue)| queue.popped()).sum()
    }

    /// How many tasks were ever pushed to lanes other than the normal one.
    pub(crate) fn pushed_with_priority(&self) -> u64 {
        self.iter().filter(|&(lane, _)| lane != NORMAL).map(|(_, queue)| queue.pushed()).sum()
    }

    #[inline]
    fn is_prioritised(&self) -> bool {
        self.prioritised.load(Ordering::Relaxed)
    }

    #[inline(never)]
    fn choose(&self, cursors: &mut Cursors) -> Option<usize> {
        let mut chosen = None;
        for (lane, queue) in self.iter() {
            let waits = queue.has_next(&mut cursors.lanes[lane]);
            let passed_over = &mut cursors.passed_over[lane];
            *passed_over = if waits { *passed_over + 1 } else { 0 };
            if waits && (chosen.is_none() || *passed_over > PATIENCE) {
                chosen = Some(lane);
            }
        }
        chosen.inspect(|&lane| cursors.passed_over[lane] = 0)
    }
}
