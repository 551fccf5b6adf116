//! A job's state machine: its status, its active run, and how it copes with failure and lateness.
//!
//! It takes no lock, sets no timer and reads no clock. A transition is told the time, changes the
//! fields, and leaves in [`Effects`] whatever must happen outside them. What is due is decided
//! elsewhere, by the job's source of ticks. A *slot* is the time for which a run is scheduled.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, SystemTime};

use super::{End, JobState, JobStatus, NEXT_TIME, Next, Rhythm, Schedule, StopRequest};
use crate::failure::{Cause, Failure, FailureKind, Origin, Span};
use crate::report::Reporter;
use crate::task::random_part_of;
use crate::time::{Moment, Tick};
use crate::util::{Count, Panic};

/// Falling behind is reported on this many occasions without recovering, and at each tenfold after.
const BEHIND_REPORTED_AT: u64 = 3;
const LEAST_REPEAT: Duration = Duration::from_millis(100);

/// The age at which something that was reported at `age` is reported again.
pub(super) fn twice(age: Duration) -> Duration {
    age.saturating_mul(2).max(LEAST_REPEAT)
}

/// A copy for the job's status. It has the earlier attempts, but keeps no span open.
fn to_keep(failure: &Failure) -> Failure {
    match failure.earlier_attempts() {
        [] => failure.bare(),
        earlier => {
            let earlier = earlier.iter().map(Failure::bare).collect();
            failure.bare().noting(|notes| notes.earlier = earlier)
        }
    }
}

/// For making failures that name the job and its pool.
type Subject = (Arc<Reporter>, Origin);

#[derive(Clone)]
pub(super) struct Machine {
    pub(super) status: JobStatus,
    pub(super) schedule: Schedule,
    /// The monotonic time of the current transition.
    pub(super) now: Tick,
    /// The wall time of the current transition.
    pub(super) wall: SystemTime,
    /// If slots are on a clock other than the pool's: what it read, and at what monotonic time.
    pub(super) remote_clock: Option<(Tick, Tick)>,
    /// The next slot that has not come due and its jitter, or why none follows the backlog.
    pub(super) next: Result<(Tick, Duration), End>,
    /// The first slot that is due and has no run yet, and how many there are.
    pub(super) backlog: Option<(Tick, u64)>,
    /// Slots that a pause or a back-off passes over, until `next` is beyond them.
    pub(super) gap: Option<Range<Tick>>,
    /// When the latest pause began, on the clock of slots.
    pub(super) paused_at: Tick,
    /// When the schedule was first changed since the latest tick, in monotonic time.
    pub(super) changed_at: Option<Tick>,
    /// When the initial delay or the back-off ends, in monotonic time.
    pub(super) quiet_until: Tick,
    /// `run_now` has been called since the latest run was launched.
    pub(super) run_requested: bool,
    pub(super) run: Option<ActiveRun>,
    /// That of the active run. Its task has it too and outlasts this, so it never closes here.
    pub(super) run_span: Span,
    launches: u64,
    /// Occasions of missing ticks, since two in a row were on time.
    pub(super) times_behind: u64,
    was_on_time: bool,
    /// When the latest success became known, and how old it was by then.
    last_success: (Tick, Duration),
    /// Likewise, the start of the span within which a success is expected.
    expected_since: Option<(Tick, Duration)>,
    /// Set while another replica runs an always-on job, so that no success is expected here. It
    /// holds the streak of failures meanwhile.
    pub(super) standby: Option<u64>,
    subject: Subject,
    /// A copy draws the same jitter, so a poll asks what its rehearsal did.
    random: fastrand::Rng,
    pub(super) effects: Effects,
}

