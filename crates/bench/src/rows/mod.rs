//! What is measured, and what steadypool must reach.

mod bytes;
mod flood;
mod join;
mod quiet;
mod work;

use std::mem::ManuallyDrop;

use crate::contenders::Pool;
use crate::targets::Target;

pub struct Row {
    pub name: &'static str,
    /// Ends with the unit. Lower is better in every row.
    pub title: &'static str,
    pub decimals: usize,
    pub workload: Workload,
    /// Measured rounds per process in a full run.
    pub rounds: usize,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub enum Workload {
    Flood { tasks: usize, producers: usize },
    Join { tasks: usize, batch: usize },
    Trickle { tasks: usize },
    Idle,
    Bytes { tasks: usize },
    Work { tasks_per_worker: usize },
}

const FLOOD: usize = 400_000;

pub static ROWS: &[Row] = &[
    Row {
        name: "execute-1",
        title: "execute, 1 producer (ns)",
        decimals: 1,
        workload: Workload::Flood { tasks: FLOOD, producers: 1 },
        rounds: 5,
        target: Target::Throughput,
    },
    Row {
        name: "execute-4",
        title: "execute, 4 producers (ns)",
        decimals: 1,
        workload: Workload::Flood { tasks: FLOOD, producers: 4 },
        rounds: 5,
        target: Target::Throughput,
    },
    Row {
        name: "submit-join",
        title: "submit 1,000, join them (ns)",
        decimals: 1,
        workload: Workload::Join { tasks: 100_000, batch: 1_000 },
        rounds: 5,
        target: Target::Throughput,
    },
    Row {
        name: "round-trip",
        title: "round trip (ns)",
        decimals: 0,
        workload: Workload::Join { tasks: 5_000, batch: 1 },
        rounds: 5,
        target: Target::TwiceEveryPeer,
    },
    Row {
        name: "cpu",
        title: "CPU per task at 1,000/s (µs)",
        decimals: 1,
        workload: Workload::Trickle { tasks: 250 },
        rounds: 3,
        target: Target::NearBestPeer(1.25),
    },
    Row {
        name: "idle",
        title: "idle wake-ups (per s)",
        decimals: 0,
        workload: Workload::Idle,
        rounds: 1,
        target: Target::AtMost(0.0),
    },
    Row {
        name: "bytes",
        title: "queued task (bytes)",
        decimals: 1,
        workload: Workload::Bytes { tasks: FLOOD },
        rounds: 1,
        target: Target::AtMost(64.0),
    },
    Row {
        name: "work-10us",
        title: "10 µs tasks (x plain threads)",
        decimals: 3,
        workload: Workload::Work { tasks_per_worker: 10_000 },
        rounds: 5,
        target: Target::AtMost(1.03),
    },
    Row {
        name: "tenfold",
        title: "execute, 10x the tasks (ns)",
        decimals: 1,
        workload: Workload::Flood { tasks: 10 * FLOOD, producers: 1 },
        rounds: 5,
        target: Target::Growth { over: "execute-1", at_most: 1.5 },
    },
];

impl Workload {
    pub fn is_supported(self) -> bool {
        crate::os::SUPPORTED || !matches!(self, Self::Trickle { .. } | Self::Idle)
    }
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub workers: usize,
    pub rounds: usize,
}

impl Setup {
    /// Never dropped: a row that fails must not then hang on a pool that cannot shut down.
    fn pool<P: Pool>(self) -> ManuallyDrop<P> {
        ManuallyDrop::new(P::new(self.workers))
    }

    /// The figure of each round after one round of warm-up.
    fn repeat(self, mut round: impl FnMut() -> f64) -> Vec<f64> {
        round();
        (0..self.rounds).map(|_| round()).collect()
    }
}

/// One figure per round. Panics if a task misbehaves.
pub fn measure<P: Pool>(workload: Workload, setup: Setup) -> Vec<f64> {
    match workload {
        Workload::Flood { tasks, producers } => flood::measure::<P>(setup, tasks, producers),
        Workload::Join { tasks, batch } => join::measure::<P>(setup, tasks, batch),
        Workload::Trickle { tasks } => quiet::cpu_per_task::<P>(setup, tasks),
        Workload::Idle => vec![quiet::idle_wake_ups::<P>(setup)],
        Workload::Bytes { tasks } => vec![bytes::measure::<P>(setup, tasks)],
        Workload::Work { tasks_per_worker } => work::measure::<P>(setup, tasks_per_worker),
    }
}
