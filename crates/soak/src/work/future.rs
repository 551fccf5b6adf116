//! The tasks that are futures.

use std::future::pending;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fastrand::Rng;
use tokio::{task, time};

use super::{Body, Output, World};
use crate::ledger::{Id, Mark};
use crate::observe::spans;
use crate::plan::brief;

pub type Work = Pin<Box<dyn Future<Output = Output> + Send>>;

impl Body {
    pub fn into_future(self) -> Work {
        let body = self.share();
        Box::pin(async move {
            // A panic now would be the task's own, and not that of a destructor.
            lock(&body).armed.closure = false;
            attempt(body).await
        })
    }

    pub fn into_futures(self) -> impl FnOnce() -> Work + Clone + Send {
        let body = self.share();
        move || Box::pin(attempt(body))
    }

    fn share(mut self) -> Arc<Mutex<Self>> {
        self.span = spans::current();
        self.mark(Mark::Future);
        Arc::new(Mutex::new(self))
    }
}

/// Bodies panic on purpose, so poison means nothing.
pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lets other futures run: not at all, for one turn, or for a moment.
pub async fn pause(rng: &mut Rng) {
    match rng.u8(..8) {
        0 => time::sleep(brief(rng)).await,
        1..5 => task::yield_now().await,
        _ => {}
    }
}

async fn attempt(body: Arc<Mutex<Body>>) -> Output {
    let mut attempt = Attempt::begin(&mut lock(&body));
    attempt.pass_time().await;
    attempt.has_ended = true;
    drop(attempt);
    let mut body = lock(&body);
    body.check_span();
    // Only `sleep` can make a `Cancelled`.
    let passes_on = body.rng.bool() && body.sees_stop();
    body.conclude(passes_on.then(|| steadypool::sleep(Duration::ZERO).err()).flatten())
}

/// An attempt under way, which may be dropped at any `.await`.
struct Attempt {
    world: Arc<World>,
    rng: Rng,
    id: Id,
    key: Option<u8>,
    may_nest: bool,
    has_ended: bool,
}

impl Attempt {
    fn begin(body: &mut Body) -> Self {
        body.check_span();
        if let Some(key) = body.key {
            let key = &body.world.keys[usize::from(key)];
            let is_shared = key.futures.fetch_add(1, Relaxed) > 0 || key.closure.load(Relaxed);
            body.check_key(is_shared && !body.world.ledger.is_abandoning.load(Relaxed));
        }
        let (world, rng) = (Arc::clone(&body.world), body.rng.fork());
        Self { world, rng, id: body.id, key: body.key, may_nest: body.may_nest, has_ended: false }
    }

    async fn pass_time(&mut self) {
        // Nothing else is sure to end it.
        let may_hang = self.world.ledger.entry(self.id).has(Mark::TimeLimit);
        match self.rng.u8(..16) {
            0 | 1 if may_hang => pending().await,
            2..6 if may_hang => {
                self.listen().await;
                // The second that it then has passes sooner on a manual clock.
                if self.world.clock.is_some() && self.rng.u8(..100) == 0 {
                    pending().await
                }
            }
            6 | 7 => _ = time::timeout(brief(&mut self.rng), self.listen()).await,
            8 | 9 if self.may_nest => self.await_child().await,
            _ => {}
        }
        pause(&mut self.rng).await;
    }

    async fn listen(&self) {
        steadypool::cancelled().await;
        self.world.ledger.entry(self.id).mark(Mark::SawStop);
    }

    async fn await_child(&mut self) {
        let mut task = self.world.spawner.task("");
        // With a key, it might wait for the places of futures that wait for that.
        if self.key.is_none() && self.rng.bool() {
            task = task.reserve().await;
        }
        let mut child = Body::new(&self.world, &mut self.rng);
        child.may_nest = false;
        let (id, handle) = (child.id, task.spawn(child.into_future()));
        self.world.read(Some(id), handle.await);
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.world.keys[usize::from(key)].futures.fetch_sub(1, Relaxed);
        }
        if !self.has_ended {
            self.world.ledger.entry(self.id).note_dropped_attempt();
        }
    }
}
