//! Starting worker threads, and joining them.

use std::io;
use std::sync::Arc;

use crate::sync::thread::{Builder, JoinHandle};
use crate::sync::{Mutex, unpoisoned};
use crate::task::Ledger;

pub(super) type ThreadBody = Box<dyn FnOnce() + Send>;
pub(super) type ThreadSpawner =
    Box<dyn Fn(Builder, ThreadBody) -> io::Result<JoinHandle<()>> + Send + Sync>;

pub(super) struct Threads {
    spawner: ThreadSpawner,
    handles: Mutex<Vec<JoinHandle<()>>>,
}

impl Threads {
    pub(super) fn new(spawner: ThreadSpawner) -> Self {
        Self { spawner, handles: Mutex::default() }
    }

    /// After an error, `body` has not run and never will.
    pub(super) fn spawn(
        &self,
        name: String,
        ledger: &Ledger,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        // The user's spawner may start the thread and fail all the same; whoever takes `body` decides.
        let body = Arc::new(std::sync::Mutex::new(Some(body)));
        let take_body = move || unpoisoned(body.lock()).take();
        let take_body_back = take_body.clone();
        let run_body = Box::new(move || take_body().into_iter().for_each(|body| body()));

        let reporter = &ledger.reporter;
        let spawn = || (self.spawner)(Builder::new().name(name), run_body);
        let spawned = reporter.guard("the thread spawner", || reporter.own_origin(), spawn);
        match spawned.unwrap_or_else(|| Err(io::Error::other("the thread spawner panicked"))) {
            Ok(handle) => self.handles.lock().push(handle),
            Err(error) if take_body_back().is_some() => return Err(error),
            Err(_but_it_runs) => {}
        }
        Ok(())
    }

    /// Called by each worker as it ends, so that handles do not pile up.
    pub(super) fn join_finished(&self) {
        #[cfg(not(steadypool_loom))]
        {
            let finished: Vec<_> =
                self.handles.lock().extract_if(.., |handle| handle.is_finished()).collect();
            finished.into_iter().for_each(join);
        }
    }

    /// Waits for every thread to end, thread-local destructors included.
    pub(super) fn join_all(&self) {
        // A thread stores its successor's handle before it ends, so the loop finds that too.
        std::iter::from_fn(|| self.handles.lock().pop()).for_each(join);
    }
}

fn join(handle: JoinHandle<()>) {
    // Only code that the user's spawner wrapped round the worker can panic, and the hook has said so.
    crate::unwind::contain(|| drop(handle.join()));
}
