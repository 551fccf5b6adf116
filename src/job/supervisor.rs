//! A job's state machine. Each event is one [`Turn`], taken under the job's lock; whatever could
//! call user code is left in [`Effects`] for afterwards.
//!
//! The timer for the next slot stays set while a run is queued or under way. So missed ticks are
//! counted and reported by the timekeeper, even with every worker stuck.
//!
//! A shared job has no such ticks: its store says what is due, in `shared::turns`.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::handle::{JobCell, Launcher, Lingering};
use super::shared::{Request, Sharing};
use super::timetable::{End, Next, Rhythm};
use super::{JobState, JobStatus, MissedTicks, Replica, Schedule};
use crate::failure::{Cause, Failure, FailureKind};
use crate::task::{TaskRef, random_part_of};
use crate::time::Tick;
use crate::util::text::Count;

/// Falling behind is reported on this many occasions without recovering, and at each tenfold after.
const BEHIND_REPORTED_AT: u64 = 3;

pub(super) struct Progress {
    pub(super) status: JobStatus,
    /// Absent once the job has stopped.
    launcher: Option<Launcher>,
    pub(super) schedule: Schedule,
    pub(super) sharing: Option<Box<Sharing>>,
    /// The next slot that has not come due, and its jitter.
    pub(super) next: Option<(Tick, Duration)>,
    /// The first slot that is due and has no run yet, and how many there are.
    owed: Option<(Tick, u64)>,
    pub(super) run_asked_for: bool,
    /// No slot follows those that are owed.
    pub(super) end: Option<End>,
    last_due: Option<Tick>,
    /// When the initial delay or the back-off ends, in monotonic time.
    pub(super) quiet_until: Tick,
    launched: u64,
    pub(super) flight: Option<Flight>,
    /// Occasions of missing ticks, since two in a row were on time.
    pub(super) behind: u64,
    was_on_time: bool,
    /// When the latest success became known, and how old it was by then.
    last_success: (Tick, Duration),
    overdue_at: Tick,
}

/// A run that is queued or under way.
pub(super) struct Flight {
    pub(super) ticket: TaskRef,
    launched_at: Tick,
    /// How late it was by then. After a suspend, that can be more than the age of the pool's clock.
    launched_late: Duration,
    started: bool,
    pub(super) failure: Option<Failure>,
}

impl Flight {
    fn since_due(&self, now: Tick) -> Duration {
        self.launched_late + now.since(self.launched_at)
    }
}

impl Progress {
    pub(super) fn new(
        status: JobStatus,
        launcher: Launcher,
        schedule: Schedule,
        sharing: Option<Box<Sharing>>,
        now: Tick,
    ) -> Self {
        Self {
            status,
            launcher: Some(launcher),
            schedule,
            sharing,
            next: None,
            owed: None,
            run_asked_for: false,
            end: None,
            last_due: None,
            quiet_until: now,
            launched: 0,
            flight: None,
            behind: 0,
            was_on_time: true,
            last_success: (now, Duration::ZERO),
            overdue_at: Tick::NEVER,
        }
    }
}

#[derive(Default)]
pub(super) struct Effects {
    pub(super) reports: Vec<Failure>,
    pub(super) notices: Vec<String>,
    pub(super) launch: Option<TaskRef>,
    pub(super) cancel: Option<TaskRef>,
    pub(super) request: Option<Box<(Replica, Request)>>,
    pub(super) lingered: Option<Lingering>,
    /// Set if the job has stopped in this turn.
    pub(super) retired: Option<Launcher>,
    pub(super) landed: Option<TaskRef>,
    pub(super) superseded: (Option<Failure>, Option<Schedule>),
}

pub(super) struct Turn<'a> {
    pub(super) core: &'a Arc<JobCell>,
    pub(super) job: &'a mut Progress,
    pub(super) now: Tick,
    pub(super) wall: SystemTime,
    pub(super) effects: Effects,
}

