//! The promise, as a plain program with no threads: what must be seen after each step of a case.
//!
//! It follows the manual and the rustdoc. Change it when they change, and never merely to
//! agree with the pool.

mod allowed;
mod futures;

use std::mem::take;

use steadypool::FailureKind::{self, *};
use steadypool::{JobState, Lifecycle};

use crate::case::*;
use crate::view::{Name, Undone, View, add, report_of, set_of};

/// What must be seen after each step. Returns `None` if one of them cannot be taken.
pub fn expect(case: &Case) -> Option<Vec<View>> {
    let mut model = Model::new(case);
    let after = |&step: &Step| {
        model.allows(step).then(|| model.take(step))?;
        Some(model.view())
    };
    case.steps.iter().map(after).collect()
}

/// Whether the case goes on until nothing is left of its pool.
pub fn is_complete(case: &Case) -> bool {
    let mut model = Model::new(case);
    case.steps.iter().for_each(|&step| model.take(step));
    model.is_over()
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Unsubmitted,
    /// A job's run is no task until its time comes.
    Planned {
        due: Ticks,
    },
    /// It waits for its delay, or for its next attempt.
    Scheduled {
        due: Ticks,
    },
    Queued,
    Running(Run),
    Done,
}

/// One attempt of the subject, or the holder's only one.
#[derive(Clone, Copy, PartialEq)]
struct Run {
    stall: Spell,
    /// How long it has kept a shutdown waiting.
    hold_up: Option<Spell>,
    limit_at: Ticks,
    on_submitter: bool,
    /// The first stop that it was told of.
    seen: Option<Stop>,
    /// A future counts as running from when it is handed to its runtime.
    is_polled: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Runtime {
    /// Nobody drives it yet.
    Late,
    Driven,
    Ended,
}

/// Trouble that is reported when it has lasted long enough, and whenever it has lasted twice as
/// long.
#[derive(Clone, Copy, PartialEq)]
struct Spell {
    since: Ticks,
    next_report: Ticks,
    is_reported: bool,
}

impl Spell {
    fn new(since: Ticks, threshold: Ticks) -> Self {
        Self { since, next_report: threshold, is_reported: false }
    }

    fn is_due(&mut self, now: Ticks) -> bool {
        let is_due = now - self.since >= self.next_report;
        if is_due {
            (self.next_report, self.is_reported) = (2 * (now - self.since), true);
        }
        is_due
    }
}

/// Why a task is asked to stop. Of several at once, the first here counts.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Cancel,
    OwnLimit,
    ParentsCancel,
    ParentsLimit,
    Shutdown,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    HasPool,
    Closing { until: Ticks },
    Dropping,
    Gone,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    None,
    Open,
    Waiting,
    /// It has returned `Failures`, which the test has.
    Failed,
}

pub struct Model<'a> {
    case: &'a Case,
    now: Ticks,
    lifecycle: Lifecycle,
    owner: Owner,
    /// During a graceful shutdown, running tasks may submit until then.
    open_until: Ticks,
    is_dropped: bool,
    runtime: Runtime,
    /// For the next shutdown report.
    undone: Undone,

    holder: Option<Run>,
    holder_is_cancelled: bool,
    holder_joins: bool,

    subject: Subject,
    is_cancelled: bool,
    /// Its wait for the present attempt, which for a future goes on until the first poll.
    wait: Spell,
    /// When its future heard that it must stop.
    heard_at: Ticks,
    /// From its first failed attempt on.
    failing: Option<Spell>,
    failed_attempts: u32,

    has_handle: bool,
    /// What the handle gives, and whether that is the failure that is `unseen`.
    result: Option<(Result<(), FailureKind>, bool)>,
    /// A failure that has been neither read nor reported.
    unseen: Option<FailureKind>,
    scope: Scope,
    /// What the scope has to return, and whether it does so even if a handle has given it.
    scope_failure: Option<(FailureKind, bool)>,

    /// The fields that add up over time. `view` fills in the rest.
    seen: View,
}

