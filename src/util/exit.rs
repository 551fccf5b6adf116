//! Calls back whatever has something left to report or clean up when the process exits.

use std::sync::{Mutex, Once, Weak};

use super::{LOOM, PerProcess, stderr, sys, unpoisoned};

pub(crate) trait ExitHook: Send + Sync {
    /// Reports go to stderr, since the logger may be gone by now.
    fn at_exit(&self);
}

static HOOKS: PerProcess<Mutex<Vec<Weak<dyn ExitHook>>>> = PerProcess::new();

pub(crate) fn register(hook: Weak<dyn ExitHook>) {
    if LOOM {
        return;
    }
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| sys::at_exit(run_hooks));
    let mut hooks = unpoisoned(HOOKS.lock());
    // Pruning only when the list is about to grow keeps registration constant-time on average.
    if hooks.len() == hooks.capacity() {
        hooks.retain(|hook| hook.strong_count() > 0);
    }
    hooks.push(hook);
}

extern "C" fn run_hooks() {
    let hooks = unpoisoned(HOOKS.lock()).clone();
    for hook in hooks.iter().filter_map(Weak::upgrade) {
        hook.at_exit();
    }
    stderr::flush();
}
