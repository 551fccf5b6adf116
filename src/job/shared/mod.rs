//! Jobs that several replicas share.
//!
//! The store holds all that the replicas must agree on, and the only clock that counts. A replica's
//! timer only says when to look at it.

mod due;
mod lease;
mod replica;
pub mod store;
mod ticks;

use std::sync::Arc;
use std::time::Duration;

pub use replica::{Replica, ReplicaBuilder, SharedStatus};
pub(super) use ticks::StoreTicks;

use super::Schedule;
use crate::util::Error;

/// The part of a schedule that says how its job is shared.
#[derive(Clone, Debug, Default)]
pub(super) struct Sharing {
    pub(super) replica: Option<Replica>,
    /// How often a tick is run again after its run was interrupted.
    pub(super) reruns: u32,
    pub(super) longest_lease: Option<Duration>,
}

impl Sharing {
    pub(super) fn validate(&self) -> Result<(), Error> {
        match self.longest_lease.filter(|&longest| longest < replica::SHORTEST_LEASE) {
            Some(longest) => Err(Error::setting("longest_lease", longest, "be at least 100ms")),
            None => Ok(()),
        }
    }
}

impl Schedule {
    /// Shares the job with all replicas that schedule one of the same name on the same store. One
    /// of them runs each tick, runs do not overlap, and the schedule outlasts restarts.
    ///
    /// Times are then read from the store's clock, and [`every`](Self::every) counts its periods
    /// from 1970. [`Job::pause`](crate::Job::pause), `cancel` and the like act on this replica
    /// alone. An [always-on](Self::always) job runs on one replica, while the others stand by.
    /// Needs the feature `shared`. See the example of [`Replica`].
    pub fn shared(self, replica: &Replica) -> Self {
        Self { sharing: Sharing { replica: Some(replica.clone()), ..self.sharing }, ..self }
    }

    /// Runs a shared job's tick again, up to `times` times, if its run was lost with its replica, or
    /// was cut short by a shutdown or a cancel. Part or all of the work may have been done already.
    /// By default the schedule goes on to the next tick. See the example of [`Replica`].
    pub fn rerun_if_interrupted(self, times: u32) -> Self {
        Self { sharing: Sharing { reruns: times, ..self.sharing }, ..self }
    }

    /// Lets a run of a shared job keep the other replicas out for this long at most, as ShedLock's
    /// `lockAtMostFor` does. Shortly before, it is asked to stop and reported as lost. If it hangs
    /// on, the next run overlaps it. By default a lease is renewed for as long as its run lasts.
    ///
    /// ```
    /// use std::time::Duration;
    /// use steadypool::{Replica, Schedule};
    ///
    /// fn hourly(replica: &Replica) -> Schedule {
    ///     let hour = Duration::from_secs(3600);
    ///     Schedule::every(hour).shared(replica).longest_lease(hour / 2)
    /// }
    /// ```
    pub fn longest_lease(self, longest: Duration) -> Self {
        Self { sharing: Sharing { longest_lease: Some(longest), ..self.sharing }, ..self }
    }

    /// Makes this the new schedule of a job that is shared through `replica`, or is not shared.
    pub(super) fn shared_as_before(self, replica: Option<Replica>) -> Result<Self, &'static str> {
        match &self.sharing.replica {
            Some(new)
                if replica.as_ref().is_none_or(|old| !Arc::ptr_eq(&old.client, &new.client)) =>
            {
                Err("it was not scheduled as shared through that replica")
            }
            _ => Ok(Self { sharing: Sharing { replica, ..self.sharing }, ..self }),
        }
    }
}
