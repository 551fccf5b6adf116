//! The pools under test.

mod blocking;
mod executors;
mod rayon;
mod rusty_pool;
mod segqueue;
mod steadypool;
mod threadpool;
mod tokio;

use crate::rows::{Setup, Workload, measure};

/// What the rows need of a pool. Generic throughout, so no pool pays for a box it would not make.
pub trait Pool: Sync {
    fn new(workers: usize) -> Self;

    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Returns the call that joins the task. Pools with a handle of their own override this.
    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let (sender, receiver) = oneshot::channel();
        self.execute(move || {
            let _ = sender.send(task());
        });
        move || receiver.recv().expect("the task was dropped")
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Subject,
    RustPeer,
    ThreadPoolExecutor,
    ForkJoinPool,
    /// Printed for scale, but no usable pool and so no peer.
    Baseline,
}

pub struct Contender {
    pub name: &'static str,
    pub role: Role,
    /// Runs a row in this process. `None` for the pools that run in a JVM.
    pub measure: Option<fn(Workload, Setup) -> Vec<f64>>,
}

pub static CONTENDERS: &[Contender] = &[
    rust::<::steadypool::Pool>("steadypool", Role::Subject),
    rust::<executors::Channel>("executors-channel", Role::RustPeer),
    Contender {
        name: "executors-stealing",
        role: Role::RustPeer,
        measure: Some(executors::measure_stealing),
    },
    rust::<::rusty_pool::ThreadPool>("rusty_pool", Role::RustPeer),
    rust::<::threadpool::ThreadPool>("threadpool", Role::RustPeer),
    rust::<::rayon::ThreadPool>("rayon", Role::RustPeer),
    rust::<::tokio::runtime::Runtime>("tokio", Role::RustPeer),
    rust::<blocking::Global>("blocking", Role::RustPeer),
    java("java-ThreadPoolExecutor", Role::ThreadPoolExecutor),
    java("java-ForkJoinPool", Role::ForkJoinPool),
    rust::<segqueue::Bare>("baseline-segqueue", Role::Baseline),
];

const fn rust<P: Pool>(name: &'static str, role: Role) -> Contender {
    Contender { name, role, measure: Some(measure::<P>) }
}

const fn java(name: &'static str, role: Role) -> Contender {
    Contender { name, role, measure: None }
}

impl Contender {
    pub fn is_java(&self) -> bool {
        self.measure.is_none()
    }

    pub fn runs(&self, workload: Workload) -> bool {
        match self.role {
            Role::Baseline => matches!(workload, Workload::Flood { .. }),
            _ if self.is_java() => crate::java::arguments(workload).is_some(),
            _ => workload.is_supported(),
        }
    }
}
