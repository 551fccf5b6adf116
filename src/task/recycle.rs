//! Keeps the memory of the cells that a thread has joined for the next that it submits. The
//! allocator would otherwise be a quarter of what a small task costs its submitter.
//!
//! # Rule
//!
//! 1. A block on a shelf is from the global allocator, with the size of that shelf and the alignment
//!    `WORD`. It holds nothing but a link to the next, and only the shelf refers to it.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

const WORD: usize = align_of::<u64>();
const LARGEST_BLOCK: usize = 256;
const MOST_BYTES_KEPT: usize = 128 << 10;

type Link = Option<NonNull<u8>>;

/// One list for each size.
struct Shelves {
    firsts: [Cell<Link>; LARGEST_BLOCK / WORD + 1],
    bytes: Cell<usize>,
}

std::thread_local! {
    static SHELVES: Shelves = const {
        Shelves { firsts: [const { Cell::new(None) }; LARGEST_BLOCK / WORD + 1], bytes: Cell::new(0) }
    };
}

impl Shelves {
    #[inline]
    fn shelf(&self, layout: Layout) -> Option<&Cell<Link>> {
        let fits = layout.align() == WORD && layout.size() >= size_of::<Link>();
        // A type's size is a multiple of its alignment, so each shelf has one size.
        self.firsts.get(layout.size() / WORD).filter(|_| fits)
    }

    #[inline]
    fn take(&self, layout: Layout) -> Link {
        let shelf = self.shelf(layout)?;
        let block = shelf.get()?;
        // SAFETY: rule 1.
        shelf.set(unsafe { block.cast::<Link>().read() });
        self.bytes.set(self.bytes.get() - layout.size());
        Some(block)
    }
}

impl Drop for Shelves {
    fn drop(&mut self) {
        let layouts =
            (0..=LARGEST_BLOCK).step_by(WORD).flat_map(|size| Layout::from_size_align(size, WORD));
        for layout in layouts {
            while let Some(block) = self.take(layout) {
                // SAFETY: rule 1.
                unsafe { alloc::dealloc(block.as_ptr(), layout) };
            }
        }
    }
}

/// Like `Box::new`, but uses a block that this thread has kept if there is one.
#[inline]
pub(super) fn boxed<T>(value: T) -> Box<T> {
    let kept = SHELVES.try_with(|shelves| shelves.take(Layout::new::<T>())).ok().flatten();
    // SAFETY: rule 1; the block has the layout of `T`, so a box may own it.
    let empty =
        kept.map_or_else(Box::new_uninit, |block| unsafe { Box::from_raw(block.as_ptr().cast()) });
    Box::write(empty, value)
}

/// Drops the contents of a box, and keeps its block if there is room.
#[inline]
pub(super) fn recycle<T: ?Sized>(boxed: Box<T>) {
    let layout = Layout::for_value(&*boxed);
    let has_room = |shelves: &Shelves| {
        shelves.shelf(layout).is_some() && shelves.bytes.get() < MOST_BYTES_KEPT
    };
    if SHELVES.try_with(has_room) != Ok(true) {
        return;
    }
    let block = NonNull::from(Box::leak(boxed));
    // SAFETY: the box owned the value, and nothing reads it again.
    unsafe { block.drop_in_place() };
    SHELVES.with(|shelves| {
        if let Some(shelf) = shelves.shelf(layout) {
            // SAFETY: the block is empty, and large and aligned enough. This establishes rule 1.
            unsafe { block.cast::<Link>().write(shelf.replace(Some(block.cast()))) };
            shelves.bytes.set(shelves.bytes.get() + layout.size());
        }
    });
}
