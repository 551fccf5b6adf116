//! Has a running thread copy its own stack, in a signal handler.
//!
//! A signal sent outright could arrive just after the thread has blocked, and fail its system call
//! with `EINTR`. So a timer on the thread's CPU clock sends it: that clock stands still while the
//! thread is blocked, and Linux 5.10 and later fire such a timer only on the way back to user code.
//!
//! # Rules
//!
//! 1. Only the holder of `REQUESTER` begins a request, and never while `STATE` is `WRITING`.
//! 2. `SLOT` belongs to the handler that moved `STATE` from its request's number to `WRITING`, until
//!    it sets `ANSWERED`. While `STATE` is `IDLE` or `ANSWERED`, it belongs to the requester.
//! 3. A number is never used twice, so the signal of an abandoned request does nothing.
//! 4. The handler is never removed, since a late signal would then kill the process. It takes no
//!    lock, makes no system call (so `errno` is kept), and reads only its own thread's stack.
//! 5. libc is given local structs, of which all zeros is a valid value, and only live timers.

#![allow(unsafe_code)]

use std::arch::asm;
use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{io, mem, ptr};

use super::blocked::{self, Status};
use super::snapshot::{COPY_LIMIT, Miss, Snapshot};
use super::sys::Thread;

const PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(2);
/// Long enough that the timer is not already due as it is set, when it would be sent outright.
const CPU_DELAY: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };

const IDLE: u64 = 0;
const WRITING: u64 = u64::MAX;
const ANSWERED: u64 = u64::MAX - 1;

/// Holds the number of the latest request.
static REQUESTER: Mutex<u64> = Mutex::new(IDLE);
/// One of the constants above, or the number of the request that awaits its answer.
static STATE: AtomicU64 = AtomicU64::new(IDLE);
/// All zeros, so that it takes no room in the file, and no memory until it is used.
// SAFETY: a `Slot` is made of integers.
static SLOT: Shared = Shared(UnsafeCell::new(unsafe { mem::zeroed() }));
/// A function may have several addresses, but a static holds just one.
static HANDLER: unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) = answer;

struct Slot {
    thread: Thread,
    ip: u64,
    sp: u64,
    bp: u64,
    bytes: [u8; COPY_LIMIT],
}

struct Shared(UnsafeCell<Slot>);

// SAFETY: rule 2.
unsafe impl Sync for Shared {}

pub(super) fn snapshot(thread: Thread) -> Result<Snapshot, Miss> {
    let mut number = REQUESTER.lock().unwrap_or_else(PoisonError::into_inner);
    if STATE.load(Acquire) == WRITING {
        return Err(Miss::HandlerBusy);
    }
    let signal = choose_signal(Status::of(thread)?.masked_signals).ok_or(Miss::NoFreeSignal)?;
    *number += 1;
    // SAFETY: rules 1 and 2.
    unsafe { (*SLOT.0.get()).thread = thread };
    STATE.store(*number, Release);
    let outcome = match Timer::start(thread, signal, *number) {
        Ok(_timer) => await_answer(thread),
        Err(_) if thread.has_ended() => Err(Miss::Ended),
        Err(error) => Err(Miss::Timer(error)),
    };
    if STATE.compare_exchange(*number, IDLE, Acquire, Acquire) != Err(ANSWERED) {
        return outcome;
    }
    // SAFETY: rule 2.
    let slot = unsafe { &*SLOT.0.get() };
    let length = thread.bytes_to_copy(slot.sp).ok_or(Miss::ForeignStack)?;
    Ok(Snapshot { ip: slot.ip, sp: slot.sp, bp: Some(slot.bp), bytes: slot.bytes[..length].into() })
}

/// Returns what to report if the handler turns out not to have answered.
fn await_answer(thread: Thread) -> Result<Snapshot, Miss> {
    let start = Instant::now();
    loop {
        std::thread::sleep(POLL);
        if STATE.load(Relaxed) == ANSWERED || start.elapsed() > PATIENCE {
            return Err(Miss::NoAnswer);
        }
        // A thread that has blocked in the meantime will get no signal, and needs none.
        match blocked::snapshot(thread) {
            Err(Miss::Running | Miss::Moving) => {}
            outcome => return outcome,
        }
    }
}

/// Finds a real-time signal that is ours, or that no one handles, ignores or masks, and takes it.
fn choose_signal(masked: u64) -> Option<c_int> {
    // Applications count theirs from the bottom.
    let signals = (libc::SIGRTMIN()..=libc::SIGRTMAX()).rev();
    signals.filter(|signal| masked & (1 << (signal - 1)) == 0).find(|&signal| {
        // SAFETY: rule 5, and the handler keeps rule 4.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            if libc::sigaction(signal, ptr::null(), &mut action) != 0 {
                return false;
            }
            if action.sa_sigaction != libc::SIG_DFL {
                return action.sa_sigaction == HANDLER as usize;
            }
            action.sa_sigaction = HANDLER as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
            libc::sigfillset(&mut action.sa_mask);
            libc::sigaction(signal, &action, ptr::null_mut()) == 0
        }
    })
}

unsafe extern "C" fn answer(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: with `SA_SIGINFO` the kernel passes both structs, and a timer's signal has a value.
    let (number, registers) = unsafe {
        if (*info).si_code != libc::SI_TIMER {
            return;
        }
        let context = context.cast::<libc::ucontext_t>();
        ((*info).si_value().sival_ptr as u64, &(*context).uc_mcontext.gregs)
    };
    if matches!(number, IDLE | WRITING | ANSWERED)
        || STATE.compare_exchange(number, WRITING, Acquire, Relaxed).is_err()
    {
        return;
    }
    // SAFETY: rule 2.
    let slot = unsafe { &mut *SLOT.0.get() };
    slot.ip = registers[libc::REG_RIP as usize] as u64;
    slot.sp = registers[libc::REG_RSP as usize] as u64;
    slot.bp = registers[libc::REG_RBP as usize] as u64;
    if let Some(length) = slot.thread.bytes_to_copy(slot.sp) {
        // SAFETY: rule 4: the source is within this thread's stack, and the length fits the slot.
        // It is assembly because Rust may not read frames that are borrowed or uninitialised.
        unsafe {
            asm!(
                "rep movsb",
                inout("rsi") slot.sp => _,
                inout("rdi") slot.bytes.as_mut_ptr() => _,
                inout("rcx") length => _,
                options(nostack, preserves_flags),
            );
        }
    }
    STATE.store(ANSWERED, Release);
}

struct Timer(libc::timer_t);

impl Timer {
    fn start(thread: Thread, signal: c_int, number: u64) -> io::Result<Self> {
        let check = |status| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
        // SAFETY: rule 5.
        unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = thread.tid;
            event.sigev_signo = signal;
            event.sigev_value.sival_ptr = number as *mut c_void;
            let mut id = ptr::null_mut();
            check(libc::timer_create(thread.clock(), &mut event, &mut id))?;
            let timer = Self(id);
            let once = libc::itimerspec { it_value: CPU_DELAY, it_interval: mem::zeroed() };
            check(libc::timer_settime(id, 0, &once, ptr::null_mut()))?;
            Ok(timer)
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: rule 5.
        unsafe { libc::timer_delete(self.0) };
    }
}