/// The events.
impl Turn<'_> {
    /// Starts on `schedule` afresh, whose first slot is `first`.
    pub(super) fn adopt(&mut self, schedule: Schedule, first: Tick) {
        self.effects.superseded.1 = Some(std::mem::replace(&mut self.job.schedule, schedule));
        (self.job.owed, self.job.end, self.job.last_due, self.job.launched) = (None, None, None, 0);
        self.job.quiet_until = self.now.plus(self.job.schedule.initial_delay.unwrap_or_default());
        self.expect_success();
        self.set_overdue_timer();
        self.plan(Ok(first));
        if let Some(sharing) = &mut self.job.sharing {
            sharing.rejoin();
            if !self.job.schedule.has_grid() {
                // The delay is counted in the store, or each restart would begin it again.
                self.job.quiet_until = self.now;
            }
        }
    }

    pub(super) fn tick(&mut self) {
        let Some((slot, jitter)) = self.job.next.filter(|_| self.is(JobState::Active)) else {
            return;
        };
        if self.time() < slot.plus(jitter) {
            // The wall clock has lagged behind the timer.
            return self.set_tick_timer();
        }
        // Slots that pass during the jitter are not missed, and none comes after the end.
        let until = self.job.schedule.until.map_or(Tick::NEVER, |until| self.slot_at(until));
        let time = self.time().minus(jitter).min(until);
        let due = self.job.schedule.due(slot, time);

        let job = &mut *self.job;
        let (has_grid, owed) = (job.schedule.has_grid(), job.owed.map_or(0, |(_, count)| count));
        let is_behind = has_grid && (job.flight.is_some() || due.count > 1);
        let is_queued = job.flight.as_ref().is_some_and(|flight| !flight.started);
        match job.schedule.missed_ticks {
            MissedTicks::CatchUp => {
                job.owed = Some((job.owed.map_or(slot, |(first, _)| first), owed + due.count))
            }
            MissedTicks::Skip if is_behind => job.status.missed_ticks += due.count,
            // A run that has yet to start stands for these ticks too.
            _ if is_behind && is_queued => job.status.missed_ticks += due.count,
            _ => {
                job.status.missed_ticks += owed + due.count - 1;
                job.owed = Some((due.latest, 1));
            }
        }
        (job.last_due, job.next) = (Some(due.latest), None);
        due.next.into_iter().for_each(|next| self.plan(next));
        self.note_punctuality(is_behind);
    }

    pub(super) fn run_started(&mut self) {
        if let Some(flight) = self.job.flight.as_mut().filter(|flight| !flight.started) {
            flight.started = true;
            self.job.status.last_lateness = flight.since_due(self.now);
            self.job.status.last_start = Some(self.wall);
        }
    }

    pub(super) fn run_ended(&mut self) {
        let Some(Flight { ticket, started, failure, .. }) = self.job.flight.take() else { return };
        self.effects.landed = Some(ticket);
        let failure = match &mut self.job.sharing {
            Some(sharing) => sharing.run_ended(failure, started),
            None => failure,
        };
        if !started {
            // What kept this run from starting would only do the same to them.
            self.job.status.missed_ticks += self.job.owed.take().map_or(0, |(_, count)| count);
        }
        let job = &*self.job;
        if job.next.is_none()
            && job.end.is_none()
            && job.owed.is_none()
            && job.status.state.is_live()
        {
            self.plan(job.schedule.after(self.time()));
        }
        match failure {
            None => self.succeeded(),
            Some(failure) if failure.kind() == FailureKind::Cancelled => {
                self.job.status.runs += u64::from(started)
            }
            Some(failure) => self.failed(failure),
        }
    }

    pub(super) fn check_overdue(&mut self) {
        if self.job.status.state.is_live() && self.now >= self.job.overdue_at {
            let silence = self.now.since(self.job.last_success.0) + self.job.last_success.1;
            let why = format!("it has had no success for {silence:.1?}, and {}", self.doing());
            self.report(FailureKind::JobOverdue, why, "the job goes on");
            self.job.status.overdue = true;
            self.expect_success();
        }
        self.set_overdue_timer();
    }

    pub(super) fn wall_stepped(&mut self, back: bool) {
        if let Some(sharing) = &mut self.job.sharing {
            // Its slots have not moved, but the machine may have been asleep.
            return sharing.look_now();
        }
        let Some((slot, _)) = self.job.next.filter(|_| self.job.schedule.follows_wall_clock())
        else {
            return;
        };
        if let (Rhythm::Calendar(calendar), true) = (&self.job.schedule.rhythm, back) {
            let now = self.time();
            let remembered =
                self.job.last_due.filter(|&last| last > now && last.since(now) < calendar.memory);
            let quiet_until = now.plus(self.job.quiet_until.since(self.now));
            if let Ok(earlier) = self.job.schedule.after(remembered.unwrap_or(now).max(quiet_until))
                && earlier < slot
            {
                return self.plan(Ok(earlier));
            }
        }
        self.set_tick_timer();
    }

    pub(super) fn pause(&mut self) {
        if self.is(JobState::Active) {
            self.job.status.state = JobState::Paused;
            // Without a grid no other slot would come, so the one that is owed waits for `resume`.
            self.job.owed.take_if(|_| self.job.schedule.has_grid());
            self.set_tick_timer();
        }
    }

    pub(super) fn resume(&mut self) {
        if self.is(JobState::Paused) {
            self.job.status.state = JobState::Active;
            if let Some(sharing) = &mut self.job.sharing {
                sharing.look_now();
            } else if let Some((slot, _)) = self.job.next {
                self.plan(self.job.schedule.not_before(slot, self.time()));
            }
        }
    }

    pub(super) fn run_now(&mut self) -> bool {
        let would_skip =
            self.job.flight.is_some() && self.job.schedule.missed_ticks == MissedTicks::Skip;
        let will_run = self.job.status.state.is_live() && !would_skip;
        self.job.run_asked_for |= will_run;
        if let Some(sharing) = &mut self.job.sharing {
            sharing.look_now();
        }
        will_run
    }

    /// Returns whether the job was still live.
    pub(super) fn stop(&mut self, state: JobState, why: impl Into<String>) -> bool {
        let was_live = self.job.status.state.is_live();
        if was_live {
            (self.job.status.state, self.job.status.stop_reason) = (state, Some(why.into()));
            self.effects.retired = self.job.launcher.take();
            self.set_tick_timer();
            self.set_overdue_timer();
        }
        was_live
    }

    /// A stop that nobody asked for.
    pub(super) fn stop_and_report(&mut self, state: JobState, why: String) -> bool {
        let was_live = self.stop(state, why.clone());
        if was_live {
            self.report(FailureKind::JobStopped, why, "the job will not run again");
        }
        was_live
    }

    /// Ends every turn: launches a run if one is wanted, or stops a job that has none to come.
    pub(super) fn proceed(&mut self) {
        if self.job.sharing.is_some() {
            return self.proceed_shared();
        }
        if self.job.flight.is_some() || !self.job.status.state.is_live() {
            return;
        }
        let asked_for = std::mem::take(&mut self.job.run_asked_for);
        let is_active = self.is(JobState::Active);
        if let Some((slot, count)) = self.job.owed.take_if(|_| is_active) {
            self.job.launched += 1;
            if self.job.schedule.times == Some(self.job.launched) {
                self.plan(Err(End::Complete));
            } else if count > 1 {
                self.job.owed = self.job.schedule.after(slot).ok().map(|next| (next, count - 1));
            }
            self.launch(slot, None);
        } else if asked_for {
            self.launch(self.time(), None);
        } else if self.job.owed.is_none() {
            self.conclude();
        }
    }

    /// Stops the job if its schedule has ended.
    pub(super) fn conclude(&mut self) {
        match self.job.end {
            None => {}
            Some(End::Complete) => _ = self.stop(JobState::Finished, "its schedule is complete"),
            Some(End::OutOfTimes) => {
                _ = self
                    .stop_and_report(JobState::Finished, "its schedule has no further times".into())
            }
            Some(End::WentBackwards) => {
                self.stop_and_report(
                    JobState::Stopped,
                    "its schedule gave a time that is not after the one before".into(),
                );
            }
        }
    }

    pub(super) fn status(&self) -> JobStatus {
        let next = self.job.next.filter(|_| self.is(JobState::Active));
        let next_run = next.and_then(|(slot, _)| self.wall_time_of(slot));
        let shared = self.job.sharing.as_ref().map(|sharing| sharing.status());
        JobStatus {
            next_run,
            shared,
            in_flight: self.job.flight.is_some(),
            ..self.job.status.clone()
        }
    }
}

