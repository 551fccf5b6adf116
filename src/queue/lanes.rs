//! One queue for each priority. A pool that uses none but the normal one never looks at the others.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::segments::{Cursor, Queue};
use crate::task::{Priority, Queued, Task};
use crate::time::Tick;
use crate::util::{AtomicBool, Mutex, Ordering, Site};

const LANES: usize = 3;
const NORMAL: usize = Priority::Normal as usize;
/// A lane is served once it has been passed over this many times, or once more if another lane has
/// waited as long.
const MOST_PASSED_OVER: u32 = 31;
/// A task that has missed its time to start has left the pool this much later.
const EXPIRY_TAKES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Lanes {
    /// Lowest priority first.
    queues: [Queue; LANES],
    /// Set before the first push to another lane, so the fence of that push publishes it too.
    prioritised: AtomicBool,
    /// Shared, since a worker may not live long enough to count. Relaxed: any order is a valid one.
    passed_over: CachePadded<[AtomicU32; LANES]>,
    /// Until when a waiting task may give up its place by itself. Relaxed: it is set before that
    /// task is counted.
    expiries_end: CachePadded<AtomicU64>,
    ages: Mutex<[Ages; LANES]>,
}

/// A worker's view of the lanes.
#[derive(Default)]
pub(crate) struct Cursors {
    lanes: [Cursor; LANES],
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
        match self.is_prioritised() {
            true => self.pop_in_turn(cursors),
            false => self.queues[NORMAL].pop(&mut cursors.lanes[NORMAL]),
        }
    }

    #[inline(never)]
    fn pop_in_turn(&self, cursors: &mut Cursors) -> Option<Task> {
        let lane = self.choose(cursors)?;
        let task = self.queues[lane].pop(&mut cursors.lanes[lane]);
        task.inspect(|task| self.count_turn(lane, task, cursors))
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

    pub(crate) fn popped(&self) -> u64 {
        self.iter().map(|(_, queue)| queue.popped()).sum()
    }

    /// Notes how far each lane has come, which is where the ages of queued tasks come from.
    pub(crate) fn sample(&self, now: Tick) {
        let mut ages = self.ages.lock();
        self.iter().for_each(|(lane, queue)| ages[lane].note(queue, now));
    }

    /// A task that is about to wait must start by `deadline`.
    pub(crate) fn note_deadline(&self, deadline: Tick) {
        // Noting twice the margin spares most tasks the write.
        let ends = deadline.plus(EXPIRY_TAKES);
        if deadline != Tick::NEVER && self.expiries_end.load(Ordering::Relaxed) < ends.0 {
            self.expiries_end.fetch_max(ends.plus(EXPIRY_TAKES).0, Ordering::Relaxed);
        }
    }

    /// Whether time alone may yet make room.
    pub(crate) fn may_expire(&self, now: Tick) -> bool {
        now.0 < self.expiries_end.load(Ordering::Relaxed)
    }

    /// Shows each task's call site and a way to find its age, next to run first.
    pub(crate) fn inspect(&self, now: Tick, mut visit: impl FnMut(Site, &dyn Fn() -> Duration)) {
        let ages = self.ages.lock().clone();
        for (lane, queue) in self.iter() {
            queue.inspect(|position, site| visit(site, &|| ages[lane].age(position, now)));
        }
    }

    /// Shows each task that could start, until `visit` breaks. It holds up the workers meanwhile.
    pub(crate) fn live(
        &self,
        mut visit: impl FnMut(Site, Queued) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.iter().try_for_each(|(_, queue)| {
            queue.lend(|site, body| {
                body.queued().map_or(ControlFlow::Continue(()), |it| visit(site, it))
            })
        })
    }

    fn is_prioritised(&self) -> bool {
        self.prioritised.load(Ordering::Relaxed)
    }

    #[inline(never)]
    fn choose(&self, cursors: &mut Cursors) -> Option<usize> {
        let mut waiting = self.iter().filter(|(lane, it)| it.has_next(&mut cursors.lanes[*lane]));
        let is_due =
            |lane: usize| self.passed_over[lane].load(Ordering::Relaxed) >= MOST_PASSED_OVER;
        let (highest, _) = waiting.next()?;
        Some(waiting.fold(highest, |chosen, (lane, _)| if is_due(lane) { lane } else { chosen }))
    }

    /// `task` has been taken from the lane `served`. A tombstone does not use up that lane's turn.
    #[inline(never)]
    fn count_turn(&self, served: usize, task: &Task, cursors: &mut Cursors) {
        if task.cell().is_some_and(|task| !task.state().is_ready()) {
            return;
        }
        for (lane, queue) in self.iter() {
            let count = &self.passed_over[lane];
            let before = count.load(Ordering::Relaxed);
            if lane != served && queue.has_next(&mut cursors.lanes[lane]) {
                count.fetch_add(1, Ordering::Relaxed);
            } else if before > 0 {
                // What others have counted meanwhile may be for the next task.
                count.update(Ordering::Relaxed, Ordering::Relaxed, |it| it.saturating_sub(before));
            }
        }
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
