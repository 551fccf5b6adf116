//! One lane of the task queue: first in, first out, for any number of submitters and workers.
//!
//! Every task has a *position*, counted from 0. A push takes the next one from `tail` and a pop the
//! oldest from `head`, with one compare-and-swap each. Positions map to slots in fixed-size
//! segments, and only the step from one segment to the next takes a lock. Closing sets a bit in
//! `tail`, so a task is either in the queue or refused, never in between.
//!
//! # Rules
//!
//! 1. Moving `tail` past a position gives the right to fill its slot, once. Setting the slot's call
//!    site publishes the task and ends that right.
//! 2. Moving `head` past a published position gives the right to empty its slot, once.
//! 3. A segment stays in the chain until `head` has passed it, which by rule 2 is after it is
//!    filled. So a submitter needs no reference count. Anyone else who reads it holds an `Arc`, and
//!    it is reused only when none does.
//! 4. Workers are given only the first segment of the chain. A later one, once full, belongs to the
//!    holder of the chain's lock, though others may still read its call sites.
//! 5. Emptying a slot only reads it. So whoever has a cursor on a segment may read any published
//!    slot.
//! 6. The holder of the chain's lock may set a bit in `head` until it unlocks. No task can then be
//!    taken or moved, so it may borrow those that are published and not yet passed.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::ops::ControlFlow;

use crossbeam_utils::CachePadded;

use crate::task::{Body, Task};
use crate::util::{
    AtomicPtr, AtomicSite, AtomicU64, AtomicUsize, Defer, LOOM, Mutex, Ordering, OrderingArc, Site,
    UnsafeCell, back_off, fence_after_rmw, thread,
};

/// Slots in a segment.
const SEGMENT: usize = if LOOM { 2 } else { 512 };
/// Spent segments kept for reuse, so that a queue that keeps up allocates nothing.
const SPARE_SEGMENTS: usize = 4;
/// How far ahead of its own task a worker starts fetching.
const LOOK_AHEAD: u64 = 4;
/// The bit of `tail` that says the queue is closed.
const CLOSED: u64 = 1 << 63;
/// The bit of `head` of rule 6. No cursor covers such a position, so a worker waits in `seek`.
const FROZEN: u64 = 1 << 63;

struct Slot {
    site: AtomicSite,
    body: UnsafeCell<MaybeUninit<Body>>,
}

// SAFETY: rules 1, 2 and 4 give `body`, which is `Send`, to one thread at a time. Rule 5 only
// reads.
unsafe impl Sync for Slot {}

impl Slot {
    fn vacant() -> Self {
        Self { site: AtomicSite::default(), body: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    fn site(&self) -> Option<Site> {
        self.site.get().map(|(site, _)| site)
    }

    /// # Safety
    ///
    /// The slot must be the caller's under rule 1 or 4, and hold no task.
    #[inline]
    unsafe fn fill(&self, site: Site, body: Body) {
        // SAFETY: the caller's promise.
        self.body.with_mut(|slot| unsafe { slot.cast::<Body>().write(body) });
        self.site.set(site, false);
    }

    /// # Safety
    ///
    /// The slot must be the caller's under rule 2 or 4, and `site` must have been read from it.
    unsafe fn empty(&self, site: Site) -> Task {
        // SAFETY: the caller's promise; acquiring the site has made the body visible.
        Task::new(site, self.body.with_mut(|slot| unsafe { slot.cast::<Body>().read() }))
    }
}

#[derive(Clone)]
struct Segment {
    /// The position of the first slot, a multiple of `SEGMENT`.
    start: u64,
    slots: OrderingArc<Vec<Slot>>,
}

impl Segment {
    fn end(&self) -> u64 {
        self.start + SEGMENT as u64
    }
}

#[derive(Default)]
struct Chain {
    /// In order of position. Only a sweep leaves a gap, and only after the first.
    segments: VecDeque<Segment>,
    spare: Vec<OrderingArc<Vec<Slot>>>,
}

#[derive(Default)]
struct Tail {
    position: AtomicU64,
    /// Where the newest segment ends, and its slots.
    end: AtomicU64,
    slots: AtomicPtr<Slot>,
}

#[derive(Default)]
pub(crate) struct Queue {
    tail: CachePadded<Tail>,
    head: CachePadded<AtomicU64>,
    chain: Mutex<Chain>,
    /// Tombstones left since the last sweep. Relaxed: it only decides when the next is tried.
    tombstones: CachePadded<AtomicUsize>,
}

/// The segment that a worker last popped from.
#[derive(Default)]
pub(crate) struct Cursor(Option<Segment>);

impl Cursor {
    #[inline]
    fn slot(&self, position: u64) -> Option<&Slot> {
        let segment = self.0.as_ref()?;
        segment.slots.get(usize::try_from(position.checked_sub(segment.start)?).ok()?)
    }
}

/// A position in the queue. No later task can be popped until it is filled.
#[must_use]
pub(crate) struct Place<'a>(&'a Slot);

impl Place<'_> {
    #[inline]
    pub(crate) fn fill(self, site: Site, body: Body) {
        // SAFETY: rule 1; `reserve` makes one `Place` for each position, and this consumes it.
        unsafe { self.0.fill(site, body) };
    }
}

