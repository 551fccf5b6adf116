//! The system allocator or a service's, with a byte count that is off until a row asks for it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use mimalloc::MiMalloc;

use crate::service;

// Alone on its cache line, so the timed rows pay one cached load and a predictable branch.
static COUNTING: CachePadded<AtomicBool> = CachePadded::new(AtomicBool::new(false));
static BYTES: AtomicIsize = AtomicIsize::new(0);

pub fn start_counting() {
    COUNTING.store(true, Relaxed);
}

/// Bytes requested less bytes freed since counting began, without the allocator's own overhead.
pub fn live_bytes() -> isize {
    BYTES.load(Relaxed)
}

#[inline]
fn count(bytes: isize) {
    if COUNTING.load(Relaxed) {
        BYTES.fetch_add(bytes, Relaxed);
    }
}

macro_rules! chosen {
    ($method:ident $arguments:tt) => {
        if service::is_on() { MiMalloc.$method $arguments } else { System.$method $arguments }
    };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every method hands its arguments unchanged to one allocator, the same for all calls.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { chosen!(alloc(layout)) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { chosen!(alloc_zeroed(layout)) }
    }

    unsafe fn realloc(&self, ptr: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(new_size as isize - layout.size() as isize);
        unsafe { chosen!(realloc(ptr, layout, new_size)) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { chosen!(dealloc(ptr, layout)) }
    }
}
