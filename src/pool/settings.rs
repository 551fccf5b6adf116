//! A pool's settings: those that stay as they are built, and the limits, which can change.

use std::io;
use std::time::Duration;

use crate::util::runtime::Runtimes;
use crate::util::thread::{Builder, JoinHandle};
use crate::util::{Error, Mutex};

/// What `execute`, `submit` and `compute` do when the pool is full.
///
/// For any other policy, `try_execute` hands the task back. Async code can wait for room with
/// [`reserve`](crate::TaskBuilder::reserve).
///
/// ```
/// use steadypool::{FailureKind, Pool, WhenFull};
///
/// let pool = Pool::builder().threads(1).queue_capacity(0).when_full(WhenFull::Reject).build()?;
/// let busy = pool.submit(|| steadypool::sleep(std::time::Duration::MAX));
/// assert_eq!(pool.submit(|| ()).join().unwrap_err().kind(), FailureKind::Rejected);
/// busy.cancel();
/// # Ok::<(), steadypool::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenFull {
    /// Wait for room. The pool's own threads queue past the bound instead, so they cannot deadlock.
    #[default]
    Block,
    /// Wait as `Block` does, for this long at most in real time, and then reject the task.
    BlockFor(Duration),
    /// Reject the task.
    Reject,
    /// Run the task on the submitting thread, with the same hooks, counters and reports. A task
    /// with a key waits as for `Block` instead, since it may not overtake that key's others.
    CallerRuns,
    /// Evict the oldest queued task of the lowest priority. If none is queued at or below the new
    /// one's, reject the new one. Tasks that wait for a key or a retry are not evicted. A
    /// destructor or the handler queues past the bound instead, so one eviction cannot cause
    /// another.
    EvictOldest,
}

type ThreadHook = Box<dyn Fn() + Send + Sync>;

type Spawn = dyn Fn(Builder, Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> + Send + Sync;

/// Each is as the [`Builder`](crate::Builder) method of about its name describes.
#[derive(Default)]
pub(crate) struct Settings {
    pub(crate) when_full: WhenFull,
    pub(crate) keeps_worker_after_panic: bool,
    pub(crate) finish_timers: bool,
    pub(crate) jobs_end_quietly: bool,
    pub(crate) runtimes: Runtimes,
    pub(crate) future_capacity: Option<usize>,
    pub(crate) thread_name: Option<Box<dyn Fn(u64) -> String + Send + Sync>>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) thread_spawner: Option<Box<Spawn>>,
    pub(crate) on_thread_start: Vec<ThreadHook>,
    pub(crate) on_thread_stop: Vec<ThreadHook>,
    pub(crate) on_terminated: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

pub(super) const DEFAULT_CAPACITY: usize = 1 << 20;

/// A pool's sizes. Each field is as the [`Builder`](crate::Builder) method of its name describes.
///
/// ```
/// let pool = steadypool::Pool::new(2);
/// pool.reconfigure(|limits| {
///     limits.max_threads = 8;
///     limits.queue_capacity = 100;
/// })?;
/// assert_eq!((pool.limits().core_threads, pool.limits().max_threads), (2, 8));
/// # Ok::<(), steadypool::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// How many workers stay when idle.
    pub core_threads: usize,
    /// How many workers there may be.
    pub max_threads: usize,
    /// How long a spare worker may be idle.
    pub keep_alive: Duration,
    /// Whether the keep-alive applies to core workers too.
    pub core_timeout: bool,
    /// How many tasks may wait.
    pub queue_capacity: usize,
    /// Whether the queue fills before the pool grows past its core.
    pub queue_before_growing: bool,
}

impl Limits {
    /// But for the numbers of threads, which depend on the machine.
    pub(crate) const DEFAULT: Self = Self {
        core_threads: 1,
        max_threads: 1,
        keep_alive: Duration::from_secs(60),
        core_timeout: false,
        queue_capacity: DEFAULT_CAPACITY,
        queue_before_growing: false,
    };

    pub(crate) fn checked(self) -> Result<Self, Error> {
        let Self { core_threads, max_threads, queue_capacity, .. } = self;
        if max_threads == 0 {
            let name = if core_threads == 0 { "threads (max_threads)" } else { "max_threads" };
            return Err(Error::setting(name, max_threads, "be at least 1"));
        }
        if core_threads > max_threads {
            let rule = format!("be at most max_threads ({max_threads})");
            return Err(Error::setting("core_threads", core_threads, rule));
        }
        if max_threads > self.threads_on_demand() && queue_capacity >= DEFAULT_CAPACITY {
            let rule = format!(
                "be less than {DEFAULT_CAPACITY} with queue_before_growing, \
                 or the pool would never reach max_threads ({max_threads})"
            );
            return Err(Error::setting("queue_capacity", queue_capacity, rule));
        }
        Ok(self)
    }

    /// How many workers are started for tasks that the queue has room for.
    pub(super) fn threads_on_demand(&self) -> usize {
        if self.queue_before_growing { self.core_threads.max(1) } else { self.max_threads }
    }

    /// How many workers stay however long they are idle.
    pub(super) fn threads_kept(&self) -> usize {
        if self.core_timeout { 0 } else { self.core_threads }
    }
}
