//! Calls back whatever has something left to report or clean up when the process exits.

use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, Once, Weak};

use crate::util::sync::{LOOM, unpoisoned};
use crate::util::{stderr, sys};

pub(crate) trait ExitHook: Send + Sync {
    /// Reports go to stderr, since the logger may be gone by now.
    fn at_exit(&self);
}

static HOOKS: Mutex<Vec<Weak<dyn ExitHook>>> = Mutex::new(Vec::new());

static PROCESS: AtomicU32 = AtomicU32::new(0);

pub(crate) fn register(hook: Weak<dyn ExitHook>) {
    static INSTALLED: Once = Once::new();
    if LOOM {
        return;
    }
    INSTALLED.call_once(|| {
        PROCESS.store(process::id(), Ordering::Relaxed);
        sys::at_exit(run_hooks);
    });
    let mut hooks = unpoisoned(HOOKS.lock());
    // Pruning only when the list is about to grow keeps registration constant-time on average.
    if hooks.len() == hooks.capacity() {
        hooks.retain(|hook| hook.strong_count() > 0);
    }
    hooks.push(hook);
}

/// A forked child has copies of its parent's pools, and of locks that no thread will release.
fn is_forked_child() -> bool {
    PROCESS.load(Ordering::Relaxed) != process::id()
}

extern "C" fn run_hooks() {
    if is_forked_child() {
        return;
    }
    let hooks = unpoisoned(HOOKS.lock()).clone();
    for hook in hooks.iter().filter_map(Weak::upgrade) {
        hook.at_exit();
    }
    stderr::flush();
}
