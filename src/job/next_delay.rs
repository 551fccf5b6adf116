//! A run's choice of when its job runs next, which takes the place of one slot of the schedule.

use std::time::Duration;

use super::{End, Machine};
use crate::util::{Error, ErrorKind};

/// A delay often comes from another service, which must not be able to end the job unseen.
const LONGEST_DELAY: Duration = Duration::from_secs(366 * 86_400);
const LONGEST_UNLOGGED: Duration = Duration::from_secs(3600);

impl Machine {
    /// Notes the choice of the run with that `number`, for when it ends.
    pub(super) fn choose_delay(&mut self, number: u64, delay: Duration) -> Result<(), Error> {
        let (kind, why) = if self.schedule.is_shared() {
            (ErrorKind::Invalid, "it is shared, and other replicas would not know".to_owned())
        } else if delay > LONGEST_DELAY {
            (ErrorKind::Invalid, "that is more than 366 days; pause or end the job".to_owned())
        } else if !self.is_live() {
            (ErrorKind::Stopped, format!("it is {}", self.status.state))
        } else if !self.has_further_run() {
            (ErrorKind::Stopped, "its schedule has no further run".to_owned())
        } else if let Some(run) = self.run.as_mut().filter(|run| run.number == number) {
            run.next_delay = Some(delay);
            return Ok(());
        } else {
            (ErrorKind::Stopped, "the run that asks has ended".to_owned())
        };
        let job = self.status.job.subject();
        Err(Error::new(kind, format_args!("{job} cannot run again in {delay:?}: {why}")))
    }

    pub(super) fn has_further_run(&self) -> bool {
        let has_slot = matches!(self.next, Ok(_) | Err(End::Undecided)) || self.backlog.is_some();
        self.is_live() && has_slot
    }

    /// The run that chose `delay` has just ended.
    pub(super) fn plan_chosen_delay(&mut self, delay: Duration) {
        let delay = delay.max(self.schedule.least_delay());
        self.status.missed_ticks += self.backlog.take().map_or(0, |(_, count)| count);
        (self.gap, self.quiet_until) = (None, self.now.plus(delay));
        self.plan(Ok(self.time().plus(delay)));
        if delay > LONGEST_UNLOGGED {
            self.effects.notices.push(format!("has chosen to wait {delay:.0?} for its next run"));
        }
    }
}
