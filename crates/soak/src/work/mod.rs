//! The tasks, and what they return. Each writes its own history in the ledger.

mod future;

use std::error::Error;
use std::fmt::{self, Debug, Display, Formatter};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{panic, thread};

use fastrand::Rng;
use steadypool::{Cancelled, Handle, JoinError, ManualClock, Retry, Spawner, WorkerLocal};
use tokio::runtime::Runtime;

use crate::ledger::{Id, Ledger, MOST_ATTEMPTS, Mark};
use crate::observe::spans;
use crate::outcome::Outcome;
use crate::plan::{Plan, brief};
use crate::process::{INJECTED, watchdog::breach};

pub use future::{lock, pause};

pub const KEYS: u8 = 3;

pub type Output = Result<Token, Fault>;
pub type Task = Handle<Token, Fault>;

/// What an episode's drivers and tasks share.
pub struct World {
    pub plan: Plan,
    pub ledger: Arc<Ledger>,
    pub spawner: Spawner,
    pub clock: Option<ManualClock>,
    runtime: Mutex<Option<Runtime>>,
    keys: [KeyUsers; KEYS as usize],
    scratch: WorkerLocal<Vec<u8>>,
}

#[derive(Default)]
struct KeyUsers {
    closure: AtomicBool,
    /// One that is abandoned gives up its key before its runtime drops it.
    futures: AtomicU8,
}

impl World {
    pub fn new(
        plan: &Plan,
        ledger: &Arc<Ledger>,
        spawner: Spawner,
        clock: Option<ManualClock>,
        runtime: Option<Runtime>,
    ) -> Self {
        let (plan, ledger) = (plan.clone(), Arc::clone(ledger));
        let scratch = WorkerLocal::new(|| vec![0; 4096]);
        Self {
            plan,
            ledger,
            spawner,
            clock,
            runtime: runtime.into(),
            keys: Default::default(),
            scratch,
        }
    }

    /// Returns once the runtime has dropped all its futures.
    pub fn end_runtime(&self) {
        let _dropped_after_the_unlock = lock(&self.runtime).take();
    }

    /// Enters an outcome that was read from a handle, whose task is `id` if the reader knows that.
    pub fn read(&self, id: Option<Id>, outcome: Result<Token, JoinError<Fault>>) {
        match outcome {
            Ok(mut token) => {
                token.armed = false;
                if id.is_some_and(|id| id != token.id) {
                    breach(format_args!("the handle of {id:?} gave the value of {}", token.id));
                }
                self.ledger.note_read(token.id, Outcome::Succeeded);
            }
            Err(error) => {
                self.ledger.note_read_failure(id, error.failure());
                if error.error().is_some() {
                    error.into_error().into_iter().for_each(|mut fault| fault.token.armed = false);
                } else if let Some(Ok(mut token)) =
                    error.into_panic().map(|it| it.downcast::<Token>())
                {
                    token.armed = false;
                }
            }
        }
    }
}

/// A task's value, error or panic payload. If it is armed, its destructor panics.
pub struct Token {
    ledger: Arc<Ledger>,
    id: Id,
    armed: bool,
}

impl Drop for Token {
    fn drop(&mut self) {
        self.ledger.entry(self.id).results_dropped.fetch_add(1, Relaxed);
        if self.armed && !thread::panicking() {
            self.ledger.stray_panic();
        }
    }
}

pub struct Fault {
    token: Token,
    cause: Option<Cancelled>,
}

impl Display for Fault {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{INJECTED} #{}", self.token.id)
    }
}

impl Debug for Fault {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Error for Fault {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.as_ref().map(|cause| cause as _)
    }
}

/// All that a task's closure owns. It is small enough for a slot of the pool's queue.
pub struct Body {
    world: Arc<World>,
    rng: Rng,
    pub id: Id,
    /// The span that it must run in.
    span: u32,
    pub key: Option<u8>,
    may_nest: bool,
    /// Whether the destructors of these panic.
    pub armed: Armed,
}

const _: () = assert!(size_of::<Body>() <= 32);

#[derive(Default)]
pub struct Armed {
    pub closure: bool,
    pub value: bool,
    pub failure: bool,
}

impl Body {
    pub fn new(world: &Arc<World>, rng: &mut Rng) -> Self {
        let (id, armed) = (world.ledger.issue(), Armed::default());
        Self {
            world: Arc::clone(world),
            rng: rng.fork(),
            id,
            span: 0,
            key: None,
            may_nest: true,
            armed,
        }
    }

    pub fn name(&self) -> String {
        self.mark(Mark::Named);
        format!("#{}", self.id)
    }

    pub fn mark(&self, mark: Mark) {
        self.world.ledger.entry(self.id).mark(mark);
    }

