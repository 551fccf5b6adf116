//! The system allocator, with counters.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

thread_local!(static COUNTED: Cell<bool> = const { Cell::new(false) });

struct Counting;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(usize::from(COUNTED.get()), SeqCst);
        LIVE_BYTES.fetch_add(layout.size(), SeqCst);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), SeqCst);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Threads opt in, since those of the test harness allocate when they please.
pub fn count_this_thread() {
    COUNTED.set(true);
}

pub fn allocations_during(code: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.load(SeqCst);
    code();
    ALLOCATIONS.load(SeqCst) - before
}

/// Over all threads.
pub fn live_bytes() -> usize {
    LIVE_BYTES.load(SeqCst)
}