/// A run that is queued or under way.
#[derive(Clone, Copy)]
pub(super) struct ActiveRun {
    /// Tells it from the job's other runs.
    pub(super) number: u64,
    pub(super) scheduled_at: SystemTime,
    pub(super) fencing_token: Option<u64>,
    /// It is meant to last until it is stopped. The job may have another schedule by now.
    pub(super) always_on: bool,
    pub(super) started_at: Option<Tick>,
    pub(super) stop_request: Option<StopRequest>,
    /// How long after its end it wants the next run.
    pub(super) next_delay: Option<Duration>,
    #[cfg(feature = "shared")]
    was_requested: bool,
    launched_at: Tick,
    /// How long it had waited to start when that was last reported.
    reported_wait: Option<Duration>,
    /// How late it was by then. After a suspend, that can be more than the age of the pool's clock.
    launched_late: Duration,
    /// The same, not counting the schedule's jitter.
    pub(super) late: Duration,
}

impl ActiveRun {
    pub(super) fn has_started(&self) -> bool {
        self.started_at.is_some()
    }

    fn since_due(&self, now: Tick) -> Duration {
        self.launched_late + now.since(self.launched_at)
    }
}

/// What a transition leaves to be done once it has been committed.
#[derive(Clone, Default)]
pub(super) struct Effects {
    pub(super) reports: Vec<Failure>,
    pub(super) notices: Vec<String>,
    /// A run to submit to the pool.
    pub(super) launch: Option<ActiveRun>,
    pub(super) cancel_run: bool,
    /// Sends a request for the source of ticks, and wakes the job when the reply is in.
    pub(super) request: Option<Arc<dyn Fn(Waker) + Send + Sync>>,
    /// Values that were replaced, and whose destructors may be the user's.
    pub(super) old_rhythms: Vec<Rhythm>,
    pub(super) old_failure: Option<Failure>,
}

impl Machine {
    /// It has no slot until it [adopts](Self::adopt) a schedule.
    pub(super) fn new(subject: Subject, schedule: Schedule, (now, wall): Moment) -> Self {
        Self {
            status: JobStatus::new(subject.1.task.clone()),
            schedule,
            now,
            wall,
            remote_clock: None,
            next: Err(End::Undecided),
            backlog: None,
            gap: None,
            paused_at: Tick(0),
            changed_at: None,
            quiet_until: now,
            run_requested: false,
            run: None,
            run_span: Span::default(),
            launches: 0,
            times_behind: 0,
            was_on_time: true,
            last_success: (now, Duration::ZERO),
            expected_since: None,
            standby: None,
            subject,
            random: fastrand::Rng::new(),
            effects: Effects::default(),
        }
    }

    /// Starts afresh on `schedule`, whose first slot is `first`.
    pub(super) fn adopt(&mut self, schedule: Schedule, first: Tick) {
        self.replace_schedule(schedule);
        (self.backlog, self.gap, self.paused_at) = (None, None, Tick(0));
        self.run.iter_mut().for_each(|run| run.next_delay = None);
        // A wait that is under way is not made longer, or new schedules could keep the job quiet.
        let latest = if self.quiet_until > self.now { self.quiet_until } else { Tick::NEVER };
        self.quiet_until =
            self.now.plus(self.schedule.initial_delay.unwrap_or_default()).min(latest);
        self.plan(Ok(first));
    }

    /// Takes `schedule` and goes on from where the job is, if it has the same times. Returns
    /// whether it has.
    pub(super) fn carry_on_with(&mut self, schedule: &Schedule) -> bool {
        let has_more = match self.next {
            Ok(_) => true,
            Err(End::Undecided) => self.has_begun(),
            Err(_) => self.backlog.is_some() && schedule.until == self.schedule.until,
        };
        let stays_on = self.is_on() && schedule.is_always();
        let carries_on = stays_on || (has_more && schedule.continues(&self.schedule));
        if carries_on {
            self.replace_schedule(schedule.clone());
            self.next = match self.next {
                Ok((slot, _)) if slot > self.until() => Err(End::Complete),
                next => next.map(|(slot, jitter)| (slot, jitter.min(schedule.jitter))),
            };
        }
        carries_on
    }

    fn replace_schedule(&mut self, schedule: Schedule) {
        self.effects.old_rhythms.push(mem::replace(&mut self.schedule, schedule).rhythm);
        if self.schedule.is_always() {
            // It has no ticks by which to recover.
            (self.status.behind, self.times_behind) = (false, 0);
        } else {
            self.cancel_always_on_run();
            self.set_standby(false);
        }
        if self.expected_since.is_none() {
            self.expect_success(Duration::ZERO);
        }
    }

