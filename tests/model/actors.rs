//! The code that a case runs as the pool's user: the subject, and whoever submits it.

use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use steadypool::{
    CancelToken, Failure, Failures, Handle, Job, Retry, Schedule, Spawner, TaskBuilder, TaskResult,
};
use tokio::sync::Semaphore;

use crate::case::*;
use crate::support::HOUR;
use crate::view::View;

pub const KEY: &str = "key";

/// What the actors leave for the test. Clones are the same.
#[derive(Clone, Default)]
pub struct Shared(Arc<Mutex<Notes>>);

#[derive(Default)]
pub struct Notes {
    /// The fields that cannot be asked of the pool.
    pub view: View,
    pub handle: Option<Box<dyn AnyHandle>>,
    pub token: Option<CancelToken>,
    pub job: Option<Job>,
    /// The submitter awaits orders, in its scope if it has one.
    pub is_ready: bool,
    pub failures: Option<Failures>,
    /// The errors that the subject has returned, and the failures that were read.
    pub errors: Vec<String>,
    pub read: Vec<Failure>,
}

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap()
    }

    pub fn join(&self, handle: Box<dyn AnyHandle>) {
        let result = handle.join();
        let mut notes = self.lock();
        notes.view.joined = Some(result.as_ref().map_err(Failure::kind).copied());
        notes.read.extend(result.err());
    }
}

pub trait AnyHandle: Send {
    fn is_finished(&self) -> bool;
    fn token(&self) -> CancelToken;
    fn join(self: Box<Self>) -> Result<(), Failure>;
}

impl<T: Send, E: Send> AnyHandle for Handle<T, E> {
    fn is_finished(&self) -> bool {
        Handle::is_finished(self)
    }

    fn token(&self) -> CancelToken {
        self.cancel_token()
    }

    fn join(self: Box<Self>) -> Result<(), Failure> {
        Handle::join(*self).map(drop).map_err(|error| error.failure().clone())
    }
}

pub struct Subject {
    pub case: Case,
    /// Tells its errors from those of other cases, in the log that they share.
    pub id: u64,
    pub shared: Shared,
    /// Lets one attempt end for each message, and all once the sender is gone.
    pub gate: Mutex<Receiver<()>>,
    /// The same for a future, with a permit for each attempt.
    #[cfg_attr(not(feature = "tokio"), expect(dead_code))]
    pub async_gate: Arc<Semaphore>,
}

impl Subject {
    fn attempt(&self) -> TaskResult {
        let attempt = self.begin_attempt();
        if self.case.looks == Looks::Asleep {
            _ = steadypool::sleep(Duration::MAX);
            self.shared.lock().view.is_woken = true;
        }
        _ = self.gate.lock().unwrap().recv();
        self.end_attempt(attempt)
    }

    /// Returns its number.
    pub fn begin_attempt(&self) -> u32 {
        let view = &mut self.shared.lock().view;
        (view.attempts, view.is_woken) = (view.attempts + 1, false);
        view.attempts
    }

    pub fn end_attempt(&self, attempt: u32) -> TaskResult {
        let looks = self.case.looks != Looks::Never;
        let stop = if looks { steadypool::sleep(Duration::ZERO) } else { Ok(()) };
        match self.case.ends {
            Ends::FailsOnce if attempt > 1 => Ok(()),
            Ends::Fails | Ends::FailsOnce => {
                // Errors that differ only in numbers count as repeats.
                let error = format!("case {}: no {}.", self.id, "route".repeat(attempt as usize));
                self.shared.lock().errors.push(error.clone());
                Err(error.into())
            }
            // Unlike `panic!`, it prints nothing.
            Ends::Panics => std::panic::resume_unwind(Box::new("boom")),
            Ends::PassesOnStop => Ok(stop?),
            Ends::Succeeds => Ok(()),
        }
    }

    pub fn keep_handle(&self, handle: Option<Box<dyn AnyHandle>>, is_taken: bool) {
        let mut notes = self.shared.lock();
        notes.token = handle.as_ref().map(|handle| handle.token());
        (notes.handle, notes.view.is_taken) = (handle, Some(is_taken));
    }