/// What each step does.
impl<'a> Model<'a> {
    pub fn new(case: &'a Case) -> Self {
        let limit_at = if case.has(Opt::HolderHasLimit) { HOLDERS_LIMIT } else { Ticks::MAX };
        let stall = Spell::new(0, Ticks::MAX);
        let mut model = Self {
            case,
            now: 0,
            lifecycle: Lifecycle::Running,
            owner: Owner::HasPool,
            open_until: Ticks::MAX,
            is_dropped: false,
            runtime: if case.has(Opt::RuntimeIsLate) { Runtime::Late } else { Runtime::Driven },
            undone: Undone::default(),
            holder: Some(Run {
                stall,
                hold_up: None,
                limit_at,
                on_submitter: false,
                seen: None,
                is_polled: true,
            }),
            holder_is_cancelled: false,
            holder_joins: false,
            subject: Subject::Unsubmitted,
            is_cancelled: false,
            wait: stall,
            heard_at: 0,
            failing: None,
            failed_attempts: 0,
            has_handle: false,
            result: None,
            unseen: None,
            scope: if case.has(Opt::InScope) { Scope::Open } else { Scope::None },
            scope_failure: None,
            seen: View::default(),
        };
        model.count("submitted");
        model
    }

    pub fn take(&mut self, step: Step) {
        match step {
            Step::Submit => self.submit(),
            Step::EndAttempt => self.end_attempt(),
            Step::EndHolder => match self.holder.take() {
                Some(holder) if self.now >= holder.limit_at => {
                    self.count("TimedOut");
                    self.report("holder", TimedOut);
                }
                _ => self.count("succeeded"),
            },
            Step::EndScope => self.scope = Scope::Waiting,
            Step::Tick => self.tick(),
            Step::Cancel => self.cancel(),
            Step::CancelHolder => self.holder_is_cancelled = true,
            Step::Join => self.join(),
            Step::JoinInHolder => self.holder_joins = true,
            Step::DropHandle => {
                self.has_handle = false;
                if self.case.has(Opt::CancelOnDrop) {
                    self.cancel();
                }
            }
            Step::ReadFailures => {
                self.seen.scope_failures.extend(self.scope_failure.take().map(|it| it.0));
                (self.scope, self.unseen) = (Scope::None, None);
            }
            Step::DropFailures => (self.scope, self.scope_failure) = (Scope::None, None),
            Step::ReuseKey => ["submitted", "succeeded"].into_iter().for_each(|it| self.count(it)),
            Step::WaitIdle => {}
            Step::Shutdown => self.shut_down(),
            Step::ShutdownNow => {
                self.stop();
                if !(self.has_live_future() && self.case.looks == Looks::Asleep) {
                    self.abandon_future();
                }
                self.hand_over_shutdown_report();
            }
            Step::Close => {
                self.shut_down();
                self.open_until = Ticks::MAX;
                self.owner = Owner::Closing { until: self.now + GRACE };
            }
            Step::EndGrace | Step::CloseAtOnce => {
                self.stop();
                self.follow_up();
                self.abandon_future();
                self.follow_up();
                self.running().into_iter().for_each(|name| self.report(name, Stalled));
                self.hand_over_shutdown_report();
                self.part_with_pool();
            }
            Step::DropPool => {
                if self.has_live_job() {
                    self.report(self.case.name(), JobStopped);
                }
                self.shut_down();
                self.abandon_future();
                (self.owner, self.is_dropped) = (Owner::Dropping, true);
            }
            Step::StartRuntime => self.runtime = Runtime::Driven,
            Step::EndRuntime => self.runtime = Runtime::Ended,
        }
        self.follow_up();
    }

    fn submit(&mut self) {
        let (verb, due) = (self.case.verb, self.now + DELAY);
        // A graceful shutdown finishes accepted work with its parts, delays and jobs aside.
        let (from_holder, in_scope) = (self.case.has(Opt::FromHolder), self.case.has(Opt::InScope));
        let is_part = self.lifecycle == Lifecycle::ShuttingDown
            && (in_scope || (from_holder && self.now < self.open_until))
            && !(verb == Verb::After || verb.is_job() || (verb == Verb::Spawn && self.is_dropped));
        let is_accepted = self.lifecycle == Lifecycle::Running || is_part;
        let is_full = self.case.has(Opt::CallerRuns);

        self.seen.is_taken = Some(true);
        self.has_handle = verb.gives_handle();
        if !verb.is_job() {
            self.count("submitted");
        }
        match verb {
            _ if verb.is_job() && is_accepted => {
                self.subject = Subject::Planned { due };
                self.seen.job = Some((JobState::Active, 0));
            }
            _ if verb.is_job() => (self.subject, self.seen.is_taken) = (Subject::Done, Some(false)),
            // Its submitter gets it back, so there is no one left to tell.
            Verb::TryExecute if is_full || !is_accepted => {
                self.count("Rejected");
                (self.subject, self.seen.is_taken) = (Subject::Done, Some(false));
            }
            _ if !is_accepted => {
                self.undone.rejected.extend((from_holder || in_scope).then_some(self.case.name()));
                self.settle(Err(Rejected));
            }
            Verb::After => self.subject = Subject::Scheduled { due },
            Verb::Spawn if is_full => self.settle(Err(Rejected)),
            _ if is_full => self.start(true),
            _ => self.enqueue(),
        }
    }

