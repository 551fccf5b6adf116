//! What is measured, and what steadypool must reach.

mod bytes;
mod flood;
mod join;
mod quiet;
pub mod timers;
mod work;

use std::mem::ManuallyDrop;

pub use self::work::work;
use crate::contenders::{Pool, Role};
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
    Tasks(Tasks),
    Timers(timers::Workload),
}

#[derive(Clone, Copy)]
pub enum Tasks {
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
        workload: Workload::Tasks(Tasks::Flood { tasks: FLOOD, producers: 1 }),
        rounds: 5,
        target: Target::Throughput,
    },
    Row {
        name: "execute-4",
        title: "execute, 4 producers (ns)",
        decimals: 1,
        workload: Workload::Tasks(Tasks::Flood { tasks: FLOOD, producers: 4 }),
        rounds: 5,
        target: Target::Throughput,
    },
    Row {
        name: "submit-join",
        title: "submit 1,000, join them (ns)",
        decimals: 1,
        workload: Workload::Tasks(Tasks::Join { tasks: 100_000, batch: 1_000 }),
        rounds: 5,
        target: Target::Throughput,
    },
    Row {
        name: "round-trip",
        title: "round trip (ns)",
        decimals: 0,
        workload: Workload::Tasks(Tasks::Join { tasks: 5_000, batch: 1 }),
        rounds: 5,
        target: Target::TwiceEveryPeer,
    },
    Row {
        name: "cpu",
        title: "CPU per task at 1,000/s (µs)",
        decimals: 1,
        workload: Workload::Tasks(Tasks::Trickle { tasks: 250 }),
        rounds: 3,
        target: Target::NearBestPeer(1.25),
    },
    Row {
        name: "idle",
        title: "idle wake-ups (per s)",
        decimals: 0,
        workload: Workload::Tasks(Tasks::Idle),
        rounds: 1,
        target: Target::AtMost(0.0),
    },
    Row {
        name: "bytes",
        title: "queued task (bytes)",
        decimals: 1,
        workload: Workload::Tasks(Tasks::Bytes { tasks: FLOOD }),
        rounds: 1,
        target: Target::AtMost(64.0),
    },
    Row {
        name: "work-10us",
        title: "10 µs tasks (x plain threads)",
        decimals: 3,
        workload: Workload::Tasks(Tasks::Work { tasks_per_worker: 10_000 }),
        rounds: 5,
        target: Target::AtMost(1.03),
    },
    Row {
        name: "tenfold",
        title: "execute, 10x the tasks (ns)",
        decimals: 1,
        workload: Workload::Tasks(Tasks::Flood { tasks: 10 * FLOOD, producers: 1 }),
        rounds: 5,
        target: Target::Growth { over: "execute-1", at_most: 1.5 },
    },
    Row {
        name: "timer-100k",
        title: "schedule + cancel, 100,000 pending (ns)",
        decimals: 1,
        workload: Workload::Timers(timers::Workload::Cancel { timers: 100_000 }),
        rounds: 1,
        target: Target::Reference,
    },
    Row {
        name: "timer-1m",
        title: "schedule + cancel, 1,000,000 pending (ns)",
        decimals: 1,
        workload: Workload::Timers(timers::Workload::Cancel { timers: 1_000_000 }),
        rounds: 1,
        target: Target::All(&[
            Target::Ahead(&[(Role::RustPeer, 1.0), (Role::ScheduledThreadPoolExecutor, 2.0)]),
            Target::Growth { over: "timer-100k", at_most: 1.5 },
        ]),
    },
    Row {
        name: "timer-bytes",
        title: "pending timer (bytes)",
        decimals: 1,
        workload: Workload::Timers(timers::Workload::Bytes { timers: 250_000 }),
        rounds: 1,
        target: Target::AtMost(136.0),
    },
    Row {
        name: "timer-p50",
        title: "lateness, p50 (µs)",
        decimals: 1,
        workload: Workload::Timers(timers::Workload::Lateness { timers: 300, percentile: 50 }),
        rounds: 1,
        target: Target::Ahead(&[(Role::RustPeer, 2.0), (Role::ScheduledThreadPoolExecutor, 2.0)]),
    },
    Row {
        name: "timer-p99",
        title: "lateness, p99 (µs)",
        decimals: 1,
        workload: Workload::Timers(timers::Workload::Lateness { timers: 300, percentile: 99 }),
        rounds: 1,
        target: Target::Ahead(&[(Role::RustPeer, 1.0), (Role::ScheduledThreadPoolExecutor, 1.0)]),
    },
    Row {
        name: "timer-wakes",
        title: "wake-ups while none is due (per s)",
        decimals: 0,
        workload: Workload::Timers(timers::Workload::Waiting { timers: 10_000 }),
        rounds: 1,
        target: Target::AtMost(0.0),
    },
];

impl Workload {
    pub fn is_supported(self) -> bool {
        crate::os::SUPPORTED
            || !matches!(
                self,
                Self::Tasks(Tasks::Trickle { .. } | Tasks::Idle)
                    | Self::Timers(timers::Workload::Waiting { .. })
            )
    }

    pub fn group(self) -> Group {
        match self {
            Self::Tasks(_) => Group::Tasks,
            Self::Timers(_) => Group::Timers,
        }
    }
}

/// Rows that share their contenders, and so a table.
#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Tasks,
    Timers,
}

impl Group {
    pub const ALL: [Self; 2] = [Self::Tasks, Self::Timers];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tasks => "tasks",
            Self::Timers => "timers",
        }
    }

    /// The kinds of peer that steadypool is compared with.
    pub fn peers(self) -> &'static [Role] {
        match self {
            Self::Tasks => &[Role::RustPeer, Role::ThreadPoolExecutor, Role::ForkJoinPool],
            Self::Timers => &[Role::RustPeer, Role::ScheduledThreadPoolExecutor],
        }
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
    pub fn repeat(self, mut round: impl FnMut() -> f64) -> Vec<f64> {
        round();
        (0..self.rounds).map(|_| round()).collect()
    }
}

/// One figure per round. Panics if a task misbehaves.
pub fn measure<P: Pool>(workload: Tasks, setup: Setup) -> Vec<f64> {
    match workload {
        Tasks::Flood { tasks, producers } => flood::measure::<P>(setup, tasks, producers),
        Tasks::Join { tasks, batch } => join::measure::<P>(setup, tasks, batch),
        Tasks::Trickle { tasks } => quiet::cpu_per_task::<P>(setup, tasks),
        Tasks::Idle => vec![quiet::idle_wake_ups::<P>(setup)],
        Tasks::Bytes { tasks } => vec![bytes::measure::<P>(setup, tasks)],
        Tasks::Work { tasks_per_worker } => work::measure::<P>(setup, tasks_per_worker),
    }
}
