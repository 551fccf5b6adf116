//! The settings that stay as they are built.

use std::sync::Arc;
use std::time::Duration;

use crate::task::TaskHooks;
use crate::util::sync::Mutex;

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
    /// one's, reject the new one. Tasks that wait for a key or a retry are not evicted.
    EvictOldest,
}

type ThreadHook = Box<dyn Fn() + Send + Sync>;

/// Each is as the [`Builder`](crate::Builder) method of about its name describes.
pub(crate) struct Settings {
    pub(crate) when_full: WhenFull,
    pub(crate) stall_after: Duration,
    pub(crate) replace_after_panic: bool,
    pub(crate) finish_timers: bool,
    pub(crate) task_hooks: Arc<TaskHooks>,
    pub(crate) on_thread_start: Vec<ThreadHook>,
    pub(crate) on_thread_stop: Vec<ThreadHook>,
    pub(crate) on_terminated: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            when_full: WhenFull::Block,
            stall_after: Duration::from_secs(60),
            replace_after_panic: true,
            finish_timers: false,
            task_hooks: Arc::default(),
            on_thread_start: Vec::new(),
            on_thread_stop: Vec::new(),
            on_terminated: Mutex::default(),
        }
    }
}