    pub fn retry(&self, rng: &mut Rng) -> Retry {
        self.mark(Mark::Retries);
        let wait = brief(rng);
        Retry::attempts(MOST_ATTEMPTS.into()).backoff(wait, wait).jitter(rng.bool())
    }

    /// Succeeds, and does nothing else.
    pub fn run_plain(self) -> Token {
        self.world.ledger.entry(self.id).note_attempt(Outcome::Succeeded);
        self.token(false)
    }

    pub fn once(mut self) -> impl FnOnce() -> Output + Send {
        self.span = spans::current();
        move || {
            // A panic now would be the task's own, and not that of a destructor.
            self.armed.closure = false;
            let mut owned = self;
            owned.attempt()
        }
    }

    pub fn repeatedly(mut self) -> impl FnMut() -> Output + Send {
        self.span = spans::current();
        move || self.attempt()
    }

    fn attempt(&mut self) -> Output {
        self.check_span();
        self.hold_key(true);
        let cancelled = self.pass_time().err();
        self.hold_key(false);
        self.conclude(cancelled)
    }

    fn conclude(&mut self, cancelled: Option<Cancelled>) -> Output {
        let outcome = match self.rng.u8(..16) {
            _ if cancelled.is_some() => Outcome::Cancelled,
            0..3 => Outcome::Errored,
            3 => Outcome::Panicked,
            _ => Outcome::Succeeded,
        };
        self.world.ledger.entry(self.id).note_attempt(outcome);
        match outcome {
            Outcome::Succeeded => Ok(self.token(self.armed.value)),
            Outcome::Panicked => self.panic(),
            _ => Err(Fault { token: self.token(self.armed.failure), cause: cancelled }),
        }
    }

    fn hold_key(&self, hold: bool) {
        let Some(key) = self.key else { return };
        let key = &self.world.keys[usize::from(key)];
        let has_future =
            key.futures.load(Relaxed) > 0 && !self.world.ledger.is_abandoning.load(Relaxed);
        self.check_key(key.closure.swap(hold, Relaxed) == hold || has_future);
    }

    fn check_span(&self) {
        if spans::current() != self.span {
            breach(format_args!("task {} ran outside its submitter's span", self.id));
        }
    }

    fn check_key(&self, is_shared: bool) {
        if is_shared {
            breach(format_args!("task {} ran beside another with its key", self.id));
        }
    }

    fn pass_time(&mut self) -> Result<(), Cancelled> {
        match self.rng.u8(..24) {
            0 => return self.sleep(),
            1 => thread::yield_now(),
            2 => self.world.scratch.with(|scratch| scratch[0] ^= 1),
            3..6 if self.may_nest => self.join_child(),
            // These carry on as if they had not been told.
            6 => _ = self.sleep(),
            7 | 8 => _ = self.sees_stop(),
            _ => {}
        }
        Ok(())
    }

    fn sees_stop(&self) -> bool {
        steadypool::is_cancelled().then(|| self.mark(Mark::SawStop)).is_some()
    }

    fn sleep(&mut self) -> Result<(), Cancelled> {
        steadypool::sleep(brief(&mut self.rng)).inspect_err(|_| self.mark(Mark::SawStop))
    }

    fn join_child(&mut self) {
        let (world, rng) = (&self.world, &mut self.rng);
        let _span = rng.bool().then(spans::enter);
        let mut child = Self::new(world, rng);
        child.may_nest = false;
        let (id, way) = (child.id, rng.u8(..5));
        // The task of the scope has no name.
        let task = world.spawner.task(if way == 2 { String::new() } else { child.name() });
        match way {
            0 => {
                world.read(Some(id), task.retry(child.retry(rng)).submit(child.repeatedly()).join())
            }
            1 => world.read(Some(id), task.after(brief(rng), child.once()).join()),
            2 => {
                let outcome = world.spawner.scope(|scope| scope.execute(child.once()));
                world.ledger.entry(id).inherit_stops(world.ledger.entry(self.id));
                for error in outcome.err().into_iter().flatten() {
                    world.ledger.note_scope_failure(Some(id), error.failure());
                }
            }
            _ => world.read(Some(id), task.submit(child.once()).join()),
        }
    }

    fn panic(&mut self) -> ! {
        let message = format!("{INJECTED} #{}", self.id);
        match self.rng.u8(..8) {
            0 if self.world.plan.symbols => panic!("{message}"),
            0..4 => panic::resume_unwind(Box::new(message)),
            _ => panic::resume_unwind(Box::new(self.token(self.armed.failure))),
        }
    }

    fn token(&self, armed: bool) -> Token {
        self.world.ledger.entry(self.id).results_made.fetch_add(1, Relaxed);
        Token { ledger: Arc::clone(&self.world.ledger), id: self.id, armed }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        self.world.ledger.entry(self.id).closures_dropped.fetch_add(1, Relaxed);
        if self.armed.closure && !thread::panicking() {
            self.world.ledger.stray_panic();
        }
    }
}
