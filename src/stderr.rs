//! The reporter of last resort. A closed stderr does not panic it, and a full one does not block it.
//!
//! What a full stderr will not take waits in a bounded backlog, and is written when it will.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use crate::sync::unpoisoned;
use crate::sys;
use crate::text::Count;

/// How long stderr may take nothing before it counts as stuck, and no one waits for it any more.
const PATIENCE: Duration = Duration::from_millis(500);
const LONGEST_BACKLOG: usize = 1 << 20;

static OUTLET: Mutex<Outlet> =
    Mutex::new(Outlet { backlog: VecDeque::new(), lost: 0, stuck: false, watched: false });

struct Outlet {
    backlog: VecDeque<u8>,
    /// Messages that the backlog had no room for.
    lost: u64,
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
    if !outlet.flush() && !outlet.watched {
        // Without a thread, the next message or the exit tries again.
        outlet.watched =
            thread::Builder::new().name("steadypool-err".to_owned()).spawn(watch).is_ok();
    }
}

/// Gives a stuck stderr one more chance, as the process exits.
pub(crate) fn flush() {
    let mut outlet = outlet();
    outlet.stuck = false;
    outlet.flush();
}

fn watch() {
    loop {
        sys::wait_for_stderr(Duration::MAX);
        let mut outlet = outlet();
        if outlet.flush() {
            outlet.watched = false;
            return;
        }
    }
}

fn outlet() -> MutexGuard<'static, Outlet> {
    unpoisoned(OUTLET.lock())
}

impl Outlet {
    /// Returns whether all is written.
    fn flush(&mut self) -> bool {
        while !self.backlog.is_empty() {
            if !sys::wait_for_stderr(if self.stuck { Duration::ZERO } else { PATIENCE }) {
                self.stuck = true;
                return false;
            }
            let written = sys::write_to_stderr(self.backlog.make_contiguous());
            // A stderr that is closed will never take it.
            self.backlog.drain(..written.unwrap_or(self.backlog.len()));
            if self.backlog.is_empty() && self.lost > 0 {
                let lost = Count(std::mem::take(&mut self.lost), "message");
                self.backlog
                    .extend(format!("steadypool: {lost} lost while stderr was full\n").bytes());
            }
        }
        (self.stuck, self.backlog) = (false, VecDeque::new());
        true
    }
}
