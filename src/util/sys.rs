//! Calls into the operating system.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io;
use std::time::Duration;

const CACHE_LINE: usize = 64;

/// Has `callback` called when `main` returns or the process calls `exit`.
pub(crate) fn at_exit(callback: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(callback: extern "C" fn()) -> c_int;
    }
    // SAFETY: `atexit` only stores the pointer, and an `extern "C"` function cannot unwind.
    // It fails only for want of memory, which leaves nothing to do about it.
    unsafe { atexit(callback) };
}

/// Has `callback` called in the child of each `fork`, where it may use only atomics.
pub(crate) fn after_fork(_callback: extern "C" fn()) {
    #[cfg(all(unix, not(miri)))]
    // SAFETY: it only stores the pointer, which is to a function of the right type.
    let _fails_only_without_memory = unsafe { libc::pthread_atfork(None, None, Some(_callback)) };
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
        asked(pid) || io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
    })
}

/// The low and high ends of the stack that this thread began on; both zero if they are unknown.
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64"))]
pub(crate) fn stack_bounds() -> [usize; 2] {
    let (mut low, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: all zeros is a valid `pthread_attr_t`, and each pointer is to a local. The attributes
    // are used only if they were filled.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut low, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    [low.addr(), low.addr() + size]
}

/// The address of a local would not do, since AddressSanitizer keeps those elsewhere.
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64"))]
#[inline]
pub(crate) fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only copies a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack)) };
    pointer
}

/// Returns whether a write to stderr would now succeed or fail at once.
#[cfg(unix)]
pub(crate) fn wait_for_stderr(timeout: Duration) -> bool {
    let mut stderr = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    let began = std::time::Instant::now();
    loop {
        let millis = timeout.saturating_sub(began.elapsed()).as_millis().try_into().unwrap_or(-1);
        // SAFETY: it points to one `pollfd`, which lives through the call.
        let ready = unsafe { libc::poll(&mut stderr, 1, millis) };
        if ready >= 0 || io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return ready != 0;
        }
    }
}

/// Writes no more than a pipe that is ready is sure to take, and returns how much that was. It
/// bypasses std's lock, which a thread that is stuck on stderr may hold.
#[cfg(unix)]
pub(crate) fn write_to_stderr(bytes: &[u8]) -> io::Result<usize> {
    let written = without_sigpipe(|| {
        let length = bytes.len().min(libc::PIPE_BUF);
        // SAFETY: it reads no more than `bytes` holds.
        let written = unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), length) };
        usize::try_from(written).map_err(|_| io::Error::last_os_error())
    });
    written.or_else(|error| {
        let retry = matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock);
        if retry { Ok(0) } else { Err(error) }
    })
}

/// Makes a write to a closed pipe an error, even where SIGPIPE would end the process.
#[cfg(target_os = "linux")]
fn without_sigpipe(write: impl FnOnce() -> io::Result<usize>) -> io::Result<usize> {
    if cfg!(miri) {
        return write();
    }
    // SAFETY: all zeros is a valid `sigset_t`, and each pointer is to a local. The mask is this
    // thread's own, and is put back. A timeout of zero is valid too.
    unsafe {
        let [mut pipe, mut before] = std::mem::zeroed::<[libc::sigset_t; 2]>();
        libc::sigemptyset(&mut pipe);
        libc::sigaddset(&mut pipe, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &pipe, &mut before);
        let written = write();
        if written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            libc::sigtimedwait(&pipe, std::ptr::null_mut(), &std::mem::zeroed());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        written
    }
}

#[cfg(all(unix, not(target_os = "linux")))]
fn without_sigpipe(write: impl FnOnce() -> io::Result<usize>) -> io::Result<usize> {
    write()
}

#[cfg(not(unix))]
pub(crate) fn wait_for_stderr(_: Duration) -> bool {
    true
}

#[cfg(not(unix))]
pub(crate) fn write_to_stderr(bytes: &[u8]) -> io::Result<usize> {
    io::Write::write(&mut io::stderr(), bytes)
}

/// Has the pages of `memory` mapped by one call, which is cheaper than a fault for each.
#[cfg(all(target_os = "linux", not(miri)))]
pub(crate) fn prefault<T>(memory: &mut [T]) {
    const PAGE: usize = 4096;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.addr().next_multiple_of(PAGE) - start.addr();
    let (start, len) = (start.wrapping_add(skipped), size_of_val(memory).saturating_sub(skipped));
    // SAFETY: this advice changes no contents. If it is refused, as it is before Linux 5.14 and
    // mostly is with larger pages, they are mapped at their first use.
    unsafe { libc::madvise(start.cast(), len, libc::MADV_POPULATE_WRITE) };
}

#[cfg(not(all(target_os = "linux", not(miri))))]
pub(crate) fn prefault<T>(_: &mut [T]) {}

/// Hints that `bytes` at `address`, which need not be valid, will soon be written.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8, bytes: usize) {
    for line in 0..=bytes.div_ceil(CACHE_LINE) {
        let _line = address.wrapping_add(bytes.min(line * CACHE_LINE));
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        // SAFETY: a prefetch changes nothing and cannot fault. Processors without it ignore it.
        unsafe {
            std::arch::asm!("prefetchw [{0}]", in(reg) _line, options(nostack, readonly, preserves_flags));
        }
    }
}
