//! Memory for tasks.
//!
//! A task is mostly allocated on one thread and freed on another, or freed in a burst of thousands.
//! Either can cost an allocator more than all the rest of a small task. So the allocator is asked
//! only for slabs of many blocks, and freeing a block sets a bit on the thread's own shelf. Full
//! shelves go back to the submitters through a shared depot, which frees the slabs it has no use for.

#![allow(unsafe_code)]

mod boxed;
mod counted;
mod depot;
mod slab;
#[cfg(all(test, not(steadypool_loom)))]
mod tests;

use std::alloc::Layout;
use std::ptr::NonNull;

pub(crate) use boxed::Boxed;
pub(crate) use counted::Counted;
pub(crate) use depot::release;
use depot::with_shelf;
use slab::{Share, Size};

/// Moves `value` to the heap, where it stays until [`free`].
#[inline(always)]
pub(crate) fn allocate<T>(value: T) -> NonNull<T> {
    let Some(size) = Size::of(Layout::new::<T>()) else {
        return NonNull::from(Box::leak(Box::new(value)));
    };
    let block = with_shelf(size, move |shelf| shelf.take(size)).cast();
    // SAFETY: the block is ours, and its size was chosen for `T`.
    unsafe { block.write(value) };
    block
}

/// Drops a value, and frees its memory.
///
/// # Safety
///
/// `value` must be from [`allocate`], hold a value with the layout that it was made for, and not be
/// used again.
#[inline]
pub(crate) unsafe fn free<T: ?Sized>(value: NonNull<T>) {
    // SAFETY: the caller's promise.
    match Size::of(Layout::for_value(unsafe { value.as_ref() })) {
        Some(size) => {
            let _freed_even_after_a_panic = Block(value.cast(), size);
            // SAFETY: the caller's promise.
            unsafe { value.drop_in_place() };
        }
        // SAFETY: the caller's promise, and for this layout `allocate` made a box.
        None => drop(unsafe { Box::from_raw(value.as_ptr()) }),
    }
}

/// A block that `allocate` took for this size, and whose use ends when this is dropped.
struct Block(NonNull<u8>, Size);

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        let Self(block, size) = *self;
        // SAFETY: as the type says, and the closure is called once.
        with_shelf(size, move |shelf| shelf.put(unsafe { Share::of_block(block, size) }));
    }
}
