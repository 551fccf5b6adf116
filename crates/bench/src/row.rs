//! What a row is, and the workloads that every pool can run.

mod bytes;
mod catalogue;
mod closures;
mod flood;
mod join;
mod latency;
mod lifecycle;
mod quiet;
pub mod timers;
mod work;

use std::time::{Duration, Instant};

pub use self::catalogue::ROWS;
pub use self::work::work;
use crate::contenders::{CONTENDERS, Pool, Role, SUBJECT};
use crate::features::Feature;
use crate::flags::Flags;
use crate::targets::Target;
use crate::unit::Unit;

#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    /// Lower is better in every row.
    pub unit: Unit,
    pub workload: Workload,
    /// Measured rounds per process in a full run.
    pub rounds: usize,
    /// In place of the run's number of workers.
    pub workers: Option<usize>,
    pub target: Target,
    /// The pools that could plausibly be best. A feature's peers are listed with its code instead.
    pub shortlist: &'static [&'static str],
    /// Whether a full run measures all the other pools too.
    pub open_to_all: bool,
    pub needs: Option<Need>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Linux,
    MetricsBuild,
}

#[derive(Clone, Copy)]
pub enum Workload {
    Tasks(Tasks),
    Timers(timers::Workload),
    Feature(&'static Feature),
}

#[derive(Clone, Copy)]
pub enum Tasks {
    Flood { tasks: usize, producers: usize },
    Closures { tasks: usize, size: closures::Size },
    Tree { tasks: usize },
    Sleep { tasks: usize },
    Join { tasks: usize, batch: usize, pause: Option<Duration> },
    Latency { tasks: usize, per_mille: usize },
    Lifecycle { pools: usize },
    Trickle { tasks: usize },
    Idle,
    Bytes { tasks: usize },
    Work { tasks_per_worker: usize },
}

impl Row {
    /// A row of nanoseconds in which steadypool must be no slower than the shortlist.
    pub const fn new(name: &'static str, title: &'static str, workload: Workload) -> Self {
        Self {
            name,
            title,
            workload,
            unit: Unit::Nanos,
            rounds: 3,
            workers: None,
            target: Target::Level,
            shortlist: &[],
            open_to_all: false,
            needs: None,
        }
    }

    /// Everything that a full run measures in this row, steadypool first.
    pub fn contenders(&self) -> Vec<(&'static str, Role)> {
        if let Workload::Feature(feature) = self.workload {
            let peers = feature.peers().map(|name| (name, Role::RustPeer));
            return [(SUBJECT, Role::Subject)].into_iter().chain(peers).collect();
        }
        CONTENDERS
            .iter()
            .filter(|c| c.runs(self.workload) && (self.open_to_all || self.shortlists(c.name)))
            .map(|contender| (contender.name, contender.role))
            .collect()
    }

    pub fn shortlists(&self, contender: &str) -> bool {
        contender == SUBJECT
            || self.workload.group() == Group::Features
            || self.shortlist.contains(&contender)
    }

    /// One figure per round, or `None` if this process cannot run `contender` in this row.
    pub fn measure(&self, contender: &str, setup: Setup) -> Option<Vec<f64>> {
        let pool = CONTENDERS.iter().find(|pool| pool.name == contender);
        match self.workload {
            Workload::Tasks(tasks) => Some(pool?.tasks?(tasks, setup)),
            Workload::Timers(timers) => Some(pool?.timers?(timers, setup)),
            Workload::Feature(feature) => feature.measure(contender, setup),
        }
    }
}

impl Workload {
    pub fn group(self) -> Group {
        match self {
            Self::Tasks(_) => Group::Tasks,
            Self::Timers(_) => Group::Timers,
            Self::Feature(_) => Group::Features,
        }
    }
}

/// Rows that share their kinds of contender.
#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Tasks,
    Timers,
    Features,
}

impl Group {
    pub const ALL: [Self; 3] = [Self::Tasks, Self::Timers, Self::Features];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tasks => "tasks",
            Self::Timers => "timers",
            Self::Features => "features",
        }
    }

    /// The kinds of peer that steadypool is compared with.
    pub fn peers(self) -> &'static [Role] {
        match self {
            Self::Tasks => &[Role::RustPeer, Role::ThreadPoolExecutor, Role::ForkJoinPool],
            Self::Timers => &[Role::RustPeer, Role::ScheduledThreadPoolExecutor],
            Self::Features => &[Role::RustPeer],
        }
    }
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub workers: usize,
    pub rounds: usize,
}

impl Setup {
    pub fn pool<P: Pool>(self) -> &'static P {
        leak(P::new(self.workers))
    }

    /// The figure of each round after one round of warm-up.
    pub fn repeat(self, mut round: impl FnMut() -> f64) -> Vec<f64> {
        round();
        (0..self.rounds).map(|_| round()).collect()
    }

    /// Nanoseconds per task of the time that `round` gives. Checks that each task ran once.
    pub fn per_task(self, tasks: usize, mut round: impl FnMut(&Flags) -> Duration) -> Vec<f64> {
        let mut flags = Flags::new(tasks);
        self.repeat(|| {
            let time = round(&flags);
            flags.end_round();
            time.as_nanos() as f64 / tasks as f64
        })
    }

    /// The same, for the time from the call of `round` until every task has run.
    pub fn time(self, tasks: usize, mut round: impl FnMut(&Flags)) -> Vec<f64> {
        self.per_task(tasks, |flags| {
            let start = Instant::now();
            round(flags);
            flags.wait();
            start.elapsed()
        })
    }
}

/// Lets tasks borrow `value` without a reference count, and keeps a failed row from hanging in a
/// pool's destructor.
pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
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
        Tasks::Trickle { tasks } => quiet::cpu_per_task::<P>(setup, tasks),
        Tasks::Idle => vec![quiet::idle_wake_ups::<P>(setup)],
        Tasks::Bytes { tasks } => vec![bytes::measure::<P>(setup, tasks)],
        Tasks::Work { tasks_per_worker } => work::measure::<P>(setup, tasks_per_worker),
    }
}