    fn enqueue(&mut self) {
        (self.subject, self.wait) = (Subject::Queued, Spell::new(self.now, POOLS_STALL_AFTER));
    }

    fn start(&mut self, on_submitter: bool) {
        if self.parents_stop().is_some() {
            return self.skip();
        }
        self.seen.attempts += 1;
        self.seen.is_woken = false;
        self.subject = Subject::Running(Run {
            stall: Spell::new(self.now, self.case.stall_after()),
            hold_up: None,
            limit_at: self.limit_from_now(),
            on_submitter,
            seen: None,
            is_polled: true,
        });
    }

    fn limit_from_now(&self) -> Ticks {
        if self.case.has(Opt::TimeLimit) { self.now + TIME_LIMIT } else { Ticks::MAX }
    }

    /// A cancel or a time limit reaches the tasks of that task's scopes, and no others.
    fn parents_stop(&self) -> Option<Stop> {
        let is_child = self.case.has(Opt::FromHolder) && self.case.has(Opt::InScope);
        let parent = self.holder.filter(|_| is_child)?;
        let limit = (self.now >= parent.limit_at).then_some(Stop::ParentsLimit);
        self.holder_is_cancelled.then_some(Stop::ParentsCancel).or(limit)
    }

    fn stop_for(&self, run: Run) -> Option<Stop> {
        (self.is_cancelled.then_some(Stop::Cancel))
            .or((self.now >= run.limit_at).then_some(Stop::OwnLimit))
            .or(self.parents_stop())
            .or((self.lifecycle == Lifecycle::Stopping).then_some(Stop::Shutdown))
    }

    fn end_attempt(&mut self) {
        let Subject::Running(run) = self.subject else { unreachable!() };
        let seen = run.seen.or(self.stop_for(run).filter(|_| self.case.looks != Looks::Never));
        let returned = match self.case.ends {
            Ends::Fails => Err(Errored),
            Ends::FailsOnce if self.seen.attempts == 1 => Err(Errored),
            Ends::Panics => Err(Panicked),
            Ends::PassesOnStop if seen.is_some() => Err(Cancelled),
            _ => Ok(()),
        };
        self.conclude(run, seen, returned);
    }

    fn conclude(&mut self, run: Run, seen: Option<Stop>, returned: Result<(), FailureKind>) {
        // Past its own limit it has timed out, whatever it returns. A panic is not a return.
        let has_overrun = self.now >= run.limit_at && returned != Err(Panicked);
        let result = if has_overrun { Err(TimedOut) } else { returned };

        // Errors and time-outs are tried again. A cancel or a shutdown ends the attempts.
        let is_wanted = !self.is_cancelled
            && self.parents_stop().is_none()
            && self.lifecycle == Lifecycle::Running;
        if let Some((attempts, backoff)) = self.case.retry()
            && matches!(result, Err(Errored | TimedOut))
            && self.seen.attempts < attempts
            && is_wanted
        {
            self.count("retries");
            self.failed_attempts += 1;
            let patience = self.case.stall_after().min(POOLS_STALL_AFTER);
            self.failing.get_or_insert(Spell::new(self.now, patience));
            self.subject = Subject::Scheduled { due: self.now + backoff };
            return;
        }

        // A value that it returns once it has been cut short goes to its handle.
        let given = if returned.is_ok() { returned } else { result };
        match seen.filter(|_| returned != Err(Panicked)) {
            Some(Stop::OwnLimit) if returned.is_ok() => self.cut_short(TimedOut, given),
            // A cancel is never reported, so it must not take the place of an error.
            Some(Stop::ParentsCancel) if matches!(result, Ok(()) | Err(Cancelled)) => {
                self.cut_short(Cancelled, result)
            }
            Some(Stop::ParentsLimit) => self.cut_short(TimedOut, given),
            Some(Stop::Shutdown) => self.cut_short(Abandoned, given),
            _ => self.settle(result),
        }
        // A job's run was reported as it passed its limit. Only its errors would be news.
        let has_errors = returned == Err(Errored) || self.failed_attempts > 0;
        if self.case.verb.is_job() && !has_errors {
            self.unseen.take_if(|it| has_overrun && *it == TimedOut);
        }
    }

