//! Keeps users' code off the clock thread, which a slow logger or destructor must not hold up.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::alarm::{call_without_a_thread, on_clock_thread};
use crate::util::{Condvar, Deadline, Mutex, spawn_named, unwind};

/// If every thread stays in its call for this long, they count as blocked.
const BLOCKED_AFTER: Duration = Duration::from_millis(25);
/// Calls that all block must not use up the process's threads.
const MOST_THREADS: usize = 256;

/// Makes calls on `THREADS` threads, which last only as long as the calls do. With one they keep
/// their order, and one that blocks holds up the rest. With more, further threads are added while
/// all are blocked.
#[derive(Clone, Default)]
pub(crate) struct Offload<const THREADS: usize = 1>(Arc<(Mutex<Calls>, Condvar)>);

#[derive(Default)]
struct Calls {
    waiting: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
    /// How many calls have begun, and how many have ended.
    begun: u64,
    ended: u64,
    /// A thread looks whether more are needed.
    is_supervised: bool,
    /// One was needed and could not be had, and no call has begun since.
    is_short: bool,
}

impl<const THREADS: usize> Offload<THREADS> {
    /// Makes `call` now or, from a clock thread, on another.
    pub(crate) fn run(&self, call: impl FnOnce() + Send + 'static) {
        if on_clock_thread() { self.run_elsewhere(Box::new(call)) } else { call() }
    }

    /// If the system refuses a thread, `call` is made here after all: late timers are better than a
    /// lost report.
    pub(crate) fn run_elsewhere(&self, call: Box<dyn FnOnce() + Send>) {
        let mut calls = self.0.0.lock();
        let has_own = self.add_thread(&mut calls, THREADS);
        if !has_own && THREADS > 1 && calls.threads > 0 && !calls.is_supervised {
            calls.is_supervised = self.spawn(Self::supervise);
            calls.is_short = !calls.is_supervised;
        }
        if calls.threads > 0 {
            return calls.waiting.push_back(call);
        }
        drop(calls);
        call_without_a_thread(call);
    }

    /// Waits until no call is left, and returns whether that came in time.
    pub(crate) fn wait(&self, by: Deadline) -> bool {
        let (calls, ended) = &*self.0;
        ended.wait_for(calls.lock(), by, |calls| calls.threads == 0).threads == 0
    }

    /// How many calls wait behind blocked ones, with no thread to be had for them.
    pub(crate) fn held_up(&self) -> usize {
        let calls = self.0.0.lock();
        if calls.is_short { calls.waiting.len() } else { 0 }
    }

    fn spawn(&self, main: fn(&Self)) -> bool {
        let offload = self.clone();
        spawn_named("steadypool-call", Box::new(move || main(&offload))).is_ok()
    }

    fn add_thread(&self, calls: &mut Calls, most: usize) -> bool {
        let is_added = calls.threads < most && self.spawn(Self::serve);
        calls.threads += usize::from(is_added);
        is_added
    }

    fn serve(&self) {
        let (lock, ended) = &*self.0;
        let mut calls = lock.lock();
        while let Some(call) = calls.waiting.pop_front() {
            (calls.begun, calls.is_short) = (calls.begun + 1, false);
            drop(calls);
            unwind::contain(call);
            calls = lock.lock();
            calls.ended += 1;
        }
        calls.threads -= 1;
        ended.notify_all();
    }

    /// Doubles the threads each time that all are blocked, for as long as calls wait.
    fn supervise(&self) {
        let mut before = None;
        loop {
            let mut calls = self.0.0.lock();
            if calls.waiting.is_empty() {
                calls.is_supervised = false;
                return;
            }
            let are_blocked = before.replace(calls.begun) == Some(calls.begun)
                && calls.begun - calls.ended == calls.threads as u64;
            let wanted = if are_blocked { calls.threads.min(calls.waiting.len()) } else { 0 };
            drop(calls);
            // The lock is taken for each, since the clock thread must not wait long for it.
            for _ in 0..wanted {
                let calls = &mut *self.0.0.lock();
                calls.is_short = !self.add_thread(calls, MOST_THREADS);
            }
            thread::sleep(BLOCKED_AFTER);
        }
    }
}

/// A value of the user's that is dropped wherever its last reference is. Its destructor never runs
/// on a clock thread, which [leaves it](take_leftovers) to another, and a panic in it goes no
/// further.
#[derive(Debug)]
pub(crate) struct Contained<T: Send + 'static>(Option<T>);

impl<T: Send> Contained<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub(crate) fn get(&self) -> &T {
        self.0.as_ref().expect("only the destructor takes it")
    }
}

impl<T: Send> Drop for Contained<T> {
    fn drop(&mut self) {
        let value = self.0.take();
        if on_clock_thread() {
            let leftover = Leftover(Some(Box::new(value)));
            let _thread_is_ending = LEFTOVERS.try_with(|all| all.borrow_mut().push(leftover));
        } else {
            unwind::contain(|| drop(value));
        }
    }
}

thread_local!(static LEFTOVERS: RefCell<Vec<Leftover>> = const { RefCell::new(Vec::new()) });

/// What a clock thread has let go of, and must not drop.
pub(crate) struct Leftover(Option<Box<dyn Send>>);

impl Leftover {
    /// Runs the user's destructor.
    pub(crate) fn destroy(mut self) {
        self.0 = None;
    }
}

impl Drop for Leftover {
    /// Only a clock thread that ends with its pool has no one to leave it to.
    fn drop(&mut self) {
        if let Some(value) = self.0.take() {
            <Offload>::default().run(|| _ = unwind::contain(|| drop(value)));
        }
    }
}

/// Takes what the current thread has left since the last call, for its pool to drop under watch.
pub(crate) fn take_leftovers() -> Vec<Leftover> {
    LEFTOVERS.try_with(RefCell::take).unwrap_or_default()
}
