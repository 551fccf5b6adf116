//! A pool's settings, their validation, and the presets.

use std::cell::LazyCell;
use std::fmt::{self, Debug, Formatter};
use std::io;
use std::num::NonZero;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::control;
use crate::api::{Pool, Spawner};
use crate::failure::Failure;
use crate::inspect::Watchdog;
use crate::job::Jobs;
use crate::pool::{Core, Limits, Settings, WhenFull};
use crate::registry::Registry;
use crate::report::{Handler, Reporter};
use crate::task::{Environment, Interrupts, Outcomes, TaskHooks};
use crate::time::{Alarm, Clock, ManualClock, Tick};
use crate::util::{Error, exit, thread, unwind};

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
///     .core_timeout(true)
///     .queue_capacity(10_000)
///     .queue_before_growing(true)
///     .replace_worker_after_panic(false)
///     .finish_timers_at_shutdown(true)
///     .report_jobs_at_exit(false)
///     .thread_name(|number| format!("bill/{number}"))
///     .stack_size(8 << 20)
///     .stall_after(Duration::from_secs(300))
///     .control_socket(false)
///     .on_failure(|failure| eprintln!("{failure}"))
///     .build()?;
/// # Ok::<(), steadypool::Error>(())
/// ```
#[must_use = "a builder does nothing until `build` is called"]
#[derive(Default)]
pub struct Builder {
    name: Option<String>,
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    keep_alive: Option<Duration>,
    core_timeout: bool,
    queue_capacity: Option<usize>,
    queue_before_growing: bool,
    stall_after: Option<Duration>,
    leave_panic_hook: bool,
    control_socket: Option<bool>,
    clock: Option<ManualClock>,
    handler: Option<Handler>,
    pub(super) task_hooks: TaskHooks,
    pub(super) settings: Settings,
}

impl Builder {
    /// Names the pool in reports, and its workers `name-1`, `name-2` and so on. The default is
    /// `pool`. See the [example](Self).
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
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
    pub fn core_threads(self, threads: usize) -> Self {
        Self { core_threads: Some(threads), ..self }
    }

    /// Sets how many workers there may be. A task goes to an idle worker, else to a new one up to
    /// this number, else to the queue. The default is the CPU count, or `core_threads` if that is
    /// more. See the [example](Self).
    pub fn max_threads(self, threads: usize) -> Self {
        Self { max_threads: Some(threads), ..self }
    }

    /// Sets how long a worker above the core count may be idle before it ends. The default is 60 s.
    /// See the [example](Self).
    pub fn keep_alive(self, keep_alive: Duration) -> Self {
        Self { keep_alive: Some(keep_alive), ..self }
    }

    /// Sets how many tasks may wait while every worker is busy. The default is 1,048,576; memory is
    /// taken as needed and given back. Zero hands each task straight to a worker, and `usize::MAX`
    /// sets no bound.
    ///
    /// Tasks that wait for a key or a retry count against it. Timers that come due queue past it,
    /// so that a full queue cannot stop a job. See the [example](Self).
    pub fn queue_capacity(self, tasks: usize) -> Self {
        Self { queue_capacity: Some(tasks), ..self }
    }

    /// Sets whether core workers too end after an idle keep-alive, so that an unused pool has no
    /// threads. They do not by default. See the [example](Self).
    pub fn core_timeout(self, time_out: bool) -> Self {
        Self { core_timeout: time_out, ..self }
    }

    /// Sets whether the pool grows past `core_threads` only once the queue is full, as Java's does.
    /// That needs a [`queue_capacity`](Self::queue_capacity) below the default. A worker started so
    /// takes the oldest task, not the newest. See the [example](Self).
    pub fn queue_before_growing(self, queue_first: bool) -> Self {
        Self { queue_before_growing: queue_first, ..self }
    }

    /// Sets what a submitter does when the pool is full. By default it waits. See the
    /// [example](WhenFull).
    pub fn when_full(mut self, policy: WhenFull) -> Self {
        self.settings.when_full = policy;
        self
    }

    /// Sets whether a worker on which a task panics makes way for a fresh thread, so that no broken
    /// thread-local reaches the next task. It does by default. See the [example](Self).
    pub fn replace_worker_after_panic(mut self, replace: bool) -> Self {
        self.settings.keeps_worker_after_panic = !replace;
        self
    }

    /// Sets whether a graceful shutdown waits for delayed tasks and retries that are not yet due.
    /// By default it abandons and reports them. Periodic jobs stop either way. See the
    /// [example](Self).
    pub fn finish_timers_at_shutdown(mut self, finish: bool) -> Self {
        self.settings.finish_timers = finish;
        self
    }

    /// Sets whether jobs are reported if they are still live when the process exits or the pool is
    /// dropped. They are by default. Turn this off in a library whose jobs are meant to end so.
    ///
    /// Whatever else is lost then is still reported, and so is a periodic run that the exit cuts
    /// short. See the [example](Self).
    pub fn report_jobs_at_exit(mut self, report: bool) -> Self {
        self.settings.jobs_end_quietly = !report;
        self
    }

    /// Names each worker thread from its number, which counts from 1.
    ///
    /// Linux keeps 15 bytes of a name, so tools such as `top` show `thumbnail-maker-12` as
    /// `thumbnail-ma-12`. Reports have all of it. See the [example](Self).
    pub fn thread_name(mut self, name: impl Fn(u64) -> String + Send + Sync + 'static) -> Self {
        self.settings.thread_name = Some(Box::new(name));
        self
    }

