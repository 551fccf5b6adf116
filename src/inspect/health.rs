//! Whether a pool is fit to go on.

use std::fmt::{self, Display, Formatter};

use super::{Finding, Snapshot};
use crate::api::pool_and_spawner;
use crate::failure::FailureKind;
use crate::job::{Job, JobState, JobStatus};
use crate::pool::{Core, Lifecycle, Refusal};
use crate::util::{Count, Line};

/// One failed run is routine; this many in a row are a problem.
const FAILING_AFTER: u64 = 3;

/// Whether a pool is healthy, or the reasons why not. `Display` prints either.
///
/// A pool is unhealthy while a task is stalled or deadlocked, its queue does not move, the system
/// refuses it threads, its failure handler is stuck, or it is shut down or was inherited through
/// `fork`. So it is while a job is overdue, is behind, has failed three times in a row, cannot use
/// its store, or has stopped by itself.
///
/// ```
/// let pool = steadypool::Pool::new(2);
/// assert!(pool.health().is_healthy());
///
/// pool.shutdown();
/// let health = pool.health();
/// assert!(health.is_live());
/// assert_eq!(health.problems()[0].kind, steadypool::FailureKind::Rejected);
/// assert_eq!(health.to_string(), "unhealthy:\n  pool \"pool\" is terminated, and rejects tasks");
/// ```
#[derive(Clone, Debug)]
pub struct Health {
    problems: Vec<Problem>,
    is_live: bool,
}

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
        self.problems.is_empty()
    }

    /// Returns whether the process should be left running, for a liveness probe. It is `false`
    /// only for a deadlock, or for a stuck queue with every worker stalled: what a restart would
    /// mend. Failing tasks and stalled futures leave it `true`, and so it stays all through a
    /// shutdown. For readiness, ask whether the [`lifecycle`](crate::Pool::lifecycle) is `Running`.
    /// See the [example](Self).
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Returns the problems. See the [example](Self).
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Takes no lock, since the parent may have held any of them at the `fork`.
    pub(super) fn of_inherited(core: &Core) -> Self {
        let description =
            format!("pool \"{}\" rejects tasks: {}", Line(core.name()), Refusal::Inherited);
        Self { problems: vec![Problem { kind: FailureKind::Rejected, description }], is_live: true }
    }

    pub(super) fn of(snapshot: &Snapshot<'_>, jobs: &[JobStatus]) -> Self {
        let Snapshot { core, lifecycle, census, .. } = snapshot;
        let (pool, mut problems) = (format!("pool \"{}\"", Line(core.name())), Vec::new());
        let mut add = |kind, description| problems.push(Problem { kind, description });

        if *lifecycle != Lifecycle::Running {
            add(FailureKind::Rejected, format!("{pool} is {lifecycle}, and rejects tasks"));
        } else if census.threads_refused && !core.queue.is_empty() {
            let why = format!("{pool} needs another thread, and cannot start one");
            add(FailureKind::ThreadRefused, why);
        }
        for Finding { failure, thread, future, .. } in snapshot.findings() {
            let from = (thread.is_some() || future.is_some())
                .then(|| format!(" (from {})", failure.submitted_at()));
            add(failure.kind(), format!("{}{}", failure.headline(), from.unwrap_or_default()));
        }
        for failure in core.reporter().failing_tasks() {
            add(
                failure.kind(),
                format!("{} (from {})", failure.headline(), failure.submitted_at()),
            );
        }
        for job in jobs {
            let is_behind = job.behind && job.state == JobState::Active;
            let behind =
                is_behind.then(|| (FailureKind::JobBehind, "is falling behind".to_owned()));
            for (kind, what) in trouble_of(job).into_iter().chain(behind) {
                add(kind, format!("{} in {pool} {what}", job.job));
            }
        }
        let has = |kind| problems.iter().any(|problem| problem.kind == kind);
        let is_wedged = has(FailureKind::QueueStuck)
            && snapshot.workers().next().is_some()
            && snapshot.workers().all(|worker| snapshot.is_stalled(worker));
        // A shutdown has its own deadline, and a kill would cut its last reports short.
        let is_dead = is_wedged || has(FailureKind::Deadlocked);
        Self { is_live: !is_dead || *lifecycle != Lifecycle::Running, problems }
    }
}

/// Whatever this finds, [`Job::troubled`] must list.
fn trouble_of(job: &JobStatus) -> Option<(FailureKind, String)> {
    let failing = job.last_failure.as_ref().filter(|_| job.failures_in_a_row >= FAILING_AFTER);
    match (job.state, failing) {
        (JobState::Stopped, _) => {
            let why = Line(job.stop_reason.as_deref()?);
            Some((FailureKind::JobStopped, format!("has stopped: {why}")))
        }
        (JobState::Active | JobState::Paused, _) if job.overdue => {
            Some((FailureKind::JobOverdue, "is overdue".to_owned()))
        }
        (JobState::Active, Some(last)) => {
            let streak = Count(job.failures_in_a_row, "failure");
            Some((last.kind(), format!("has had {streak} in a row; the last run {}", last.gist())))
        }
        #[cfg(feature = "shared")]
        (JobState::Active, None) => {
            job.shared.as_ref()?.store_failure.as_ref().map(|it| (it.kind(), it.gist()))
        }
        _ => None,
    }
}

impl Display for Health {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_healthy() { "healthy" } else { "unhealthy:" })?;
        self.problems.iter().try_for_each(|problem| write!(f, "\n  {}", problem.description))
    }
}

pool_and_spawner! {
    /// Returns whether the pool is healthy, and whether it is live. See the [example](Health).
    pub fn health(&self) -> Health {
        if self.core().id.is_inherited() {
            return Health::of_inherited(self.core());
        }
        Health::of(&Snapshot::of(self.core()), &Job::troubled(self.core()))
    }
}
