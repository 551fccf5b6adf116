//! A snapshot of a whole pool, taken on request or when the process exits with work unfinished.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::panic::Location;
use std::time::{Duration, SystemTime};

use super::{
    Health, PendingFutures, Snapshot, Stacks, WorkerInfo, WorkerState, at_least, stack_of, state_of,
};
use crate::api::{Pool, pool_and_spawner};
use crate::failure::Failure;
use crate::job::{Job, JobStatus};
use crate::pool::{Core, Lifecycle, Limits, WhenFull};
use crate::registry::{Role, View};
use crate::task::Stats;
use crate::time::Tick;
use crate::util::{Count, ExitHook, Line, Site, stderr};

/// What a pool was doing at one moment. `Display` prints it for a person.
///
/// Tasks are not timed one by one. The pool looks up to four times a second while it is busy, so
/// each age is a lower bound.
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
/// let ended = &dump.workers[1].state;
/// assert!(matches!(ended, WorkerState::Terminated { reason: ExitReason::Panicked(_), .. }));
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
    /// The live workers and any submitter that runs a task, then those that ended lately, newest
    /// first.
    pub workers: Vec<WorkerInfo>,
    /// The queue by call site, next to run first. Cancelled tasks may linger in it for a while.
    pub queue: Vec<QueuedTasks>,
    /// The futures that are under way, by call site.
    pub futures: Vec<PendingFutures>,
    /// The live jobs and those that stopped by themselves lately, by name.
    pub jobs: Vec<JobStatus>,
    /// The latest few reports, newest first, each with how long ago it was made.
    pub recent_failures: Vec<(Failure, Duration)>,
    /// The oldest few failures that wait in handles, neither read nor yet reported.
    pub unread_failures: Vec<Failure>,
    is_inherited: bool,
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

pool_and_spawner! {
    /// Returns what each worker is doing, with the stack of each blocked task, and what is queued.
    /// No worker stops for it. See the [example](Dump).
    pub fn dump(&self) -> Dump {
        Dump::of(self.core(), Stacks::Blocked)
    }
}

impl Pool {
    /// Like [`dump`](Self::dump), but also gets the stacks of tasks that are on a CPU, by sending
    /// their threads a signal. If one enters a system call just then, that call may fail with
    /// `Interrupted`, so the pool never does this unasked.
    ///
    /// ```
    /// println!("{}", steadypool::Pool::new(2).dump_with_signal());
    /// ```
    pub fn dump_with_signal(&self) -> Dump {
        Dump::of(self.core(), Stacks::All)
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
        Core::all().iter().map(|pool| Self::of(pool, Stacks::Blocked)).collect()
    }

    pub(super) fn of(core: &Core, stacks: Stacks) -> Self {
        Self::with_awaits(core, stacks, false)
    }

    /// `awaits` gets the stacks of futures even with those of no thread.
    pub(super) fn with_awaits(core: &Core, stacks: Stacks, awaits: bool) -> Self {
        if core.id.is_inherited() {
            return Self::of_inherited(core);
        }
        let (snapshot, jobs) = (Snapshot::of(core), Job::statuses(core));
        let (now, census) = (snapshot.now, &snapshot.census);
        let live = |thread: &View| {
            let state = thread.outermost().map(|frame| state_of(thread, frame));
            let is_listed = match thread.role {
                Role::Worker => !thread.has_left || state.is_some(),
                _ => thread.tasks().next().is_some(),
            };
            is_listed.then(|| WorkerInfo {
                name: thread.name.to_string(),
                thread_id: thread.thread.and_then(|thread| thread.id()),
                state: state.unwrap_or(WorkerState::Waiting),
                stack: stack_of(thread, stacks),
            })
        };
        let ended = census.departures.iter().rev().map(|(name, reason, at)| {
            let state = WorkerState::Terminated { reason: reason.clone(), ago: now.since(*at) };
            WorkerInfo { name: name.to_string(), thread_id: None, state, stack: None }
        });
        let (recent_failures, unread_failures) = core.reporter().backlog.recent_and_unread(now);
        Self {
            name: core.name().to_owned(),
            taken_at: snapshot.wall,
            lifecycle: snapshot.lifecycle,
            limits: census.limits,
            when_full: core.settings.when_full,
            stall_after: core.registry().stall_after,
            health: Health::of(&snapshot, &jobs),
            workers: snapshot.threads.iter().filter_map(live).chain(ended).collect(),
            queue: queue_by_site(core, now),
            futures: snapshot.pending_futures(awaits || stacks != Stacks::None),
            jobs,
            stats: snapshot.stats,
            recent_failures,
            unread_failures,
            is_inherited: false,
        }
    }

    /// Its workers, tasks and jobs are the parent's, and so are its locks.
    fn of_inherited(core: &Core) -> Self {
        Self {
            name: core.name().to_owned(),
            taken_at: SystemTime::now(),
            lifecycle: Lifecycle::Terminated,
            limits: core.limits(),
            when_full: core.settings.when_full,
            stall_after: core.registry().stall_after,
            health: Health::of_inherited(core),
            stats: Stats::default(),
            workers: Vec::new(),
            queue: Vec::new(),
            jobs: Vec::new(),
            futures: Vec::new(),
            recent_failures: Vec::new(),
            unread_failures: Vec::new(),
            is_inherited: true,
        }
    }
}

