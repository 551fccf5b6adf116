//! What a row has its contenders do.

mod bytes;
pub mod closures;
mod flood;
mod join;
mod latency;
mod lifecycle;
pub mod quiet;
pub mod tasks;
pub mod timers;
mod work;

use self::tasks::Tasks;
use crate::features::Feature;
use crate::growth::Growth;
use crate::role::Role;

#[derive(Clone, Copy)]
pub enum Workload {
    Tasks(Tasks),
    Timers(timers::Workload),
    Feature(&'static Feature),
    Growth(Growth),
}

impl Workload {
    /// Whether a thread blocks for the result of each task, so that its way of waiting counts.
    pub fn joins(self) -> bool {
        match self {
            Self::Tasks(tasks) => matches!(tasks, Tasks::Join { .. }),
            Self::Feature(feature) => feature.joins(),
            Self::Timers(_) | Self::Growth(_) => false,
        }
    }

    pub fn group(self) -> Group {
        match self {
            Self::Tasks(_) => Group::Tasks,
            Self::Timers(_) => Group::Timers,
            Self::Feature(_) => Group::Features,
            Self::Growth(_) => Group::Growth,
        }
    }
}

/// Rows that share their kinds of contender.
#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Tasks,
    Timers,
    Features,
    Growth,
}

impl Group {
    pub const ALL: [Self; 4] = [Self::Tasks, Self::Timers, Self::Features, Self::Growth];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tasks => "tasks",
            Self::Timers => "timers",
            Self::Features => "features",
            Self::Growth => "growth",
        }
    }

    /// The kinds of peer that steadypool is compared with.
    pub fn peers(self) -> &'static [Role] {
        match self {
            Self::Tasks => &[Role::RustPeer, Role::ThreadPoolExecutor, Role::ForkJoinPool],
            Self::Timers => &[Role::RustPeer, Role::ScheduledThreadPoolExecutor],
            Self::Features => &[Role::RustPeer],
            Self::Growth => &[],
        }
    }
}