    /// The subject's one outcome, which its handle gives.
    fn settle(&mut self, outcome: Result<(), FailureKind>) {
        (self.subject, self.result, self.failing) = (Subject::Done, Some((outcome, true)), None);
        let Err(kind) = outcome else { return self.count("succeeded") };
        self.count(&format!("{kind:?}"));
        // A cancel that the task's owner asked for is no failure.
        if kind != Cancelled {
            self.unseen = Some(kind);
            self.seen.job.iter_mut().for_each(|(_, failures)| *failures += 1);
        }
        // What a runtime abandons earlier is no shutdown's doing.
        if kind == Abandoned && self.lifecycle != Lifecycle::Running {
            self.undone.abandoned.push(self.case.name());
        }
        // A scope that was stopped from above must not seem to have done its work.
        if self.scope != Scope::None && !(kind == Cancelled && self.is_cancelled) {
            self.scope_failure = Some((kind, kind == Cancelled));
        }
    }

    /// It counts as `kind`. Its handle gives what it returned, and so tells no one of that.
    fn cut_short(&mut self, kind: FailureKind, returned: Result<(), FailureKind>) {
        self.settle(Err(kind));
        self.result = Some((returned, false));
        self.scope_failure = (self.scope != Scope::None).then_some((kind, true));
    }

    /// A scope returns every task that was skipped, as it does one that was cut short.
    fn skip(&mut self) {
        let kind =
            if self.parents_stop() == Some(Stop::ParentsCancel) { Cancelled } else { TimedOut };
        self.cut_short(kind, Err(kind));
    }

    fn cancel(&mut self) {
        self.is_cancelled = true;
        self.stop_job(JobState::Cancelled);
        if self.is_waiting() || self.is_unpolled() {
            self.settle(Err(Cancelled));
        }
    }

    fn stop_job(&mut self, state: JobState) {
        if self.has_live_job() {
            self.seen.job.iter_mut().for_each(|job| job.0 = state);
        }
        if let Subject::Planned { .. } = self.subject {
            self.subject = Subject::Done;
        }
    }

    fn join(&mut self) {
        let (result, is_outcome) = self.result.expect("it is finished");
        (self.seen.joined, self.has_handle, self.holder_joins) = (Some(result), false, false);
        if is_outcome {
            self.unseen = None;
        }
        if self.scope != Scope::Failed {
            self.scope_failure.take_if(|(_, is_kept)| !*is_kept);
        }
    }

    fn tick(&mut self) {
        self.watch_shutdown();
        self.report_unseen();
        self.now += 1;
        let (now, name) = (self.now, self.case.name());
        // One that is still there a second after its limit is reported. A job's run is at once.
        if self.holder.is_some_and(|run| run.limit_at == now - 1) {
            self.report("holder", Stalled);
        }
        let is_job = self.case.verb.is_job();
        match self.subject {
            Subject::Running(run) if is_job && run.limit_at == now => self.report(name, TimedOut),
            Subject::Running(run)
                if !is_job && !self.case.is_future() && run.limit_at == now - 1 =>
            {
                self.report(name, Stalled)
            }
            Subject::Queued | Subject::Running(_)
                if self.has_deadline() && now >= self.wait.since + START_WITHIN =>
            {
                self.settle(Err(TimedOut))
            }
            _ => {}
        }

        let (mut due, job_waits) = (Vec::new(), self.job_waits());
        let is_spoken_for = self.is_spoken_for();
        let mut watch = |spell: &mut Spell, name, kind| {
            let is_news = spell.is_due(now) && !(kind == QueueStuck && is_spoken_for);
            due.extend(is_news.then_some((name, kind)));
        };
        if let Some(Run { hold_up: Some(spell), .. }) = &mut self.holder {
            watch(spell, "holder", ShutdownHeldUp);
        }
        match &mut self.subject {
            Subject::Queued => {
                if job_waits {
                    watch(&mut self.wait.clone(), name, JobBehind);
                }
                watch(&mut self.wait, "", QueueStuck);
            }
            Subject::Running(run) => {
                if job_waits {
                    watch(&mut self.wait, name, JobBehind);
                }
                watch(&mut run.stall, name, Stalled);
                run.hold_up.iter_mut().for_each(|spell| watch(spell, name, ShutdownHeldUp));
            }
            _ => {}
        }
        due.into_iter().for_each(|(name, kind)| self.report(name, kind));
    }

