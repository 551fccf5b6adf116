//! A snapshot of a whole pool.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::panic::Location;
use std::time::{Duration, SystemTime};

use super::workers::{AtLeast, Observed};
use super::{Health, WorkerInfo, WorkerState, all_pools};
use crate::failure::{Failure, Site};
use crate::job::{Job, JobStatus};
use crate::pool::{Core, Lifecycle, Limits, Pool, Spawner, WhenFull};
use crate::task::Stats;
use crate::time::Tick;
use crate::util::text::{Count, Line};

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
/// assert!(dump.queue.is_empty() && dump.workers[0].stack().is_none());
/// assert!(matches!(dump.workers[0].state, WorkerState::Waiting));
/// assert!(matches!(dump.workers[1].state, WorkerState::Terminated { reason: ExitReason::Panicked(_), .. }));
/// assert_eq!(dump.recent_failures[0].0.task_name(), Some("risky"));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dump {
    /// The pool's name.
    pub name: String,
    /// The time on the pool's wall clock.
    pub taken_at: SystemTime,
    /// How far the pool is in its life.
    pub lifecycle: Lifecycle,
    /// The pool's sizes.
    pub limits: Limits,
    /// What submitters do when it is full.
    pub when_full: WhenFull,
    /// The age at which a task counts as stalled.
    pub stall_after: Duration,
    /// Whether it is healthy.
    pub health: Health,
    /// Its counters.
    pub stats: Stats,
    /// The live workers, then those that ended lately, newest first.
    pub workers: Vec<WorkerInfo>,
    /// The queue by call site, next to run first. Cancelled tasks may linger in it for a while.
    pub queue: Vec<QueuedTasks>,
    /// The live jobs and those that stopped by themselves lately, by name.
    pub jobs: Vec<JobStatus>,
    /// The latest few reports, newest first, each with how long ago it was made.
    pub recent_failures: Vec<(Failure, Duration)>,
    /// The oldest few failures that wait in handles, neither read nor yet reported.
    pub unread_failures: Vec<Failure>,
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

/// Which workers' stacks a dump takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stacks {
    None,
    Blocked,
    /// Also those that are on a CPU, which takes a signal.
    All,
}

impl Pool {
    /// Returns what each worker is doing, with the stack of each blocked task, and what is queued.
    /// No worker stops for it. See the [example](Dump).
    pub fn dump(&self) -> Dump {
        Dump::of(self.shared(), Stacks::Blocked)
    }

    /// Like [`dump`](Self::dump), but also gets the stacks of tasks that are on a CPU, by sending
    /// their threads a signal. If one enters a system call just then, that call may fail with
    /// `Interrupted`, so the pool never does this unasked.
    ///
    /// ```
    /// println!("{}", steadypool::Pool::new(2).dump_with_signal());
    /// ```
    pub fn dump_with_signal(&self) -> Dump {
        Dump::of(self.shared(), Stacks::All)
    }
}

impl Spawner {
    /// As [`Pool::dump`]. See the [example](Dump).
    pub fn dump(&self) -> Dump {
        Dump::of(self.shared(), Stacks::Blocked)
    }
}

impl Dump {
    /// Dumps every pool of the process, oldest first.
    ///
    /// ```
    /// let pool = steadypool::Pool::builder().name("mail").build()?;
    /// assert!(steadypool::Dump::all().iter().any(|dump| dump.name == "mail"));
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    pub fn all() -> Vec<Self> {
        all_pools().iter().map(|pool| Self::of(pool, Stacks::Blocked)).collect()
    }

    pub(crate) fn of(shared: &Core, stacks: Stacks) -> Self {
        let (now, taken_at) = shared.clock().both();
        let roster = shared.roster.lock();
        let live = Observed::all(&roster, now);
        let ended = roster.departures.iter().rev().map(|gone| WorkerInfo {
            name: gone.name.to_string(),
            thread_id: None,
            state: WorkerState::Terminated { reason: gone.reason.clone(), ago: now.since(gone.at) },
            stack: None,
        });
        let (ended, lifecycle, limits) = (Vec::from_iter(ended), roster.lifecycle, roster.limits);
        drop(roster);

        let with_stack = |worker: Observed| {
            let stack =
                (stacks != Stacks::None).then(|| worker.stack(stacks == Stacks::All)).flatten();
            WorkerInfo { stack, ..worker.info }
        };
        let (jobs, reporter) = (Job::statuses(shared), &shared.outcomes.reporter);
        Self {
            name: shared.name().to_owned(),
            taken_at,
            lifecycle,
            limits,
            when_full: shared.when_full,
            stall_after: shared.stall_after,
            health: Health::of(shared, &jobs),
            stats: shared.stats(),
            workers: live.into_iter().map(with_stack).chain(ended).collect(),
            queue: queue_by_site(shared, now),
            jobs,
            recent_failures: reporter.recent(now),
            unread_failures: reporter.unread(),
        }
    }
}

