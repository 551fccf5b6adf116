//! The subject as a future, and the runtime that the test turns for it.

use std::sync::Arc;

use steadypool::{Builder, Dump, Spawner, TaskBuilder, TaskResult};
use tokio::runtime::{self, Runtime};

use crate::actors::{self, Subject};
use crate::case::*;

/// A runtime that moves only when it is turned, and not at all until it is started.
pub struct Crank {
    runtime: Runtime,
    pub is_started: bool,
}

impl Crank {
    pub fn new(case: &Case) -> Self {
        let runtime = runtime::Builder::new_current_thread().build().unwrap();
        Self { runtime, is_started: !case.has(Opt::RuntimeIsLate) }
    }

    pub fn serve(&self, case: &Case, pool: Builder) -> Builder {
        let pool = pool.runtime(self.runtime.handle().clone());
        if case.has(Opt::CallerRuns) { pool.future_capacity(1) } else { pool }
    }

    /// Takes the only place for good.
    pub fn fill(&self, pool: &Spawner) {
        std::mem::forget(self.runtime.block_on(pool.task("").reserve()));
    }

    /// Polls what has been woken, and nothing else.
    pub fn turn(&self) {
        if self.is_started {
            self.runtime.block_on(tokio::task::yield_now());
        }
    }

    /// Takes it on the runtime's thread, where it does not wait to hear from the futures.
    pub fn dump(&self, pool: &Spawner) -> Dump {
        let dump = self.runtime.block_on(async { pool.dump() });
        // A dump wakes them, which must not make up for a wake-up that the next step loses.
        self.turn();
        dump
    }
}

pub fn spawn(task: TaskBuilder<'_, 'static>, subject: &Arc<Subject>) {
    let (task, retry) = (actors::with_options(task, &subject.case), actors::retry(&subject.case));
    let theirs = Arc::clone(subject);
    let body = move || attempt(theirs);
    match (subject.case.verb, retry) {
        (Verb::Spawn, None) => subject.keep_handle(Some(Box::new(task.spawn(body()))), true),
        (Verb::Spawn, Some(retry)) => {
            subject.keep_handle(Some(Box::new(task.retry(retry).spawn(body))), true);
        }
        (_, None) => subject.keep_job(task.schedule_async(actors::daily(), body).ok()),
        (_, Some(retry)) => {
            subject.keep_job(task.retry(retry).schedule_async(actors::daily(), body).ok());
        }
    }
}

async fn attempt(subject: Arc<Subject>) -> TaskResult {
    let (attempt, _alive) = (subject.begin_attempt(), Alive::new(&subject));
    if subject.case.looks == Looks::Asleep {
        steadypool::cancelled().await;
        subject.shared.lock().view.is_woken = true;
    }
    subject.async_gate.acquire().await.unwrap().forget();
    subject.end_attempt(attempt)
}

/// Shows that the future of an attempt has not been dropped.
struct Alive<'a>(&'a Subject);

impl<'a> Alive<'a> {
    fn new(subject: &'a Subject) -> Self {
        subject.shared.lock().view.has_future = true;
        Self(subject)
    }
}

impl Drop for Alive<'_> {
    fn drop(&mut self) {
        let view = &mut self.0.shared.lock().view;
        (view.has_future, view.is_woken) = (false, false);
    }
}
