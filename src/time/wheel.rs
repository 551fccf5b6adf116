//! Pending timers: a hierarchical wheel with constant-time insert and remove, exact to the
//! nanosecond.
//!
//! Times are read as digits in base 64. A timer sits at the level of the highest digit in which its
//! deadline differs from `cursor`, in the bucket for that digit. So the first occupied bucket holds
//! the earliest timer. When that is due, the cursor moves to it and the bucket is dealt out to
//! lower levels. Buckets are rings that keep their order, so timers with one deadline leave as they
//! came.

use std::num::NonZero;
use std::{iter, mem};

use crate::time::Tick;
use crate::util::{AtomicU32, Ordering, sys};

const DIGIT_BITS: u32 = 6;
const BUCKETS_PER_LEVEL: u32 = 1 << DIGIT_BITS;
const LEVELS: u32 = u64::BITS.div_ceil(DIGIT_BITS);
const BUCKETS: u32 = LEVELS * BUCKETS_PER_LEVEL;
/// A wheel makes room for this many nodes at a time, and keeps as many when it is empty.
const STEP: usize = 1024;
/// Timers mostly leave in the order they came, and their neighbours lie within this many nodes.
const LOOK_AHEAD: usize = 256;
/// A wheel is hollow when no more than one node in this many holds a timer. Compacting holds up the
/// timers for as long as it takes to move them, so they must be few.
const HOLLOW_AT: usize = 32;
const NIL: u32 = u32::MAX;

/// Where a wheel keeps something, noted in that thing. The slot's address identifies it.
#[derive(Debug, Default)]
pub(crate) struct TimerSlot(AtomicU32);

impl TimerSlot {
    /// Relaxed: it is set under the wheel's lock, and a stale index finds nothing.
    pub(crate) fn set(&self, index: u32) {
        self.0.store(index, Ordering::Relaxed);
    }

    /// Zero is the head of a bucket, so it means that the slot was never set.
    pub(crate) fn get(&self) -> Option<u32> {
        Some(self.0.load(Ordering::Relaxed)).filter(|&index| index != 0)
    }
}

/// A timer, a free place for one, or the head of a bucket.
struct Node<T> {
    /// In a head: no timer in the bucket is earlier, though the one that set this may have left.
    deadline: u64,
    previous: u32,
    /// Also links the free nodes.
    next: u32,
    value: Option<T>,
}

impl<T> Node<T> {
    /// A ring of one, such as the head of an empty bucket.
    fn alone(index: u32) -> Self {
        Self { deadline: u64::MAX, previous: index, next: index, value: None }
    }
}

pub(crate) struct Wheel<T> {
    /// No deadline is earlier.
    cursor: u64,
    /// For each level, a bit for each bucket that holds a timer.
    occupied: [u64; LEVELS as usize],
    /// A bit for each level that holds a timer.
    levels: u16,
    /// The buckets' heads come first. Empty until the first timer, as most pools never have one.
    nodes: Vec<Node<T>>,
    free: u32,
    len: usize,
}

impl<T> Wheel<T> {
    pub(crate) fn new() -> Self {
        let (cursor, occupied, levels, nodes, len) = Default::default();
        Self { cursor, occupied, levels, nodes, free: NIL, len }
    }

    /// Returns the timer and its index, which is reused once it has left. Making it here spares a
    /// copy that would stall the processor.
    #[inline(always)]
    pub(crate) fn insert(&mut self, deadline: Tick, make: impl FnOnce() -> T) -> (&T, u32) {
        let index = match self.free {
            NIL => self.add_node(),
            free => {
                self.free = self.node(free).next;
                free
            }
        };
        self.len += 1;
        self.link(index, deadline.0.max(self.cursor));
        (self.node(index).value.get_or_insert_with(make), index)
    }

