//! Scheduled jobs.
//!
//! From the bottom up: a `schedule` says when runs are due. The `machine` holds a job's status and
//! its active run, and a `source` drives it with ticks, from the `local` clock or from a `shared`
//! store. `state` pairs the two, and `cell` puts them behind a lock and carries out what they
//! decide. `list`, `run` and `handle` hold cells.

mod cell;
#[cfg(feature = "cron")]
mod cron;
mod handle;

mod list;
mod local;
mod machine;
mod run;
mod schedule;
#[cfg(feature = "shared")]
pub(crate) mod shared;
mod source;
mod state;
mod status;

use std::borrow::Cow;
use std::panic::Location;

pub use handle::Job;
pub(crate) use list::Jobs;
pub use run::{JobRun, current_run};
pub use schedule::{MissedTicks, Schedule};
pub use status::{JobState, JobStatus};

use crate::api::{Pool, Retrying, Spawner, TaskBuilder};
use crate::task::{Retry, TaskOutput};
use crate::util::Error;

macro_rules! schedule {
    ($type:ty) => {
        impl $type {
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
            pub fn schedule<F, R, M>(
                &self,
                name: impl Into<Cow<'static, str>>,
                schedule: Schedule,
                body: F,
            ) -> Result<Job, Error>
            where
                F: FnMut() -> R + Send + 'static,
                R: TaskOutput<M> + 'static,
            {
                self.task(name).schedule(schedule, body)
            }
        }
    };
}
schedule!(Pool);
schedule!(Spawner);

impl TaskBuilder<'_, 'static> {
    /// As [`Pool::schedule`], with these options for each run. A deadline to start by counts from
    /// when the run was due, and a run that passes its time limit is reported at once.
    ///
    /// # Errors
    ///
    /// As [`Pool::schedule`].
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
    pub fn schedule<F, R, M>(self, schedule: Schedule, body: F) -> Result<Job, Error>
    where
        F: FnMut() -> R + Send + 'static,
        R: TaskOutput<M> + 'static,
    {
        self.retry(Retry::attempts(1)).schedule(schedule, body)
    }
}

impl Retrying<'_, 'static> {
    /// As [`TaskBuilder::schedule`]; see the example there. Each run has all its attempts afresh.
    ///
    /// # Errors
    ///
    /// As [`Pool::schedule`].
    #[track_caller]
    pub fn schedule<F, R, M>(self, schedule: Schedule, body: F) -> Result<Job, Error>
    where
        F: FnMut() -> R + Send + 'static,
        R: TaskOutput<M> + 'static,
    {
        let (core, meta) = self.task.into_parts();
        Job::start(core, Location::caller(), meta, schedule, run::launcher(self.retry, body))
    }
}