impl Queue {
    /// Takes the next position if it is below `limit`. Success includes a `SeqCst` fence.
    #[inline]
    pub(crate) fn reserve(&self, limit: u64) -> Option<Place<'_>> {
        self.reserve_if(|word| word < limit.min(CLOSED))
    }

    /// Takes the next position for a task that was accepted earlier, even if the queue is closed.
    pub(crate) fn reserve_regardless(&self) -> Place<'_> {
        self.reserve_if(|_| true).expect("nothing is refused")
    }

    #[inline]
    fn reserve_if(&self, allowed: impl Fn(u64) -> bool) -> Option<Place<'_>> {
        let tail = &*self.tail;
        loop {
            // Relaxed: the compare-and-swap checks it.
            let word = tail.position.load(Ordering::Relaxed);
            if !allowed(word) {
                return None;
            }
            let position = word & !CLOSED;
            // Acquire, and in this order: `slots` is then no older than `end`. Nor is it newer if
            // the swap succeeds, since `extend` changes it only after `position` has reached `end`.
            let end = tail.end.load(Ordering::Acquire);
            let slots = tail.slots.load(Ordering::Acquire);
            if position >= end {
                self.extend(position);
            } else if advance(&tail.position, word) {
                // SAFETY: `slots` holds this position, and by rule 3 lives until it is filled.
                return Some(Place(unsafe { &*slots.add(position as usize % SEGMENT) }));
            }
        }
    }

    /// Adds the segment that starts at `start`, unless another submitter has.
    #[cold]
    fn extend(&self, start: u64) {
        let mut chain = self.chain.lock();
        // Relaxed: it is written only under this lock.
        if self.tail.end.load(Ordering::Relaxed) != start {
            return;
        }
        // `get_mut` acquires the release of the last worker to let go of the segment.
        let unused = chain.spare.iter_mut().position(|slots| OrderingArc::get_mut(slots).is_some());
        let slots = match unused.map(|index| chain.spare.swap_remove(index)) {
            Some(slots) => {
                slots.iter().for_each(|slot| slot.site.clear());
                slots
            }
            None => OrderingArc::new((0..SEGMENT).map(|_| Slot::vacant()).collect()),
        };
        let segment = Segment { start, slots };
        // Release: publishes the vacant slots to `reserve`.
        self.tail.slots.store(segment.slots.as_ptr().cast_mut(), Ordering::Release);
        self.tail.end.store(segment.end(), Ordering::Release);
        chain.segments.push_back(segment);
    }

    /// Takes the oldest task, unless there is none or it is still being written. Success includes a
    /// `SeqCst` fence.
    #[inline]
    pub(crate) fn pop(&self, cursor: &mut Cursor) -> Option<Task> {
        loop {
            let (position, site) = self.peek(cursor)?;
            if advance(&self.head, position) {
                let ahead = cursor.slot(position + LOOK_AHEAD);
                if let Some(slot) = ahead.filter(|slot| !LOOM && slot.site().is_some()) {
                    // SAFETY: rule 5.
                    slot.body.with_mut(|body| unsafe { &*body.cast::<Body>() }.prefetch());
                }
                // SAFETY: rule 2; the cursor keeps the segment from being reused.
                return Some(unsafe { cursor.slot(position)?.empty(site) });
            }
        }
    }

    /// Whether `pop` would find a task.
    pub(crate) fn has_next(&self, cursor: &mut Cursor) -> bool {
        self.peek(cursor).is_some()
    }

    #[inline]
    fn peek(&self, cursor: &mut Cursor) -> Option<(u64, Site)> {
        loop {
            // Relaxed: the compare-and-swap in `pop` checks it.
            let position = self.head.load(Ordering::Relaxed);
            match cursor.slot(position) {
                Some(slot) => return Some((position, slot.site()?)),
                None => self.seek(cursor, position)?,
            }
        }
    }

    /// Moves `cursor` to the segment that holds the head, if there is one yet.
    #[cold]
    fn seek(&self, cursor: &mut Cursor, position: u64) -> Option<()> {
        // Keeps a searching worker off the lock. A stale value is no worse than an unfilled slot.
        if self.tail.end.load(Ordering::Relaxed) <= position & !FROZEN {
            return None;
        }
        cursor.0 = None;
        let mut chain = self.chain.lock();
        let head = self.head.load(Ordering::Relaxed);
        if chain.segments.front()?.end() <= head {
            let spent = chain.segments.pop_front()?;
            if chain.spare.len() == SPARE_SEGMENTS {
                // The oldest may be held for good by a worker that is stuck.
                chain.spare.remove(0);
            }
            chain.spare.push(spent.slots);
        }
        let first = chain.segments.front()?;
        if first.start > head {
            // Steps over a sweep's gap. No cursor covers it, so no one else can be moving the head.
            self.head.store(first.start, Ordering::Relaxed);
        }
        cursor.0 = Some(first.clone());
        Some(())
    }

    /// Takes tasks until the queue is empty, waiting for any that are still being written.
    pub(crate) fn drain(&self) -> Vec<Task> {
        let (mut tasks, mut cursor) = (Vec::new(), Cursor::default());
        while !self.is_empty() {
            match self.pop(&mut cursor) {
                Some(task) => tasks.push(task),
                None => thread::yield_now(),
            }
        }
        tasks
    }

    pub(crate) fn close(&self) {
        // Relaxed: what matters is its place among the other writes to this one word.
        self.tail.position.fetch_or(CLOSED, Ordering::Relaxed);
    }

    /// How many tasks were ever pushed. Callers who need it fresh fence or lock first.
    pub(crate) fn pushed(&self) -> u64 {
        self.tail.position.load(Ordering::Relaxed) & !CLOSED
    }

    /// How many tasks were ever popped or swept out.
    pub(crate) fn popped(&self) -> u64 {
        self.head.load(Ordering::Relaxed) & !FROZEN
    }

    /// How many places are taken, by tombstones too.
    pub(crate) fn len(&self) -> usize {
        usize::try_from(self.pushed().saturating_sub(self.popped())).unwrap_or(usize::MAX)
    }

    /// A reserved place counts as a task.
    pub(crate) fn is_empty(&self) -> bool {
        self.popped() >= self.pushed()
    }

    /// Shows the position and call site of each queued task, oldest first, and holds no one up.
    pub(crate) fn inspect(&self, mut visit: impl FnMut(u64, Site)) {
        let segments = self.chain.lock().segments.clone();
        let head = self.popped();
        for segment in &segments {
            let slots = (segment.start..).zip(segment.slots.iter());
            for (position, slot) in slots.filter(|&(position, _)| position >= head) {
                slot.site().into_iter().for_each(|site| visit(position, site));
            }
        }
    }

    /// Shows each entry, oldest first, until `visit` breaks. Nobody can pop meanwhile.
    pub(crate) fn lend(
        &self,
        mut visit: impl FnMut(Site, &Body) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let chain = self.chain.lock();
        // Relaxed: what matters is its place among the swaps of `pop`.
        let head = self.head.fetch_or(FROZEN, Ordering::Relaxed);
        // Release: the borrows end before a later `pop` takes the task.
        let _thaw = Defer(|| self.head.store(head, Ordering::Release));
        let slots = chain.segments.iter().flat_map(|it| (it.start..).zip(it.slots.iter()));
        slots.filter(|&(position, _)| position >= head).try_for_each(|(_, slot)| {
            let Some(site) = slot.site() else { return ControlFlow::Continue(()) };
            // SAFETY: rule 6; acquiring the site has made the body visible.
            slot.body.with_mut(|body| visit(site, unsafe { &*body.cast::<Body>() }))
        })
    }

    /// Notes that a cancel or an inline run has left a tombstone. When tombstones may fill half of
    /// it, sweeps out whole segments' worth and returns them, so that they cannot pile up behind
    /// stuck workers.
    pub(crate) fn note_tombstone(&self) -> Vec<Body> {
        let tombstones = self.tombstones.fetch_add(1, Ordering::Relaxed) + 1;
        if !tombstones.is_multiple_of(SEGMENT / 2) {
            return Vec::new();
        }
        let mut chain = self.chain.lock();
        if tombstones < chain.segments.len().max(2) * SEGMENT / 2 {
            return Vec::new();
        }
        self.tombstones.store(0, Ordering::Relaxed);
        chain.sweep()
    }
}

