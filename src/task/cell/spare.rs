//! A thread's small cache of the memory of cells.
//!
//! A thread that submits a batch and joins it frees as many cells in a row, far more than the usual
//! allocators cache. Each block is an allocation of its own, so a kept one holds no other. Blocks
//! are aligned to cache lines, or a worker and a joiner would fight over neighbours. Such
//! allocations are slow, so a cell that finds no block gets an ordinary one.

use std::alloc::{Layout, alloc, dealloc};
use std::cell::RefCell;
use std::ptr::NonNull;

/// What a thread may keep. A memory checker must see each cell freed.
const MOST_BYTES: usize = if cfg!(steadypool_memcheck) { 0 } else { 64 << 10 };

/// Unused blocks from the global allocator, with the block layout of the thread's latest new cell.
/// So a worker that only frees cells keeps none.
struct Spare(Layout, Vec<NonNull<u8>>);

const NONE: Spare = Spare(Layout::new::<()>(), Vec::new());

thread_local!(static SPARE: RefCell<Spare> = const { RefCell::new(NONE) });

/// Tells `make` whether its value will be in a block.
#[inline]
pub(super) fn allocate<T>(make: impl FnOnce(bool) -> T) -> NonNull<T> {
    let take = |spare: &mut Spare| {
        if spare.0 != block_for(Layout::new::<T>()) {
            *spare = Spare(block_for(Layout::new::<T>()), Vec::new());
        }
        spare.1.pop()
    };
    let Some(block) = with_spare(take) else { return Box::into_non_null(Box::new(make(false))) };
    // SAFETY: the block is unused, and is large and aligned enough for a `T`.
    unsafe { block.cast().write(make(true)) };
    block.cast()
}

/// # Safety
///
/// `value` must be from [`allocate`], which said whether it `is_in_block`. It must not be
/// zero-sized, and must not be used again.
pub(super) unsafe fn free<T: ?Sized>(value: NonNull<T>, is_in_block: bool) {
    // SAFETY: the caller's promise. If the destructor unwinds, that only leaks the memory.
    let own = unsafe { (Layout::for_value(value.as_ref()), value.drop_in_place()).0 };
    let (layout, memory) = (block_for(own), value.cast().as_ptr());
    let refill = |Spare(wanted, blocks): &mut Spare| {
        (*wanted == layout && (blocks.len() + 1) * layout.size() <= MOST_BYTES).then_some(())?;
        // SAFETY: the size is not zero.
        blocks.extend(NonNull::new(if is_in_block { memory } else { unsafe { alloc(layout) } }));
        is_in_block.then_some(())
    };
    // SAFETY: it has not been kept, and is from the global allocator with this layout.
    let release = || unsafe { dealloc(memory, if is_in_block { layout } else { own }) };
    with_spare(refill).unwrap_or_else(release);
}

/// Gives back what the current thread has kept.
pub(crate) fn free_spare_cells() {
    with_spare(|spare| Some(std::mem::replace(spare, NONE)));
}

#[inline]
fn block_for(cell: Layout) -> Layout {
    cell.align_to(64).unwrap_or(cell).pad_to_align()
}

fn with_spare<R>(code: impl FnOnce(&mut Spare) -> Option<R>) -> Option<R> {
    SPARE.try_with(|spare| code(&mut *spare.try_borrow_mut().ok()?)).ok()?
}

impl Drop for Spare {
    fn drop(&mut self) {
        // SAFETY: as the type says.
        self.1.iter().for_each(|block| unsafe { dealloc(block.as_ptr(), self.0) });
    }
}