/// Says so when the process exits with accepted tasks unfinished.
impl ExitHook for Core {
    fn at_exit(&self) {
        if self.settings.jobs_end_quietly && !has_tasks(self) {
            return;
        }
        let mut dump = Dump::of(self, Stacks::None);
        let unfinished = dump.stats.scheduled + dump.stats.queued + dump.stats.running;
        // These have been reported, or are about to be.
        (dump.recent_failures, dump.unread_failures) = Default::default();
        dump.jobs.retain(|job| job.stop_reason.is_none());
        let jobs = match dump.jobs.len() as u64 {
            0 if unfinished == 0 => return,
            0 => String::new(),
            jobs => format!(" and {} live", Count(jobs, "job")),
        };
        let tasks = Count(unfinished, "task");
        stderr::write(format_args!("the process exits with {tasks} unfinished{jobs} in {dump}"));
    }
}

/// Whether any task is unfinished, but for the runs of always-on jobs, which are not meant to end.
fn has_tasks(core: &Core) -> bool {
    let ((stats, views), (futures, always_on)) = (core.observe(), core.futures.counts());
    let is_busy = |view: &View| view.tasks().count() > usize::from(view.role == Role::AlwaysOn);
    stats.scheduled + stats.queued > 0 || futures > always_on || views.iter().any(is_busy)
}

fn queue_by_site(core: &Core, now: Tick) -> Vec<QueuedTasks> {
    let (mut queue, mut index_of, mut last) = (Vec::<QueuedTasks>::new(), HashMap::new(), 0);
    let mut count = |site: Site, age: &dyn Fn() -> Duration| {
        // Neighbours mostly share a call site, and hashing one is slow.
        if queue.get(last).is_none_or(|tasks| !std::ptr::eq(tasks.submitted_at, site)) {
            last = *index_of.entry(site).or_insert_with(|| {
                queue.push(QueuedTasks { submitted_at: site, count: 0, oldest: age() });
                queue.len() - 1
            });
        }
        queue[last].count += 1;
    };
    core.queue.inspect(now, &mut count);
    core.keys.waiting().into_iter().for_each(|site| count(site, &|| Duration::ZERO));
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
            let submitters = Count(self.stats.blocked_submitters as u64, "submitter");
            write!(f, "\n  blocked on the full queue: {submitters}")?;
        }
        let has_ended = self.lifecycle == Lifecycle::Terminated && !self.is_inherited;
        for problem in self.health.problems().iter().filter(|_| !has_ended) {
            write!(f, "\n  problem: {}", problem.description)?;
        }
        for worker in &self.workers {
            write!(f, "\n  {}: {}", Line(&worker.name), worker.state)?;
            worker.stack.iter().try_for_each(|stack| write!(f, "{stack}"))?;
        }
        for futures in &self.futures {
            write!(f, "\n  {futures}")?;
            futures.stack.iter().try_for_each(|stack| write!(f, "{stack}"))?;
        }
        for QueuedTasks { submitted_at, count, oldest } in &self.queue {
            let tasks = Count(*count, "task");
            write!(f, "\n  queued: {tasks} from {submitted_at}{}", at_least(*oldest))?;
        }
        self.jobs.iter().try_for_each(|job| write_job(f, job, self.taken_at))?;
        let brief = |it: &Failure| format!("{} {}", it.subject(&it.origin().task), it.gist());
        for (failure, ago) in &self.recent_failures {
            write!(f, "\n  {ago:.1?} ago: {}", brief(failure))?;
        }
        self.unread_failures.iter().try_for_each(|it| write!(f, "\n  unread: {}", brief(it)))
    }
}

fn write_job(f: &mut Formatter<'_>, job: &JobStatus, now: SystemTime) -> fmt::Result {
    let ago = |time| now.duration_since(time).unwrap_or_default();
    let always_on = if job.always_on { ", always on" } else { "" };
    write!(f, "\n  {}: {}{always_on}, {}", job.job, job.state, Count(job.runs, "run"))?;
    if job.failures > 0 {
        write!(f, ", {} failed ({} in a row)", job.failures, job.failures_in_a_row)?;
    }
    if job.missed_ticks > 0 {
        write!(f, ", {} missed", Count(job.missed_ticks, "tick"))?;
    }
    if let Some(at) = job.last_success {
        write!(f, ", last success {:.1?} ago", ago(at))?;
    }
    if let Some(at) = job.next_run {
        write!(f, ", next in {:.1?}", at.duration_since(now).unwrap_or_default())?;
    }
    #[cfg(feature = "shared")]
    if let Some(shared) = &job.shared {
        write!(f, "\n    shared as \"{}\": ", Line(&shared.replica))?;
        if let Some(at) = shared.paused_at {
            write!(f, "paused on all replicas for {:.1?}; ", ago(at))?;
        }
        match shared.last_run.as_ref().map(|run| (run, Line(&run.replica), &run.outcome)) {
            None => f.write_str("no run is known")?,
            Some((run, on, None)) => {
                write!(f, "running on \"{on}\" for {:.1?}", ago(run.started_at))?
            }
            Some((run, on, Some(outcome))) => {
                write!(f, "last run on \"{on}\" {:.1?} ago, {outcome}", ago(run.until))?;
            }
        }
        if let Some(failure) = &shared.store_failure {
            write!(f, ", when last heard\n    {}", failure.gist())?;
        }
    }
    Ok(())
}