    pub fn keep_job(&self, job: Option<Job>) {
        let mut notes = self.shared.lock();
        (notes.view.is_taken, notes.job) = (Some(job.is_some()), job);
    }
}

pub enum Order {
    Submit,
    Join(Box<dyn AnyHandle>),
    /// Leave the scope or, if there is none, return.
    Leave,
}

/// The submitter, be it the holder or a plain thread.
pub fn obey(pool: &Spawner, subject: &Arc<Subject>, orders: &Receiver<Order>) {
    let Subject { case, shared, .. } = &**subject;
    let serve = |submit: &dyn Fn()| loop {
        shared.lock().is_ready = true;
        match orders.recv() {
            Ok(Order::Submit) => submit(),
            Ok(Order::Join(handle)) => shared.join(handle),
            Ok(Order::Leave) | Err(_) => break,
        }
    };
    if case.has(Opt::InScope) {
        let outcome = pool.scope(|scope| serve(&|| submit(scope.task(case.name()), subject)));
        let mut notes = shared.lock();
        (notes.view.scope_is_ok, notes.failures) = (Some(outcome.is_ok()), outcome.err());
    }
    serve(&|| match case.verb {
        #[cfg(feature = "tokio")]
        _ if case.is_future() => crate::futures::spawn(pool.task(case.name()), subject),
        Verb::Schedule => schedule(pool.task(case.name()), subject),
        _ => submit(pool.task(case.name()), subject),
    });
}

fn submit(task: TaskBuilder<'_, '_>, subject: &Arc<Subject>) {
    let (task, (retry, body)) = (with_options(task, &subject.case), retry_and_body(subject));
    let (mut handle, mut is_taken) = (None::<Box<dyn AnyHandle>>, true);
    match (subject.case.verb, retry) {
        (Verb::Execute, None) => task.execute(body),
        (Verb::Execute, Some(retry)) => task.retry(retry).execute(body),
        (Verb::TryExecute, _) => is_taken = task.try_execute(body).is_ok(),
        (Verb::Submit, None) => handle = Some(Box::new(task.submit(body))),
        (Verb::Submit, Some(retry)) => handle = Some(Box::new(task.retry(retry).submit(body))),
        (Verb::Compute, _) => handle = Some(Box::new(task.compute(move || body().is_ok()))),
        (Verb::After, None) => handle = Some(Box::new(task.after(TICK * DELAY, body))),
        (Verb::After, Some(retry)) => {
            handle = Some(Box::new(task.retry(retry).after(TICK * DELAY, body)));
        }
        _ => unreachable!("a scope has no jobs or futures"),
    }
    subject.keep_handle(handle, is_taken);
}

fn schedule(task: TaskBuilder<'_, 'static>, subject: &Arc<Subject>) {
    let (task, (retry, body)) = (with_options(task, &subject.case), retry_and_body(subject));
    let job = match retry {
        None => task.schedule(daily(), body),
        Some(retry) => task.retry(retry).schedule(daily(), body),
    };
    subject.keep_job(job.ok());
}

pub fn daily() -> Schedule {
    Schedule::every(24 * HOUR).initial_delay(TICK * DELAY)
}

pub fn with_options<'a, 'body>(
    task: TaskBuilder<'a, 'body>,
    case: &Case,
) -> TaskBuilder<'a, 'body> {
    case.options.iter().fold(task, |task, option| match *option {
        Opt::Key => task.key(KEY),
        Opt::Priority(priority) => task.priority(priority),
        Opt::TimeLimit => task.time_limit(TICK * TIME_LIMIT),
        Opt::StartWithin => task.start_within(TICK * START_WITHIN),
        Opt::StallAfter(age) => task.stall_after(age.map_or(Duration::MAX, |age| TICK * age)),
        Opt::CancelOnDrop => task.cancel_on_drop(),
        _ => task,
    })
}

pub fn retry(case: &Case) -> Option<Retry> {
    case.retry().map(|(attempts, backoff)| {
        Retry::attempts(attempts).backoff(TICK * backoff, TICK * backoff).jitter(false)
    })
}

fn retry_and_body(subject: &Arc<Subject>) -> (Option<Retry>, impl Fn() -> TaskResult + use<>) {
    let subject = Arc::clone(subject);
    (retry(&subject.case), move || subject.attempt())
}
