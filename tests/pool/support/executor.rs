//! Shorthands for the tests of admission and of a task's options.

use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use steadypool::{Cancelled, FailureKind, Handle, WhenFull};

use super::{Gate, Rig};

impl Rig {
    /// One worker, and a queue of `capacity`.
    pub fn narrow(capacity: usize, policy: WhenFull) -> Self {
        Self::with(|pool| pool.threads(1).queue_capacity(capacity).when_full(policy))
    }

    /// Checks that no place has leaked or been invented. Its own tasks show in the counters.
    #[track_caller]
    pub fn assert_all_places_free(&self) {
        self.settle();
        let (gate, limits) = (Gate::new(), self.limits());
        let places = limits.max_threads + limits.queue_capacity;
        let taken = (0..2 * places).take_while(|_| self.try_execute(gate.task()).is_ok()).count();
        gate.open();
        assert_eq!(taken, places, "tasks admitted by an idle pool");
        self.settle();
    }
}

/// Joins a task that must not succeed.
#[track_caller]
pub fn kind_of<T: Debug, E>(handle: Handle<T, E>) -> FailureKind {
    handle.join().unwrap_err().kind()
}

/// A task that arrives at `started`, and then sleeps until it is asked to stop.
pub fn until_cancelled(started: &Gate) -> impl Fn() -> Result<(), Cancelled> + use<> {
    let started = started.clone();
    move || {
        started.meet(0);
        steadypool::sleep(Duration::MAX)
    }
}

/// Polls futures by hand, and counts how often they ask for another poll.
#[derive(Default)]
pub struct Wakes(AtomicUsize);

impl Wakes {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn poll<F: Future>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&Waker::from(Arc::clone(self))))
    }

    pub fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}
