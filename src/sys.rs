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

#[cfg(all(feature = "control", unix))]
pub(crate) fn user_id() -> u32 {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

/// Another user's process counts as existing.
#[cfg(all(feature = "control", unix))]
pub(crate) fn process_exists(pid: u32) -> bool {
    // SAFETY: signal 0 is never delivered; it only asks.
    let asked = |pid| unsafe { libc::kill(pid, 0) } == 0;
    pid.try_into().is_ok_and(|pid| {
        asked(pid) || std::io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
    })
}