    /// Whether it has adopted a schedule.
    pub(super) fn has_begun(&self) -> bool {
        self.next != Err(End::Undecided) || self.run.is_some() || self.backlog.is_some()
    }

    /// Sets the next slot, or notes why there is none.
    pub(super) fn plan(&mut self, next: Next) {
        self.next = match next {
            Ok(slot) if slot > self.until() => Err(End::Complete),
            _ => next.map(|slot| (slot, random_part_of(self.schedule.jitter, &mut self.random))),
        };
    }

    /// Passes over the slots in `gap`. With a function of the user's, that waits for a poll.
    pub(super) fn pass_over(&mut self, gap: Range<Tick>) {
        // Two seldom meet. The slots of the shorter then run, or count as missed.
        self.gap = self.gap.take().into_iter().chain([gap]).max_by_key(|it| it.end.since(it.start));
        if !self.schedule.has_function() {
            self.cross_gap();
        }
    }

    /// Moves the next slot beyond the gap, if it has come to that. Consults the schedule.
    pub(super) fn cross_gap(&mut self) {
        if let Ok((slot, _)) = self.next
            && let Some(gap) = self.gap.take_if(|gap| slot >= gap.start)
            && slot < gap.end
        {
            self.plan(self.schedule.not_before(slot, gap.end));
        }
    }

    pub(super) fn is_in_gap(&self) -> bool {
        matches!((&self.gap, self.next), (Some(gap), Ok((slot, _))) if gap.contains(&slot))
    }

    pub(super) fn pause(&mut self) {
        self.cancel_always_on_run();
        if self.is(JobState::Active) {
            (self.status.state, self.paused_at) = (JobState::Paused, self.time());
        }
    }

    /// Returns whether the job was still live.
    pub(super) fn stop(&mut self, state: JobState, why: &str) -> bool {
        self.cancel_always_on_run();
        let was_live = self.is_live();
        if was_live {
            (self.status.state, self.status.stop_reason) = (state, Some(why.to_owned()));
            self.effects.old_rhythms.extend(self.schedule.take_function());
        }
        was_live
    }

    /// A stop that nobody asked for. Returns whether the job was still live.
    pub(super) fn stop_and_report(&mut self, state: JobState, why: &str) -> bool {
        let was_live = self.stop(state, why);
        if was_live {
            self.report(FailureKind::JobStopped, why.to_owned(), "the job will not run again");
        }
        was_live
    }

    /// Stops the job, unless it has had a new schedule since `culprit` was asked.
    pub(super) fn function_panicked(&mut self, culprit: &Rhythm, panic: &Panic) {
        let stops = self.schedule.rhythm == *culprit;
        let next = if stops { "the job will not run again" } else { "the call is void" };
        let failure = self.failure(Cause::of_panic(panic)).blaming(NEXT_TIME);
        self.effects.reports.push(failure.followed_by(next));
        if stops {
            self.stop(JobState::Stopped, "its next-time function panicked");
        }
    }

    pub(super) fn stop_if_schedule_has_ended(&mut self) {
        match self.next {
            Ok(_) | Err(End::Undecided) => false,
            Err(End::Complete) => self.stop(JobState::Finished, "its schedule is complete"),
            Err(End::OutOfTimes) => {
                self.stop_and_report(JobState::Finished, "its schedule has no further times")
            }
            Err(End::WentBackwards) => {
                let why = "its schedule gave a time that is not after the one before";
                self.stop_and_report(JobState::Stopped, why)
            }
        };
    }

    pub(super) fn failure(&self, cause: Cause) -> Failure {
        use FailureKind::{JobBehind, JobOverdue, RunEnded, RunLost, Stalled};
        let is_of_run = matches!(cause.kind, JobBehind | JobOverdue | RunEnded | RunLost | Stalled);
        let span = if is_of_run { self.run_span.clone() } else { Span::default() };
        self.subject.0.failure(Origin { span, ..self.subject.1.clone() }, cause)
    }

