//! Whether a pool is fit to go on.

use std::fmt::{self, Display, Formatter};

use super::findings;
use crate::failure::FailureKind;
use crate::job::{Job, JobState, JobStatus};
use crate::pool::{Core, Lifecycle, Pool, Spawner};
use crate::util::text::{Count, Line};

/// One failed run is routine; this many in a row are a problem.
const FAILING_AFTER: u64 = 3;

/// Whether a pool is healthy, or the reasons why not. `Display` prints either.
///
/// A pool is unhealthy while a task is stalled or deadlocked, its queue does not move, the system
/// refuses it threads, its failure handler is stuck, or it is shut down. So it is while a job is
/// overdue, has failed three times in a row, cannot use its store, or has stopped by itself.
///
/// ```
/// let pool = steadypool::Pool::new(2);
/// assert!(pool.health().is_healthy());
///
/// pool.shutdown();
/// let health = pool.health();
/// assert_eq!(health.problems()[0].kind, steadypool::FailureKind::Rejected);
/// assert_eq!(health.to_string(), "unhealthy:\n  pool \"pool\" is terminated, and rejects tasks");
/// ```
#[derive(Clone, Debug)]
pub struct Health(Vec<Problem>);

/// One reason why a pool is unhealthy. See the example of [`Health`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The kind of report that goes with it.
    pub kind: FailureKind,
    /// One line for a person, with users' text escaped.
    pub description: String,
}

impl Health {
    /// Returns whether there is no problem. See the [example](Self).
    pub fn is_healthy(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the problems. See the [example](Self).
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }

    pub(super) fn of(shared: &Core, jobs: &[JobStatus]) -> Self {
        let pool = format!("pool \"{}\"", Line(shared.name()));
        let mut problems = Vec::new();
        let mut add = |kind, description| problems.push(Problem { kind, description });

        let roster = shared.roster.lock();
        let (lifecycle, threads_refused) = (roster.lifecycle, roster.threads_refused);
        drop(roster);
        if lifecycle != Lifecycle::Running {
            add(FailureKind::Rejected, format!("{pool} is {lifecycle}, and rejects tasks"));
        } else if threads_refused && !shared.lanes.is_empty() {
            add(
                FailureKind::ThreadRefused,
                format!("{pool} needs another thread, and cannot start one"),
            );
        }
        if shared.outcomes.reporter.handler_is_stalled() {
            add(FailureKind::Stalled, format!("the failure handler of {pool} is stuck"));
        }
        for finding in findings::find(shared, shared.clock().now()) {
            let failure = finding.failure;
            let from = if finding.worker.is_some() {
                format!(" (from {})", failure.submitted_at())
            } else {
                String::new()
            };
            add(failure.kind(), format!("{}{from}", failure.headline()));
        }
        for job in jobs {
            if let Some((kind, what)) = trouble_of(job) {
                add(kind, format!("{} in {pool} {what}", job.job));
            }
        }
        Self(problems)
    }
}

fn trouble_of(job: &JobStatus) -> Option<(FailureKind, String)> {
    let failing = job.last_failure.as_ref().filter(|_| job.failures_in_a_row >= FAILING_AFTER);
    #[cfg(feature = "shared")]
    let cut_off = job.shared.as_ref().and_then(|shared| shared.store_failure.as_ref());
    #[cfg(not(feature = "shared"))]
    let cut_off = None::<&crate::Failure>;
    match (job.state, failing) {
        (JobState::Stopped, _) => Some((
            FailureKind::JobStopped,
            format!("has stopped: {}", Line(job.stop_reason.as_deref()?)),
        )),
        (JobState::Active | JobState::Paused, _) if job.overdue => {
            Some((FailureKind::JobOverdue, "is overdue".to_owned()))
        }
        (JobState::Active, Some(last)) => {
            let streak = Count(job.failures_in_a_row, "failure");
            Some((last.kind(), format!("has had {streak} in a row; the last run {}", last.gist())))
        }
        (JobState::Active, None) => cut_off.map(|failure| (failure.kind(), failure.gist())),
        _ => None,
    }
}

impl Display for Health {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_healthy() { "healthy" } else { "unhealthy:" })?;
        self.0.iter().try_for_each(|problem| write!(f, "\n  {}", problem.description))
    }
}

impl Pool {
    /// Returns whether the pool is healthy, for a liveness endpoint. See the [example](Health).
    pub fn health(&self) -> Health {
        self.spawner().health()
    }
}

impl Spawner {
    /// As [`Pool::health`]. See the [example](Health).
    pub fn health(&self) -> Health {
        Health::of(self.shared(), &Job::statuses(self.shared()))
    }
}
