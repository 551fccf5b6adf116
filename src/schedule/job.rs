//! A periodic job. At any moment it is in one place: the timers, the queue or a worker.

use std::borrow::Cow;
use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

use super::Schedule;
use crate::clock::Tick;
use crate::error::Error;
use crate::failure::{Cause, Failure, FailureKind, Patience, Site, TaskInfo};
use crate::pool::{Ending, Recurring, Shared};
use crate::sync::Mutex;
use crate::task::{
    Body, Discard, Finished, Label, Owner, Runner, State, TaskOutput, TimerSlot, Work, watching,
};
use crate::text::Line;

/// A periodic job. Dropping this does not stop it.
///
/// ```
/// use std::time::Duration;
/// use steadypool::{JobState, ManualClock, Pool, Schedule};
///
/// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
/// let pool = Pool::builder().clock(clock.clone()).build()?;
/// let job = pool.schedule("poll", Schedule::every(second), || Err::<(), _>("no answer"))?;
/// for _ in 0..3 {
///     clock.advance(second);
///     pool.wait_idle();
/// }
/// let status = job.status();
/// assert_eq!((status.state, status.runs, status.failures_in_a_row), (JobState::Active, 3, 3));
///
/// job.cancel();
/// assert_eq!(job.status().state, JobState::Cancelled);
/// # Ok::<(), steadypool::Error>(())
/// ```
#[derive(Clone)]
pub struct Job(Arc<Core>);

/// Whether a job will run again. See the example of [`Job`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JobState {
    /// It is on its schedule.
    #[default]
    Active,
    /// [`Job::cancel`] stopped it.
    Cancelled,
    /// It stopped with its pool.
    ShutDown,
}

/// How a job has fared. See the example of [`Job`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JobStatus {
    /// Whether it will run again.
    pub state: JobState,
    /// Runs that have ended, well or badly.
    pub runs: u64,
    /// Failures since the last success.
    pub failures_in_a_row: u64,
    /// Ticks that passed without a run of their own.
    pub missed_ticks: u64,
    /// The latest failure.
    pub last_failure: Option<Failure>,
}

/// One run of the user's closure, with the types of its result erased.
type RunOnce = Box<dyn FnMut(&Core, &mut Runner<'_>) -> Option<Failure> + Send>;

struct Core {
    shared: Arc<Shared>,
    site: Site,
    label: Label,
    schedule: Schedule,
    timer: TimerSlot,
    /// Tells a run that the job is cancelled.
    signal: State,
    progress: Mutex<Progress>,
}

struct Progress {
    /// Absent while it runs, and once the job has stopped.
    body: Option<RunOnce>,
    due: Tick,
    status: JobStatus,
}

impl Job {
    pub(super) fn start<F, R, M>(
        shared: &Arc<Shared>,
        site: Site,
        label: Label,
        schedule: Schedule,
        mut body: F,
    ) -> Result<Self, Error>
    where
        F: FnMut() -> R + Send + 'static,
        R: TaskOutput<M>,
    {
        let due = schedule.first(shared.clock().now())?;
        let body: RunOnce = Box::new(move |job, runner| {
            let run = || body().into_result().map(drop);
            let outcome =
                watching(&job.signal, || runner.attempt(job.site, &job.label, R::view, run));
            outcome.err().map(|error| error.into_failure(runner.ledger))
        });
        let core = Arc::new(Core {
            shared: Arc::clone(shared),
            site,
            label,
            schedule,
            timer: TimerSlot::new(),
            signal: State::new(),
            progress: Mutex::new(Progress { body: Some(body), due, status: JobStatus::default() }),
        });
        match shared.arm_job(due, Arc::<Core>::clone(&core)) {
            Ok(()) => Ok(Self(core)),
            Err(refusal) => {
                let (job, why) = (core.info(), Line(&refusal.why));
                Err(Error::new(format_args!("{} cannot be scheduled: {why}", job.subject())))
            }
        }
    }

    /// Stops the job, and drops its closure. A run under way is asked to stop, through
    /// [`is_cancelled`](crate::is_cancelled) and [`sleep`](crate::sleep), and is not waited for.
    /// See the [example](Self).
    pub fn cancel(&self) {
        let job = &self.0;
        job.stop(JobState::Cancelled);
        job.shared.disarm(&job.timer);
        job.signal.cancel();
        job.shared.rouse_sleepers();
    }

    /// Returns how the job has fared. See the [example](Self).
    pub fn status(&self) -> JobStatus {
        self.0.progress.lock().status.clone()
    }
}

impl Debug for Job {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("job", &self.0.info()).field("status", &self.status()).finish()
    }
}

