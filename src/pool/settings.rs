//! The settings that stay as they are built.

use std::io;
use std::time::Duration;

use crate::util::Mutex;
use crate::util::thread::{Builder, JoinHandle};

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
    /// one's, reject the new one. Tasks that wait for a key or a retry are not evicted. A destructor
    /// or the handler queues past the bound instead, so one eviction cannot cause another.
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
    pub(crate) thread_name: Option<Box<dyn Fn(u64) -> String + Send + Sync>>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) thread_spawner: Option<Box<Spawn>>,
    pub(crate) on_thread_start: Vec<ThreadHook>,
    pub(crate) on_thread_stop: Vec<ThreadHook>,
    pub(crate) on_terminated: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}
