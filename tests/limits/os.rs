//! Imposes limits on this process. They last, so only a child may call these.

use std::io::{self, Write};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::{fs, mem, thread};

use crate::support::PATIENCE;

const NOBODY: libc::uid_t = 65534;
/// What a flood of reports may add to the peak resident memory, however long it is.
const MOST_GROWTH_KIB: usize = 16 << 10;

#[track_caller]
fn check(result: libc::c_int) -> libc::c_int {
    assert_ne!(result, -1, "{}", io::Error::last_os_error());
    result
}

/// Has the kernel refuse every new thread until this is dropped.
pub struct ThreadLimit(libc::rlimit);

impl ThreadLimit {
    pub fn impose() -> Self {
        let mut before = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both pointers are to live `rlimit`s.
        unsafe {
            // The limit does not bind root.
            if libc::getuid() == 0 {
                check(libc::setuid(NOBODY));
            }
            check(libc::getrlimit(libc::RLIMIT_NPROC, &mut before));
            // It counts the user's other processes too, so only a limit that is passed is exact.
            check(libc::setrlimit(libc::RLIMIT_NPROC, &libc::rlimit { rlim_cur: 1, ..before }));
        }
        assert!(thread::Builder::new().spawn(|| ()).is_err(), "the thread limit does not bind");
        Self(before)
    }
}

impl Drop for ThreadLimit {
    fn drop(&mut self) {
        // SAFETY: the pointer is to a live `rlimit`.
        check(unsafe { libc::setrlimit(libc::RLIMIT_NPROC, &self.0) });
    }
}

pub fn close_stderr() {
    // SAFETY: std allows for a closed stderr, and nothing else owns the descriptor.
    check(unsafe { libc::close(libc::STDERR_FILENO) });
}

/// Makes stderr a pipe whose reader has gone.
pub fn break_stderr() {
    let (_reader, writer) = io::pipe().unwrap();
    redirect_stderr(&writer);
}

/// Makes stderr a full pipe that no one reads, so that every write to it blocks.
pub fn fill_stderr() {
    let (reader, mut writer) = io::pipe().unwrap();
    // SAFETY: the descriptor is open, and the command takes no argument.
    let size = check(unsafe { libc::fcntl(reader.into_raw_fd(), libc::F_GETPIPE_SZ) });
    writer.write_all(&vec![b'.'; size as usize]).unwrap();
    redirect_stderr(&writer);
    // The watchdog would block too, so SIGALRM ends a child that hangs.
    // SAFETY: `alarm` has no preconditions.
    unsafe { libc::alarm(PATIENCE.as_secs() as u32) };
}

fn redirect_stderr(to: &impl AsRawFd) {
    // SAFETY: both descriptors are open, and stderr stays so.
    check(unsafe { libc::dup2(to.as_raw_fd(), libc::STDERR_FILENO) });
}

/// Confines this thread, and those that it goes on to start, to the CPU that it is on.
pub fn pin_to_one_cpu() {
    // SAFETY: zeroes are the empty set, and the size given is that of the set.
    unsafe {
        let mut cpus: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(check(libc::sched_getcpu()) as usize, &mut cpus);
        check(libc::sched_setaffinity(0, size_of_val(&cpus), &cpus));
    }
    assert_eq!(thread::available_parallelism().unwrap().get(), 1);
}

#[track_caller]
pub fn in_bounded_memory(flood: impl FnOnce()) {
    let before = peak_memory_kib();
    flood();
    let growth = peak_memory_kib().saturating_sub(before);
    assert!(growth < MOST_GROWTH_KIB, "peak memory grew by {growth} KiB");
}

fn peak_memory_kib() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse().unwrap()
}