impl Core {
    fn info(&self) -> TaskInfo {
        self.label.info(self.site)
    }

    /// Returns whether the job was still active.
    fn stop(&self, state: JobState) -> bool {
        let mut progress = self.progress.lock();
        let was_active = progress.status.state == JobState::Active;
        if was_active {
            progress.status.state = state;
        }
        let body = progress.body.take();
        drop(progress);
        self.shared.ledger.dispose(body, || self.label.origin(self.site));
        was_active
    }

    /// Records a run that began at `started`, reports its failure, and sets the timer for the next.
    fn conclude(
        self: &Arc<Self>,
        body: RunOnce,
        started: Tick,
        failure: Option<Failure>,
        patience: Patience,
    ) {
        let failure = failure.filter(|failure| failure.kind() != FailureKind::Cancelled);
        let now = self.shared.clock().now();
        let mut progress = self.progress.lock();
        let (due, missed) = self.schedule.next(progress.due, started, now);
        progress.due = due;
        progress.body = Some(body);
        let status = &mut progress.status;
        status.runs += 1;
        status.missed_ticks += missed;
        status.failures_in_a_row = if failure.is_some() { status.failures_in_a_row + 1 } else { 0 };
        let superseded = failure.clone().and_then(|failure| status.last_failure.replace(failure));
        let is_active = status.state == JobState::Active;
        drop(progress);
        drop(superseded);

        if let Some(failure) = failure {
            let next: Cow<'_, str> = match due {
                _ if !is_active || self.shared.ending().is_some() => {
                    "the job is stopping anyway".into()
                }
                Tick::NEVER => "the job has no further run".into(),
                _ => format!("the job goes on; its next run is in {:.1?}", due.since(now)).into(),
            };
            self.shared.ledger.report(failure.followed_by(next), patience);
        }
        self.rearm(due);
    }

    fn rearm(self: &Arc<Self>, due: Tick) {
        if let Err(refusal) = self.shared.arm_job(due, Arc::<Self>::clone(self)) {
            match self.shared.ending() {
                Some(ending) => self.end(ending),
                None if self.stop(JobState::ShutDown) => self.report_stop(refusal.why),
                None => {}
            }
        }
        // A cancel that came during the run found no timer to take out, and no closure to drop.
        if self.progress.lock().status.state != JobState::Active {
            self.shared.disarm(&self.timer);
            self.stop(JobState::Cancelled);
        }
    }

    fn report_stop(&self, why: Cow<'static, str>) {
        let reporter = &self.shared.ledger.reporter;
        let failure = reporter
            .failure(self.label.origin(self.site), Cause::new(FailureKind::JobStopped, why));
        reporter.report(failure.followed_by("the job will not run again"), Patience::NoWait);
    }

    fn take_body(&self) -> Option<RunOnce> {
        let mut progress = self.progress.lock();
        let is_active = progress.status.state == JobState::Active;
        progress.body.take_if(|_| is_active)
    }
}

impl Recurring for Core {
    fn timer_slot(&self) -> &TimerSlot {
        &self.timer
    }

    fn next_run(self: Arc<Self>) -> (Site, Body) {
        (self.site, Body::new(Run(self)))
    }

    fn end(&self, ending: Ending) {
        if self.stop(JobState::ShutDown) {
            self.shared.note_stopped(self.info());
            if ending == Ending::Dropped {
                self.report_stop(
                    format!("{ending}; keep it alive, or call `shutdown` to mean this").into(),
                );
            }
        }
    }
}

/// A job's turn in the queue.
struct Run(Arc<Core>);

impl Work for Run {
    fn run(self, _: Site, runner: &mut Runner<'_>) -> Option<Finished> {
        let job = &self.0;
        match job.take_body() {
            Some(mut body) => {
                let started = job.shared.clock().now();
                let failure = body(job, runner);
                job.conclude(body, started, failure, Patience::Wait);
            }
            None => runner.skip_cancelled(),
        }
        None
    }

    fn discard(self, site: Site, discard: &Discard<'_>) -> Option<TaskInfo> {
        let job = &self.0;
        match job.take_body() {
            Some(body) => {
                let failure = discard.settle(job.label.origin(site));
                job.conclude(body, job.shared.clock().now(), Some(failure), Patience::NoWait);
            }
            None => {
                discard.ledger.outcomes.count(FailureKind::Cancelled);
                job.shared.free_places(1);
                return None;
            }
        }
        Some(job.info())
    }
}
