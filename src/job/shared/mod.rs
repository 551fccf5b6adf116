//! Jobs that several replicas share.
//!
//! The store holds all that the replicas must agree on, and the only clock that counts. A replica's
//! timer only says when to look. Each look is one *exchange*: perhaps a write, and then a read of
//! the job's record, from which the next step is decided. No write's own reply is relied on, so
//! one that is lost changes nothing.

mod courier;
mod due;
mod lease;
mod replica;
pub mod store;
mod turns;

pub(super) use courier::{Reply, Request};
pub use replica::{Replica, ReplicaBuilder};
pub(super) use turns::Sharing;

use super::Schedule;
use crate::util::error::Error;
use crate::util::text::acts_on_terminal;

/// In bytes. It keeps a name well within what any store can index.
const LONGEST_NAME: usize = 200;

impl Schedule {
    /// Shares the job with all replicas that schedule one of the same name on the same store. One
    /// of them runs each tick, runs do not overlap, and the schedule outlasts restarts.
    ///
    /// Times are then read from the store's clock, and [`every`](Self::every) counts its periods
    /// from 1970. [`Job::pause`](crate::Job::pause), `cancel` and the like act on this replica
    /// alone. See the example of [`Replica`].
    pub fn shared(self, replica: &Replica) -> Self {
        Self { replica: Some(replica.clone()), ..self }
    }

    /// Runs a shared job's tick again, up to `times` times, if its run was lost with its replica or
    /// was cancelled. Part or all of the work may have been done already. By default the schedule
    /// goes on to the next tick. See the example of [`Replica`].
    pub fn rerun_if_interrupted(self, times: u32) -> Self {
        Self { reruns: times, ..self }
    }
}

/// Names go to the store in batches, where one that it refused would fail the rest.
pub(super) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    if (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(acts_on_terminal) {
        return Ok(());
    }
    let rule = format!("have 1 to {LONGEST_NAME} bytes and no control characters");
    Err(Error::setting(what, name, rule))
}
