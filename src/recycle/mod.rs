//! Keeps the memory of finished tasks for the next ones.
//!
//! A task is mostly allocated on one thread and freed on another, which is an allocator's worst
//! case and can cost more than all the rest of a small task. So each thread collects spent blocks
//! on shelves of its own, and full batches go back to the submitters through a shared depot.
//!
//! # Rule
//!
//! 1. A block in a `Batch` is from the global allocator, with the batch's size and the alignment
//!    `WORD`. It holds no value, and only the batch refers to it.

#![allow(unsafe_code)]

mod counted;

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::mem::{self, MaybeUninit};
use std::ptr::NonNull;
use std::sync::Mutex;

pub(crate) use counted::Counted;

use crate::sync::unpoisoned;
use crate::sys;

const WORD: usize = align_of::<u64>();
/// A memory checker can see a use after free only if the block really is freed.
const LARGEST_BLOCK: usize = if cfg!(steadypool_memcheck) { 0 } else { 1024 };
const SIZES: usize = LARGEST_BLOCK / WORD + 1;
const BATCH_BYTES: usize = 8 << 10;
const BATCHES_IN_DEPOT: usize = 32;
/// An empty depot is asked again after this many blocks, so that a burst does not keep locking it.
const ASK_EVERY: u8 = 32;
/// How far ahead of its next block a submitter starts fetching.
const LOOK_AHEAD: usize = 4;

struct Batch {
    size: usize,
    blocks: Vec<NonNull<u8>>,
    ask_in: u8,
}

// SAFETY: rule 1.
unsafe impl Send for Batch {}

impl Batch {
    const EMPTY: Self = Self { size: 0, blocks: Vec::new(), ask_in: 0 };

    #[inline]
    fn take(&mut self, size: usize) -> Option<NonNull<u8>> {
        if self.blocks.is_empty() {
            match self.ask_in.checked_sub(1) {
                Some(ask_in) => self.ask_in = ask_in,
                None => self.refill(size),
            }
        }
        if let Some(soon) = self.blocks.iter().nth_back(LOOK_AHEAD) {
            sys::prefetch(soon.as_ptr(), size);
        }
        self.blocks.pop()
    }

    #[inline]
    fn put(&mut self, block: NonNull<u8>, size: usize) {
        if self.blocks.len() == self.blocks.capacity() {
            self.hand_in(size);
        }
        self.blocks.push(block);
    }

    #[cold]
    fn refill(&mut self, size: usize) {
        let mut depot = unpoisoned(DEPOT.lock());
        match depot.iter().rposition(|batch| batch.size == size) {
            Some(index) => *self = depot.remove(index),
            None => self.ask_in = ASK_EVERY,
        }
    }

    #[cold]
    fn hand_in(&mut self, size: usize) {
        let blocks = Vec::with_capacity(BATCH_BYTES / size);
        let full = mem::replace(self, Self { size, blocks, ask_in: 0 });
        if !full.blocks.is_empty() {
            let mut depot = unpoisoned(DEPOT.lock());
            let _freed_after_the_unlock =
                (depot.len() == BATCHES_IN_DEPOT).then(|| depot.remove(0));
            depot.push(full);
            drop(depot);
        }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        for block in &self.blocks {
            // SAFETY: rule 1.
            unsafe {
                alloc::dealloc(block.as_ptr(), Layout::from_size_align_unchecked(self.size, WORD))
            };
        }
    }
}

/// Oldest first.
static DEPOT: Mutex<Vec<Batch>> = Mutex::new(Vec::new());

std::thread_local! {
    static SHELVES: RefCell<[Batch; SIZES]> = const { RefCell::new([Batch::EMPTY; SIZES]) };
}

/// Calls `access` with this thread's batch for `layout`, if such blocks are kept.
#[inline]
fn with_shelf<R>(layout: Layout, access: impl FnOnce(&mut Batch) -> R) -> Option<R> {
    if layout.align() != WORD || !(1..=LARGEST_BLOCK).contains(&layout.size()) {
        return None;
    }
    // A type's size is a multiple of its alignment, so each shelf has one size.
    SHELVES
        .try_with(|shelves| Some(access(&mut shelves.try_borrow_mut().ok()?[layout.size() / WORD])))
        .ok()?
}

#[inline]
fn take(layout: Layout) -> Option<NonNull<u8>> {
    with_shelf(layout, |shelf| shelf.take(layout.size()))?
}

/// Frees what the depot and this thread keep. Other threads free theirs when they end.
pub(crate) fn release() {
    let _thread_is_ending = SHELVES.try_with(|shelves| shelves.replace([Batch::EMPTY; SIZES]));
    let _freed_after_the_unlock = mem::take(&mut *unpoisoned(DEPOT.lock()));
}

/// Like `Box::new`, but uses a block that was kept if there is one.
#[inline(always)]
pub(crate) fn boxed<T>(value: T) -> Box<T> {
    let kept = take(Layout::new::<T>());
    // SAFETY: rule 1; the block has the layout of `T`, so a box may own it.
    let empty =
        kept.map_or_else(Box::new_uninit, |block| unsafe { Box::from_raw(block.as_ptr().cast()) });
    Box::write(empty, value)
}

/// Takes the value out of a box, and keeps its block.
#[inline]
pub(crate) fn unbox<T>(boxed: Box<T>) -> T {
    let block = Box::into_raw(boxed);
    // SAFETY: the box owned the value, and the one that takes its place will not drop it.
    let (value, empty) = unsafe { (block.read(), Box::from_raw(block.cast::<MaybeUninit<T>>())) };
    recycle(empty);
    value
}

/// Drops the contents of a box, and keeps its block.
#[inline]
pub(crate) fn recycle<T: ?Sized>(boxed: Box<T>) {
    let layout = Layout::for_value(&*boxed);
    let block = NonNull::from(Box::leak(boxed));
    // SAFETY: the box owned the value, and nothing reads it again. That establishes rule 1.
    unsafe { block.drop_in_place() };
    let kept = with_shelf(layout, |shelf| shelf.put(block.cast(), layout.size()));
    if kept.is_none() && layout.size() > 0 {
        // SAFETY: a box with a size has allocated this block, with this layout.
        unsafe { alloc::dealloc(block.as_ptr().cast(), layout) };
    }
}

#[cfg(all(test, not(steadypool_loom)))]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[repr(align(64))]
    struct Aligned(u8);

    #[test]
    fn a_value_is_dropped_once_whichever_way_it_leaves_its_box() {
        let value = Arc::new(());
        recycle::<dyn Send>(boxed(Arc::clone(&value)));
        let kept = unbox(boxed((Arc::clone(&value), [0_u8; 2000])));
        assert_eq!(Arc::strong_count(&value), 2);
        drop(kept);
        assert_eq!(Arc::strong_count(&value), 1);
    }

    #[test]
    fn a_block_is_never_given_to_a_type_that_it_does_not_fit() {
        for _ in 0..1000 {
            recycle(boxed([1_u64; 8]));
            let aligned = boxed(Aligned(2));
            assert!(std::ptr::from_ref(&*aligned).is_aligned());
            assert_eq!(
                (unbox(aligned).0, unbox(boxed([3_u8; 7])), unbox(boxed(()))),
                (2, [3; 7], ())
            );
        }
    }

    #[test]
    fn a_shared_value_is_copied_before_it_is_changed() {
        let mut first = Counted::new(vec![1]);
        let second = first.clone();
        first.make_mut().push(2);
        assert_eq!((&**first, &**second), (&[1, 2][..], &[1][..]));
    }
}
