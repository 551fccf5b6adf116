//! What the runs of jobs do.

use std::panic;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;

use super::watched::History;
use crate::ledger::{Id, Ledger};
use crate::observe::spans;
use crate::outcome::Outcome;
use crate::process::watchdog::breach;
use crate::work::{lock, pause};

type Output = Result<(), String>;

/// The body of one job.
pub(super) struct Runs {
    ledger: Arc<Ledger>,
    history: Arc<History>,
    rng: Rng,
    /// The last attempt, if it failed.
    failed: Option<Id>,
    pub(super) is_always_on: bool,
    /// Whether a run may go on until it is asked to stop.
    pub(super) may_last: bool,
}

impl Runs {
    pub(super) fn new(ledger: &Arc<Ledger>, history: &Arc<History>, rng: Rng) -> Self {
        let (ledger, history) = (Arc::clone(ledger), Arc::clone(history));
        Self { ledger, history, rng, failed: None, is_always_on: false, may_last: false }
    }

    pub(super) fn blocking(mut self) -> impl FnMut() -> Output {
        move || {
            let running = self.begin(false);
            std::thread::yield_now();
            if self.lasts() {
                steadypool::heartbeat();
                _ = steadypool::sleep(Duration::MAX);
                return self.succeed();
            }
            drop(running);
            self.end()
        }
    }

    pub(super) fn futures(
        self,
    ) -> impl FnOnce() -> Pin<Box<dyn Future<Output = Output> + Send>> + Clone {
        self.ledger.jobs.async_jobs.fetch_add(1, Relaxed);
        let runs = Arc::new(Mutex::new(self));
        move || {
            Box::pin(async move {
                let (running, lasts, mut rng) = {
                    let mut runs = lock(&runs);
                    (runs.begin(true), runs.lasts(), runs.rng.fork())
                };
                pause(&mut rng).await;
                if lasts {
                    steadypool::heartbeat();
                    match rng.bool() {
                        true => steadypool::cancelled().await,
                        false => std::future::pending().await,
                    }
                    return lock(&runs).succeed();
                }
                drop(running);
                lock(&runs).end()
            })
        }
    }

    fn begin(&self, is_future: bool) -> Running {
        // A future that is abandoned may be in the middle of a poll.
        let is_excused = is_future && self.ledger.is_abandoning.load(Relaxed);
        let is_late = self.history.silenced.load(Relaxed) && !is_excused;
        if self.history.running.swap(true, Relaxed) || is_late {
            breach("a job ran beside itself, or after `cancel_and_wait`");
        }
        if !spans::is_a_runs_or_none() {
            breach("a job ran in another's span");
        }
        Running(Arc::clone(&self.history))
    }

    fn lasts(&mut self) -> bool {
        self.may_last && self.rng.u8(..3) == 0
    }

    fn end(&mut self) -> Output {
        let outcome = match self.rng.u8(..16) {
            0 => Outcome::Panicked,
            1..6 => Outcome::Errored,
            _ => return self.succeed(),
        };
        let (attempt, message) = self.ledger.jobs.note_failure(outcome, self.failed);
        self.failed = Some(attempt);
        if outcome == Outcome::Panicked {
            panic::resume_unwind(Box::new(message));
        }
        Err(message)
    }

    fn succeed(&mut self) -> Output {
        let books = &self.ledger.jobs;
        let count = if self.is_always_on { &books.doubtful_successes } else { &books.successes };
        count.fetch_add(1, Relaxed);
        self.failed = None;
        Ok(())
    }
}

struct Running(Arc<History>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.running.store(false, Relaxed);
    }
}
