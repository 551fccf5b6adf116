//! What a shutdown left undone.

use std::fmt::{self, Display, Formatter};

use crate::failure::TaskInfo;
use crate::task::Stats;
use crate::util::Count;

/// How many different tasks `Display` names under each heading.
const MOST_LINES: usize = 20;
/// A task can go on being refused for ever.
const MOST_REJECTED: usize = 10_000;

/// What a shutdown left undone. `Display` names it.
///
/// ```
/// use std::time::Duration;
/// use steadypool::{Pool, Schedule};
///
/// let hour = Duration::from_secs(3600);
/// let pool = Pool::new(1);
/// pool.schedule("refresh", Schedule::every(hour), || ())?;
/// pool.task("remind").after(hour, || ());
///
/// let report = pool.close(Duration::from_secs(5));
/// assert_eq!(report.stopped_jobs()[0].name(), Some("refresh"));
/// assert_eq!(report.abandoned()[0].name(), Some("remind"));
/// assert!(report.still_running().is_empty() && report.rejected().is_empty());
/// assert_eq!(report.stats().abandoned, 1);
/// assert!(!report.is_clean());
/// # Ok::<(), steadypool::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ShutdownReport {
    pub(super) stats: Stats,
    pub(super) abandoned: Vec<TaskInfo>,
    pub(super) rejected: Vec<TaskInfo>,
    pub(super) stopped_jobs: Vec<TaskInfo>,
    pub(super) running: Vec<TaskInfo>,

    /// Threads that `close` left behind in user code other than a task.
    pub(super) stuck_between_tasks: usize,
}

impl ShutdownReport {
    /// Returns the tasks that never started, the queued ones in their order, and those that were
    /// cut short. See the [example](Self).
    pub fn abandoned(&self) -> &[TaskInfo] {
        &self.abandoned
    }

    /// Returns the first 10,000 tasks that the shutdown refused to a running task or an open scope,
    /// but for those that `try_execute` handed back. See the [example](Self).
    pub fn rejected(&self) -> &[TaskInfo] {
        &self.rejected
    }

    /// Returns the periodic jobs that the shutdown has stopped. See the [example](Self).
    pub fn stopped_jobs(&self) -> &[TaskInfo] {
        &self.stopped_jobs
    }

    /// Returns the tasks that were asked to stop and have not yet. See the [example](Self).
    pub fn still_running(&self) -> &[TaskInfo] {
        &self.running
    }

    /// Returns the pool's counters as they then stood. See the [example](Self).
    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    /// Returns whether every task ran to its own end. Stopped jobs do not count against that. See
    /// the [example](Self).
    pub fn is_clean(&self) -> bool {
        self.abandoned.len() + self.rejected.len() + self.running.len() + self.stuck_between_tasks
            == 0
    }

    pub(super) fn note_rejected(&mut self, task: TaskInfo) {
        if self.rejected.len() < MOST_REJECTED {
            self.rejected.push(task);
        }
    }
}

impl Display for ShutdownReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_clean() { "every task finished" } else { "work was left undone" })?;
        if self.stuck_between_tasks > 0 {
            let threads = Count(self.stuck_between_tasks as u64, "thread");
            write!(f, "\n  stuck between tasks: {threads}")?;
        }
        write_tasks(f, "still running", &self.running)?;
        write_tasks(f, "abandoned", &self.abandoned)?;
        write_tasks(f, "rejected", &self.rejected)?;
        write_tasks(f, "stopped", &self.stopped_jobs)
    }
}

fn write_tasks(f: &mut Formatter<'_>, heading: &str, tasks: &[TaskInfo]) -> fmt::Result {
    let (mut lines, mut unnamed) = (Vec::<(&TaskInfo, usize)>::new(), 0);
    for task in tasks {
        match lines.iter().position(|(it, _)| (it.site, it.name()) == (task.site, task.name())) {
            Some(line) => lines[line].1 += 1,
            None if lines.len() < MOST_LINES => lines.push((task, 1)),
            None => unnamed += 1,
        }
    }
    for (task, count) in lines {
        write!(f, "\n  {heading}: {task}")?;
        if count > 1 {
            write!(f, " ({count} times)")?;
        }
    }
    if unnamed > 0 {
        write!(f, "\n  {heading}: {unnamed} more")?;
    }
    Ok(())
}
