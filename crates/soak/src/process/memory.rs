//! Counts the bytes on the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

/// What a whole run may leave behind: the process's lazy statics and its lists of pools.
pub const ALLOWED_DRIFT: isize = 64 * 1024;

static LIVE: AtomicIsize = AtomicIsize::new(0);

thread_local!(static IS_COUNTED: Cell<bool> = const { Cell::new(true) });

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

// SAFETY: each call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

fn count(bytes: isize) {
    if IS_COUNTED.get() {
        LIVE.fetch_add(bytes, Relaxed);
    }
}

/// For `code` that allocates only what is kept for good.
pub fn uncounted<R>(code: impl FnOnce() -> R) -> R {
    IS_COUNTED.set(false);
    let result = code();
    IS_COUNTED.set(true);
    result
}

pub fn live_bytes() -> isize {
    LIVE.load(Relaxed)
}