    pub(super) fn report(&mut self, kind: FailureKind, why: String, next: &'static str) {
        self.effects.reports.push(self.failure(Cause::new(kind, why)).followed_by(next));
    }

    pub(super) fn is(&self, state: JobState) -> bool {
        self.status.state == state
    }

    pub(super) fn is_live(&self) -> bool {
        matches!(self.status.state, JobState::Active | JobState::Paused)
    }
}

/// Runs.
impl Machine {
    /// Makes a run for `slot` the active one. The job must be live, and have none.
    pub(super) fn launch(&mut self, slot: Tick, fencing_token: Option<u64>) {
        // Whoever shares a remote clock must agree on this time, whatever their own clocks say.
        let is_remote = self.remote_clock.is_some();
        let scheduled_at = if is_remote { slot.to_wall() } else { self.wall_time_of(slot) };
        self.launches += 1;
        self.run_span = Span::for_run(&self.status.job);
        self.run = Some(ActiveRun {
            number: self.launches,
            scheduled_at: scheduled_at.unwrap_or(self.wall),
            fencing_token,
            always_on: self.schedule.is_always(),
            started_at: None,
            stop_request: None,
            next_delay: None,
            #[cfg(feature = "shared")]
            was_requested: self.run_requested,
            launched_at: self.now,
            reported_wait: None,
            launched_late: self.time().since(slot),
            late: self.time().since(slot).saturating_sub(self.schedule.jitter),
        });
        (self.effects.launch, self.run_requested) = (self.run, false);
        if self.schedule.is_always() {
            // It may have been started ahead of its slot, and stands for that too.
            (self.next, self.backlog, self.gap) = (Err(End::Undecided), None, None);
        }
    }

    /// Undoes a launch that has yet to be committed.
    #[cfg(feature = "shared")]
    pub(super) fn recall(&mut self) {
        (self.effects.launch, self.run_span) = (None, Span::default());
        self.run_requested |= self.run.take().is_some_and(|run| run.was_requested);
    }

    /// Called for each attempt, of which the first counts.
    pub(super) fn run_started(&mut self) {
        if let Some(run) = self.run.as_mut().filter(|run| !run.has_started()) {
            run.started_at = Some(self.now);
            self.status.last_lateness = run.since_due(self.now);
            self.status.last_start = Some(self.wall);
        }
    }

    pub(super) fn run_ended(&mut self, failure: Option<Failure>) {
        self.note_if_lasting();
        let Some(run) = self.run.take() else { return };
        self.run_span = Span::default();
        let has_started = run.has_started();
        self.status.run_time += self.now.since(run.started_at.unwrap_or(self.now));
        if !has_started {
            // What kept this run from starting would only do the same to the backlog.
            self.status.missed_ticks += self.backlog.take().map_or(0, |(_, count)| count);
        }
        if let Some(delay) = run.next_delay.filter(|_| self.has_further_run()) {
            self.plan_chosen_delay(delay);
        } else if self.is_live() && self.next == Err(End::Undecided) && self.backlog.is_none() {
            self.plan(self.schedule.after(self.time()));
        }
        let is_cancel = |failure: &Failure| failure.kind() == FailureKind::Cancelled;
        self.status.runs += u64::from(has_started || !failure.as_ref().is_some_and(is_cancel));
        match failure {
            None => self.succeeded(Duration::ZERO),
            Some(failure) if is_cancel(&failure) => {}
            Some(failure) => self.failed(failure, run.next_delay.is_none()),
        }
    }

    /// Notes a success that ended `ago`.
    pub(super) fn succeeded(&mut self, ago: Duration) {
        // One notice of the recovery is enough.
        self.status.overdue &= self.status.failures_in_a_row == 0;
        self.end_streak();
        self.note_sign_of_success(ago);
    }

    /// Notes a heartbeat, if there was one. It ends no streak, since the run may yet fail.
    pub(super) fn note_heartbeat(&mut self, at: Option<Tick>) {
        at.inspect(|&at| self.note_sign_of_success(self.now.since(at)));
    }

