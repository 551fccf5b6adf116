//! How users start a job, and the handle through which they steer and inspect it.

use std::borrow::Cow;
use std::fmt::{self, Debug, Formatter};
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::{First, JobCell, JobState, JobStatus, Jobs, Launcher, Machine, Schedule, State, run};
use crate::api::{Retrying, TaskBuilder, pool_and_spawner};
use crate::registry::BlockingCall;
use crate::task::{PlainValueUseSubmitForResult, Retry, TaskOutput};
use crate::util::{Deadline, Error, ErrorKind, Lent, borrow, lend, per_thread};

per_thread! {
    /// The jobs whose new schedules this thread is asking for their first times, by address.
    static RESCHEDULING: Lent<Vec<usize>> = Lent::nothing();
}

/// A scheduled job. Clones refer to the same job, and dropping them does not stop it.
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
/// job.pause();
/// assert!(job.run_now());
/// job.reschedule(Schedule::every(60 * second))?;
/// job.resume();
/// assert_eq!(job.status().next_run, Some(clock.wall() + 60 * second));
///
/// job.cancel();
/// assert!(job.cancel_and_wait(Duration::MAX));
/// assert_eq!(job.status().state, JobState::Cancelled);
/// # Ok::<(), steadypool::Error>(())
/// ```
#[derive(Clone)]
pub struct Job(pub(super) Arc<JobCell>);

impl Job {
    #[track_caller]
    pub(super) fn start(
        task: TaskBuilder<'_, 'static>,
        schedule: Schedule,
        has_retries: bool,
        launcher: Launcher,
    ) -> Result<Self, Error> {
        let site = Location::caller();
        schedule.validate_retries(has_retries)?;
        let TaskBuilder { core, meta, .. } = task;
        let meta = meta.with(|details| details.periodic = true);
        let first = schedule.first_slot(core.clock().both(), Duration::ZERO)?;
        let subject = (Arc::clone(core.reporter()), meta.origin(site));
        let state = State::new(Machine::new(subject, schedule.clone(), core.clock().both()))?;
        let job = Job(Arc::new(JobCell::new(core, site, meta, has_retries, state, launcher)));
        Jobs::add(&job.0)?;
        job.adopt(&schedule, first);
        Ok(job)
    }

    /// Returns whether the job was still live.
    fn adopt(&self, schedule: &Schedule, first: First) -> bool {
        if schedule.follows_wall_clock() {
            Jobs::follow_wall_clock(&self.0);
        }
        self.0.update(|state| state.adopt(schedule, first))
    }

    /// Holds back further runs until [`resume`](Self::resume). A run that is queued or under way
    /// goes on, unless it is always on: that is asked to stop. See the [example](Self).
    pub fn pause(&self) {
        self.0.update(|state| state.machine.pause());
    }

    /// Returns to the schedule. Ticks that passed meanwhile are neither run nor counted, but one
    /// that was owed before the pause runs now, as does an overdue fixed delay or single run. See
    /// the [example](Self).
    pub fn resume(&self) {
        self.0.update(State::resume);
    }

    /// Asks for one extra run, even while paused, and leaves the schedule as it is. If a run is
    /// under way, this one follows it.
    ///
    /// Returns `false` if the job has stopped, or is running and
    /// [skips](crate::MissedTicks::Skip) missed ticks or is always on. See the [example](Self).
    pub fn run_now(&self) -> bool {
        self.0.update(State::run_now)
    }

    /// Replaces the schedule. One with the same times goes on from where the job is; any other
    /// counts from now. Further calls before the next tick do not put off a recurring job again, a
    /// tick that is owed still runs, and an overdue alarm stays set. A shared job stays shared. An
    /// always-on run is asked to stop, unless the new schedule is always on too. See the
    /// [example](Self).
    ///
    /// # Errors
    ///
    /// If the job has stopped, or the schedule is not valid or is shared through a replica that the
    /// job is not. Then nothing has changed.
    pub fn reschedule(&self, schedule: Schedule) -> Result<(), Error> {
        let job = self.0.info().subject().to_string();
        let refuse =
            |kind, why: &str| Error::new(kind, format!("{job} cannot be rescheduled: {why}"));
        #[cfg(feature = "shared")]
        let schedule = schedule
            .shared_as_before(self.0.read(|state| state.machine.schedule.sharing.replica.clone()))
            .map_err(|why| refuse(ErrorKind::Invalid, why))?;
        schedule.validate_retries(self.0.has_retries)?;
        let mut outer = borrow(&RESCHEDULING, Vec::clone).unwrap_or_default();
        // The call further up would replace this schedule, and asking it could recurse without end.
        if schedule.has_function() && outer.contains(&self.0.id()) {
            return Ok(());
        }
        outer.push(self.0.id());
        let changed_at = self.0.read(|state| state.machine.changed_at);
        let time = self.0.core.clock().both();
        let waited = changed_at.map_or(Duration::ZERO, |then| time.0.since(then));
        let first = lend(&RESCHEDULING, Some(&outer), || schedule.first_slot(time, waited))?;
        if self.adopt(&schedule, first) {
            return Ok(());
        }
        Err(refuse(ErrorKind::Stopped, &format!("it is {}", self.status().state)))
    }

