//! Calls into the operating system.

#![allow(unsafe_code)]

use std::ffi::c_int;

/// Has `farewell` called when `main` returns or the process calls `exit`.
pub(crate) fn at_exit(farewell: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(callback: extern "C" fn()) -> c_int;
    }
    // SAFETY: `atexit` only stores the pointer, and an `extern "C"` function cannot unwind.
    // It fails only for want of memory, which leaves nothing to do about it.
    unsafe { atexit(farewell) };
}