    /// Removes the timer at `index`, if `is_it` recognises it.
    #[inline(always)]
    pub(crate) fn remove(&mut self, index: u32, is_it: impl FnOnce(&T) -> bool) -> Option<T> {
        self.deadline(index, is_it)?;
        let node = &mut self.nodes[index as usize];
        let (previous, next) = (node.previous, mem::replace(&mut node.next, self.free));
        self.free = index;
        self.len -= 1;

        sys::prefetch(self.nodes.as_ptr().wrapping_add(index as usize + LOOK_AHEAD).cast(), 0);
        self.node(previous).next = next;
        self.node(next).previous = previous;
        // Only the head is left.
        if previous == next {
            self.empty_bucket(next);
        }
        self.node(index).value.take()
    }

    /// Removes the earliest timer if it is due by `now`.
    pub(crate) fn pop_due(&mut self, now: Tick) -> Option<T> {
        loop {
            let head = self.first_occupied()?;
            let Node { deadline: earliest, previous: last, next: first, .. } = *self.node(head);
            if earliest > now.0 {
                return None;
            }
            // A bucket of the lowest level holds one deadline, and a lone timer needs no sorting.
            if head < BUCKETS_PER_LEVEL || (first == last && self.node(first).deadline <= now.0) {
                return self.remove(first, |_| true);
            }
            self.cursor = earliest;
            self.empty_bucket(head);
            let mut index = first;
            while index != head {
                let Node { deadline, next, .. } = *self.node(index);
                self.link(index, deadline);
                index = next;
            }
        }
    }

    /// Takes out every timer, earliest first, with its deadline.
    pub(crate) fn drain(&mut self) -> Vec<(Tick, T)> {
        let mut timers: Vec<_> = mem::replace(self, Self::new()).take_all().collect();
        timers.sort_by_key(|(deadline, _)| *deadline);
        timers
    }

    /// Whether it has the memory of far more timers than it holds.
    pub(crate) fn is_hollow(&self) -> bool {
        self.nodes.len() > STEP && self.len <= self.nodes.len() / HOLLOW_AT
    }

    /// Whether the latest removal made it hollow.
    pub(crate) fn has_become_hollow(&self) -> bool {
        self.len == self.nodes.len() / HOLLOW_AT && self.is_hollow()
    }

    /// Moves the timers to as few nodes as they need, and tells `moved` of each new index. Returns
    /// the old nodes, which take a while to free.
    pub(crate) fn compact(&mut self, mut moved: impl FnMut(&T, u32)) -> Self {
        let mut old = mem::replace(self, Self { cursor: self.cursor, ..Self::new() });
        for (deadline, timer) in old.take_all() {
            let (timer, index) = self.insert(deadline, || timer);
            moved(timer, index);
        }
        old
    }

    /// The deadline of the timer at `index`, if `is_it` recognises it.
    #[inline(always)]
    pub(crate) fn deadline(&self, index: u32, is_it: impl FnOnce(&T) -> bool) -> Option<Tick> {
        let node = self.nodes.get(index as usize)?;
        node.value.as_ref().is_some_and(is_it).then_some(Tick(node.deadline))
    }

    /// No timer is due before this.
    pub(crate) fn next_due(&self) -> Tick {
        self.first_occupied().map_or(Tick::NEVER, |head| Tick(self.nodes[head as usize].deadline))
    }

    /// Bucket by bucket, so timers with one deadline stay in order.
    fn take_all(&mut self) -> impl Iterator<Item = (Tick, T)> {
        iter::from_fn(|| {
            let first = self.nodes[self.first_occupied()? as usize].next;
            Some((Tick(self.node(first).deadline), self.remove(first, |_| true)?))
        })
    }

    /// Puts a node at the end of the bucket for `deadline`.
    #[inline(always)]
    fn link(&mut self, index: u32, deadline: u64) {
        let level = ((deadline ^ self.cursor) | 1).ilog2() / DIGIT_BITS;
        let digit = (deadline >> (level * DIGIT_BITS)) as u32 % BUCKETS_PER_LEVEL;
        self.occupied[level as usize] |= 1 << digit;
        self.levels |= 1 << level;

        let next = level * BUCKETS_PER_LEVEL + digit;
        let head = self.node(next);
        head.deadline = head.deadline.min(deadline);
        let previous = mem::replace(&mut head.previous, index);
        self.node(previous).next = index;
        let node = self.node(index);
        (node.deadline, node.previous, node.next) = (deadline, previous, next);
    }

