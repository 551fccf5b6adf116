//! A pool's owner, and its spawners.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;
use std::time::Duration;

use super::pool_and_spawner;
use crate::pool::{Core, Lifecycle, Limits, scaling, shutdown};
use crate::registry::BlockingCall;
use crate::task::Stats;
use crate::util::{Deadline, Error};

/// A pool of worker threads, in which every failure is either read or reported.
///
/// | To | Call |
/// |---|---|
/// | Make one | [`new`](Self::new), or [`builder`](Self::builder) for other settings |
/// | Run a closure | [`execute`](Self::execute) |
/// | Get its outcome | [`submit`](Self::submit), or [`compute`](Self::compute) for a plain value |
/// | Run one again and again | [`schedule`](Self::schedule) |
/// | Run a future | [`spawn`](#method.spawn), with the feature `tokio` |
/// | End it | [`close`](Self::close), [`close_async`](Self::close_async) or [`detach`](Self::detach) |
/// | Give a task a name, retries or a time limit | [`task`](Self::task) |
/// | Borrow, or work through many items | [`scope`](Self::scope), [`map`](Self::map) |
/// | Submit from elsewhere | [`spawner`](Self::spawner) |
/// | See how it is doing | [`stats`](Self::stats), [`health`](Self::health), [`dump`](Self::dump) |
///
/// Dropping it finishes the queue and joins the threads. Timers that are not yet due and periodic
/// jobs end with it, and are reported. During a panic it waits 5 s at most, and on one of its own
/// threads or in one of its futures not at all. Nor does it wait once it is closed or detached.
///
/// A pool does not survive `fork`: in the child it rejects every task. Build another there.
///
/// ```
/// let pool = steadypool::Pool::new(4);
/// let squares: Vec<_> = (1..=3).map(|n| pool.compute(move || n * n)).collect();
/// let sum = squares.into_iter().map(|square| square.join()).sum::<Result<u32, _>>()?;
/// assert_eq!(sum, 14);
/// # Ok::<(), steadypool::JoinError>(())
/// ```
#[must_use = "a pool shuts down when it is dropped"]
pub struct Pool(pub(crate) Spawner);

impl Pool {
    /// Returns a handle that submits to this pool from anywhere. See the [example](Spawner).
    pub fn spawner(&self) -> Spawner {
        self.0.clone()
    }

    #[inline]
    pub(crate) fn core(&self) -> &Core {
        &self.0.core
    }
}

pool_and_spawner! {
    /// Waits until no task was queued or running at some moment since the call, and the reports
    /// made by then are delivered. Timers that have yet to fire do not count.
    ///
    /// Inside a task, it waits for all that can finish without that task's worker.
    ///
    /// ```
    /// let pool = steadypool::Pool::new(2);
    /// (0..10).for_each(|_| pool.execute(|| ()));
    /// pool.wait_idle();
    /// assert_eq!(pool.stats().succeeded, 10);
    /// ```
    pub fn wait_idle(&self) {
        self.wait_idle_timeout(Duration::MAX);
    }

    /// Like [`wait_idle`](Self::wait_idle), for up to `timeout` in real time. Returns whether the
    /// pool was idle by then.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = steadypool::Pool::new(1);
    /// let endless = pool.submit(|| steadypool::sleep(Duration::MAX));
    /// assert!(!pool.wait_idle_timeout(Duration::from_millis(5)));
    /// endless.cancel();
    /// assert!(pool.wait_idle_timeout(Duration::from_secs(60)));
    /// ```
    pub fn wait_idle_timeout(&self, timeout: Duration) -> bool {
        let by = Deadline::after(timeout);
        self.block(BlockingCall::WaitIdle, |core| shutdown::wait_idle(core, by))
    }

    /// Waits up to `timeout`, in real time, for a shutdown to end and its reports to be delivered.
    /// Returns whether the pool has terminated.
    ///
    /// It begins no shutdown, and inside a task, or a scope that the shutdown waits for, it returns
    /// `false` at once. See the example of [`shutdown`](Pool::shutdown).
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.block(BlockingCall::Close, |core| shutdown::await_termination(core, timeout))
    }

    /// Returns how far the pool is in its life, so that a task which renews itself can stop once a
    /// shutdown has begun. See the [example](Lifecycle).
    pub fn lifecycle(&self) -> Lifecycle {
        let core = self.core();
        if core.id.is_inherited() { Lifecycle::Terminated } else { core.lifecycle.stage() }
    }

    /// Returns the pool's counters. See the [example](Stats).
    pub fn stats(&self) -> Stats {
        self.core().observe().0
    }

    /// Starts workers until there are `core_threads`, and returns how many it started.
    ///
    /// # Errors
    ///
    /// If the system refuses a thread.
    ///
    /// ```
    /// assert_eq!(steadypool::Pool::new(3).prestart()?, 3);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn prestart(&self) -> std::io::Result<usize> {
        scaling::prestart(self.core())
    }

    /// Returns the pool's sizes. See the [example](Limits).
    pub fn limits(&self) -> Limits {
        self.core().limits()
    }

    /// Changes any of the pool's sizes in one step, which takes effect at once.
    ///
    /// No running task is disturbed: surplus workers end when theirs does. A smaller capacity
    /// evicts nothing. See the [example](Limits).
    ///
    /// # Errors
    ///
    /// As [`Builder::build`](crate::Builder::build), or if called from inside `change`. Then
    /// nothing has changed.
    pub fn reconfigure(&self, change: impl FnOnce(&mut Limits)) -> Result<(), Error> {
        scaling::reconfigure(self.core(), change)
    }

    /// [Reconfigures](Self::reconfigure) the numbers of threads.
    ///
    /// # Errors
    ///
    /// As [`Builder::build`](crate::Builder::build), and then nothing has changed.
    ///
    /// ```
    /// let pool = steadypool::Pool::new(10);
    /// assert!(pool.resize(40, 60).is_ok());
    /// assert!(pool.resize(5, 3).is_err());
    /// ```
    pub fn resize(&self, core_threads: usize, max_threads: usize) -> Result<(), Error> {
        self.reconfigure(|limits| *limits = Limits { core_threads, max_threads, ..*limits })
    }

    pub(super) fn block<R>(&self, call: BlockingCall, code: impl FnOnce(&Core) -> R) -> R {
        self.core().registry().block(call, || code(self.core()))
    }
}

impl Debug for Pool {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (name, lifecycle) = (self.core().name(), self.lifecycle());
        f.debug_struct("Pool").field("name", &name).field("lifecycle", &lifecycle).finish()
    }
}

/// Submits to a pool, waits for it and resizes it, but neither owns it nor can end it. Once the
/// [`Pool`] is closed or gone, tasks are rejected.
///
/// ```
/// let pool = steadypool::Pool::new(2);
/// let spawner = pool.spawner();
/// pool.execute(move || spawner.execute(|| println!("from a task")));
/// pool.wait_idle();
/// ```
#[derive(Clone)]
pub struct Spawner {
    pub(crate) core: Arc<Core>,
}

impl Spawner {
    #[inline]
    pub(crate) fn core(&self) -> &Core {
        &self.core
    }
}

impl Debug for Spawner {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawner").field("pool", &self.core.name()).finish()
    }
}
