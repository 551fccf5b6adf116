//! The handle through which users start, steer and inspect a job.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;
use std::time::Duration;

use super::cell::{JobCell, Launcher};

use super::list::Jobs;
use super::local::LocalTicks;
use super::machine::Machine;
use super::run::current_run;
use super::schedule::Schedule;
use super::source::Source;
use super::state::State;
use super::status::{JobState, JobStatus};
use crate::pool::Core;
use crate::task::Meta;
use crate::time::Tick;
use crate::util::{Deadline, Error, Site};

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
pub struct Job(Arc<JobCell>);

impl Job {
    pub(super) fn start(
        core: &Core,
        site: Site,
        meta: Meta,
        schedule: Schedule,
        launcher: Launcher,
    ) -> Result<Self, Error> {
        let meta = meta.with(|details| details.periodic = true);
        let (first, origin) = (schedule.first_slot(core.clock().both())?, meta.origin(site));
        let source = source_for(&schedule, origin.task.name().unwrap_or_default())?;
        let subject = (Arc::clone(core.reporter()), origin);
        let machine = Machine::new(subject, schedule.clone(), core.clock().both());
        let job = Self(JobCell::new(
            core,
            site,
            meta,
            State::new(machine, source),
            launcher,
            Jobs::remove,
        ));
        Jobs::add(&job.0)?;
        job.adopt(&schedule, first);
        Ok(job)
    }

    /// Returns whether the job was still live.
    fn adopt(&self, schedule: &Schedule, first: Tick) -> bool {
        if schedule.follows_wall_clock() {
            Jobs::follow_wall_clock(&self.0);
        }
        self.0.update(|state| state.adopt(schedule, first))
    }

    /// Holds back further runs until [`resume`](Self::resume). A run that is queued or under way
    /// goes on. See the [example](Self).
    pub fn pause(&self) {
        self.0.update(|state| state.machine.pause());
    }

    /// Returns to the schedule. Ticks that passed meanwhile are neither run nor counted, but a fixed
    /// delay or single run that is overdue runs now. See the [example](Self).
    pub fn resume(&self) {
        self.0.replan(State::resume);
    }

    /// Asks for one extra run, even while paused, and leaves the schedule as it is. If a run is
    /// under way, this one follows it.
    ///
    /// Returns `false` if the job has stopped, or is running and
    /// [skips](crate::MissedTicks::Skip) missed ticks. See the [example](Self).
    pub fn run_now(&self) -> bool {
        self.0.update(State::run_now)
    }

    /// Replaces the schedule, as if the job were scheduled now. A shared job stays shared. See the
    /// [example](Self).
    ///
    /// # Errors
    ///
    /// If the job has stopped, or the schedule is not valid or is shared through a replica that the
    /// job is not. Then nothing has changed.
    pub fn reschedule(&self, schedule: Schedule) -> Result<(), Error> {
        let refuse = |why: &str| {
            let job = self.0.info();
            Error::new(format_args!("{} cannot be rescheduled: {why}", job.subject()))
        };
        #[cfg(feature = "shared")]
        let schedule = schedule
            .shared_as_before(self.0.update(|state| state.machine.schedule.sharing.replica.clone()))
            .map_err(refuse)?;
        if self.adopt(&schedule, schedule.first_slot(self.0.core.clock().both())?) {
            return Ok(());
        }
        Err(refuse(&format!("it is {}", self.status().state)))
    }

    /// Stops the job, and drops its closure. A run under way is asked to stop, through
    /// [`is_cancelled`](crate::is_cancelled) and [`sleep`](crate::sleep), and is not waited for.
    /// See the [example](Self).
    pub fn cancel(&self) {
        self.0.update(|state| {
            state.machine.stop(JobState::Cancelled, "it was cancelled");
            state.machine.effects.cancel_run = true;
        });
    }

    /// Cancels the job, and waits up to `timeout` in real time for a run under way to end. Returns
    /// whether none is left; inside that run, `false` at once. See the [example](Self).
    pub fn cancel_and_wait(&self, timeout: Duration) -> bool {
        self.cancel();
        let is_own_run = current_run().is_some_and(|run| Arc::ptr_eq(&run.job, &self.0));
        self.0.await_run(Deadline::after(if is_own_run { Duration::ZERO } else { timeout }))
    }

    /// Returns how the job has fared. See the [example](Self).
    pub fn status(&self) -> JobStatus {
        self.0.status()
    }

    /// The status of each job that is live or has lately stopped by itself, by name.
    pub(crate) fn statuses(core: &Core) -> Vec<JobStatus> {
        let mut statuses: Vec<_> = Self::all_of(core).iter().map(Self::status).collect();
        statuses.sort_by(|one, other| one.job.name().cmp(&other.job.name()));
        statuses
    }

    pub(crate) fn all_of(core: &Core) -> Vec<Self> {
        Jobs::all(core).into_iter().map(Self).collect()
    }
}

impl Debug for Job {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.status()).finish()
    }
}

#[cfg_attr(not(feature = "shared"), expect(unused_variables))]
fn source_for(schedule: &Schedule, name: &str) -> Result<Box<dyn Source>, Error> {
    #[cfg(feature = "shared")]
    if let Some(replica) = &schedule.sharing.replica {
        return Ok(Box::new(super::shared::StoreTicks::new(replica, name)?));
    }
    Ok(Box::new(LocalTicks::default()))
}
