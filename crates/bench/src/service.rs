//! A process set up as services are: mimalloc, and a `tracing` subscriber.

use std::ffi::CStr;
use std::sync::{LazyLock, Once};

use crossbeam_utils::CachePadded;

/// In the environment, since the allocator is chosen before the arguments can be read.
const VARIABLE: &CStr = c"BENCH_SERVICE";

pub fn variable() -> &'static str {
    VARIABLE.to_str().expect("ASCII")
}

/// Never allocates, and never changes its answer.
#[inline]
pub fn is_on() -> bool {
    // SAFETY: the name ends in a nul, and this is read at the first allocation, before any thread.
    static IS_ON: CachePadded<LazyLock<bool>> =
        CachePadded::new(LazyLock::new(|| unsafe { !libc::getenv(VARIABLE.as_ptr()).is_null() }));
    **IS_ON
}

pub fn install_subscriber() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    });
}
