//! Values that record what the pool does, or get in its way.

use std::fmt::Debug;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use steadypool::{Builder, Failure, FailureKind};

use super::wait_until;

/// A list that any thread can add to. Clones are the same list.
#[derive(Clone)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Debug> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// A task or a job that adds `entry`.
    pub fn task(&self, entry: T) -> impl Fn() + use<T> {
        let log = self.clone();
        move || log.push(entry.clone())
    }

    pub fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    #[track_caller]
    pub fn await_len(&self, count: usize) {
        wait_until(&format!("there are {count} entries"), || self.len() >= count);
    }

    #[track_caller]
    pub fn only(&self) -> T {
        let mut all = self.all();
        assert_eq!(all.len(), 1, "expected one entry: {all:#?}");
        all.remove(0)
    }
}

/// Collects a pool's reports.
pub type Sink = Log<Failure>;

impl Sink {
    pub fn handler(&self) -> impl Fn(&Failure) + use<> {
        let sink = self.clone();
        move |failure| sink.push(failure.clone())
    }

    pub fn kinds(&self) -> Vec<FailureKind> {
        self.all().iter().map(Failure::kind).collect()
    }

    /// The names of the reported tasks, sorted.
    pub fn names(&self) -> Vec<String> {
        let name = |failure: &Failure| failure.task_name().unwrap_or_default().to_owned();
        let mut names: Vec<_> = self.all().iter().map(name).collect();
        names.sort();
        names
    }
}

/// Counts how many of its tokens have been dropped.
#[derive(Clone, Default)]
pub struct Drops(Arc<AtomicUsize>);

#[derive(Debug)]
pub struct Token(Arc<AtomicUsize>);

impl Drops {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn token(&self) -> Token {
        Token(Arc::clone(&self.0))
    }

    /// A task or a job that does nothing but own a token.
    pub fn task(&self) -> impl Fn() + use<> {
        let token = self.token();
        move || {
            let _owned = &token;
        }
    }

    pub fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// Calls its function when it is dropped.
pub struct OnDrop<F: Fn()>(pub F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Panics with [`Bomb::MESSAGE`] when it is dropped.
#[derive(Debug)]
pub struct Bomb;

impl Bomb {
    pub const MESSAGE: &str = "the destructor blew up";

    /// A task or a job that does nothing but own a bomb.
    pub fn task() -> impl Fn() {
        let bomb = Self;
        move || {
            let _owned = &bomb;
        }
    }
}

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("{}", Self::MESSAGE);
    }
}

/// A thread spawner that can be told to refuse, as the OS may.
#[derive(Clone, Default)]
pub struct ThreadSwitch(Arc<AtomicBool>);

impl ThreadSwitch {
    pub const REFUSAL: &str = "out of threads";

    pub fn install(&self, builder: Builder) -> Builder {
        let refusing = Arc::clone(&self.0);
        builder.thread_spawner(move |thread, body| {
            if refusing.load(SeqCst) {
                return Err(io::Error::other(Self::REFUSAL));
            }
            thread.spawn(body)
        })
    }

    pub fn refuse(&self) {
        self.0.store(true, SeqCst);
    }

    pub fn allow(&self) {
        self.0.store(false, SeqCst);
    }
}