    fn empty_bucket(&mut self, head: u32) {
        let level = (head / BUCKETS_PER_LEVEL) as usize;
        self.occupied[level] &= !(1 << (head % BUCKETS_PER_LEVEL));
        self.levels &= !(u16::from(self.occupied[level] == 0) << level);
        *self.node(head) = Node::alone(head);
    }

    #[inline]
    fn first_occupied(&self) -> Option<u32> {
        let level = NonZero::new(self.levels)?.trailing_zeros();
        Some(level * BUCKETS_PER_LEVEL + self.occupied[level as usize].trailing_zeros())
    }

    #[inline(always)]
    fn add_node(&mut self) -> u32 {
        if self.nodes.len().is_multiple_of(STEP) {
            self.make_room();
        }
        let index = self.nodes.len() as u32;
        self.nodes.push(Node::alone(index));
        index
    }

    /// For the next `STEP` nodes.
    #[cold]
    fn make_room(&mut self) {
        let len = self.nodes.len();
        assert!(len + STEP < NIL as usize, "a pool holds fewer than 2^32 timers");
        if self.nodes.capacity() < len + STEP {
            // By an eighth, since doubling would leave up to half of the memory unused.
            self.nodes.reserve_exact(STEP.max(len / 8));
        }
        if len == 0 {
            self.nodes.extend((0..BUCKETS).map(Node::alone));
        } else {
            sys::prefault(&mut self.nodes.spare_capacity_mut()[..STEP]);
        }
    }

    #[inline(always)]
    fn node(&mut self, index: u32) -> &mut Node<T> {
        &mut self.nodes[index as usize]
    }
}

#[cfg(all(test, not(steadypool_loom)))]
mod tests {
    use super::*;

    /// A number with a random count of digits, so that every level is used.
    fn any_magnitude(random: &mut fastrand::Rng) -> u64 {
        random.u64(..) >> random.u32(8..64)
    }

    #[test]
    fn behaves_like_a_sorted_list() {
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut wheel, mut now) = (Wheel::new(), 0_u64);
            let mut list: Vec<(u64, u32, u32)> = Vec::new();
            for serial in 0..2000 {
                match random.u8(..10) {
                    0..6 => {
                        let tie =
                            random.choice(&list).map(|timer| timer.0).filter(|_| random.bool());
                        let deadline =
                            tie.unwrap_or(now.saturating_add(any_magnitude(&mut random)));
                        list.push((deadline, serial, wheel.insert(Tick(deadline), || serial).1));
                        list.sort_unstable();
                    }
                    6..8 if !list.is_empty() => {
                        let (_, serial, index) = list.remove(random.usize(..list.len()));
                        assert_eq!(wheel.remove(index, |&other| other != serial), None);
                        assert_eq!(wheel.remove(index, |_| true), Some(serial), "seed {seed}");
                    }
                    8 if random.u8(..10) == 0 => {
                        wheel.compact(|&serial, index| {
                            list.iter_mut().find(|timer| timer.1 == serial).unwrap().2 = index;
                        });
                    }
                    _ => {
                        now = now.saturating_add(any_magnitude(&mut random) >> (seed % 5 * 8));
                        let due = list.drain(..list.partition_point(|timer| timer.0 <= now));
                        let expected: Vec<_> = due.map(|timer| timer.1).collect();
                        let fired: Vec<_> =
                            std::iter::from_fn(|| wheel.pop_due(Tick(now))).collect();
                        assert_eq!(fired, expected, "seed {seed}");
                        assert!(wheel.next_due() > Tick(now), "seed {seed}");
                    }
                }
                assert!(wheel.next_due().0 <= list.first().map_or(u64::MAX, |timer| timer.0));
            }
            let rest = Vec::from_iter(list.iter().map(|timer| (Tick(timer.0), timer.1)));
            assert_eq!(wheel.drain(), rest, "seed {seed}");
        }
    }
}
