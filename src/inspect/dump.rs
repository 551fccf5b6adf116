//! A snapshot of what a pool's threads are doing.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::panic::Location;
use std::time::{Duration, SystemTime};

use crate::clock::Tick;
use crate::failure::TaskInfo;
use crate::pool::{ExitReason, Lifecycle, Limits, Pool, Shared};
use crate::schedule::{Job, JobStatus};
use crate::stats::Stats;
use crate::text::{Count, Line};

/// What a pool was doing at one moment. `Display` prints it for a person.
///
/// Tasks are not timed one by one. The pool looks four times a second while it is busy, so each
/// age is a lower bound.
///
/// ```
/// use steadypool::{ExitReason, Pool, WorkerState};
///
/// let pool = Pool::new(1);
/// pool.task("risky").execute(|| panic!("boom"));
/// pool.wait_idle();
///
/// let dump = pool.dump();
/// println!("{dump}");
/// assert!(dump.queue.is_empty());
/// assert!(matches!(dump.workers[0].state, WorkerState::Waiting));
/// assert!(matches!(dump.workers[1].state, WorkerState::Terminated { reason: ExitReason::Panicked(_), .. }));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dump {
    /// The pool's name.
    pub name: String,
    /// How far the pool is in its life.
    pub lifecycle: Lifecycle,
    /// The pool's counters.
    pub stats: Stats,
    /// The live workers, then those that ended lately, newest first.
    pub workers: Vec<WorkerInfo>,
    /// The queue by call site, oldest first. Cancelled tasks may linger in it for a while.
    pub queue: Vec<QueuedTasks>,
    /// The live jobs, by name.
    pub jobs: Vec<JobStatus>,
    /// The pool's sizes.
    pub limits: Limits,
    /// The time on the pool's wall clock.
    pub taken_at: SystemTime,
}

/// One worker in a [`Dump`]; see the example there.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// The name of its thread.
    pub name: String,
    /// What it is doing.
    pub state: WorkerState,
}

/// What a worker is doing. See the example of [`Dump`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum WorkerState {
    /// It is running a task.
    #[non_exhaustive]
    Running {
        /// Which one.
        task: TaskInfo,
        /// For at least this long.
        age: Duration,
    },
    /// It is waiting for work.
    Waiting,
    /// It has ended.
    #[non_exhaustive]
    Terminated {
        /// Why.
        reason: ExitReason,
        /// How long ago.
        ago: Duration,
    },
}

/// The queued tasks from one call site. See the example of [`Dump`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueuedTasks {
    /// The call that submitted them.
    pub submitted_at: &'static Location<'static>,
    /// How many there are.
    pub count: u64,
    /// The oldest has waited at least this long.
    pub oldest: Duration,
}

impl Pool {
    /// Returns what each worker is doing and what is queued. No worker stops for it. See the
    /// [example](Dump).
    pub fn dump(&self) -> Dump {
        Dump::of(self.shared())
    }
}

impl Dump {
    pub(super) fn of(shared: &Shared) -> Self {
        let (now, taken_at) = shared.clock().both();
        let age = |since: Option<Tick>| since.map_or(Duration::ZERO, |since| now.since(since));

        let roster = shared.roster.lock();
        let live = roster.members.iter().map(|member| {
            let running = |task| WorkerState::Running { task, age: age(member.running_since()) };
            (&member.name, member.desk.seat.tasks().pop().map_or(WorkerState::Waiting, running))
        });
        let ended = roster.departures.iter().rev().map(|gone| {
            (
                &gone.name,
                WorkerState::Terminated { reason: gone.reason.clone(), ago: now.since(gone.at) },
            )
        });
        let workers = live
            .chain(ended)
            .map(|(name, state)| WorkerInfo { name: name.to_string(), state })
            .collect();
        let (lifecycle, limits, ages) =
            (roster.lifecycle, roster.limits, roster.queue_ages.clone());
        let keyed: Vec<_> = roster.waiting_for_keys().collect();
        drop(roster);

        let (mut queue, mut index_of) = (Vec::new(), HashMap::new());
        let mut count = |submitted_at, oldest: &dyn Fn() -> Duration| {
            let index = *index_of.entry(submitted_at).or_insert_with(|| {
                queue.push(QueuedTasks { submitted_at, count: 0, oldest: oldest() });
                queue.len() - 1
            });
            queue[index].count += 1;
        };
        for (lane, tasks) in shared.lanes.iter() {
            tasks.inspect(|position, site| count(site, &|| age(ages[lane].queued_by(position))));
        }
        keyed.into_iter().for_each(|site| count(site, &|| Duration::ZERO));
        let mut jobs: Vec<_> = Job::all_of(shared).iter().map(Job::status).collect();
        jobs.sort_by(|one, other| one.job.name().cmp(&other.job.name()));
        let (name, stats) = (shared.name().to_owned(), shared.stats());
        Self { name, lifecycle, stats, workers, queue, jobs, limits, taken_at }
    }
}

impl Display for Dump {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Limits { core_threads, max_threads, .. } = self.limits;
        let workers = Count(self.stats.threads as u64, "worker");
        write!(f, "pool \"{}\": {}, {workers}", Line(&self.name), self.lifecycle)?;
        write!(f, " (core {core_threads}, max {max_threads})\n  tasks: {}", self.stats)?;
        for worker in &self.workers {
            write!(f, "\n  {}: {}", Line(&worker.name), worker.state)?;
        }
        for QueuedTasks { submitted_at, count, oldest } in &self.queue {
            write!(
                f,
                "\n  queued: {} from {submitted_at}{}",
                Count(*count, "task"),
                AtLeast(*oldest)
            )?;
        }
        for status in &self.jobs {
            write!(f, "\n  {}: {}, {}", status.job, status.state, Count(status.runs, "run"))?;
        }
        Ok(())
    }
}

impl Display for WorkerState {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running { task, age } => write!(f, "running {task}{}", AtLeast(*age)),
            Self::Waiting => f.write_str("waiting for work"),
            Self::Terminated { reason, ago } => {
                write!(f, "terminated {ago:.1?} ago: ")?;
                match reason {
                    ExitReason::Panicked(task) => write!(f, "{task} panicked"),
                    ExitReason::Idle => f.write_str("idle for the whole keep-alive"),
                    ExitReason::Surplus => f.write_str("the pool was made smaller"),
                    ExitReason::Shutdown => f.write_str("the pool shut down"),
                }
            }
        }
    }
}

/// An age, if anything is known of it.
struct AtLeast(Duration);

impl Display for AtLeast {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.0.is_zero() { Ok(()) } else { write!(f, ", for at least {:.1?}", self.0) }
    }
}
