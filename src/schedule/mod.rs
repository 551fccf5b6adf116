//! Periodic jobs.

mod job;
mod timetable;

use std::borrow::Cow;
use std::panic::Location;

pub use job::{Job, JobState, JobStatus};
pub use timetable::Schedule;

use crate::error::Error;
use crate::pool::{Pool, Spawner};
use crate::task::{Label, TaskOutput};

macro_rules! schedule {
    ($type:ty) => {
        impl $type {
            /// Runs `body` on `schedule` until the job is cancelled or the pool ends.
            ///
            /// A run that fails is reported, and the job goes on. Runs never overlap, a full queue
            /// does not stop them, and neither does dropping the [`Job`].
            ///
            /// # Errors
            ///
            /// If the period is zero, the pool is shut down, or no thread can be had to keep time.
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
            pub fn schedule<F, R, M: 'static>(
                &self,
                name: impl Into<Cow<'static, str>>,
                schedule: Schedule,
                body: F,
            ) -> Result<Job, Error>
            where
                F: FnMut() -> R + Send + 'static,
                R: TaskOutput<M>,
            {
                let label = Label::named(name.into()).for_job();
                Job::start(self.shared(), Location::caller(), label, schedule, body)
            }
        }
    };
}
schedule!(Pool);
schedule!(Spawner);