fn queue_by_site(shared: &Core, now: Tick) -> Vec<QueuedTasks> {
    let roster = shared.roster.lock();
    let (ages, keyed) = (roster.queue_ages.clone(), Vec::from_iter(roster.waiting_for_keys()));
    drop(roster);

    let (mut queue, mut index_of) = (Vec::<QueuedTasks>::new(), HashMap::new());
    let mut last = None;
    let mut count = |site: Site, queued_by: &dyn Fn() -> Option<Tick>| {
        // Neighbours mostly share a call site, and hashing one is slow.
        let index = last
            .filter(|&index: &usize| std::ptr::eq(queue[index].submitted_at, site))
            .unwrap_or_else(|| {
                *index_of.entry(site).or_insert_with(|| {
                    let oldest = queued_by().map_or(Duration::ZERO, |since| now.since(since));
                    queue.push(QueuedTasks { submitted_at: site, count: 0, oldest });
                    queue.len() - 1
                })
            });
        queue[index].count += 1;
        last = Some(index);
    };
    for (lane, tasks) in shared.lanes.iter() {
        tasks.inspect(|position, site| count(site, &|| ages[lane].queued_by(position)));
    }
    keyed.into_iter().for_each(|site| count(site, &|| None));
    queue
}

impl Display for Dump {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Limits { core_threads, max_threads, queue_capacity, .. } = self.limits;
        let workers = Count(self.stats.threads as u64, "worker");
        write!(f, "pool \"{}\": {}, {workers}", Line(&self.name), self.lifecycle)?;
        write!(f, " (core {core_threads}, max {max_threads}, ")?;
        match queue_capacity {
            usize::MAX => f.write_str("unbounded queue)")?,
            _ => write!(f, "queue {queue_capacity}, when full: {:?})", self.when_full)?,
        }
        write!(f, "\n  tasks: {}", self.stats)?;
        if self.stats.blocked_submitters > 0 {
            write!(
                f,
                "\n  blocked on the full queue: {}",
                Count(self.stats.blocked_submitters as u64, "submitter")
            )?;
        }
        for problem in
            self.health.problems().iter().filter(|_| self.lifecycle != Lifecycle::Terminated)
        {
            write!(f, "\n  problem: {}", problem.description)?;
        }
        for worker in &self.workers {
            write!(f, "\n  {}: {}", Line(&worker.name), worker.state)?;
            worker.stack.iter().try_for_each(|stack| write!(f, "{stack}"))?;
        }
        for QueuedTasks { submitted_at, count, oldest } in &self.queue {
            write!(
                f,
                "\n  queued: {} from {submitted_at}{}",
                Count(*count, "task"),
                AtLeast(*oldest)
            )?;
        }
        self.jobs.iter().try_for_each(|job| write_job(f, job, self.taken_at))?;
        for (failure, ago) in &self.recent_failures {
            write!(f, "\n  {ago:.1?} ago: {} {}", failure.culprit_and_site(), failure.gist())?;
        }
        for failure in &self.unread_failures {
            write!(f, "\n  unread: {} {}", failure.culprit_and_site(), failure.gist())?;
        }
        Ok(())
    }
}

fn write_job(f: &mut Formatter<'_>, job: &JobStatus, now: SystemTime) -> fmt::Result {
    write!(f, "\n  {}: {}, {}", job.job, job.state, Count(job.runs, "run"))?;
    if job.failures > 0 {
        write!(f, ", {} failed ({} in a row)", job.failures, job.failures_in_a_row)?;
    }
    if job.missed_ticks > 0 {
        write!(f, ", {} missed", Count(job.missed_ticks, "tick"))?;
    }
    if let Some(at) = job.last_success {
        write!(f, ", last success {:.1?} ago", now.duration_since(at).unwrap_or_default())?;
    }
    if let Some(at) = job.next_run {
        write!(f, ", next in {:.1?}", at.duration_since(now).unwrap_or_default())?;
    }
    #[cfg(feature = "shared")]
    job.shared.iter().try_for_each(|shared| write_shared(f, shared, now))?;
    Ok(())
}

#[cfg(feature = "shared")]
fn write_shared(
    f: &mut Formatter<'_>,
    shared: &crate::SharedStatus,
    now: SystemTime,
) -> fmt::Result {
    let ago = |time| now.duration_since(time).unwrap_or_default();
    write!(f, "\n    shared as \"{}\": ", Line(&shared.replica))?;
    match shared.last_run.as_ref().map(|run| (Line(&run.replica), run, &run.outcome)) {
        None => f.write_str("no run is known")?,
        Some((replica, run, None)) => {
            write!(f, "running on \"{replica}\" for {:.1?}", ago(run.started_at))?
        }
        Some((replica, run, Some(outcome))) => {
            write!(f, "last run on \"{replica}\" {:.1?} ago, {outcome}", ago(run.until))?
        }
    }
    let write_failure = |it: &Failure| write!(f, ", when last heard\n    {}", it.gist());
    shared.store_failure.iter().try_for_each(write_failure)
}
