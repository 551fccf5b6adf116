//! One queue for each priority. A pool that uses none but the normal one never looks at the others.

use std::collections::VecDeque;
use std::time::Duration;

use super::segments::{Cursor, Queue};
use crate::task::{Priority, Task};
use crate::time::Tick;
use crate::util::{AtomicBool, Mutex, Ordering, Site};

const LANES: usize = 3;
const NORMAL: usize = Priority::Normal as usize;
/// A worker serves a lane once it has passed it over this many times, or once more if another lane
/// has waited as long.
const MOST_PASSED_OVER: u32 = 31;

#[derive(Default)]
pub(crate) struct Lanes {
    /// Lowest priority first.
    queues: [Queue; LANES],
    /// Set before the first push to another lane, so the fence of that push publishes it too.
    prioritised: AtomicBool,
    samples: Mutex<Samples>,
}

/// What the watchdog has seen of the lanes.
#[derive(Clone, Default)]
struct Samples {
    ages: [Ages; LANES],
    /// How many tasks had been popped, and since when that has not changed although more waited.
    standstill: Option<(u64, Tick)>,
}

/// A worker's view of the lanes.
#[derive(Default)]
pub(crate) struct Cursors {
    lanes: [Cursor; LANES],
    passed_over: [u32; LANES],
}

impl Lanes {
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
    fn iter(&self) -> impl DoubleEndedIterator<Item = (usize, &Queue)> {
        let in_use = if self.is_prioritised() { 0..LANES } else { NORMAL..NORMAL + 1 };
        in_use.rev().map(|lane| (lane, &self.queues[lane]))
    }

    #[inline]
    pub(crate) fn pop(&self, cursors: &mut Cursors) -> Option<Task> {
        let lane = if self.is_prioritised() { self.choose(cursors)? } else { NORMAL };
        self.queues[lane].pop(&mut cursors.lanes[lane])
    }

    pub(crate) fn has_next(&self, cursors: &mut Cursors) -> bool {
        self.iter().any(|(lane, queue)| queue.has_next(&mut cursors.lanes[lane]))
    }

    /// Takes the oldest task of the lowest priority, if that is at most `up_to`.
    pub(crate) fn evict(&self, up_to: Priority) -> Option<Task> {
        self.up_to(up_to).find_map(|(_, queue)| queue.pop(&mut Cursor::default()))
    }

    pub(crate) fn can_evict(&self, up_to: Priority) -> bool {
        self.up_to(up_to).any(|(_, queue)| !queue.is_empty())
    }

    /// The lanes in use up to `priority`, lowest first.
    fn up_to(&self, priority: Priority) -> impl Iterator<Item = (usize, &Queue)> {
        self.iter().rev().take_while(move |&(lane, _)| lane <= priority as usize)
    }

    pub(crate) fn drain(&self) -> Vec<Task> {
        self.iter().flat_map(|(_, queue)| queue.drain()).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.iter().all(|(_, queue)| queue.is_empty())
    }

    pub(crate) fn len(&self) -> usize {
        self.iter().map(|(_, queue)| queue.len()).sum()
    }

    pub(crate) fn pushed(&self) -> u64 {
        self.iter().map(|(_, queue)| queue.pushed()).sum()
    }

    fn popped(&self) -> u64 {
        self.iter().map(|(_, queue)| queue.popped()).sum()
    }

    /// Notes how far each lane has come, which is where the ages of queued tasks come from.
    pub(crate) fn sample(&self, now: Tick) {
        let (mut samples, popped) = (self.samples.lock(), self.popped());
        self.iter().for_each(|(lane, queue)| samples.ages[lane].note(queue, now));
        let ongoing = samples.standstill.filter(|&(before, _)| before == popped);
        samples.standstill = ongoing.or(Some((popped, now))).filter(|_| !self.is_empty());
    }

    /// If tasks wait and none has been taken since a sample: how many ever were, and when that was.
    pub(crate) fn standstill(&self) -> Option<(u64, Tick)> {
        self.samples.lock().standstill.filter(|&(popped, _)| popped == self.popped())
    }

    /// Shows each task's call site and a way to find its age, next to run first.
    pub(crate) fn inspect(&self, now: Tick, mut visit: impl FnMut(Site, &dyn Fn() -> Duration)) {
        let ages = self.samples.lock().ages.clone();
        for (lane, queue) in self.iter() {
            queue.inspect(|position, site| visit(site, &|| ages[lane].age(position, now)));
        }
    }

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
            if waits && (chosen.is_none() || *passed_over > MOST_PASSED_OVER) {
                chosen = Some(lane);
            }
        }
        chosen.inspect(|&lane| cursors.passed_over[lane] = 0)
    }
}

/// Past this many notes, every other one goes; ages then stay true, but coarser.
const MOST_NOTES: usize = 1024;

/// How long queued tasks have waited, without a clock read per push. The watchdog notes now and
/// then the time and the number of tasks pushed. A task has waited since the first note that covers
/// it.
#[derive(Clone, Debug, Default)]
struct Ages(VecDeque<(Tick, u64)>);

impl Ages {
    fn note(&mut self, queue: &Queue, now: Tick) {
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
    fn age(&self, position: u64, now: Tick) -> Duration {
        let first_to_cover = self.0.partition_point(|&(_, covered)| covered <= position);
        self.0.get(first_to_cover).map_or(Duration::ZERO, |&(time, _)| now.since(time))
    }
}
