//! Last words: what is still unsaid when the process exits.

use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, Once, Weak};

use crate::util::sync::{LOOM, unpoisoned};
use crate::util::{stderr, sys};

pub(crate) trait ExitHook: Send + Sync {
    /// Writes to stderr, since the logger may be gone by now.
    fn at_exit(&self);
}

static SPEAKERS: Mutex<Vec<Weak<dyn ExitHook>>> = Mutex::new(Vec::new());

static PROCESS: AtomicU32 = AtomicU32::new(0);

pub(crate) fn register(speaker: Weak<dyn ExitHook>) {
    static HOOK: Once = Once::new();
    if LOOM {
        return;
    }
    HOOK.call_once(|| {
        PROCESS.store(process::id(), Ordering::Relaxed);
        sys::at_exit(hear_everyone);
    });
    let mut speakers = unpoisoned(SPEAKERS.lock());
    // Pruning only when the list is about to grow keeps registration constant-time on average.
    if speakers.len() == speakers.capacity() {
        speakers.retain(|speaker| speaker.strong_count() > 0);
    }
    speakers.push(speaker);
}

/// A forked child has copies of its parent's pools, and of locks that no thread will release.
pub(crate) fn is_forked_child() -> bool {
    PROCESS.load(Ordering::Relaxed) != process::id()
}

extern "C" fn hear_everyone() {
    if is_forked_child() {
        return;
    }
    let speakers = unpoisoned(SPEAKERS.lock()).clone();
    for speaker in speakers.iter().filter_map(Weak::upgrade) {
        speaker.at_exit();
    }
    stderr::flush();
}
