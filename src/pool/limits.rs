//! The settings that can change while a pool runs.

use std::time::Duration;

use crate::util::Error;

const DEFAULT_CAPACITY: usize = 1 << 20;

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
