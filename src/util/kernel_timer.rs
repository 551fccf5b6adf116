//! A timer that one thread sleeps on, and that others can move without waking it. Only Linux has
//! one here.

#![allow(unsafe_code)]

#[cfg(all(target_os = "linux", not(any(miri, steadypool_loom))))]
pub(crate) use linux::KernelTimer;
#[cfg(not(all(target_os = "linux", not(any(miri, steadypool_loom)))))]
pub(crate) use missing::KernelTimer;

#[cfg(all(target_os = "linux", not(any(miri, steadypool_loom))))]
mod linux {
    use std::fs::File;
    use std::io::Read;
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::time::Duration;

    pub(crate) struct KernelTimer {
        file: File,
        /// A forked child shares the timer, and must leave it alone.
        process: u32,
    }

    impl KernelTimer {
        /// Returns `None` if the process may have no more file descriptors.
        pub(crate) fn new() -> Option<Self> {
            // SAFETY: it takes no pointer.
            let fd = unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC) };
            // SAFETY: it is open, and no one else owns it.
            (fd >= 0)
                .then(|| unsafe { File::from_raw_fd(fd) })
                .map(|file| Self { file, process: std::process::id() })
        }

        /// Has it go off once, after `delay` or never, and forgets if it has gone off before.
        pub(crate) fn set(&self, delay: Option<Duration>) {
            if self.process != std::process::id() {
                return;
            }
            // Zero means never.
            let delay = delay.map_or(Duration::ZERO, |it| it.max(Duration::from_nanos(1)));
            // SAFETY: all zeros is a valid `itimerspec`, and the pointers are to a local or null.
            unsafe {
                let mut time: libc::itimerspec = std::mem::zeroed();
                time.it_value.tv_sec = delay.as_secs().min(i32::MAX as u64) as _;
                time.it_value.tv_nsec = delay.subsec_nanos() as _;
                libc::timerfd_settime(self.file.as_raw_fd(), 0, &time, std::ptr::null_mut());
            }
        }

        /// Sleeps until it goes off. Returns false if it is broken.
        pub(crate) fn wait(&self) -> bool {
            (&self.file).read_exact(&mut [0; 8]).is_ok()
        }
    }
}

#[cfg(not(all(target_os = "linux", not(any(miri, steadypool_loom)))))]
mod missing {
    pub(crate) enum KernelTimer {}

    impl KernelTimer {
        pub(crate) fn new() -> Option<Self> {
            None
        }

        pub(crate) fn set(&self, _: Option<std::time::Duration>) {
            match *self {}
        }

        pub(crate) fn wait(&self) -> bool {
            match *self {}
        }
    }
}
