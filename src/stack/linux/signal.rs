//! Has a running thread copy its own stack, in a signal handler.
//!
//! A signal sent directly could arrive just after the thread has blocked, and fail its system call
//! with `EINTR`. So a timer on the thread's CPU clock sends it: that clock stands still while the
//! thread is blocked, and Linux 5.10 and later fire such a timer only on the way back to user code.
//!
//! # Rules
//!
//! 1. Only the holder of `REQUESTER` begins a request, and never while `STATE` is `WRITING`.
//! 2. The requester fills `BOUNDS` before it publishes its number in `STATE`. Only the handler that
//!    moves `STATE` from that number to `WRITING` writes `REGISTERS` and `BYTES`, and the requester
//!    reads them only once that handler has set `ANSWERED`. `STATE` orders all these accesses.
//! 3. A number is never used twice, so the signal of an abandoned request does nothing.
//! 4. The handler is never removed, since a late signal would then kill the process. It takes no
//!    lock, makes no system call (so `errno` is kept), and reads only its own thread's stack.
//! 5. libc is given local structs, of which all zeros is a valid value, and only live timers.

#![allow(unsafe_code)]

use std::arch::asm;
use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{io, mem, ptr};

use super::blocked::{self, Status};
use super::{COPY_LIMIT, OsThread, Snapshot, bytes_to_copy};
use super::{ENDED, FOREIGN_STACK, KEEPS_WAKING, Note, RUNNING};

const TIMEOUT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// Long enough that the timer is not already due as it is set, which would signal at once.
const CPU_DELAY: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };

const IDLE: u64 = 0;
const WRITING: u64 = u64::MAX;
const ANSWERED: u64 = u64::MAX - 1;

/// Holds the number of the latest request.
static REQUESTER: Mutex<u64> = Mutex::new(IDLE);
/// One of the constants above, or the number of the request that awaits its answer.
static STATE: AtomicU64 = AtomicU64::new(IDLE);
/// The low and high ends of the requested thread's stack.
static BOUNDS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
/// The thread's `ip`, `sp` and `bp` when the signal arrived.
static REGISTERS: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];
/// Its stack from `sp` upwards. As zeros, this takes no room in the file and no memory until used.
static BYTES: [AtomicU8; COPY_LIMIT] = [const { AtomicU8::new(0) }; COPY_LIMIT];
/// Compared with the installed handler. A function may have several addresses; a static holds one.
static HANDLER: unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) = handle_signal;

pub(super) fn snapshot(thread: OsThread) -> Result<Snapshot, Note> {
    let mut number = REQUESTER.lock().unwrap_or_else(PoisonError::into_inner);
    if STATE.load(Acquire) == WRITING {
        return Err(running_and("an earlier request for a stack has not ended"));
    }
    let signal = choose_signal(Status::of(thread)?.masked_signals)
        .ok_or_else(|| running_and("every real-time signal is masked or in use"))?;
    *number += 1;
    store(&BOUNDS, thread.stack);
    STATE.store(*number, Release);
    let outcome = match Timer::start(thread, signal, *number) {
        Ok(_timer) => await_answer(thread),
        Err(_) if thread.has_ended() => Err(ENDED),
        Err(error) => Err(running_and(format!("cannot be signalled: {error}"))),
    };
    if STATE.compare_exchange(*number, IDLE, Acquire, Acquire) != Err(ANSWERED) {
        return outcome;
    }
    let [ip, sp, bp] = load(&REGISTERS);
    let length = bytes_to_copy(thread.stack, sp).ok_or(FOREIGN_STACK)?;
    let bytes = BYTES[..length].iter().map(|byte| byte.load(Relaxed)).collect();
    Ok(Snapshot { ip, sp, bp: Some(bp), bytes })
}

fn running_and(why: impl Display) -> Note {
    format!("it is running, and {why}").into()
}

fn load<const N: usize>(words: &[AtomicU64; N]) -> [u64; N] {
    words.each_ref().map(|word| word.load(Relaxed))
}

fn store<const N: usize>(words: &[AtomicU64; N], values: [u64; N]) {
    words.iter().zip(values).for_each(|(word, value)| word.store(value, Relaxed));
}

/// Waits for the handler. The result counts only if the handler turns out not to have answered.
fn await_answer(thread: OsThread) -> Result<Snapshot, Note> {
    let start = Instant::now();
    loop {
        std::thread::sleep(POLL_INTERVAL);
        if STATE.load(Relaxed) == ANSWERED || start.elapsed() > TIMEOUT {
            return Err(running_and("did not answer the signal in time"));
        }
        // A thread that has blocked in the meantime will get no signal, and needs none.
        match blocked::snapshot(thread) {
            Err(why) if why == RUNNING || why == KEEPS_WAKING => {}
            outcome => return outcome,
        }
    }
}

/// Finds a real-time signal that is ours, or that no one handles, ignores or masks, and takes it.
fn choose_signal(masked: u64) -> Option<c_int> {
    // From the top, since applications take theirs from `SIGRTMIN` upwards.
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

unsafe extern "C" fn handle_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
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
    let [ip, sp, bp] =
        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|index| registers[index as usize] as u64);
    store(&REGISTERS, [ip, sp, bp]);
    if let Some(length) = bytes_to_copy(load(&BOUNDS), sp) {
        // SAFETY: rules 2 and 4: the source is within this thread's stack, and the length fits
        // `BYTES`, whose atomics may be written through a shared reference.
        // It is assembly because Rust may not read frames that are borrowed or uninitialised.
        unsafe {
            asm!(
                "rep movsb",
                inout("rsi") sp => _,
                inout("rdi") BYTES.as_ptr() => _,
                inout("rcx") length => _,
                options(nostack, preserves_flags),
            );
        }
    }
    STATE.store(ANSWERED, Release);
}

struct Timer(libc::timer_t);

impl Timer {
    fn start(thread: OsThread, signal: c_int, number: u64) -> io::Result<Self> {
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
