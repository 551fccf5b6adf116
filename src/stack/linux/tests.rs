use std::hint::{black_box, spin_loop};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::stack::{OsThread, RawStack};

const LONG: Duration = Duration::from_secs(3600);

fn start<T: Send + 'static>(
    body: impl FnOnce() -> T + Send + 'static,
) -> (OsThread, JoinHandle<T>) {
    // Polled, so that the thread makes no system call between announcing itself and `body`.
    let started = Arc::new(OnceLock::new());
    let announce = Arc::clone(&started);
    let handle = thread::spawn(move || {
        announce.set(OsThread::current()).unwrap();
        body()
    });
    wait_until(|| started.get().is_some());
    (*started.wait(), handle)
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30), "the condition never held");
        thread::yield_now();
    }
}

/// Starts a thread, and returns once it is blocked in `body`.
fn start_blocked<T: Send + 'static>(
    body: impl FnOnce() -> T + Send + 'static,
) -> (OsThread, JoinHandle<T>) {
    let (thread, handle) = start(body);
    let path = format!("/proc/self/task/{}/syscall", thread.id().unwrap());
    let in_a_call = |line: String| line.starts_with(|c: char| c.is_ascii_digit());
    wait_until(|| in_a_call(std::fs::read_to_string(&path).unwrap()));
    (thread, handle)
}

#[track_caller]
fn assert_whole_and_in(raw: &RawStack, function: &str) {
    let frames = raw.all_frames();
    assert!(frames.iter().any(|frame| frame.function.ends_with(function)), "{frames:#?}");
    assert_eq!(raw.note, None, "{frames:#?}");
}

#[track_caller]
fn assert_blocked(thread: OsThread, function: &str, waits_on: &str) {
    for raw in [thread.capture(false), thread.capture(true)] {
        assert_whole_and_in(&raw, function);
        let shown = raw.resolve().frames;
        assert!(shown.iter().any(|frame| frame.function.contains(waits_on)), "{shown:#?}");
        assert!(!shown.iter().any(|frame| frame.function.contains("thread_start")), "{shown:#?}");
        assert!(!shown.iter().any(|frame| frame.function.ends_with(function)), "{shown:#?}");
    }
}

#[test]
fn a_thread_blocked_on_a_mutex() {
    static LOCK: Mutex<()> = Mutex::new(());
    #[inline(never)]
    fn take_the_lock() {
        drop(black_box(LOCK.lock()));
    }
    let held = LOCK.lock();
    let (thread, handle) = start_blocked(take_the_lock);
    assert_blocked(thread, "take_the_lock", "Mutex");
    drop(held);
    handle.join().unwrap();
}

#[test]
fn a_thread_blocked_on_a_condvar() {
    static READY: Mutex<bool> = Mutex::new(false);
    static CHANGED: Condvar = Condvar::new();
    #[inline(never)]
    fn await_readiness() {
        drop(black_box(CHANGED.wait_while(READY.lock().unwrap(), |ready| !*ready)));
    }
    let (thread, handle) = start_blocked(await_readiness);
    assert_blocked(thread, "await_readiness", "Condvar");
    *READY.lock().unwrap() = true;
    CHANGED.notify_all();
    handle.join().unwrap();
}

#[test]
fn a_timed_socket_read_is_not_interrupted() {
    #[inline(never)]
    fn read_a_byte(mut socket: UnixStream) -> std::io::Result<usize> {
        black_box(socket.read(&mut [0]))
    }
    let (mut near, far) = UnixStream::pair().unwrap();
    far.set_read_timeout(Some(LONG)).unwrap();
    let (thread, handle) = start_blocked(|| read_a_byte(far));
    assert_blocked(thread, "read_a_byte", "UnixStream");
    // Not even a request that was made just before the thread blocked.
    assert!(super::signal::snapshot(thread).is_ok_and(|snapshot| snapshot.bp.is_none()));
    near.write_all(b"x").unwrap();
    assert_eq!(handle.join().unwrap().unwrap(), 1);
}

#[test]
fn a_sleeping_thread() {
    #[inline(never)]
    fn take_a_nap() {
        thread::sleep(LONG);
        black_box(());
    }
    // Nothing can wake it, so it ends with the process.
    let (thread, _) = start_blocked(take_a_nap);
    assert_blocked(thread, "take_a_nap", "sleep");
}

#[test]
fn a_deep_stack_is_cut_short_and_says_so() {
    #[inline(never)]
    fn descend(depth: u32, gate: &mpsc::Receiver<()>) {
        match depth {
            0 => drop(gate.recv()),
            _ => descend(depth - 1, gate),
        }
        black_box(());
    }
    let (open, gate) = mpsc::channel();
    let (thread, handle) = start_blocked(move || descend(1000, &gate));
    let stack = thread.capture(false).resolve();
    assert!(!stack.frames.is_empty());
    assert!(stack.note.unwrap().contains("too deep"));
    drop(open);
    handle.join().unwrap();
}

#[test]
fn a_spinning_thread_shows_its_stack_only_to_a_signal() {
    static SPINNING: AtomicBool = AtomicBool::new(false);
    #[inline(never)]
    fn go_round() {
        SPINNING.store(true, SeqCst);
        while SPINNING.load(SeqCst) {
            spin_loop();
        }
    }
    let (thread, handle) = start(go_round);
    wait_until(|| SPINNING.load(SeqCst));
    let before = thread.cpu_time().unwrap();
    let unsignalled = thread.capture(false);
    let signalled = [thread.capture(true), thread.capture(true)];
    let after = thread.cpu_time().unwrap();
    SPINNING.store(false, SeqCst);
    handle.join().unwrap();

    let stack = unsignalled.resolve();
    assert!(stack.frames.is_empty());
    assert_eq!(stack.note.unwrap(), "it is running on a CPU, not blocked");
    signalled.iter().for_each(|raw| assert_whole_and_in(raw, "go_round"));
    assert!(after > before);
}

#[test]
fn an_ended_thread() {
    let (thread, handle) = start(|| ());
    handle.join().unwrap();
    // `join` returns a moment before the kernel forgets the thread.
    wait_until(|| thread.cpu_time().is_none());
    for stack in [thread.capture(false).resolve(), thread.capture(true).resolve()] {
        assert!(stack.frames.is_empty());
        assert_eq!(stack.note.unwrap(), "the thread has ended");
    }
}

#[test]
fn an_address_with_no_symbol_is_named_by_its_module() {
    let code = OsThread::current as fn() -> OsThread as usize as u64;
    let tables = super::sys::with_module(code, |module| module.eh_frame_hdr);
    let frames = super::frames_at(&[tables.flatten().unwrap()]);
    assert!(frames[0].function.contains("+0x"), "{frames:?}");
}
