//! The pools under test.

mod blocking;
mod executors;
mod rayon;
mod rusty_pool;
mod scheduled_thread_pool;
mod segqueue;
mod steadypool;
mod threadpool;
mod tokio;

use std::time::Duration;

pub use self::executors::{Channel, Stealing};
use crate::rows::{Setup, Tasks, Workload, measure, timers};

pub const SUBJECT: &str = "steadypool";

/// What the rows need of a pool. Generic throughout, so no pool pays for a box it would not make.
pub trait Pool: Sync + 'static {
    fn new(workers: usize) -> Self;

    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Returns the call that joins the task. Pools with a handle of their own override this.
    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let receiver = self.submit_any(task);
        move || receiver.recv().expect("the task was dropped")
    }

    /// The handle that a user would add to a pool that has none.
    fn submit_any<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (sender, receiver) = oneshot::channel();
        self.execute(move || drop(sender.send(task())));
        receiver
    }
}

/// What the timer rows need of a pool.
pub trait Scheduler {
    /// Dropping it leaves the timer set.
    type Timer;

    fn new(workers: usize) -> Self;

    fn after(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Timer;

    fn cancel(timer: Self::Timer);

    /// Waits for the part of earlier calls that the pool leaves to its own threads.
    fn settle(&self, _pending: usize) {}
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Subject,
    RustPeer,
    ThreadPoolExecutor,
    ForkJoinPool,
    ScheduledThreadPoolExecutor,
    /// Printed for scale, but no usable pool and so no peer.
    Baseline,
}

/// Runs a row in this process. `None` for a pool that has no such rows, or runs in a JVM.
type Measure<W> = Option<fn(W, Setup) -> Vec<f64>>;

pub struct Contender {
    pub name: &'static str,
    pub role: Role,
    pub tasks: Measure<Tasks>,
    pub timers: Measure<timers::Workload>,
}

pub static CONTENDERS: &[Contender] = &[
    rust::<::steadypool::Pool>(SUBJECT, Role::Subject).with_timers::<::steadypool::Pool>(),
    rust::<Channel>("executors-channel", Role::RustPeer),
    rust::<Stealing>("executors-stealing", Role::RustPeer),
    rust::<::rusty_pool::ThreadPool>("rusty_pool", Role::RustPeer),
    rust::<::threadpool::ThreadPool>("threadpool", Role::RustPeer),
    rust::<::rayon::ThreadPool>("rayon", Role::RustPeer),
    rust::<::tokio::runtime::Runtime>("tokio", Role::RustPeer)
        .with_timers::<::tokio::runtime::Runtime>(),
    rust::<blocking::Global>("blocking", Role::RustPeer),
    named("scheduled-thread-pool", Role::RustPeer)
        .with_timers::<::scheduled_thread_pool::ScheduledThreadPool>(),
    named("java-ThreadPoolExecutor", Role::ThreadPoolExecutor),
    named("java-ForkJoinPool", Role::ForkJoinPool),
    named("java-ScheduledThreadPoolExecutor", Role::ScheduledThreadPoolExecutor),
    rust::<segqueue::Bare>("baseline-segqueue", Role::Baseline),
];

const fn named(name: &'static str, role: Role) -> Contender {
    Contender { name, role, tasks: None, timers: None }
}

const fn rust<P: Pool>(name: &'static str, role: Role) -> Contender {
    Contender { tasks: Some(measure::<P>), ..named(name, role) }
}

impl Role {
    pub fn is_java(self) -> bool {
        !matches!(self, Self::Subject | Self::RustPeer | Self::Baseline)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Subject => SUBJECT,
            Self::RustPeer => "Best Rust peer",
            Self::ThreadPoolExecutor => "ThreadPoolExecutor",
            Self::ForkJoinPool => "ForkJoinPool",
            Self::ScheduledThreadPoolExecutor => "ScheduledThreadPoolExecutor",
            Self::Baseline => "Baseline",
        }
    }
}

impl Contender {
    const fn with_timers<S: Scheduler>(self) -> Self {
        Self { timers: Some(timers::measure::<S>), ..self }
    }

    pub fn runs(&self, workload: Workload) -> bool {
        match workload {
            _ if self.role.is_java() => {
                workload.group().peers().contains(&self.role)
                    && crate::java::arguments(workload).is_some()
            }
            Workload::Tasks(tasks) if self.role == Role::Baseline => {
                matches!(tasks, Tasks::Flood { .. })
            }
            Workload::Tasks(_) => self.tasks.is_some(),
            Workload::Timers(_) => self.timers.is_some(),
            Workload::Feature(_) => false,
        }
    }
}
