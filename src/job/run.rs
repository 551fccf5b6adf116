//! One run of a job: its task, and what its closure can ask about it.

use std::cell::RefCell;
use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::{ActiveRun, JobCell, JobState, Launcher, State};
use crate::failure::Span;
use crate::registry::TaskId;
use crate::task::{Attempts, Meta, Repeated, Retry, TaskOutput, TaskRef, running_task};
use crate::util::{Defer, Error, Lent, Mutex, borrow, lend, per_thread};

/// Makes each run a task that calls `body`, as often as `retry` allows.
pub(super) fn launcher<F, R, M>(retry: Retry, body: F) -> Launcher
where
    F: FnMut() -> R + Send + 'static,
    R: TaskOutput<M> + 'static,
{
    let body = Arc::new(Mutex::new(Some(body)));
    Box::new(move |run, meta| {
        let (body, pool, site) = (Arc::clone(&body), run.job.core.id, run.job.site);
        let attempt = move || {
            run.job.note_start();
            as_run(&(run.clone(), running_task()), || call_unlocked(&body))
        };
        let attempts = Repeated(attempt, Attempts::new(retry.clone()));
        let task = TaskRef::owning(pool, site, meta, attempts);
        task.state().hold_back();
        (task, None)
    })
}

/// Makes this the current run, of that task, while `code` runs.
pub(super) fn as_run<R>(run: &(JobRun, Option<TaskId>), code: impl FnOnce() -> R) -> R {
    lend(&CURRENT, Some(run), code)
}

/// Takes the closure out of `slot` for the call, and puts it back even after a panic.
pub(super) fn call_unlocked<F: FnMut() -> R, R>(slot: &Mutex<Option<F>>) -> R {
    let taken = RefCell::new(slot.lock().take());
    let _put_back = Defer(|| *slot.lock() = taken.take());
    taken.borrow_mut().as_mut().expect("runs never overlap")()
}

per_thread! {
    /// The innermost run on this thread, and its task.
    static CURRENT: Lent<(JobRun, Option<TaskId>)> = Lent::nothing();
}

/// Inside a job's closure, returns the run that is under way.
///
/// ```
/// use std::time::Duration;
/// use steadypool::{Pool, Schedule};
///
/// let pool = Pool::new(1);
/// pool.schedule("migrate", Schedule::every(Duration::from_secs(60)), || {
///     let run = steadypool::current_run().unwrap();
///     println!("migrating the rows up to {:?}", run.scheduled_at());
///     run.end_job();
/// })?;
/// # pool.shutdown();
/// # Ok::<(), steadypool::Error>(())
/// ```
pub fn current_run() -> Option<JobRun> {
    with_current(JobRun::clone)
}

/// Inside a job's closure, counts as a sign of success for
/// [`expect_success_within`](crate::Schedule::expect_success_within). Elsewhere, as in a task that
/// the run has submitted, it does nothing.
///
/// It mostly costs one reading of the clock, so it can be called for each message. It ends no
/// streak of failures. See the example of [`Schedule::always`](crate::Schedule::always).
pub fn heartbeat() {
    with_current(|run| run.job.heartbeat());
}

fn with_current<R>(code: impl FnOnce(&JobRun) -> R) -> Option<R> {
    // Another task may be running inside it.
    borrow(&CURRENT, |(run, task)| (*task == running_task()).then(|| code(run)))?
}

/// Whether this thread is somewhere inside a run of `job`.
pub(super) fn is_inside(job: &Arc<JobCell>) -> bool {
    borrow(&CURRENT, |(run, _)| Arc::ptr_eq(&run.job, job)) == Some(true)
}

/// One run of a job. See the example of [`current_run`].
#[derive(Clone)]
pub struct JobRun {
    pub(super) job: Arc<JobCell>,
    /// As it was at launch.
    active: ActiveRun,
}

impl JobRun {
    pub(super) fn new(job: &Arc<JobCell>, active: ActiveRun) -> Self {
        Self { job: Arc::clone(job), active }
    }

    /// What this run's task carries, however it is executed.
    pub(super) fn meta(&self, span: &Span) -> Meta {
        self.job.meta.clone().with(|details| {
            details.span = span.clone();
            details.observer = Some(Arc::<JobCell>::clone(&self.job));
            details.options.iter_mut().for_each(|options| options.late = self.active.late);
            if self.active.always_on {
                (details.always_on, details.stall_after) = (true, Some(Duration::MAX));
            }
        })
    }

    /// Returns the wall time at which this run was due, before any jitter or lateness. See the
    /// example of [`current_run`].
    pub fn scheduled_at(&self) -> SystemTime {
        self.active.scheduled_at
    }

    /// Returns, for a shared job, a number that is higher than that of any earlier run on any
    /// replica. A resource that refuses tokens below the highest it has seen is safe from a run
    /// that was paused past its lease. See the example of `Replica`, in the feature `shared`.
    pub fn fencing_token(&self) -> Option<u64> {
        self.active.fencing_token
    }

    /// Makes the job's next run due `delay` after this one ends, sooner or later than its schedule
    /// and its [`backoff`](crate::Schedule::backoff) would have it. The latest call counts.
    ///
    /// The ticks before then are passed over. Afterwards a period counts from that run, and a
    /// calendar goes on at its next time. An always-on job restarts after `delay`. Options such as
    /// `jitter`, `times`, `until` and `expect_success_within` hold as for any run. A delay of more
    /// than an hour is logged.
    ///
    /// # Errors
    ///
    /// If the job is shared, has stopped or has no further run, if this run has ended, or if
    /// `delay` is more than 366 days. Then nothing has changed.
    ///
    /// ```
    /// use std::time::Duration;
    /// use steadypool::{Pool, Schedule, TaskResult};
    /// # fn send_batch() -> std::io::Result<usize> { Ok(0) }
    ///
    /// let pool = Pool::new(1);
    /// pool.schedule("outbox", Schedule::fixed_delay(Duration::from_secs(60)), || -> TaskResult {
    ///     let rows_left = send_batch()?;
    ///     if rows_left > 0 {
    ///         steadypool::current_run().unwrap().run_again_in(Duration::ZERO)?;
    ///     }
    ///     Ok(())
    /// })?;
    /// # pool.shutdown();
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    pub fn run_again_in(&self, delay: Duration) -> Result<(), Error> {
        let choose = |state: &mut State| state.machine.choose_delay(self.active.number, delay);
        self.job.update(|state| choose(state).err()).map_or(Ok(()), Err)
    }

    /// Makes this run the job's last, on this replica if it is shared. An always-on run is also
    /// asked to stop. See the example of [`current_run`].
    pub fn end_job(&self) {
        self.job.update(|state| state.machine.stop(JobState::Finished, "a run ended it"));
    }
}

impl Debug for JobRun {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobRun")
            .field("scheduled_at", &self.active.scheduled_at)
            .field("fencing_token", &self.active.fencing_token)
            .finish_non_exhaustive()
    }
}
