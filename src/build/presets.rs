//! The ways to begin a pool.

use super::Builder;
use crate::api::Pool;

impl Pool {
    /// Makes a pool of up to `threads` workers, with every other setting at its default. See the
    /// [example](Self).
    ///
    /// # Panics
    ///
    /// If `threads` is zero.
    #[track_caller]
    pub fn new(threads: usize) -> Self {
        match Self::builder().threads(threads).build() {
            Ok(pool) => pool,
            Err(error) => panic!("{error}"),
        }
    }

    /// Makes a pool for blocking work, with no queue. It starts a thread for each task that finds
    /// none idle, up to 512, and ends threads that have been idle for 60 s.
    ///
    /// ```
    /// assert_eq!(steadypool::Pool::cached().limits().queue_capacity, 0);
    /// ```
    #[track_caller]
    pub fn cached() -> Self {
        let builder = Self::builder().core_threads(0).max_threads(512).queue_capacity(0);
        builder.build().expect("these settings are valid")
    }

    /// Makes a pool that runs its tasks one at a time, in order.
    ///
    /// ```
    /// assert_eq!(steadypool::Pool::single().limits().max_threads, 1);
    /// ```
    #[track_caller]
    pub fn single() -> Self {
        Self::new(1)
    }

    /// Begins a pool with other settings. See the [example](Builder).
    pub fn builder() -> Builder {
        Builder::default()
    }
}

/// A pool with a worker for each CPU.
impl Default for Pool {
    #[track_caller]
    fn default() -> Self {
        Self::builder().build().expect("the default settings are valid")
    }
}
