//! A pool's settings, and their validation.

use std::fmt::{self, Debug, Formatter};
use std::io;
use std::num::NonZero;
use std::panic::Location;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::roster::Sizes;
use super::threads::ThreadSpawner;
use super::{Pool, Shared, Spawner};
use crate::clock::{Clock, ManualClock};
use crate::error::Error;
use crate::failure::{Failure, Handler};
use crate::sync::thread;
use crate::{exit, unwind};

/// Asking reads files on Linux, so it is done once.
static CPUS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

/// Configures a [`Pool`]. `Duration::MAX` means never, here as everywhere.
///
/// ```
/// use std::time::Duration;
///
/// let pool = steadypool::Pool::builder()
///     .name("billing")
///     .core_threads(2)
///     .max_threads(16)
///     .keep_alive(Duration::from_secs(30))
///     .queue_capacity(10_000)
///     .on_failure(|failure| eprintln!("{failure}"))
///     .build()?;
/// # Ok::<(), steadypool::Error>(())
/// ```
#[must_use = "a builder does nothing until `build` is called"]
pub struct Builder {
    name: String,
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    keep_alive: Duration,
    queue_capacity: usize,
    clock: Option<ManualClock>,
    panic_hook: bool,
    handler: Option<Handler>,
    thread_spawner: ThreadSpawner,
}

/// A builder's settings once they are known to be valid.
pub(super) struct Settings {
    pub(super) name: Arc<str>,
    pub(super) sizes: Sizes,
    pub(super) clock: Clock,
    pub(super) handler: Option<Handler>,
    pub(super) thread_spawner: ThreadSpawner,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            name: "pool".to_owned(),
            core_threads: None,
            max_threads: None,
            keep_alive: Duration::from_secs(60),
            queue_capacity: 1 << 20,
            clock: None,
            panic_hook: true,
            handler: None,
            thread_spawner: Box::new(|builder, body| builder.spawn(body)),
        }
    }
}

impl Builder {
    /// Names the pool in reports, and its workers `name-1`, `name-2` and so on. The default is
    /// `pool`. See the [example](Self).
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Sets both [`core_threads`](Self::core_threads) and [`max_threads`](Self::max_threads).
    ///
    /// ```
    /// assert!(steadypool::Pool::builder().threads(4).build().is_ok());
    /// ```
    pub fn threads(self, threads: usize) -> Self {
        self.core_threads(threads).max_threads(threads)
    }

    /// Sets how many workers stay, once started, however long they are idle. The default is the CPU
    /// count, or `max_threads` if that is less. See the [example](Self).
    pub fn core_threads(mut self, threads: usize) -> Self {
        self.core_threads = Some(threads);
        self
    }

    /// Sets how many workers there may be. A task goes to an idle worker, else to a new one up to
    /// this number, else to the queue. The default is the CPU count, or `core_threads` if that is
    /// more. See the [example](Self).
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.max_threads = Some(threads);
        self
    }

    /// Sets how long a worker above the core count may be idle before it ends. The default is 60 s.
    /// See the [example](Self).
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.keep_alive = keep_alive;
        self
    }

    /// Sets how many tasks may wait while every worker is busy. The default is 1,048,576; memory is
    /// taken as needed and given back. Zero hands each task straight to a worker, and `usize::MAX`
    /// sets no bound.
    ///
    /// Timers that come due and the pool's own workers queue past the bound, so that a full queue
    /// can neither stop a job nor deadlock the pool. See the [example](Self).
    pub fn queue_capacity(mut self, tasks: usize) -> Self {
        self.queue_capacity = tasks;
        self
    }

    /// Sends every report to `handler`, in place of `tracing`, `log` or stderr.
    ///
    /// The handler runs on a thread of its own, one report at a time, so never under a lock of
    /// yours. Up to 4,096 reports wait for it. Beyond that, workers wait too, unless it has spent
    /// 5 s on one report. Whatever cannot wait goes to the default reporter, as does a report on
    /// which the handler panics, and any made after the pool is gone. See the [example](Failure).
    pub fn on_failure(mut self, handler: impl FnMut(&Failure) + Send + 'static) -> Self {
        self.handler = Some(Box::new(handler));
        self
    }

    /// Makes the pool follow a clock that a test moves by hand. See the [example](ManualClock).
    pub fn clock(mut self, clock: ManualClock) -> Self {
        self.clock = Some(clock);
        self
    }

    /// Starts each worker through `spawner`, which gets a named thread builder and the code that
    /// the thread must run.
    ///
    /// If it fails, the pool carries on with the workers it has and reports that. With none, it
    /// rejects the task.
    ///
    /// ```
    /// let pool = steadypool::Pool::builder()
    ///     .thread_spawner(|builder, body| builder.stack_size(64 << 20).spawn(body))
    ///     .build()?;
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    pub fn thread_spawner<S>(mut self, spawner: S) -> Self
    where
        S: Fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<thread::JoinHandle<()>>,
        S: Send + Sync + 'static,
    {
        self.thread_spawner = Box::new(spawner);
        self
    }

    /// Sets whether building the pool wraps the process's panic hook, which it does by default.
    ///
    /// The wrapper is how a report learns a panic's location and backtrace. It is installed once
    /// and always calls the hook that it wraps, so set your own first. Turn this off in a library
    /// that may be unloaded, or if your hook calls [`record_panic`](crate::record_panic).
    ///
    /// ```
    /// assert!(steadypool::Pool::builder().panic_hook(false).build().is_ok());
    /// ```
    pub fn panic_hook(mut self, install: bool) -> Self {
        self.panic_hook = install;
        self
    }

    /// Builds the pool. Workers start when there are tasks for them. See the [example](Self).
    ///
    /// # Errors
    ///
    /// If `max_threads` is zero or less than `core_threads`, or the name is empty or holds a
    /// control character.
    #[track_caller]
    pub fn build(self) -> Result<Pool, Error> {
        let sizes = self.sizes()?;
        if self.name.is_empty() || self.name.contains(char::is_control) {
            return Err(Error::setting(
                "name",
                &self.name,
                "be text with no control characters, and not empty",
            ));
        }
        if self.panic_hook {
            unwind::install_hook();
        }
        let settings = Settings {
            name: self.name.into(),
            sizes,
            clock: self.clock.map_or_else(Clock::real, Clock::Manual),
            handler: self.handler,
            thread_spawner: self.thread_spawner,
        };
        let shared = Shared::new(settings, Location::caller());
        shared.alarm.follow_manual_clock();
        exit::register(Arc::<Shared>::downgrade(&shared));
        Ok(Pool { spawner: Spawner { shared } })
    }

    fn sizes(&self) -> Result<Sizes, Error> {
        let max_threads =
            self.max_threads.unwrap_or_else(|| self.core_threads.unwrap_or(0).max(*CPUS));
        let core_threads = self.core_threads.unwrap_or_else(|| max_threads.min(*CPUS));
        if max_threads == 0 {
            let name =
                if self.core_threads == Some(0) { "threads (max_threads)" } else { "max_threads" };
            return Err(Error::setting(name, max_threads, "be at least 1"));
        }
        if core_threads > max_threads {
            let rule = format_args!("be at most max_threads ({max_threads})");
            return Err(Error::setting("core_threads", core_threads, rule));
        }
        Ok(Sizes {
            core_threads,
            max_threads,
            keep_alive: self.keep_alive,
            queue_capacity: self.queue_capacity,
        })
    }
}

impl Debug for Builder {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.name)
            .field("sizes", &self.sizes())
            .finish_non_exhaustive()
    }
}