    fn note_sign_of_success(&mut self, ago: Duration) {
        self.status.last_success = self.wall.checked_sub(ago);
        self.end_silence(ago);
    }

    fn end_silence(&mut self, ago: Duration) {
        if mem::take(&mut self.status.overdue) {
            self.effects.notices.push("has recovered, and is no longer overdue".to_owned());
        }
        self.last_success = (self.now, ago);
        self.expect_success(ago);
    }

    pub(super) fn end_streak(&mut self) {
        if let streak @ 1.. = mem::take(&mut self.status.failures_in_a_row) {
            self.effects.notices.push(format!("has recovered after {}", Count(streak, "failure")));
        }
    }

    pub(super) fn set_standby(&mut self, is_standby: bool) {
        if self.standby.is_some() != is_standby {
            let streak = &mut self.status.failures_in_a_row;
            *streak += self.standby.unwrap_or(0);
            self.standby = is_standby.then(|| mem::take(streak));
            self.end_silence(Duration::ZERO);
        }
    }

    fn failed(&mut self, failure: Failure, backs_off: bool) {
        self.status.failures += 1;
        self.status.failures_in_a_row += 1;
        self.effects.old_failure = self.status.last_failure.replace(to_keep(&failure));
        let streak = self.status.failures_in_a_row;
        let gives_up = self.schedule.stop_after_failures.is_some_and(|most| streak >= most);

        // A run is reported as it passes its limit or loses its lease. Its outcome is then news
        // only if it adds something.
        let says_more = failure.causes().next().is_some() || !failure.earlier_attempts().is_empty();
        let is_news = !failure.notes().was_reported || says_more;
        let backoff = self.schedule.backoff_after(streak).filter(|_| backs_off);
        if let (Some(delay), Ok(_)) = (backoff, self.next) {
            (self.backlog, self.quiet_until) = (None, self.now.plus(delay));
            self.pass_over(Tick(0)..self.time().plus(delay));
        }
        if is_news {
            self.effects.reports.push(failure.followed_by(self.outlook(gives_up)));
        }
        if gives_up {
            let why = format!("it has had {} in a row", Count(streak, "failure"));
            self.stop_and_report(JobState::Stopped, &why);
        }
    }

    /// What follows a failed run, for its report.
    fn outlook(&self, gives_up: bool) -> String {
        match self.next {
            _ if gives_up || !self.is_live() => "the job is stopping".to_owned(),
            _ if self.is(JobState::Paused) => "the job stays paused".to_owned(),
            _ if self.backlog.is_some() => "the job goes on; its next run is due now".to_owned(),
            _ if self.is_in_gap() => {
                format!(
                    "the job goes on; it backs off for {:.1?}",
                    self.quiet_until.since(self.now)
                )
            }
            Err(_) | Ok((Tick::NEVER, _)) => "the job has no further run".to_owned(),
            Ok((slot, _)) => {
                format!("the job goes on; its next run is in {:.1?}", slot.since(self.time()))
            }
        }
    }
}

/// Being overdue or behind. Each `idle` says why no run is active, should a report need that.
impl Machine {
    /// When [`check_alarms`](Self::check_alarms) will next have something to report.
    pub(super) fn next_alarm(&self) -> Tick {
        self.overdue_at().min(self.held_up_at()).min(self.next_always_on_check())
    }

    pub(super) fn check_alarms(&mut self, idle: impl FnOnce() -> String) {
        self.check_always_on_run();
        if self.now >= self.held_up_at()
            && let Some(run) = &mut self.run
        {
            let waited = *run.reported_wait.insert(self.now.since(run.launched_at));
            // The ticks that it misses tell the same story.
            if !(self.status.behind && self.schedule.has_grid()) {
                let why =
                    format!("its run has waited {waited:.1?} for a worker, its runtime or its key");
                let next = "the run waits on, and is reported again at twice the age";
                self.report(FailureKind::JobBehind, why, next);
            }
        }
        if self.now >= self.overdue_at() {
            let silence = self.now.since(self.last_success.0) + self.last_success.1;
            let sign = if self.schedule.is_always() { "heartbeat" } else { "success" };
            let why = format!("it has had no {sign} for {silence:.1?}, and {}", self.doing(idle));
            self.report(FailureKind::JobOverdue, why, "the job goes on");
            self.status.overdue = true;
            self.expect_success(Duration::ZERO);
        }
    }

