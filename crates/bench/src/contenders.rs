//! The pools under test, and the rows that each can run.

use crate::java;
use crate::pools::{Bare, Channel, Global, Pool, Scheduler, Stealing};
use crate::role::{Role, SUBJECT};
use crate::setup::Setup;
use crate::workloads::tasks::{self, Tasks};
use crate::workloads::{Workload, timers};

/// Runs a row in this process. `None` for a pool that has no such rows, or runs in a JVM.
type Measure<W> = Option<fn(W, Setup) -> Vec<f64>>;

pub struct Contender {
    pub name: &'static str,
    pub role: Role,
    pub tasks: Measure<Tasks>,
    pub timers: Measure<timers::Workload>,
}

pub static CONTENDERS: &[Contender] = &[
    rust::<steadypool::Pool>(SUBJECT, Role::Subject).with_timers::<steadypool::Pool>(),
    rust::<Channel>("executors-channel", Role::RustPeer),
    rust::<Stealing>("executors-stealing", Role::RustPeer),
    rust::<rusty_pool::ThreadPool>("rusty_pool", Role::RustPeer),
    rust::<threadpool::ThreadPool>("threadpool", Role::RustPeer),
    rust::<rayon::ThreadPool>("rayon", Role::RustPeer),
    rust::<tokio::runtime::Runtime>("tokio", Role::RustPeer)
        .with_timers::<tokio::runtime::Runtime>(),
    rust::<Global>("blocking", Role::RustPeer),
    named("scheduled-thread-pool", Role::RustPeer)
        .with_timers::<scheduled_thread_pool::ScheduledThreadPool>(),
    named("java-ThreadPoolExecutor", Role::ThreadPoolExecutor),
    named("java-ForkJoinPool", Role::ForkJoinPool),
    named("java-ScheduledThreadPoolExecutor", Role::ScheduledThreadPoolExecutor),
    rust::<Bare>("baseline-segqueue", Role::Baseline),
];

const fn named(name: &'static str, role: Role) -> Contender {
    Contender { name, role, tasks: None, timers: None }
}

const fn rust<P: Pool>(name: &'static str, role: Role) -> Contender {
    Contender { tasks: Some(tasks::measure::<P>), ..named(name, role) }
}

impl Contender {
    const fn with_timers<S: Scheduler>(self) -> Self {
        Self { timers: Some(timers::measure::<S>), ..self }
    }

    pub fn runs(&self, workload: Workload) -> bool {
        match workload {
            _ if self.role.is_java() => {
                workload.group().peers().contains(&self.role) && java::arguments(workload).is_some()
            }
            Workload::Tasks(tasks) if self.role == Role::Baseline => {
                matches!(tasks, Tasks::Flood { .. })
            }
            Workload::Tasks(_) => self.tasks.is_some(),
            Workload::Timers(_) => self.timers.is_some(),
            Workload::Feature(_) => false,
            Workload::Growth(_) => self.role == Role::Subject,
        }
    }
}
