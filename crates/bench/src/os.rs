//! What the kernel knows about this process.

#[cfg(target_os = "linux")]
mod imp {
    use std::time::Duration;

    /// CPU time of all threads.
    pub fn cpu_time() -> Duration {
        read(libc::CLOCK_PROCESS_CPUTIME_ID)
    }

    pub fn own_cpu_time() -> Duration {
        read(libc::CLOCK_THREAD_CPUTIME_ID)
    }

    /// CPU time of all threads but the caller.
    pub fn other_threads_cpu_time() -> Duration {
        let own = own_cpu_time();
        cpu_time().saturating_sub(own)
    }

    fn read(clock: libc::clockid_t) -> Duration {
        // SAFETY: all zeroes is a valid `timespec`, and the call writes only to it.
        let time = unsafe {
            let mut time = std::mem::zeroed();
            let status = libc::clock_gettime(clock, &mut time);
            assert_eq!(status, 0, "clock_gettime failed");
            time
        };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    /// Context switches of all threads but the caller, including threads that have exited.
    pub fn other_threads_switches() -> u64 {
        loop {
            let own = switches(libc::RUSAGE_THREAD);
            let all = switches(libc::RUSAGE_SELF);
            // A switch of the caller between the readings would be blamed on the pool.
            if own == switches(libc::RUSAGE_THREAD) {
                return all - own;
            }
        }
    }

    fn switches(who: libc::c_int) -> u64 {
        // SAFETY: all zeroes is a valid `rusage`, and the call writes only to it.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            assert_eq!(libc::getrusage(who, &mut usage), 0, "getrusage failed");
            usage
        };
        (usage.ru_nvcsw + usage.ru_nivcsw) as u64
    }
}

#[cfg(not(target_os = "linux"))]
mod imp {
    pub fn cpu_time() -> std::time::Duration {
        unreachable!("the row is skipped on this system")
    }

    pub fn own_cpu_time() -> std::time::Duration {
        unreachable!("the row is skipped on this system")
    }

    pub fn other_threads_cpu_time() -> std::time::Duration {
        unreachable!("the row is skipped on this system")
    }

    pub fn other_threads_switches() -> u64 {
        unreachable!("the row is skipped on this system")
    }
}

pub use imp::{cpu_time, other_threads_cpu_time, other_threads_switches, own_cpu_time};

/// Whether the readings above work here.
pub const SUPPORTED: bool = cfg!(target_os = "linux");