    /// Notes that the job has existed for `age`, perhaps longer than this process, with no success.
    #[cfg(feature = "shared")]
    pub(super) fn never_succeeded_in(&mut self, age: Duration) {
        let (since, ago) = &mut self.last_success;
        *ago = age.saturating_sub(self.now.since(*since));
        if self.expected_since.is_some() && !self.status.overdue {
            self.expected_since = Some(self.last_success);
        }
    }

    pub(super) fn is_behind(&self) -> bool {
        let is_held_up = |run: ActiveRun| !run.has_started() && run.reported_wait.is_some();
        self.status.behind || self.run.is_some_and(is_held_up)
    }

    /// How long a run may be kept from starting.
    pub(super) fn patience(&self) -> Duration {
        self.subject.0.registry.stall_after
    }

    fn held_up_at(&self) -> Tick {
        self.run.filter(|run| !run.has_started() && self.is_live()).map_or(Tick::NEVER, |run| {
            run.launched_at.plus(run.reported_wait.map_or(self.patience(), twice))
        })
    }

    fn overdue_at(&self) -> Tick {
        let since = self.expected_since.filter(|_| self.is_live() && self.standby.is_none());
        let span = since.zip(self.schedule.success_within);
        span.map_or(Tick::NEVER, |((since, ago), within)| since.plus(within.saturating_sub(ago)))
    }

    pub(super) fn note_punctuality(&mut self, is_behind: bool, idle: impl FnOnce() -> String) {
        let was_on_time = mem::replace(&mut self.was_on_time, !is_behind);
        if is_behind {
            self.times_behind += 1;
            self.status.behind = self.times_behind >= BEHIND_REPORTED_AT;
            let (behind, missed) = (self.times_behind, Count(self.status.missed_ticks, "tick"));
            if behind == BEHIND_REPORTED_AT * 10_u64.pow(behind.ilog10()) {
                let doing = self.doing(idle);
                let why = format!(
                    "it was not ready on {behind} occasions, has missed {missed} in all, and {doing}"
                );
                self.report(FailureKind::JobBehind, why, "the job goes on; runs never overlap");
            }
        } else if was_on_time && mem::take(&mut self.times_behind) >= BEHIND_REPORTED_AT {
            self.status.behind = false;
            self.effects.notices.push("has recovered, and is on time again".to_owned());
        }
    }

    /// Starts the span within which a success is expected, as of `ago`.
    fn expect_success(&mut self, ago: Duration) {
        self.expected_since = self.schedule.success_within.map(|_| (self.now, ago));
    }

    /// What keeps the job from succeeding, for a report.
    fn doing(&self, idle: impl FnOnce() -> String) -> String {
        match (&self.run, &self.status.last_failure) {
            (Some(run), _) => {
                let state = if run.has_started() { "running" } else { "waiting to start" };
                format!("the run that was due {:.1?} ago is still {state}", run.since_due(self.now))
            }
            _ if self.is(JobState::Paused) => "it is paused".to_owned(),
            (_, Some(failure)) if self.status.failures_in_a_row > 0 => {
                format!("its last run {}", failure.gist())
            }
            _ => idle(),
        }
    }
}

/// The clock that slots are counted on.
impl Machine {
    /// The present.
    pub(super) fn time(&self) -> Tick {
        match self.remote_clock {
            Some((reading, read_at)) => reading.plus(self.now.since(read_at)),
            None => self.schedule.time(self.now, self.wall),
        }
    }

    /// The time after which there is no slot.
    pub(super) fn until(&self) -> Tick {
        self.schedule.last_time(self.now, self.wall)
    }

    pub(super) fn wall_time_of(&self, slot: Tick) -> Option<SystemTime> {
        let time = self.time();
        (slot != Tick::NEVER)
            .then(|| self.wall.checked_add(slot.since(time))?.checked_sub(time.since(slot)))?
    }
}
