//! The reporter of last resort. A closed stderr does not panic it, and a full one does not block it.
//!
//! What a full stderr will not take waits in a bounded backlog, and is written when it will.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use crate::util::sync::unpoisoned;
use crate::util::sys;
use crate::util::text::Count;

/// How long stderr may take nothing before it counts as stuck, and no one waits for it any more.
const PATIENCE: Duration = Duration::from_millis(500);
const CHUNK: usize = 4096;
const LONGEST_BACKLOG: usize = 1 << 20;

static OUTLET: Mutex<Outlet> = Mutex::new(Outlet {
    backlog: VecDeque::new(),
    lost: 0,
    writing: false,
    stuck: false,
    watched: false,
});
static WRITER_DONE: Condvar = Condvar::new();

struct Outlet {
    backlog: VecDeque<u8>,
    /// Messages that the backlog had no room for.
    lost: u64,
    /// A thread is in a system call. Another writer may fill the pipe first, so that can block after
    /// all, and must not hold the lock.
    writing: bool,
    stuck: bool,
    /// A thread waits for stderr to take more.
    watched: bool,
}

pub(crate) fn write(message: impl Display) {
    let line = format!("steadypool: {message}\n");
    let mut outlet = outlet();
    if outlet.backlog.len() < LONGEST_BACKLOG {
        outlet.backlog.extend(line.as_bytes());
    } else {
        outlet.lost += 1;
    }
    let mut outlet = drain(outlet);
    if outlet.stuck && !outlet.watched {
        // Without a thread, the next message or the exit tries again.
        outlet.watched =
            thread::Builder::new().name("steadypool-err".to_owned()).spawn(watch).is_ok();
    }
}

/// Gives a stuck stderr one more chance, as the process exits.
pub(crate) fn flush() {
    let mut outlet = outlet();
    outlet.stuck = false;
    drop(drain(outlet));
}

fn watch() {
    loop {
        sys::wait_for_stderr(Duration::MAX);
        let mut outlet = drain(unpoisoned(WRITER_DONE.wait_while(outlet(), |it| it.writing)));
        if !outlet.stuck {
            outlet.watched = false;
            return;
        }
    }
}

fn outlet() -> MutexGuard<'static, Outlet> {
    unpoisoned(OUTLET.lock())
}

/// Writes the backlog, or finds that stderr is stuck.
fn drain(mut guard: MutexGuard<'static, Outlet>) -> MutexGuard<'static, Outlet> {
    loop {
        let patience = if guard.stuck { Duration::ZERO } else { PATIENCE };
        guard = unpoisoned(WRITER_DONE.wait_timeout_while(guard, patience, |it| it.writing)).0;
        if guard.backlog.is_empty() && guard.lost > 0 {
            let lost = Count(std::mem::take(&mut guard.lost), "message");
            guard
                .backlog
                .extend(format!("steadypool: {lost} lost while stderr was full\n").bytes());
        }
        guard.stuck = !guard.backlog.is_empty();
        if guard.writing || guard.backlog.is_empty() {
            let room = if guard.stuck { usize::MAX } else { 0 };
            guard.backlog.shrink_to(room);
            return guard;
        }
        let chunk: Vec<_> = guard.backlog.iter().copied().take(CHUNK).collect();
        (guard.writing, guard.stuck) = (true, patience.is_zero());
        drop(guard);
        // A stderr that is closed will never take it.
        let written = sys::wait_for_stderr(patience)
            .then(|| sys::write_to_stderr(&chunk).unwrap_or(chunk.len()));
        guard = outlet();
        (guard.writing, guard.stuck) = (false, written.is_none());
        WRITER_DONE.notify_all();
        let Some(written) = written else { return guard };
        guard.backlog.drain(..written);
    }
}
