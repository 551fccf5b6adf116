//! Writes to stderr without panicking if it is closed, or blocking for long if it is full.
//!
//! Output that does not fit waits in a bounded backlog, which a background thread writes later.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::{Count, PerProcess, spawn_named, sys, unpoisoned};

/// How long stderr may accept no bytes before it counts as stuck, and callers stop waiting for it.
const STUCK_AFTER: Duration = Duration::from_millis(500);
const CHUNK_BYTES: usize = 4096;
const MAX_BACKLOG_BYTES: usize = 1 << 20;

static STATE: PerProcess<Mutex<State>> = PerProcess::new();
static WRITER_DONE: PerProcess<Condvar> = PerProcess::new();

#[derive(Default)]
struct State {
    backlog: VecDeque<u8>,
    /// Messages that the backlog had no room for.
    lost: u64,
    /// A thread is polling or writing. It does so without the lock, since the write can still block
    /// if another writer fills the pipe after the poll.
    writing: bool,
    /// The last attempt to write timed out.
    stuck: bool,
    /// The background thread is running.
    has_watcher: bool,
}

pub(crate) fn write(message: impl Display) {
    let line = format!("steadypool: {message}\n");
    let mut state = lock();
    if state.backlog.len() < MAX_BACKLOG_BYTES {
        state.backlog.extend(line.as_bytes());
    } else {
        state.lost += 1;
    }
    let mut state = drain(state);
    if state.stuck && !state.has_watcher {
        // Without a thread, the next message or the exit tries again.
        state.has_watcher = spawn_named("steadypool-err", Box::new(watch)).is_ok();
    }
}

/// Tries the backlog once more with the full timeout, as the process exits.
pub(crate) fn flush() {
    let mut state = lock();
    state.stuck = false;
    drop(drain(state));
}

/// The background thread: writes the backlog as stderr accepts it, then ends.
fn watch() {
    loop {
        sys::wait_for_stderr(Duration::MAX);
        let mut state = drain(unpoisoned(WRITER_DONE.wait_while(lock(), |it| it.writing)));
        if !state.stuck {
            state.has_watcher = false;
            return;
        }
    }
}

fn lock() -> MutexGuard<'static, State> {
    unpoisoned(STATE.lock())
}

/// Writes the backlog, or finds that stderr is stuck.
fn drain(mut guard: MutexGuard<'static, State>) -> MutexGuard<'static, State> {
    loop {
        let timeout = if guard.stuck { Duration::ZERO } else { STUCK_AFTER };
        guard = unpoisoned(WRITER_DONE.wait_timeout_while(guard, timeout, |it| it.writing)).0;
        if guard.backlog.is_empty() && guard.lost > 0 {
            let lost = Count(std::mem::take(&mut guard.lost), "message");
            let notice = format!("steadypool: {lost} lost while stderr was full\n");
            guard.backlog.extend(notice.bytes());
        }
        guard.stuck = !guard.backlog.is_empty();
        if guard.writing || guard.backlog.is_empty() {
            let room = if guard.stuck { usize::MAX } else { 0 };
            guard.backlog.shrink_to(room);
            return guard;
        }
        let chunk: Vec<_> = guard.backlog.iter().copied().take(CHUNK_BYTES).collect();
        (guard.writing, guard.stuck) = (true, timeout.is_zero());
        drop(guard);
        // On an error, as when stderr is closed, the chunk is discarded.
        let written = sys::wait_for_stderr(timeout)
            .then(|| sys::write_to_stderr(&chunk).unwrap_or(chunk.len()));
        guard = lock();
        (guard.writing, guard.stuck) = (false, written.is_none());
        WRITER_DONE.notify_all();
        let Some(written) = written else { return guard };
        guard.backlog.drain(..written);
    }
}
