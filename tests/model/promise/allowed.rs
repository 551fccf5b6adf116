//! Which steps can be taken. This is about the test, and is no part of the promise.

use steadypool::Lifecycle;

use super::{Model, Owner, Runtime, Scope, Subject};
use crate::case::*;

impl Model<'_> {
    pub fn allows(&self, step: Step) -> bool {
        let (case, is_done) = (self.case, self.subject == Subject::Done);
        let (has_pool, from_holder) = (self.owner == Owner::HasPool, case.has(Opt::FromHolder));
        let is_running = matches!(self.subject, Subject::Running(run) if run.is_polled);
        let is_asleep = case.looks == Looks::Asleep && !is_done && !self.seen.is_woken;
        let submitter_is_free =
            self.subject != Subject::Unsubmitted && !self.is_on_submitter() && !self.holder_joins;
        let grace_is_up = self.owner == Owner::Closing { until: self.now };
        // `close` gives an idle worker only a moment of real time to end in.
        let worker_is_busy =
            self.holder.is_some() || (is_running && !self.is_on_submitter() && !case.is_future());
        match step {
            Step::Submit => self.subject == Subject::Unsubmitted,
            Step::EndAttempt => is_running && !is_asleep,
            Step::EndHolder if self.holder.is_none() => false,
            Step::EndHolder if from_holder => {
                submitter_is_free && !matches!(self.scope, Scope::Open | Scope::Waiting)
            }
            Step::EndHolder => submitter_is_free || (self.is_on_submitter() && !is_asleep),
            Step::EndScope => self.scope == Scope::Open && submitter_is_free,
            Step::Tick => {
                // A retry that a tick skips may end before or after it is found to keep failing.
                let limit_is_near = self.holder.is_some_and(|run| run.limit_at == self.now + 1);
                let is_race = self.failed_attempts > 1
                    && self.is_waiting()
                    && self.holder_waits()
                    && (self.parents_stop().is_some() || limit_is_near);
                let is_eventful = !is_done || self.unseen.is_some() || self.now < 3;
                self.owner != Owner::Gone && !grace_is_up && !is_race && is_eventful
            }
            Step::Cancel => {
                let has_token = case.verb.gives_handle();
                let can = self.seen.job.is_some() || (has_token && self.seen.is_taken.is_some());
                can && !self.is_cancelled && !self.is_on_submitter()
            }
            Step::CancelHolder => from_holder && self.holder.is_some() && !self.holder_is_cancelled,
            Step::Join => self.holds_handle() && is_done,
            Step::JoinInHolder => {
                let can_wait = from_holder && self.holder.is_some() && !case.has(Opt::KeyIsTaken);
                self.holds_handle() && !is_done && can_wait && !self.holder_waits()
            }
            Step::DropHandle => self.holds_handle(),
            Step::ReadFailures | Step::DropFailures => self.scope == Scope::Failed,
            Step::ReuseKey => {
                let is_first = self.seen.counters["submitted"] <= 2;
                let is_free = is_done && self.holder.is_none() && case.has(Opt::Key);
                is_first && is_free && self.lifecycle == Lifecycle::Running
            }
            Step::WaitIdle => has_pool && self.running().is_empty(),
            Step::Shutdown => has_pool && self.lifecycle == Lifecycle::Running,
            Step::ShutdownNow => has_pool && self.lifecycle < Lifecycle::Stopping,
            // Otherwise nothing would show that its grace has begun.
            Step::Close => has_pool && !self.is_ending(),
            Step::EndGrace => grace_is_up && worker_is_busy,
            Step::CloseAtOnce => has_pool && worker_is_busy,
            Step::DropPool => {
                has_pool && (case.looks != Looks::Asleep || is_done || case.is_future())
            }
            Step::StartRuntime => self.runtime == Runtime::Late,
            Step::EndRuntime => case.is_future() && self.runtime != Runtime::Ended,
        }
    }

    pub fn is_over(&self) -> bool {
        let is_settled = self.subject == Subject::Done && self.holder.is_none();
        is_settled && self.owner == Owner::Gone && !self.has_handle && self.scope == Scope::None
    }
}