impl Turn<'_> {
    pub(super) fn launch(&mut self, slot: Tick, token: Option<u64>) {
        let Some(launcher) = &self.job.launcher else { return };
        let late = self.time().since(slot);
        // Replicas must agree on it, whatever their own clocks say.
        let scheduled_at = if token.is_some() { slot.to_wall() } else { self.wall_time_of(slot) };
        let ticket = self.core.make_run(
            launcher,
            scheduled_at.unwrap_or(self.wall),
            token,
            self.now,
            late.saturating_sub(self.job.schedule.jitter),
        );
        self.job.flight = Some(Flight {
            ticket: ticket.clone(),
            launched_at: self.now,
            launched_late: late,
            started: false,
            failure: None,
        });
        self.effects.launch = Some(ticket);
    }

    fn succeeded(&mut self) {
        self.job.status.runs += 1;
        self.note_success(Duration::ZERO);
    }

    /// The store shows a success, on whichever replica.
    pub(super) fn succeeded_somewhere(&mut self, ago: Duration) {
        self.note_success(ago);
        // A success from before this process began brings the deadline forward.
        self.set_overdue_timer();
    }

    /// The store shows that the job has been known for `age`, and has never succeeded.
    pub(super) fn count_silence(&mut self, age: Duration) {
        let (since, ago) = &mut self.job.last_success;
        *ago = age.saturating_sub(self.now.since(*since));
        if self.job.overdue_at != Tick::NEVER && !self.job.status.overdue {
            self.job.overdue_at = self.job.overdue_at.minus(*ago);
            self.set_overdue_timer();
        }
    }

    fn note_success(&mut self, ago: Duration) {
        let status = &mut self.job.status;
        status.last_success = self.wall.checked_sub(ago);
        match (std::mem::take(&mut status.failures_in_a_row), std::mem::take(&mut status.overdue)) {
            (0, false) => {}
            (0, true) => {
                self.effects.notices.push("has recovered, and is no longer overdue".to_owned())
            }
            (streak, _) => self
                .effects
                .notices
                .push(format!("has recovered after {}", Count(streak, "failure"))),
        }
        self.job.last_success = (self.now, ago);
        let within = self.job.schedule.success_within.unwrap_or(Duration::MAX);
        self.job.overdue_at = self.now.plus(within.saturating_sub(ago));
    }

    fn failed(&mut self, failure: Failure) {
        let status = &mut self.job.status;
        status.runs += 1;
        status.failures += 1;
        status.failures_in_a_row += 1;
        let streak = status.failures_in_a_row;
        self.effects.superseded.0 = status.last_failure.replace(failure.clone());

        let gives_up = self.job.schedule.stop_after_failures.is_some_and(|most| streak >= most);
        // Filed before the back-off, in which the user's next-time function may panic.
        let filed = (!was_reported_already(&failure)).then(|| {
            self.effects.reports.push(failure.clone());
            self.effects.reports.len() - 1
        });
        if let (Some(backoff), Some((slot, _))) = (self.job.schedule.backoff, self.job.next) {
            let delay = backoff.after(streak);
            (self.job.owed, self.job.quiet_until) = (None, self.now.plus(delay));
            self.plan(self.job.schedule.not_before(slot, self.time().plus(delay)));
        }
        if let Some(index) = filed {
            let next = match self.job.next {
                _ if gives_up || !self.job.status.state.is_live() => {
                    "the job is stopping".to_owned()
                }
                _ if self.is(JobState::Paused) => "the job stays paused".to_owned(),
                _ if self.job.owed.is_some() => {
                    "the job goes on; its next run is due now".to_owned()
                }
                None | Some((Tick::NEVER, _)) => "the job has no further run".to_owned(),
                Some((slot, _)) => {
                    format!("the job goes on; its next run is in {:.1?}", slot.since(self.time()))
                }
            };
            self.effects.reports[index] = failure.followed_by(next);
        }
        if gives_up {
            self.stop_and_report(
                JobState::Stopped,
                format!("it has had {} in a row", Count(streak, "failure")),
            );
        }
    }

    pub(super) fn note_punctuality(&mut self, is_behind: bool) {
        let was_on_time = std::mem::replace(&mut self.job.was_on_time, !is_behind);
        if is_behind {
            self.job.behind += 1;
            let (behind, missed) = (self.job.behind, Count(self.job.status.missed_ticks, "tick"));
            if behind == BEHIND_REPORTED_AT * 10_u64.pow(behind.ilog10()) {
                let why = format!(
                    "it was not ready on {behind} occasions, has missed {missed} in all, and {}",
                    self.doing()
                );
                self.report(FailureKind::JobBehind, why, "the job goes on; runs never overlap");
            }
        } else if was_on_time && std::mem::take(&mut self.job.behind) >= BEHIND_REPORTED_AT {
            self.effects.notices.push("has recovered, and is on time again".to_owned());
        }
    }

    /// What keeps the job from succeeding, for a report.
    fn doing(&self) -> String {
        match (&self.job.flight, &self.job.status.last_failure) {
            (Some(flight), _) => {
                let state = if flight.started {
                    "is still running"
                } else {
                    "is still waiting for a worker"
                };
                format!("the run that was due {:.1?} ago {state}", flight.since_due(self.now))
            }
            _ if self.is(JobState::Paused) => "it is paused".to_owned(),
            (_, Some(failure)) if self.job.status.failures_in_a_row > 0 => {
                format!("its last run {}", failure.gist())
            }
            _ => match &self.job.sharing {
                Some(sharing) => sharing.doing(),
                None => "no run is under way".to_owned(),
            },
        }
    }

    pub(super) fn plan(&mut self, next: Next) {
        let until = self.job.schedule.until.map_or(Tick::NEVER, |until| self.slot_at(until));
        let next = next.and_then(|slot| if slot <= until { Ok(slot) } else { Err(End::Complete) });
        self.job.next = next.ok().map(|slot| (slot, random_part_of(self.job.schedule.jitter)));
        self.job.end = next.err();
        self.set_tick_timer();
    }

    fn expect_success(&mut self) {
        self.job.overdue_at =
            self.now.plus(self.job.schedule.success_within.unwrap_or(Duration::MAX));
    }

    fn set_tick_timer(&mut self) {
        if self.job.sharing.is_some() {
            return;
        }
        let next = self.job.next.filter(|_| self.is(JobState::Active));
        let slot = next.map_or(Tick::NEVER, |(slot, jitter)| slot.plus(jitter));
        let due = if slot == Tick::NEVER { slot } else { self.now.plus(slot.since(self.time())) };
        if let Err(why) = self.core.set_tick_timer(due) {
            self.stop_and_report(JobState::Stopped, why);
        }
    }

    /// A success only moves `overdue_at`; the timer finds that out when it fires.
    fn set_overdue_timer(&mut self) {
        let due = if self.job.status.state.is_live() { self.job.overdue_at } else { Tick::NEVER };
        if let Err(why) = self.core.set_overdue_timer(due) {
            self.stop_and_report(JobState::Stopped, why);
        }
    }

    pub(super) fn report(&mut self, kind: FailureKind, why: String, next: &'static str) {
        self.effects.reports.push(self.core.failure(Cause::new(kind, why)).followed_by(next));
    }

    pub(super) fn is(&self, state: JobState) -> bool {
        self.job.status.state == state
    }

    /// The present, on the clock that the schedule follows.
    fn time(&self) -> Tick {
        match self.job.sharing.as_ref().and_then(|sharing| sharing.store_time(self.now)) {
            Some(time) => time,
            None if self.job.schedule.follows_wall_clock() => Tick::of_wall(self.wall),
            None => self.now,
        }
    }

    fn slot_at(&self, time: SystemTime) -> Tick {
        match time.duration_since(self.wall) {
            _ if self.job.sharing.is_some() => Tick::of_wall(time),
            Ok(ahead) => self.time().plus(ahead),
            Err(behind) => self.time().minus(behind.duration()),
        }
    }

    fn wall_time_of(&self, slot: Tick) -> Option<SystemTime> {
        let time = self.time();
        (slot != Tick::NEVER)
            .then(|| self.wall.checked_add(slot.since(time))?.checked_sub(time.since(slot)))?
    }
}

/// A run is reported as it passes its limit or loses its lease. Its outcome is news only if it adds
/// something.
fn was_reported_already(failure: &Failure) -> bool {
    let adds_nothing = failure.causes().next().is_none() && failure.earlier_attempts().is_empty();
    let overran = failure.kind() == FailureKind::TimedOut && failure.worker().is_some();
    (overran || failure.kind() == FailureKind::RunLost) && adds_nothing
}
