//! The workloads that every pool can run.

use std::time::Duration;

use super::{bytes, closures, flood, join, latency, lifecycle, quiet, work};
use crate::flags::Flags;
use crate::pools::Pool;
use crate::setup::Setup;

#[derive(Clone, Copy)]
pub enum Tasks {
    Flood { tasks: usize, producers: usize },
    Closures { tasks: usize, size: closures::Size },
    Tree { tasks: usize },
    Sleep { tasks: usize },
    Join { tasks: usize, batch: usize, pause: Option<Duration> },
    Latency { tasks: usize, per_mille: usize },
    Lifecycle { pools: usize },
    Steady { per_second: u32 },
    Idle,
    Bytes { tasks: usize },
    Work { tasks_per_worker: usize },
}

/// One figure per round. Panics if a task misbehaves.
pub fn measure<P: Pool>(workload: Tasks, setup: Setup) -> Vec<f64> {
    match workload {
        Tasks::Flood { tasks, producers } => {
            flood::measure::<P, _>(setup, tasks, producers, Flags::task)
        }
        Tasks::Closures { tasks, size } => closures::measure::<P>(setup, tasks, size),
        Tasks::Tree { tasks } => flood::tree::<P>(setup, tasks),
        Tasks::Sleep { tasks } => flood::measure::<P, _>(setup, tasks, 1, flood::sleeper),
        Tasks::Join { tasks, batch, pause } => join::measure::<P>(setup, tasks, batch, pause),
        Tasks::Latency { tasks, per_mille } => latency::measure::<P>(setup, tasks, per_mille),
        Tasks::Lifecycle { pools } => lifecycle::measure::<P>(setup, pools),
        Tasks::Steady { per_second } => quiet::cpu_per_task::<P>(setup, per_second),
        Tasks::Idle => vec![quiet::idle_wake_ups::<P>(setup)],
        Tasks::Bytes { tasks } => vec![bytes::measure::<P>(setup, tasks)],
        Tasks::Work { tasks_per_worker } => work::measure::<P>(setup, tasks_per_worker),
    }
}
