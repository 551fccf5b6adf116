//! Where the promise for a future differs from that for a closure.

use steadypool::FailureKind::*;

use super::{Model, Run, Runtime, Spell, Stop, Subject};
use crate::case::*;

impl Model<'_> {
    /// A future needs no worker, and begins as soon as its runtime gets to it.
    pub(super) fn move_future(&mut self) {
        if self.runtime == Runtime::Ended {
            return self.abandon_with_runtime();
        }
        let has_key = self.holder.is_none() || !self.case.has(Opt::KeyIsTaken);
        if self.subject == Subject::Queued && self.is_dropped {
            return self.settle(Err(Abandoned));
        }
        if self.subject == Subject::Queued && has_key {
            self.subject = Subject::Running(Run {
                stall: Spell::new(self.now, self.case.stall_after()),
                hold_up: None,
                limit_at: Ticks::MAX,
                on_submitter: false,
                seen: None,
                is_polled: false,
            });
        }
        let (Subject::Running(mut run), Runtime::Driven) = (self.subject, self.runtime) else {
            return;
        };
        if !run.is_polled {
            (run.is_polled, run.limit_at) = (true, self.limit_from_now());
            (self.seen.attempts, self.seen.is_woken) = (self.seen.attempts + 1, false);
        }
        let Some(stop) = self.stop_for(run) else { return self.subject = Subject::Running(run) };
        // One that awaits `cancelled` has a second to finish in, which is less than a tick.
        if self.case.looks == Looks::Asleep && run.seen.is_none() {
            (run.seen, self.seen.is_woken, self.heard_at) = (Some(stop), true, self.now);
            if self.now < run.limit_at {
                run.limit_at = Ticks::MAX;
            }
            self.subject = Subject::Running(run);
        } else if run.seen.is_none() || self.now > self.heard_at {
            self.drop_future(run);
            self.follow_up();
        }
    }

    fn drop_future(&mut self, run: Run) {
        match self.stop_for(run) {
            Some(Stop::Cancel | Stop::OwnLimit) => self.conclude(run, run.seen, Err(Cancelled)),
            _ => self.settle(Err(Abandoned)),
        }
    }

    fn abandon_with_runtime(&mut self) {
        if let Subject::Running(run) = self.subject {
            self.drop_future(run);
            self.watch_failures();
        }
        if self.is_waiting() {
            self.settle(Err(Abandoned));
        }
    }

    /// A pool that stops or goes settles its futures without the help of their runtime.
    pub(super) fn abandon_future(&mut self) {
        let (Subject::Running(run), true) = (self.subject, self.case.is_future()) else { return };
        if self.now >= run.limit_at {
            self.conclude(run, None, Err(Cancelled));
        } else {
            self.settle(Err(if self.is_cancelled { Cancelled } else { Abandoned }));
        }
    }

    pub(super) fn is_unpolled(&self) -> bool {
        matches!(self.subject, Subject::Running(run) if !run.is_polled)
    }

    pub(super) fn has_live_future(&self) -> bool {
        self.case.is_future() && matches!(self.subject, Subject::Running(run) if run.is_polled)
    }
}
