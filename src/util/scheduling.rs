//! How the system schedules a thread. A new thread inherits that from whichever starts it, which
//! for a pool's threads is a matter of chance.

#![allow(unsafe_code)]

use std::thread;

pub(crate) use platform::Scheduling;

impl Scheduling {
    /// Runs `code` so that the threads which it starts inherit this scheduling, and can still
    /// change it. A thread cannot always regain its own, so one that differs hands `code` to
    /// another.
    pub(crate) fn pass_on<R: Send>(&self, code: impl FnOnce() -> R + Send) -> R {
        let mut code = Some(code);
        let mut run = || code.take().expect("it runs on one thread or the other")();
        let elsewhere = (Self::current() != *self).then(|| {
            thread::scope(|scope| {
                let builder = thread::Builder::new().name("steadypool-call".to_owned());
                let thread = builder.spawn_scoped(scope, || (self.adopt(), run()).1).ok()?;
                Some(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        });
        elsewhere.flatten().unwrap_or_else(run)
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
mod platform {
    use std::ffi::{c_int, c_long, c_ulong};

    /// Enough for 8,192 CPUs, the most that Linux can be built for.
    type Cpus = [c_ulong; 8192 / c_ulong::BITS as usize];
    /// To these calls, process zero is the calling thread.
    const THIS_THREAD: c_long = 0;
    const PRIO_PROCESS: c_long = libc::PRIO_PROCESS as c_long;

    /// Each part is `None` if the system would not tell it.
    #[derive(PartialEq)]
    pub(crate) struct Scheduling {
        cpus: Option<Box<Cpus>>,
        /// With its real-time priority.
        policy: Option<(c_long, c_int)>,
        nice: Option<c_long>,
    }

    // These are raw calls, because musl refuses to wrap those for the policy.
    impl Scheduling {
        /// What a thread would inherit from the current one.
        pub(crate) fn current() -> Self {
            let (mut cpus, mut priority) = (Box::<Cpus>::new([0; _]), 0);
            let (size, into) = (size_of::<Cpus>(), cpus.as_mut_ptr());
            // SAFETY: `cpus` has the size given, and the kernel's `sched_param` is one `int`.
            let [has_cpus, has_priority, policy, nice] = unsafe {
                [
                    libc::syscall(libc::SYS_sched_getaffinity, THIS_THREAD, size, into),
                    libc::syscall(libc::SYS_sched_getparam, THIS_THREAD, &raw mut priority),
                    libc::syscall(libc::SYS_sched_getscheduler, THIS_THREAD),
                    libc::syscall(libc::SYS_getpriority, PRIO_PROCESS, THIS_THREAD),
                ]
            }
            .map(|result| (result >= 0).then_some(result));
            // The kernel counts down from 20, so that no value looks like an error.
            let (mut policy, mut nice) =
                (has_priority.and(policy).map(|it| (it, priority)), nice.map(|it| 20 - it));
            let reset = c_long::from(libc::SCHED_RESET_ON_FORK);
            if policy.is_some_and(|(policy, _)| policy & reset != 0) {
                let ordinary = (libc::SCHED_OTHER.into(), 0);
                policy = policy.map(|it| if it.1 > 0 { ordinary } else { (it.0 & !reset, 0) });
                nice = nice.map(|nice| nice.max(0));
            }
            Self { cpus: has_cpus.map(|_| cpus), policy, nice }
        }

        /// Gives the current thread as much of this as the system allows.
        pub(crate) fn adopt(&self) {
            let own = Self::current();
            if let Some(cpus) = self.cpus.as_ref().filter(|_| self.cpus != own.cpus) {
                let (size, from) = (size_of::<Cpus>(), cpus.as_ptr());
                // SAFETY: `cpus` has the size given.
                unsafe { libc::syscall(libc::SYS_sched_setaffinity, THIS_THREAD, size, from) };
            }
            if let Some((policy, priority)) = self.policy.filter(|_| self.policy != own.policy) {
                let priority = &raw const priority;
                // SAFETY: the kernel's `sched_param` is one `int`.
                unsafe {
                    libc::syscall(libc::SYS_sched_setscheduler, THIS_THREAD, policy, priority)
                };
            }
            if let Some(nice) = self.nice.filter(|_| self.nice != own.nice) {
                // SAFETY: it takes no pointer.
                unsafe { libc::syscall(libc::SYS_setpriority, PRIO_PROCESS, THIS_THREAD, nice) };
            }
        }
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
mod platform {
    #[derive(PartialEq)]
    pub(crate) struct Scheduling;

    impl Scheduling {
        pub(crate) fn current() -> Self {
            Self
        }

        pub(crate) fn adopt(&self) {}
    }
}
