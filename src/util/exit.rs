//! Calls back whatever has something left to report or clean up when the process exits.

use std::process;
use std::sync::{Mutex, OnceLock, Weak};

use super::{LOOM, stderr, sys, unpoisoned};

pub(crate) trait ExitHook: Send + Sync {
    /// Reports go to stderr, since the logger may be gone by now.
    fn at_exit(&self);
}

static HOOKS: Mutex<Vec<Weak<dyn ExitHook>>> = Mutex::new(Vec::new());

/// The process that installed `run_hooks`.
static PROCESS: OnceLock<u32> = OnceLock::new();

pub(crate) fn register(hook: Weak<dyn ExitHook>) {
    if LOOM {
        return;
    }
    PROCESS.get_or_init(|| {
        sys::at_exit(run_hooks);
        process::id()
    });
    let mut hooks = unpoisoned(HOOKS.lock());
    // Pruning only when the list is about to grow keeps registration constant-time on average.
    if hooks.len() == hooks.capacity() {
        hooks.retain(|hook| hook.strong_count() > 0);
    }
    hooks.push(hook);
}

extern "C" fn run_hooks() {
    // A forked child has copies of its parent's pools, and of locks that no thread will release.
    if PROCESS.get() != Some(&process::id()) {
        return;
    }
    let hooks = unpoisoned(HOOKS.lock()).clone();
    for hook in hooks.iter().filter_map(Weak::upgrade) {
        hook.at_exit();
    }
    stderr::flush();
}