    /// A shutdown waits for the outermost task of each thread.
    fn watch_shutdown(&mut self) {
        if self.lifecycle == Lifecycle::Running {
            return;
        }
        let (spell, is_inline) = (Spell::new(self.now, 1), self.holder.is_some());
        self.holder.iter_mut().for_each(|run| _ = run.hold_up.get_or_insert(spell));
        if let Subject::Running(run) = &mut self.subject
            && !(is_inline && self.case.has(Opt::FromHolder) && !self.case.is_future())
        {
            run.hold_up.get_or_insert(spell);
        }
    }

    fn shut_down(&mut self) {
        if self.lifecycle == Lifecycle::Running {
            self.lifecycle = Lifecycle::ShuttingDown;
            self.open_until = self.now + POOLS_STALL_AFTER;
        }
        self.undone.stopped_jobs.extend(self.has_live_job().then_some(self.case.name()));
        self.stop_job(JobState::ShutDown);
        if let Subject::Scheduled { .. } = self.subject {
            self.settle(Err(Abandoned));
        }
    }

    fn stop(&mut self) {
        self.shut_down();
        self.lifecycle = self.lifecycle.max(Lifecycle::Stopping);
        if self.is_waiting() {
            self.settle(Err(Abandoned));
        }
    }

    fn hand_over_shutdown_report(&mut self) {
        let (undone, still_running) = (take(&mut self.undone), self.running());
        let is_clean =
            undone.abandoned.is_empty() && undone.rejected.is_empty() && still_running.is_empty();
        self.seen.shutdown_report = Some(Undone { still_running, is_clean, ..undone });
    }

    fn part_with_pool(&mut self) {
        self.report_unseen();
        (self.owner, self.seen.is_pool_gone) = (Owner::Gone, true);
    }

    /// What then happens by itself.
    fn follow_up(&mut self) {
        match self.subject {
            Subject::Planned { due } if self.now >= due => {
                self.count("submitted");
                self.enqueue();
            }
            Subject::Scheduled { due } if self.now >= due => self.enqueue(),
            _ => {}
        }
        self.watch_failures();
        if self.is_waiting() && self.holder_waits() && self.parents_stop().is_some() {
            self.skip();
        }
        if self.case.is_future() {
            self.move_future();
        } else {
            self.move_closure();
        }

        if self.subject == Subject::Done && self.holder_joins {
            self.join();
        }
        if self.subject == Subject::Done && self.scope == Scope::Waiting {
            self.seen.scope_is_ok = Some(self.scope_failure.is_none());
            self.scope = if self.scope_failure.is_some() { Scope::Failed } else { Scope::None };
        }
        // A bad outcome is read or reported, never neither.
        let handle_can_tell = self.has_handle && self.result.is_some_and(|it| it.1);
        if !handle_can_tell && self.scope_failure.is_none() {
            self.report_unseen();
        }

        // A drop waits for a scope no longer than `stall_after`.
        let is_out_of_patience = self.owner == Owner::Dropping && self.now >= self.open_until;
        let awaits_scope = self.lifecycle == Lifecycle::ShuttingDown
            && !is_out_of_patience
            && matches!(self.scope, Scope::Open | Scope::Waiting);
        if self.is_ending() && self.running().is_empty() && !awaits_scope {
            self.lifecycle = Lifecycle::Terminated;
            self.report_unseen();
        }
        if self.lifecycle == Lifecycle::Terminated {
            if let Owner::Closing { .. } = self.owner {
                self.hand_over_shutdown_report();
            }
            if !matches!(self.owner, Owner::HasPool | Owner::Gone) {
                self.part_with_pool();
            }
        }
    }

    /// A task that has failed more than once, and for its `stall_after`, keeps failing.
    fn watch_failures(&mut self) {
        if self.failed_attempts > 1 && self.failing.as_mut().is_some_and(|it| it.is_due(self.now)) {
            self.report(self.case.name(), KeepsFailing);
        }
    }

    fn move_closure(&mut self) {
        // A worker that waits for a queued task runs it.
        if self.subject == Subject::Queued && (self.holder.is_none() || self.holder_waits()) {
            self.start(false);
        }
        if let Subject::Running(run) = self.subject
            && self.case.looks == Looks::Asleep
        {
            let seen = run.seen.or(self.stop_for(run));
            self.subject = Subject::Running(Run { seen, ..run });
            self.seen.is_woken = seen.is_some();
        }
    }

