//! Keeps users' code off the clock thread, which a slow logger or destructor must not hold up.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;

use super::alarm::on_clock_thread;
use crate::util::{Condvar, Deadline, Mutex, unwind};

/// Makes calls on up to `THREADS` threads, which last only as long as the calls do. With one they
/// keep their order, and one that blocks holds up the rest.
#[derive(Clone, Default)]
pub(crate) struct Offload<const THREADS: usize = 1>(Arc<(Mutex<Calls>, Condvar)>);

#[derive(Default)]
struct Calls {
    waiting: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
}

impl<const THREADS: usize> Offload<THREADS> {
    /// Makes `call` now or, from a clock thread, on another.
    pub(crate) fn run(&self, call: impl FnOnce() + Send + 'static) {
        if on_clock_thread() { self.run_elsewhere(call) } else { call() }
    }

    /// If the system refuses a thread, `call` is made here after all: late timers are better than a
    /// lost report.
    pub(crate) fn run_elsewhere(&self, call: impl FnOnce() + Send + 'static) {
        let (mut calls, offload) = (self.0.0.lock(), self.clone());
        let builder = thread::Builder::new().name("steadypool-call".to_owned());
        if calls.threads < THREADS && builder.spawn(move || offload.serve()).is_ok() {
            calls.threads += 1;
        }
        if calls.threads > 0 {
            return calls.waiting.push_back(Box::new(call));
        }
        drop(calls);
        call();
    }

    /// Waits until no call is left, and returns whether that came in time.
    pub(crate) fn wait(&self, by: Deadline) -> bool {
        let (calls, ended) = &*self.0;
        ended.wait_for(calls.lock(), by, |calls| calls.threads == 0).threads == 0
    }

    fn serve(&self) {
        let (calls, ended) = &*self.0;
        let next = || {
            let mut calls = calls.lock();
            calls.threads -= usize::from(calls.waiting.is_empty());
            calls.waiting.pop_front()
        };
        std::iter::from_fn(next).for_each(|call| _ = unwind::contain(call));
        ended.notify_all();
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
