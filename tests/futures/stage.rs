//! A pool beside a runtime that moves only when the test says so.

use std::future::pending;
use std::ops::Deref;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use steadypool::{Builder, Handle, JoinError};
use tokio::runtime::{self, Runtime};

use crate::support::{Drops, Rig, wait_until};

pub struct Stage {
    pub rig: Rig,
    pub runtime: Runtime,
}

impl Stage {
    pub fn new() -> Self {
        Self::with(|pool| pool)
    }

    pub fn with(configure: impl FnOnce(Builder) -> Builder) -> Self {
        let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let rig = Rig::with(|pool| configure(pool.threads(1).runtime(runtime.handle().clone())));
        Self { rig, runtime }
    }

    pub fn turn(&self) {
        turn(&self.runtime);
    }

    /// Moves the clock, and polls what that has woken.
    pub fn advance(&self, by: Duration) {
        self.clock.advance(by);
        self.turn();
    }

    /// Drives the runtime until `count` reports have come in all.
    pub fn await_reports(&self, count: usize) {
        wait_until("the reports have come", || (self.turn(), self.sink.len() >= count).1);
    }

    #[track_caller]
    pub fn outcome<T, E>(&self, handle: Handle<T, E>) -> Result<T, JoinError<E>> {
        self.turn();
        assert!(handle.is_finished());
        handle.join()
    }
}

impl Deref for Stage {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

/// Polls all that is ready, and what that wakes in turn, to a depth that no test exceeds.
pub fn turn(runtime: &Runtime) {
    runtime.block_on(async {
        for _ in 0..20 {
            tokio::task::yield_now().await;
        }
    });
}

pub fn threaded() -> Runtime {
    runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
}

/// Never ends, and counts in `drops` when it is dropped.
pub fn hang(drops: &Drops) -> impl Future<Output = ()> + use<> {
    let token = drops.token();
    async move {
        let _token = token;
        pending().await
    }
}

pub fn panicking_waker() -> Waker {
    struct Faulty;

    impl Wake for Faulty {
        fn wake(self: Arc<Self>) {
            std::panic::resume_unwind(Box::new("boom"));
        }
    }

    Waker::from(Arc::new(Faulty))
}