    /// Sets each worker's stack size in bytes. The default is std's. See the [example](Self).
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.settings.stack_size = Some(bytes);
        self
    }

    /// Sets how long a task may run, or the queue stand still, before that is reported. The default
    /// is 60 s, and a task can have [its own](crate::TaskBuilder::stall_after). See the
    /// [example](Self).
    pub fn stall_after(self, age: Duration) -> Self {
        Self { stall_after: Some(age), ..self }
    }

    /// Sets whether building this pool opens the process's control socket, through which the
    /// `steadypool` command sees and steers every pool in it. Unix only.
    ///
    /// By default that is up to the environment variable `STEADYPOOL_CONTROL`: set it to `1`. Only
    /// the process's own user and root can connect. See the [example](Self).
    pub fn control_socket(self, open: bool) -> Self {
        Self { control_socket: Some(open), ..self }
    }

    /// Sends every report to `handler`, in place of `tracing`, `log` or stderr.
    ///
    /// The handler runs on a thread of its own, one report at a time, so never under a lock of
    /// yours. Up to 4,096 reports wait for it. Beyond that, whoever makes one waits too,
    /// unless the handler has spent 5 s on one report. The report then goes to the default
    /// reporter, as does one that the handler causes or panics on, and any made after the pool is
    /// gone. See the [example](Failure).
    pub fn on_failure(self, handler: impl FnMut(&Failure) + Send + 'static) -> Self {
        Self { handler: Some(Box::new(handler)), ..self }
    }

    /// Makes the pool follow a clock that a test moves by hand. See the [example](ManualClock).
    pub fn clock(self, clock: ManualClock) -> Self {
        Self { clock: Some(clock), ..self }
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
        self.settings.thread_spawner = Some(Box::new(spawner));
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
    pub fn panic_hook(self, install: bool) -> Self {
        Self { leave_panic_hook: !install, ..self }
    }

    /// Builds the pool. Workers start when there are tasks for them. See the [example](Self).
    ///
    /// The CPU count is that of the calling thread. On Linux the pool's threads also take its
    /// present CPU affinity, nice value and scheduling policy, as far as the system allows.
    ///
    /// # Errors
    ///
    /// If `max_threads` is zero or less than `core_threads`, if it could never be reached, or if
    /// the name is empty or holds a control character; if `stall_after` is zero; or if the control
    /// socket was asked for and cannot be opened.
    #[track_caller]
    pub fn build(mut self) -> Result<Pool, Error> {
        let (limits, name) = (self.limits().checked()?, Arc::<str>::from(self.pool_name()));
        if name.is_empty() || name.contains(char::is_control) {
            let rule = "be text with no control characters, and not empty";
            return Err(Error::setting("name", name, rule));
        }
        let stall_after = self.stall_after.unwrap_or(Duration::from_secs(60));
        if stall_after.is_zero() {
            let rule = "be more than zero; Duration::MAX turns it off";
            return Err(Error::setting("stall_after", Duration::ZERO, rule));
        }
        if self.settings.future_capacity == Some(0) {
            return Err(Error::setting("future_capacity", 0, "be at least 1"));
        }
        self.settings.runtimes.note_current();
        if !self.leave_panic_hook {
            unwind::install_hook();
        }
        let alarm = Alarm::new(Clock::new(self.clock), &name);
        let registry = Registry::new(Arc::clone(&alarm), stall_after);
        let reporter = Reporter::new(name, Location::caller(), registry, self.handler);
        let (interrupts, hooks) = (Interrupts::new(Arc::clone(&reporter)), self.task_hooks);
        let env = Environment { outcomes: Outcomes::new(reporter), interrupts, hooks };
        let (jobs, watchdog) = (Box::<Jobs>::default(), Box::<Watchdog>::default());
        let core = Core::new(self.settings, limits, env, vec![jobs, watchdog]);
        Watchdog::report_refusals(&core);
        exit::register(Arc::<Core>::downgrade(&core));
        #[cfg(feature = "metrics")]
        core.extension::<Watchdog>().metrics.start(&core);
        // Nothing is in progress, so this leaves it to the first callback to start the watchdog.
        core.registry().sample(Tick(0), false);
        let pool = Pool(Spawner { core });
        control::open_if_asked(pool.core(), self.control_socket).map(|()| pool)
    }

    fn pool_name(&self) -> &str {
        self.name.as_deref().unwrap_or("pool")
    }

    fn limits(&self) -> Limits {
        // The answer is the calling thread's own. Asking reads files on Linux.
        let cpus = LazyCell::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        let max_threads =
            self.max_threads.unwrap_or_else(|| self.core_threads.unwrap_or(0).max(*cpus));
        Limits {
            core_threads: self.core_threads.unwrap_or_else(|| max_threads.min(*cpus)),
            max_threads,
            keep_alive: self.keep_alive.unwrap_or(Limits::DEFAULT.keep_alive),
            core_timeout: self.core_timeout,
            queue_capacity: self.queue_capacity.unwrap_or(Limits::DEFAULT.queue_capacity),
            queue_before_growing: self.queue_before_growing,
        }
    }
}

impl Debug for Builder {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.pool_name())
            .field("limits", &self.limits())
            .finish_non_exhaustive()
    }
}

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

    /// Begins a pool with other settings. See the [example](Builder).
    pub fn builder() -> Builder {
        Builder::default()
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
}

/// A pool with a worker for each CPU.
impl Default for Pool {
    #[track_caller]
    fn default() -> Self {
        Self::builder().build().expect("the default settings are valid")
    }
}
