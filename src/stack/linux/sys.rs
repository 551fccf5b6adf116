//! What libc knows of threads and of loaded code.
//!
//! # Rules
//!
//! 1. A call that fills a C struct is given a local one, and all zeros is a valid value of each.
//! 2. Another thread is named only by its kernel id, which the kernel checks, and never by a
//!    `pthread_t`, which dangles once the thread has ended.
//! 3. A module stays mapped while `dl_iterate_phdr` visits it. Its memory is borrowed only for the
//!    visit, and only from segments that are readable and not writable.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;
use std::{io, slice};

use super::module::{Module, Segment};
use crate::util::sys::stack_bounds;

/// A thread as the kernel knows it.
///
/// The kernel in time gives the id of an ended thread to another, so forget this when the thread
/// ends. Using it later is safe, but may describe the wrong thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OsThread {
    pub(super) tid: libc::pid_t,
    /// The low and high ends of its stack; both zero if they are unknown.
    pub(super) stack: [u64; 2],
}

impl OsThread {
    pub(crate) fn current() -> Self {
        // SAFETY: it takes no arguments. The wrapper `gettid` would need glibc 2.30.
        let tid = unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t;
        Self { tid, stack: stack_bounds().map(|end| end as u64) }
    }

    /// The kernel's id for the thread, as `top -H` and debuggers show it.
    pub(crate) fn id(self) -> Option<u32> {
        self.tid.try_into().ok()
    }

    pub(crate) fn cpu_time(self) -> Option<Duration> {
        self.read_clock().ok()
    }

    pub(super) fn has_ended(self) -> bool {
        self.read_clock().is_err_and(|error| error.raw_os_error() == Some(libc::EINVAL))
    }

    /// The kernel's name for the thread's CPU clock, as `pthread_getcpuclockid` would build it.
    pub(super) fn clock(self) -> libc::clockid_t {
        const SCHEDULER_TIME_OF_THREAD: libc::clockid_t = 0b110;
        (!self.tid << 3) | SCHEDULER_TIME_OF_THREAD
    }

    fn read_clock(self) -> io::Result<Duration> {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: rules 1 and 2.
        match unsafe { libc::clock_gettime(self.clock(), &mut time) } {
            0 => Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32)),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Calls `visit` with the module that holds `address`. No library can load or unload meanwhile.
pub(super) fn with_module<R>(address: u64, visit: impl FnOnce(&Module<'_>) -> R) -> Option<R> {
    let (mut visit, mut result) = (Some(visit), None);
    let mut search: Search<'_> = &mut |module| {
        if let Some(visit) = visit.take_if(|_| module.bytes_from(address).is_some()) {
            // A panic must not unwind through the loader.
            result = Some(panic::catch_unwind(AssertUnwindSafe(|| visit(module))));
        }
        visit.is_none()
    };
    // SAFETY: `phdr_callback` gets the `Search` that it expects, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(phdr_callback), (&raw mut search).cast()) };
    result?.ok()
}

/// Called with each module until it returns true.
type Search<'a> = &'a mut dyn FnMut(&Module<'_>) -> bool;

unsafe extern "C" fn phdr_callback(
    info: *mut libc::dl_phdr_info,
    _: usize,
    search: *mut c_void,
) -> c_int {
    // SAFETY: rule 3 for what the loader passes; `search` comes from `with_module`.
    let (bias, name, headers, search) = unsafe {
        let name = (*info).dlpi_name;
        if (*info).dlpi_phdr.is_null() {
            return 0;
        }
        (
            (*info).dlpi_addr,
            if name.is_null() { c"" } else { CStr::from_ptr(name) },
            slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into()),
            &mut *search.cast::<Search<'_>>(),
        )
    };
    let start_of = |header: &libc::Elf64_Phdr| bias.wrapping_add(header.p_vaddr);
    let segments = headers
        .iter()
        .filter(|header| header.p_type == libc::PT_LOAD)
        .filter(|header| header.p_flags & (libc::PF_R | libc::PF_W) == libc::PF_R)
        .map(|header| {
            let start = start_of(header);
            // SAFETY: rule 3.
            let bytes = unsafe { slice::from_raw_parts(start as _, header.p_filesz as usize) };
            Segment {
                start,
                offset: header.p_offset,
                bytes,
                is_code: header.p_flags & libc::PF_X != 0,
            }
        })
        .collect();
    let eh_frame_hdr = headers.iter().find(|header| header.p_type == libc::PT_GNU_EH_FRAME);
    search(&Module { name, bias, segments, eh_frame_hdr: eh_frame_hdr.map(start_of) }).into()
}