/// Moves `index` on from `position`, then fences. If someone else was faster, backs off.
#[inline]
fn advance(index: &AtomicU64, position: u64) -> bool {
    let won =
        index.compare_exchange(position, position + 1, Ordering::SeqCst, Ordering::Relaxed).is_ok();
    match won {
        true => fence_after_rmw(),
        false => back_off(),
    }
    won
}

impl Chain {
    /// Moves live tasks towards the tail, in order, and unlinks the segments that this frees.
    fn sweep(&mut self) -> Vec<Body> {
        let is_full = |segment: &&Segment| segment.slots.iter().all(|slot| slot.site().is_some());
        // The first segment is the workers', and the last the submitters'.
        let inner = self.segments.iter().skip(1).take(self.segments.len().saturating_sub(2));
        let full = inner.take_while(is_full).count();
        if full == 0 {
            return Vec::new();
        }
        let slots = self.segments.range(1..=full).flat_map(|segment| segment.slots.iter());
        // SAFETY: rule 4. Below, each of these slots is filled again or its segment is unlinked.
        let mut tasks: Vec<_> =
            slots.filter_map(|slot| Some(unsafe { slot.empty(slot.site()?) })).collect();

        // Each is asked once, since the answer can change.
        let is_dead = Vec::from_iter(tasks.iter().map(|task| task.body.is_tombstone()));
        let freed = is_dead.iter().filter(|&&dead| dead).count() / SEGMENT;
        let mut is_dead = is_dead.into_iter();
        let dead = tasks.extract_if(.., |_| is_dead.next() == Some(true)).take(freed * SEGMENT);
        let tombstones = dead.map(|task| task.into_parts().1).collect();
        self.segments.drain(1..1 + freed);
        let slots = self.segments.iter().skip(1).flat_map(|segment| segment.slots.iter());
        for (task, slot) in tasks.into_iter().zip(slots) {
            let (site, body) = task.into_parts();
            // SAFETY: rule 4; the tasks that remain are exactly as many as the slots emptied above.
            unsafe { slot.fill(site, body) };
        }
        tombstones
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // A pool leaves none behind, but any that it did would report themselves.
        drop(self.drain());
    }
}
