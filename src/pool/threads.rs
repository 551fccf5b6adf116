//! Starting worker threads, and joining them.

use std::io;
use std::sync::Arc;

use crate::report::Reporter;
use crate::util::sync::thread::{Builder, JoinHandle};
use crate::util::sync::{Condvar, Deadline, Mutex, unpoisoned};

type ThreadBody = Box<dyn FnOnce() + Send>;
type ThreadSpawner = Box<dyn Fn(Builder, ThreadBody) -> io::Result<JoinHandle<()>> + Send + Sync>;

/// How the user wants threads made.
#[derive(Default)]
pub(crate) struct Recipe {
    pub(crate) name: Option<Box<dyn Fn(u64) -> String + Send + Sync>>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) spawner: Option<ThreadSpawner>,
}

impl Recipe {
    fn spawn(&self, number: u64, name: String, body: ThreadBody) -> io::Result<JoinHandle<()>> {
        let name = self.name.as_ref().map_or(name, |make| make(number));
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
struct Main(Option<Box<dyn FnOnce(io::Result<()>) + Send>>);

impl Drop for Main {
    fn drop(&mut self) {
        if let Some(main) = self.0.take() {
            main(Err(io::Error::other("the thread spawner never ran the code it was given")));
        }
    }
}

impl Threads {
    pub(super) fn new(recipe: Recipe) -> Self {
        Self { recipe, handles: Mutex::default(), spawned: Condvar::default() }
    }

    pub(super) fn calls_users_code(&self) -> bool {
        self.recipe.name.is_some() || self.recipe.spawner.is_some()
    }

    /// Calls `main` on a new thread, or with an error if that thread dies first. After an error
    /// from here it is never called.
    pub(super) fn spawn(
        &self,
        number: u64,
        default_name: String,
        reporter: &Arc<Reporter>,
        main: impl FnOnce(io::Result<()>) + Send + 'static,
    ) -> io::Result<()> {
        // The user's spawner may start the thread and still fail; whoever takes the main decides.
        let main = Arc::new(std::sync::Mutex::new(Main(Some(Box::new(main)))));
        let take_main = move || unpoisoned(main.lock()).0.take();
        let take_main_back = take_main.clone();
        let body = Box::new(move || take_main().into_iter().for_each(|main| main(Ok(()))));

        self.handles.lock().awaited += 1;
        let spawned =
            reporter.call("the thread spawner", || self.recipe.spawn(number, default_name, body));
        let spawned = spawned.unwrap_or_else(|| Err(io::Error::other("the spawner panicked")));

        let mut handles = self.handles.lock();
        handles.awaited -= 1;
        let spawned = spawned.map(|handle| handles.stored.push(handle));
        drop(handles);
        self.spawned.notify_all();
        spawned.or_else(|error| take_main_back().map_or(Ok(()), |_unrun| Err(error)))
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