    fn report_unseen(&mut self) {
        if let Some(kind) = self.unseen.take() {
            self.report(self.case.name(), kind);
        }
    }

    /// The handler goes with the pool. Later reports are logged, and a dump still shows them.
    fn report(&mut self, name: Name, kind: FailureKind) {
        add(&mut self.seen.reports, report_of(name, kind), u64::from(self.owner != Owner::Gone));
        self.seen.dump.recent.push(report_of(name, kind));
    }

    fn count(&mut self, counter: &str) {
        add(&mut self.seen.counters, counter, 1);
    }
}

/// What can be seen.
impl Model<'_> {
    fn view(&self) -> View {
        let mut view = self.seen.clone();
        let is_scheduled = matches!(self.subject, Subject::Scheduled { .. });
        view.dump.has_queue = self.subject == Subject::Queued;
        let is_elsewhere = self.case.is_future() && self.subject != Subject::Done;
        view.dump.has_join = self.holder_waits() && (self.is_waiting() || is_elsewhere);
        view.has_future = self.has_live_future();
        view.is_woken &= view.has_future || !self.case.is_future();
        view.dump.running = self.running();
        view.dump.unread.extend(self.unseen);
        view.dump.recent = set_of(view.dump.recent);
        add(&mut view.counters, "scheduled", is_scheduled.into());
        add(&mut view.counters, "queued", view.dump.has_queue.into());
        add(&mut view.counters, "running", view.dump.running.len() as u64);
        view.is_taken = view.is_taken.filter(|_| !self.is_on_submitter());
        view.is_finished = self.holds_handle().then_some(self.subject == Subject::Done);
        view.lifecycle = Some(self.lifecycle);
        view.health = set_of(self.problems().into_iter().map(|kind| report_of("", kind)));
        view
    }

    /// Health agrees with the reports, for as long as their cause lasts.
    fn problems(&self) -> Vec<FailureKind> {
        let has_waited_long = self.wait.is_reported;
        let is_queued = self.subject == Subject::Queued;
        let mut problems = vec![
            (Rejected, self.lifecycle != Lifecycle::Running),
            (KeepsFailing, self.failing.is_some_and(|it| it.is_reported)),
            (QueueStuck, has_waited_long && is_queued && !self.is_spoken_for()),
            (JobBehind, has_waited_long && (is_queued || self.is_unpolled()) && self.job_waits()),
        ];
        let subject = if let Subject::Running(run) = self.subject { Some(run) } else { None };
        for run in self.holder.into_iter().chain(subject) {
            problems.push((Stalled, run.stall.is_reported || self.now > run.limit_at));
            problems.push((ShutdownHeldUp, run.hold_up.is_some_and(|it| it.is_reported)));
        }
        problems.into_iter().filter(|it| it.1).map(|it| it.0).collect()
    }

    fn running(&self) -> Vec<Name> {
        let subject = matches!(self.subject, Subject::Running(_)).then_some(self.case.name());
        set_of(self.holder.map(|_| "holder").into_iter().chain(subject))
    }

    fn is_ending(&self) -> bool {
        matches!(self.lifecycle, Lifecycle::ShuttingDown | Lifecycle::Stopping)
    }

    fn is_waiting(&self) -> bool {
        matches!(self.subject, Subject::Scheduled { .. } | Subject::Queued)
    }

    fn is_on_submitter(&self) -> bool {
        matches!(self.subject, Subject::Running(run) if run.on_submitter)
    }

    /// A holder that is reported itself speaks for the task behind its key.
    fn is_spoken_for(&self) -> bool {
        self.case.has(Opt::KeyIsTaken) && self.holder.is_some_and(|run| self.now > run.limit_at)
    }

    fn has_deadline(&self) -> bool {
        self.case.has(Opt::StartWithin) && self.seen.attempts == 0
    }

    fn has_live_job(&self) -> bool {
        self.seen.job.is_some_and(|job| job.0 == JobState::Active)
    }

    fn job_waits(&self) -> bool {
        self.has_live_job() && self.seen.attempts == 0
    }

    fn holds_handle(&self) -> bool {
        self.has_handle && !self.holder_joins && !self.is_on_submitter()
    }

    fn holder_waits(&self) -> bool {
        self.holder_joins || (self.case.has(Opt::FromHolder) && self.scope == Scope::Waiting)
    }
}
