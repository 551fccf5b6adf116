//! Starting worker threads, and joining them.

use std::io;
use std::sync::Arc;

use super::roster::WorkerName;
use crate::task::Outcomes;
use crate::util::sync::thread::{Builder, JoinHandle};
use crate::util::sync::{Condvar, Deadline, Mutex, unpoisoned};

pub(super) type ThreadBody = Box<dyn FnOnce() + Send>;
pub(super) type ThreadSpawner =
    Box<dyn Fn(Builder, ThreadBody) -> io::Result<JoinHandle<()>> + Send + Sync>;

/// How the user wants threads made.
#[derive(Default)]
pub(super) struct Recipe {
    pub(super) name: Option<Box<dyn Fn(u64) -> String + Send + Sync>>,
    pub(super) stack_size: Option<usize>,
    pub(super) spawner: Option<ThreadSpawner>,
}

impl Recipe {
    fn spawn(&self, name: &WorkerName, body: ThreadBody) -> io::Result<JoinHandle<()>> {
        let name =
            self.name.as_ref().map_or_else(|| name.text.to_string(), |make| make(name.number));
        let builder =
            self.stack_size.into_iter().fold(Builder::new().name(name), Builder::stack_size);
        match &self.spawner {
            Some(spawner) => spawner(builder, body),
            None => builder.spawn(body),
        }
    }
}

pub(super) struct Threads {
    recipe: Recipe,
    handles: Mutex<Handles>,
    spawned: Condvar,
}

#[derive(Default)]
struct Handles {
    stored: Vec<JoinHandle<()>>,
    /// Calls of the spawner that have yet to return one.
    awaited: usize,
}

/// What a new thread is for. It is told whether it has a thread, unless `spawn` returns an error.
struct Errand(Option<Box<dyn FnOnce(io::Result<()>) + Send>>);

impl Drop for Errand {
    fn drop(&mut self) {
        if let Some(errand) = self.0.take() {
            errand(Err(io::Error::other("the thread spawner never ran the code it was given")));
        }
    }
}

impl Threads {
    pub(super) fn new(recipe: Recipe) -> Self {
        Self { recipe, handles: Mutex::default(), spawned: Condvar::default() }
    }

    /// Calls `errand` on a new thread, or with an error if that thread dies first. After an error
    /// from here it is never called.
    pub(super) fn spawn(
        &self,
        name: WorkerName,
        outcomes: &Outcomes,
        errand: impl FnOnce(io::Result<()>) + Send + 'static,
    ) -> io::Result<()> {
        // The user's spawner may start the thread and still fail; whoever takes the errand decides.
        let errand = Arc::new(std::sync::Mutex::new(Errand(Some(Box::new(errand)))));
        let take_errand = move || unpoisoned(errand.lock()).0.take();
        let take_errand_back = take_errand.clone();
        let body = Box::new(move || take_errand().into_iter().for_each(|errand| errand(Ok(()))));

        self.handles.lock().awaited += 1;
        let reporter = &outcomes.reporter;
        let spawn = || self.recipe.spawn(&name, body);
        let spawned = reporter.guard("the thread spawner", || reporter.own_origin(), spawn);
        let spawned = spawned.unwrap_or_else(|| Err(io::Error::other("the spawner panicked")));

        let mut handles = self.handles.lock();
        handles.awaited -= 1;
        let spawned = spawned.map(|handle| handles.stored.push(handle));
        drop(handles);
        self.spawned.notify_all();
        spawned.or_else(|error| take_errand_back().map_or(Ok(()), |_unrun| Err(error)))
    }

    /// Called by each worker as it ends, so that handles do not pile up.
    pub(super) fn join_finished(&self) {
        #[cfg(not(steadypool_loom))]
        {
            let mut handles = self.handles.lock();
            let ended: Vec<_> = handles.stored.extract_if(.., |it| it.is_finished()).collect();
            drop(handles);
            ended.into_iter().for_each(join);
        }
    }

    /// Waits for every thread of a terminated pool to end, thread-local destructors included.
    pub(super) fn join_all(&self) {
        let all_stored = |handles: &mut Handles| handles.awaited == 0;
        let mut handles = self.spawned.wait_for(self.handles.lock(), Deadline::NEVER, all_stored);
        let stored = std::mem::take(&mut handles.stored);
        drop(handles);
        stored.into_iter().for_each(join);
    }
}

fn join(handle: JoinHandle<()>) {
    // Only code that the user's spawner wrapped round the worker can have panicked.
    crate::util::unwind::contain(|| drop(handle.join()));
}
