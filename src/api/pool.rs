//! A pool's owner, and its spawners.

use std::fmt::{self, Debug, Formatter};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use super::pool_and_spawner;
use crate::pool::{Core, Ending, Lifecycle, Limits, ShutdownReport, flight, scaling, shutdown};
use crate::registry::BlockingCall;
use crate::task::{PollState, Stats, TaskRef};
use crate::util::{Error, Mutex};

/// How long a pool that is dropped by a panic waits for its tasks, so that a failed test ends.
const GRACE_DURING_PANIC: Duration = Duration::from_secs(5);

/// A pool of worker threads, in which every failure is either read or reported.
///
/// Dropping it finishes the queue and joins the threads. Timers that are not yet due and periodic
/// jobs end with it, and are reported. During a panic it waits 5 s at most, and on one of its own
/// threads or in one of its futures not at all.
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
        self.block(BlockingCall::WaitIdle, shutdown::wait_idle);
    }

    /// Lets the queue finish, without waiting for it. Periodic jobs stop, and timers that are not
    /// yet due are abandoned.
    ///
    /// New tasks are refused, except from tasks that are running. Those may go on submitting, with
    /// no delay, for [`stall_after`](crate::Builder::stall_after), and to their scopes for as long
    /// as they run. A [scope](Self::scope) that is already open may too, and the pool does not
    /// terminate before it ends.
    ///
    /// ```
    /// let pool = steadypool::Pool::new(2);
    /// pool.execute(|| println!("this still runs"));
    /// pool.shutdown();
    /// assert!(pool.await_termination(std::time::Duration::from_secs(60)));
    /// ```
    pub fn shutdown(&self) {
        shutdown::shut_down(self.core(), Lifecycle::ShuttingDown, Ending::Asked);
    }

    /// Like [`shutdown`](Self::shutdown), but also abandons the queued tasks and asks the running
    /// ones to stop, through [`is_cancelled`](crate::is_cancelled) and [`sleep`](crate::sleep).
    ///
    /// ```
    /// let pool = steadypool::Pool::new(1);
    /// pool.execute(|| steadypool::sleep(std::time::Duration::MAX));
    /// pool.task("never runs").execute(|| ());
    /// let report = pool.shutdown_now();
    /// assert!(report.abandoned().iter().any(|task| task.name() == Some("never runs")));
    /// ```
    pub fn shutdown_now(&self) -> ShutdownReport {
        shutdown::shut_down(self.core(), Lifecycle::Stopping, Ending::Asked);
        let ignores_stops = |task: &TaskRef| !task.polls().is_some_and(PollState::heeds_stops);
        flight::abandon(self.core(), Ending::Asked, ignores_stops);
        shutdown::take_report(self.core(), false)
    }

    /// Waits up to `timeout`, in real time, for a shutdown to end and its reports to be delivered.
    /// Returns whether the pool has terminated.
    ///
    /// It begins no shutdown, and inside a task, or a scope that the shutdown waits for, it returns
    /// `false` at once. See the example of [`shutdown`](Self::shutdown).
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.block(BlockingCall::Close, |core| shutdown::await_termination(core, timeout))
    }

    /// Shuts down, and waits up to `grace` for the queue to finish, along with whatever its tasks
    /// submit. Then it acts as [`shutdown_now`](Self::shutdown_now), waits 100 ms more, and
    /// detaches and reports any task that still runs. It also waits for the failure handler, unless
    /// that spends 1 s on one report.
    ///
    /// Hooks, and the destructors of what it abandons, run on other threads. A thread that they
    /// keep beyond the grace, by blocking or by being many and slow, is detached and reported too.
    ///
    /// With a [`ManualClock`](crate::ManualClock), the grace ends on that clock or in real time,
    /// whichever is first. See the [example](ShutdownReport).
    pub fn close(self, grace: Duration) -> ShutdownReport {
        self.block(BlockingCall::Close, |core| shutdown::close(core, grace, Ending::Asked))
    }

    fn block<R>(&self, call: BlockingCall, code: impl FnOnce(&Core) -> R) -> R {
        self.core().registry().block(call, || code(self.core()))
    }

    #[inline]
    pub(crate) fn core(&self) -> &Core {
        &self.0.core
    }
}

pool_and_spawner! {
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
}

impl Drop for Pool {
    fn drop(&mut self) {
        let core = self.core();
        // What it has queued is for the process that built it to run.
        if core.id.is_inherited() {
            return std::mem::forget(core.to_arc());
        }
        if core.lifecycle.is_disowned() {
            return;
        }
        if std::thread::panicking() {
            shutdown::close(core, GRACE_DURING_PANIC, Ending::Dropped);
        } else {
            self.block(BlockingCall::DropPool, shutdown::finish);
        }
    }
}

impl Debug for Pool {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (name, lifecycle) = (self.core().name(), self.lifecycle());
        f.debug_struct("Pool").field("name", &name).field("lifecycle", &lifecycle).finish()
    }
}

/// Submits tasks to a pool without owning it. Once the [`Pool`] is gone, they are rejected.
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

#[derive(Default)]
struct Closing {
    /// Until a thread takes it to close it.
    pool: Option<Pool>,
    report: Option<ShutdownReport>,
    waker: Option<Waker>,
}

impl Pool {
    ///  Like [`close`](Self::close), but waits on a thread of its own, and so blocks no runtime.
    ///
    /// The pool is shut down when this returns, and closes even if the future is dropped. If one of
    /// the pool's own futures calls this, the pool ends without it, and it goes on.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let pool = steadypool::Pool::new(2);
    /// pool.execute(|| ());
    /// assert!(pool.close_async(std::time::Duration::from_secs(30)).await.is_clean());
    /// # }
    /// ```
    pub fn close_async(
        self,
        grace: Duration,
    ) -> impl Future<Output = ShutdownReport> + Send + 'static {
        shutdown::begin_to_close(self.core(), Ending::Asked);
        flight::spare_the_closer(self.core());
        let builder = thread::Builder::new().name(format!("{}-close", self.core().name()));
        let alarm = Arc::clone(&self.core().registry().alarm);
        let closing = Arc::new(Mutex::new(Closing { pool: Some(self), ..Closing::default() }));
        let ours = Arc::clone(&closing);
        let close = move || {
            let pool = ours.lock().pool.take();
            let report = pool.map(|pool| pool.close(grace));
            ours.lock().report = report;
            let waker = ours.lock().waker.take();
            waker.into_iter().for_each(Waker::wake);
        };
        let elsewhere = close.clone();
        if builder.spawn(move || (alarm.scheduling.adopt(), elsewhere()).1).is_err() {
            // Blocking is better than losing the queue.
            close();
        }
        poll_fn(move |context| {
            let mut closing = closing.lock();
            closing.waker = Some(context.waker().clone());
            closing.report.take().map_or(Poll::Pending, Poll::Ready)
        })
    }
}