    /// Stops the job, and drops its closure. A run under way is asked to stop, through
    /// [`is_cancelled`](crate::is_cancelled) and [`sleep`](crate::sleep), and is not waited for.
    /// See the [example](Self).
    pub fn cancel(&self) {
        self.0.update(|state| {
            state.machine.stop(JobState::Cancelled, "it was cancelled");
            state.machine.cancel_run();
        });
    }

    /// Cancels the job, and waits up to `timeout` in real time for a run under way to end. Returns
    /// whether none is left; inside that run, `false` at once. See the [example](Self).
    pub fn cancel_and_wait(&self, timeout: Duration) -> bool {
        self.cancel();
        let is_own_run = run::is_inside(&self.0);
        let by = Deadline::after(if is_own_run { Duration::ZERO } else { timeout });
        self.0.core.registry().block(BlockingCall::CancelAndWait, || self.0.await_run(by))
    }

    /// Returns how the job has fared. See the [example](Self).
    pub fn status(&self) -> JobStatus {
        self.0.status()
    }
}

impl Debug for Job {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.status()).finish()
    }
}

pool_and_spawner! {
    /// Runs `body` on `schedule` until the job is cancelled or the pool ends.
    ///
    /// A run that fails is reported, and the job goes on. Runs never overlap, a full queue
    /// does not stop them, and neither does dropping the [`Job`]. For retries, a time limit
    /// or other options on each run, see [`TaskBuilder::schedule`].
    ///
    /// # Errors
    ///
    /// If the schedule is not valid or has no time in the future, a live job has the same
    /// name, the pool is shut down, or no thread can be had to keep time.
    ///
    /// ```
    /// use std::time::Duration;
    /// use steadypool::{Pool, Schedule};
    ///
    /// let pool = Pool::new(2);
    /// let every_minute = Schedule::every(Duration::from_secs(60));
    /// let job = pool.schedule("refresh", every_minute, || println!("refreshing"))?;
    /// job.cancel();
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    #[track_caller]
    pub fn schedule<F, R, UseSpawnForFuture, UseSubmitOrSpawn>(
        &self,
        name: impl Into<Cow<'static, str>>,
        schedule: Schedule,
        body: F,
    ) -> Result<Job, Error>
    where
        F: FnMut() -> R + Send + 'static,
        R: TaskOutput<UseSpawnForFuture> + 'static,
        R::Value: PlainValueUseSubmitForResult<UseSubmitOrSpawn>,
    {
        self.task(name).schedule(schedule, body)
    }

    /// Returns the job of that name, if it is active or paused.
    ///
    /// ```
    /// use std::time::Duration;
    /// use steadypool::{Pool, Schedule};
    ///
    /// let (pool, minute) = (Pool::new(2), Duration::from_secs(60));
    /// pool.schedule("refresh", Schedule::every(minute), || ())?;
    /// pool.job("refresh").unwrap().reschedule(Schedule::every(5 * minute))?;
    /// assert!(pool.job("backup").is_none());
    /// # pool.shutdown();
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    #[must_use]
    pub fn job(&self, name: &str) -> Option<Job> {
        Job::named(self.core(), name)
    }
}

impl TaskBuilder<'_, 'static> {
    /// As [`Pool::schedule`](crate::Pool::schedule), with these options for each run. A deadline to
    /// start by counts from when the run was due, and a run that passes its time limit is reported
    /// at once.
    ///
    /// # Errors
    ///
    /// As [`Pool::schedule`](crate::Pool::schedule).
    ///
    /// ```
    /// # use {std::time::Duration, steadypool::{Pool, Retry, Schedule}};
    /// let (pool, minute) = (Pool::new(2), Duration::from_secs(60));
    /// pool.task("ping").time_limit(minute).schedule(Schedule::every(minute), || ())?;
    /// pool.task("sync").retry(Retry::attempts(3)).schedule(Schedule::every(minute), || ())?;
    /// # pool.shutdown();
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    #[track_caller]
    pub fn schedule<F, R, UseSpawnForFuture, UseSubmitOrSpawn>(
        self,
        schedule: Schedule,
        body: F,
    ) -> Result<Job, Error>
    where
        F: FnMut() -> R + Send + 'static,
        R: TaskOutput<UseSpawnForFuture> + 'static,
        R::Value: PlainValueUseSubmitForResult<UseSubmitOrSpawn>,
    {
        self.retry(Retry::attempts(1)).schedule(schedule, body)
    }
}

impl Retrying<'_, 'static> {
    /// As [`TaskBuilder::schedule`]; see the example there. Each run has all its attempts afresh.
    ///
    /// # Errors
    ///
    /// As [`Pool::schedule`](crate::Pool::schedule).
    #[track_caller]
    pub fn schedule<F, R, UseSpawnForFuture, UseSubmitOrSpawn>(
        self,
        schedule: Schedule,
        body: F,
    ) -> Result<Job, Error>
    where
        F: FnMut() -> R + Send + 'static,
        R: TaskOutput<UseSpawnForFuture> + 'static,
        R::Value: PlainValueUseSubmitForResult<UseSubmitOrSpawn>,
    {
        let has_retries = self.retry.allows_retries();
        Job::start(self.task, schedule, has_retries, run::launcher(self.retry, body))
    }
}
