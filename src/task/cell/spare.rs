//! A thread's small cache of the memory of cells.
//!
//! A thread that submits a batch and joins it frees as many cells in a row, far more than the usual
//! allocators cache. Each block is an allocation of its own, so a kept one holds no other.

use std::alloc::{Layout, dealloc};
use std::cell::RefCell;
use std::ptr::NonNull;

/// What a thread may keep. A memory checker must see each cell freed.
const MOST_BYTES: usize = if cfg!(steadypool_memcheck) { 0 } else { 64 << 10 };

/// Unused blocks from the global allocator, with the layout of the thread's latest new cell. So a
/// worker that only frees cells keeps none.
struct Spare(Layout, Vec<NonNull<u8>>);

thread_local! {
    static SPARE: RefCell<Spare> = const { RefCell::new(Spare(Layout::new::<()>(), Vec::new())) };
}

#[inline]
pub(super) fn allocate<T>(value: T) -> NonNull<T> {
    let Some(block) = with_spare(|spare| spare.take(Layout::new::<T>())) else {
        return NonNull::from(Box::leak(Box::new(value)));
    };
    // SAFETY: the block is unused, and has the layout of a `T`.
    unsafe { block.cast().write(value) };
    block.cast()
}

/// # Safety
///
/// `value` must be from [`allocate`], must not be zero-sized, and must not be used again.
pub(super) unsafe fn free<T: ?Sized>(value: NonNull<T>) {
    // SAFETY: the caller's promise. No destructor in a cell unwinds, but that would only leak it.
    let layout = unsafe { (Layout::for_value(value.as_ref()), value.drop_in_place()).0 };
    let keep = |Spare(wanted, blocks): &mut Spare| {
        let has_room = (blocks.len() + 1) * layout.size() <= MOST_BYTES;
        (*wanted == layout && has_room).then(|| blocks.push(value.cast()))
    };
    // SAFETY: the block is from the global allocator, with this layout.
    with_spare(keep).unwrap_or_else(|| unsafe { dealloc(value.cast().as_ptr(), layout) });
}

/// Gives back what the current thread has kept.
pub(crate) fn free_spare_cells() {
    with_spare(|spare| Some(std::mem::replace(spare, Spare(Layout::new::<()>(), Vec::new()))));
}

fn with_spare<R>(code: impl FnOnce(&mut Spare) -> Option<R>) -> Option<R> {
    SPARE.try_with(|spare| code(&mut *spare.try_borrow_mut().ok()?)).ok()?
}

impl Spare {
    #[inline]
    fn take(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        if self.0 != layout {
            *self = Self(layout, Vec::new());
        }
        self.1.pop()
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        // SAFETY: as the type says.
        self.1.iter().for_each(|block| unsafe { dealloc(block.as_ptr(), self.0) });
    }
}
