//! A job's handle, and its ties to the pool: its timers, its runs and their outcomes.

use std::any::Any;
use std::cell::RefCell;
use std::fmt::{self, Debug, Formatter};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use super::shared::{Reply, Request, Sharing};
use super::supervisor::{Effects, Progress, Turn};
use super::timetable::End;
use super::{JobState, JobStatus, Replica, Schedule};
use crate::failure::{Cause, Failure, MayBlock, Origin, Site, Unread};
use crate::pool::{Core, Ending, Event, Hold, JobId, Recurring};
use crate::task::{Attempts, Meta, Observer, Outcomes, Repeated, Retry, TaskOutput, TaskRef};
use crate::time::TimerSlot;
use crate::time::{Clock, Tick};
use crate::util::error::Error;
use crate::util::sync::{Condvar, Deadline, Mutex, per_thread, unpoisoned};
use crate::util::unwind;

/// A scheduled job. Clones refer to the same job, and dropping them does not stop it.
///
/// ```
/// use std::time::Duration;
/// use steadypool::{JobState, ManualClock, Pool, Schedule};
///
/// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
/// let pool = Pool::builder().clock(clock.clone()).build()?;
/// let job = pool.schedule("poll", Schedule::every(second), || Err::<(), _>("no answer"))?;
/// for _ in 0..3 {
///     clock.advance(second);
///     pool.wait_idle();
/// }
/// let status = job.status();
/// assert_eq!((status.state, status.runs, status.failures_in_a_row), (JobState::Active, 3, 3));
///
/// job.pause();
/// assert!(job.run_now());
/// job.reschedule(Schedule::every(60 * second))?;
/// job.resume();
/// assert_eq!(job.status().next_run, Some(clock.wall() + 60 * second));
///
/// job.cancel();
/// assert!(job.cancel_and_wait(Duration::MAX));
/// assert_eq!(job.status().state, JobState::Cancelled);
/// # Ok::<(), steadypool::Error>(())
/// ```
#[derive(Clone)]
pub struct Job(Arc<JobCell>);

/// Makes the task for one run. It owns the user's closure.
pub(super) type Launcher = Box<dyn Fn(Meta, JobRun) -> TaskRef + Send>;

/// Keeps a job that has stopped from being freed, and its pool from ending.
pub(super) type Lingering = (Arc<JobCell>, Hold);

pub(super) struct JobCell {
    shared: Arc<Core>,
    site: Site,
    label: Meta,
    tick_timer: Arc<JobTimer>,
    overdue_timer: Arc<JobTimer>,
    progress: Mutex<Progress>,
    /// With `progress`: a run has ended.
    landed: Condvar,
}

impl Job {
    pub(super) fn start<F, R, M>(
        shared: &Core,
        site: Site,
        label: Meta,
        retry: Retry,
        schedule: Schedule,
        body: F,
    ) -> Result<Self, Error>
    where
        F: FnMut() -> R + Send + 'static,
        R: TaskOutput<M> + 'static,
    {
        // Runs never overlap, so this lock only hands the closure from one to the next.
        let (pool, body) = (shared.id, Arc::new(std::sync::Mutex::new(body)));
        let launcher = Box::new(move |label, run: JobRun| {
            let body = Arc::clone(&body);
            let attempt = move || run.enter(|| unpoisoned(body.lock())());
            TaskRef::owning(pool, site, label, Repeated(attempt, Attempts::new(retry.clone())))
        });
        Self::start_erased(
            shared,
            site,
            label.with(|details| details.periodic = true),
            schedule,
            launcher,
        )
    }

    fn start_erased(
        shared: &Core,
        site: Site,
        label: Meta,
        schedule: Schedule,
        launcher: Launcher,
    ) -> Result<Self, Error> {
        let info = label.info(site);
        let first = first_slot(shared, &schedule)?;
        let name = info.name().unwrap_or_default();
        let sharing = schedule.replica.as_ref().map(|it| Sharing::new(it, name)).transpose()?;
        // Each turn of a shared job ends by doing what is due.
        let tick: fn(&mut Turn<'_>) = if sharing.is_some() { |_| () } else { |turn| turn.tick() };
        let progress = Progress::new(
            JobStatus::new(info.clone()),
            launcher,
            schedule.clone(),
            sharing.map(Box::new),
            shared.clock().now(),
        );
        let core = Arc::new_cyclic(|core: &Weak<JobCell>| {
            let timer =
                |event| Arc::new(JobTimer { core: core.clone(), slot: TimerSlot::new(), event });
            JobCell {
                shared: shared.to_arc(),
                site,
                label,
                tick_timer: timer(tick),
                overdue_timer: timer(|turn| turn.check_overdue()),
                progress: Mutex::new(progress),
                landed: Default::default(),
            }
        });
        shared.enlist_job(core.id(), &info, Arc::<JobCell>::clone(&core))?;
        core.adopt(schedule, first);
        Ok(Self(core))
    }

    /// Holds back further runs until [`resume`](Self::resume). A run that is queued or under way
    /// goes on. See the [example](Self).
    pub fn pause(&self) {
        self.0.turn(|turn| turn.pause());
    }

    /// Returns to the schedule. Ticks that passed meanwhile are neither run nor counted, but a fixed
    /// delay or single run that is overdue runs now. See the [example](Self).
    pub fn resume(&self) {
        self.0.turn(|turn| turn.resume());
    }

    /// Asks for one extra run, even while paused, and leaves the schedule as it is. If a run is
    /// under way, this one follows it.
    ///
    /// Returns `false` if the job has stopped, or is running and
    /// [skips](crate::MissedTicks::Skip) missed ticks. See the [example](Self).
    pub fn run_now(&self) -> bool {
        self.0.turn(|turn| turn.run_now()) == Some(true)
    }

    /// Replaces the schedule, as if the job were scheduled now. A shared job stays shared. See the
    /// [example](Self).
    ///
    /// # Errors
    ///
    /// If the job has stopped, or the schedule is not valid or is shared through a replica that the
    /// job is not. Then nothing has changed.
    pub fn reschedule(&self, schedule: Schedule) -> Result<(), Error> {
        let replica = self.0.progress.lock().schedule.replica.clone();
        if schedule
            .replica
            .as_ref()
            .is_some_and(|new| replica.as_ref().is_none_or(|it| !it.is(new)))
        {
            let job = self.0.label.info(self.0.site);
            let why = "it was not scheduled as shared through that replica";
            return Err(Error::new(format_args!("{} cannot be rescheduled: {why}", job.subject())));
        }
        let schedule = Schedule { replica, ..schedule };
        let first = first_slot(&self.0.shared, &schedule)?;
        if self.0.adopt(schedule, first) {
            return Ok(());
        }
        let JobStatus { job, state, .. } = self.status();
        Err(Error::new(format_args!("{} cannot be rescheduled: it is {state}", job.subject())))
    }

    /// Stops the job, and drops its closure. A run under way is asked to stop, through
    /// [`is_cancelled`](crate::is_cancelled) and [`sleep`](crate::sleep), and is not waited for.
    /// See the [example](Self).
    pub fn cancel(&self) {
        let run = self.0.turn(|turn| {
            turn.stop(JobState::Cancelled, "it was cancelled");
            turn.job.flight.as_ref().map(|flight| flight.ticket.clone())
        });
        run.flatten().inspect(|run| _ = run.cancel());
    }

    /// Cancels the job, and waits up to `timeout` in real time for a run under way to end. Returns
    /// whether none is left; inside that run, `false` at once. See the [example](Self).
    pub fn cancel_and_wait(&self, timeout: Duration) -> bool {
        self.cancel();
        let is_own_run = current_run().is_some_and(|run| Arc::ptr_eq(&run.core, &self.0));
        let by = Deadline::after(if is_own_run { Duration::ZERO } else { timeout });
        let has_landed = |job: &mut Progress| job.flight.is_none();
        has_landed(&mut self.0.landed.wait_for(self.0.progress.lock(), by, has_landed))
    }

    /// Returns how the job has fared. See the [example](Self).
    pub fn status(&self) -> JobStatus {
        self.0.under_lock(|turn| turn.status()).0
    }

    /// The status of each job that is live or has lately stopped by itself, by name.
    pub(crate) fn statuses(shared: &Core) -> Vec<JobStatus> {
        let mut statuses: Vec<_> = Self::all_of(shared).iter().map(Self::status).collect();
        statuses.sort_by(|one, other| one.job.name().cmp(&other.job.name()));
        statuses
    }

    pub(crate) fn all_of(shared: &Core) -> Vec<Self> {
        let cores = shared
            .listed_jobs()
            .into_iter()
            .map(|job| (job as Arc<dyn Any + Send + Sync>).downcast());
        cores.flatten().map(Self).collect()
    }
}

impl Debug for Job {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.status()).finish()
    }
}

fn first_slot(shared: &Core, schedule: &Schedule) -> Result<Tick, Error> {
    schedule.validate()?;
    let (now, wall) = shared.clock().both();
    let time = if schedule.follows_wall_clock() { Tick::of_wall(wall) } else { now };
    let within_end = |slot: Tick| {
        let due = Tick::of_wall(wall).plus(slot.since(time));
        let is_past_end = schedule.until.is_some_and(|until| due > Tick::of_wall(until));
        if is_past_end { Err(End::Complete) } else { Ok(slot) }
    };
    schedule.first(time).and_then(within_end).or_else(|end| match end {
        End::WentBackwards => {
            Err(Error::new("the schedule gave a first time that is not in the future"))
        }
        // Its store may still owe it ticks, and a restart after its end is no mistake.
        _ if schedule.replica.is_some() => Ok(Tick::NEVER),
        End::Complete | End::OutOfTimes => {
            Err(Error::new("the schedule has no time in the future"))
        }
    })
}

impl JobCell {
    fn id(self: &Arc<Self>) -> JobId {
        JobId(Arc::as_ptr(self).addr())
    }

    fn origin(&self) -> Origin {
        self.label.origin(self.site)
    }

    pub(super) fn failure(&self, cause: Cause) -> Failure {
        self.shared.outcomes.reporter.failure(self.origin(), cause)
    }

    /// Returns whether the job was still live.
    fn adopt(self: &Arc<Self>, schedule: Schedule, first: Tick) -> bool {
        if schedule.follows_wall_clock() {
            self.shared.follow_wall_clock(self.id());
        }
        let adopt = |turn: &mut Turn<'_>| {
            turn.job.status.state.is_live().then(|| turn.adopt(schedule, first))
        };
        self.turn(adopt).flatten().is_some()
    }

    fn under_lock<R>(self: &Arc<Self>, code: impl FnOnce(&mut Turn<'_>) -> R) -> (R, Effects) {
        let job = &mut *self.progress.lock();
        let (now, wall) = self.shared.clock().both();
        let mut turn = Turn { core: self, job, now, wall, effects: Effects::default() };
        (code(&mut turn), turn.effects)
    }

    fn turn<R>(self: &Arc<Self>, event: impl FnOnce(&mut Turn<'_>) -> R) -> Option<R> {
        self.turn_with(MayBlock::No, event)
    }

    /// Handles one event. Returns `None` if the user's next-time function panicked.
    fn turn_with<R>(
        self: &Arc<Self>,
        may_block: MayBlock,
        event: impl FnOnce(&mut Turn<'_>) -> R,
    ) -> Option<R> {
        let (result, effects) = self.under_lock(|turn| {
            let result = unwind::catch(|| (event(turn), turn.proceed()).0);
            if let Err(panic) = &result {
                let failure =
                    self.failure(Cause::of_panic(panic)).blaming("the next-time function of");
                turn.effects.reports.push(failure.followed_by("the job will not run again"));
                turn.stop(JobState::Stopped, "its next-time function panicked");
                turn.proceed();
            }
            result
        });
        self.apply(effects, may_block);
        result.map_err(|panic| self.shared.outcomes.dispose(panic, || self.origin())).ok()
    }

    fn apply(self: &Arc<Self>, effects: Effects, may_block: MayBlock) {
        let Effects {
            reports,
            notices,
            launch,
            cancel,
            request,
            lingered,
            retired,
            landed,
            superseded,
        } = effects;
        let outcomes = &self.shared.outcomes;
        cancel.inspect(|run| _ = run.cancel());
        if retired.is_some() {
            let is_casualty = self.progress.lock().status.state == JobState::Stopped;
            self.shared.strike_job(self.id(), &self.label.info(self.site), is_casualty);
        }
        outcomes.dispose((retired, superseded), || self.origin());
        reports.into_iter().for_each(|failure| outcomes.report(failure, may_block));
        notices.into_iter().for_each(|notice| outcomes.reporter.notice(&self.origin(), notice));
        if landed.is_some() {
            self.landed.notify_all();
        }
        launch.into_iter().for_each(|run| self.shared.admit_run(run));
        request.into_iter().for_each(|request| self.ask_store(*request));
        drop(lingered);
        self.shared.catch_up();
    }

    pub(super) fn linger(self: &Arc<Self>) -> Lingering {
        (Arc::clone(self), self.shared.hold_open())
    }

    fn ask_store(self: &Arc<Self>, (replica, request): (Replica, Request)) {
        // With a manual clock, `wait_idle` is to wait for all that a step sets off.
        let is_awaited = request.must_be_awaited || matches!(self.shared.clock(), Clock::Manual(_));
        let (core, hold) = (Arc::clone(self), is_awaited.then(|| self.shared.hold_open()));
        // The turn may call a logger or the user's next-time function, and the replica's thread has
        // leases to renew.
        replica.courier().send(request, move |reply: Reply| {
            Arc::clone(&core.shared).pass_to_timekeeper(move || {
                core.turn(|turn| turn.answered(reply));
                drop(hold);
            });
        });
    }

    /// Makes a run, held back. Its deadline to start counts from `late` before `now`.
    pub(super) fn make_run(
        self: &Arc<Self>,
        launcher: &Launcher,
        scheduled_at: SystemTime,
        token: Option<u64>,
        now: Tick,
        late: Duration,
    ) -> TaskRef {
        let label =
            self.label.clone().with(|details| details.observer = Some(Arc::<Self>::clone(self)));
        if let Some(options) = label.options()
            && let Some(within) = options.start_within
        {
            options.watch.set_start_by(now.plus(within.saturating_sub(late)));
        }
        let run = launcher(label, JobRun { core: Arc::clone(self), scheduled_at, token });
        run.header().state.hold_back();
        run
    }

    pub(super) fn set_tick_timer(&self, due: Tick) -> Result<(), String> {
        self.set_timer(&self.tick_timer, due)
    }

    /// Sets a shared job's tick timer, which must renew its lease through a shutdown.
    pub(super) fn set_store_timer(&self, due: Tick) {
        self.shared.disarm_event(&*self.tick_timer);
        self.shared.arm_through_shutdown(due, Arc::<JobTimer>::clone(&self.tick_timer));
    }

    pub(super) fn set_overdue_timer(&self, due: Tick) -> Result<(), String> {
        self.set_timer(&self.overdue_timer, due)
    }

    fn set_timer(&self, timer: &Arc<JobTimer>, due: Tick) -> Result<(), String> {
        self.shared.disarm_event(&**timer);
        if due == Tick::NEVER {
            return Ok(());
        }
        self.shared
            .arm_event(due, Arc::<JobTimer>::clone(timer))
            .map_err(|refusal| refusal.to_string())
    }
}

impl Recurring for JobCell {
    fn end(self: Arc<Self>, ending: Ending) {
        let was_live = self.turn(|turn| match ending {
            Ending::Asked => turn.stop(JobState::ShutDown, ending.to_string()),
            Ending::Dropped => {
                let why = format!("{ending}; keep it alive, or call `shutdown` to mean this");
                turn.stop_and_report(JobState::ShutDown, why)
            }
        });
        if was_live == Some(true) {
            self.shared.note_stopped(self.label.info(self.site));
        }
    }

    fn wall_stepped(self: Arc<Self>, back: bool) {
        self.turn(|turn| turn.wall_stepped(back));
    }
}

impl Observer for JobCell {
    fn failed(&self, failure: &Failure, _: Option<&Arc<Unread>>, _: &Outcomes) {
        if let Some(flight) = &mut self.progress.lock().flight {
            flight.failure = Some(failure.clone());
        }
    }

    fn settled(self: Arc<Self>, may_block: MayBlock) {
        self.turn_with(may_block, |turn| turn.run_ended());
    }
}

struct JobTimer {
    core: Weak<JobCell>,
    slot: TimerSlot,
    event: fn(&mut Turn<'_>),
}

impl Event for JobTimer {
    fn timer_slot(&self) -> &TimerSlot {
        &self.slot
    }

    fn fire(self: Arc<Self>) {
        self.core.upgrade().map(|core| core.turn(self.event));
    }
}

per_thread! {
    static CURRENT: RefCell<Option<JobRun>> = RefCell::new(None);
}

/// Inside a job's closure, returns the run that is under way.
///
/// ```
/// use std::time::Duration;
/// use steadypool::{Pool, Schedule};
///
/// let pool = Pool::new(1);
/// pool.schedule("migrate", Schedule::every(Duration::from_secs(60)), || {
///     let run = steadypool::current_run().unwrap();
///     println!("migrating the rows up to {:?}", run.scheduled_at());
///     run.end_job();
/// })?;
/// # pool.shutdown();
/// # Ok::<(), steadypool::Error>(())
/// ```
pub fn current_run() -> Option<JobRun> {
    CURRENT.try_with(|run| run.borrow().clone()).ok()?
}

/// One run of a job. See the example of [`current_run`].
#[derive(Clone)]
pub struct JobRun {
    core: Arc<JobCell>,
    scheduled_at: SystemTime,
    token: Option<u64>,
}

impl JobRun {
    /// Returns the wall time at which this run was due, before any jitter or lateness. See the
    /// example of [`current_run`].
    pub fn scheduled_at(&self) -> SystemTime {
        self.scheduled_at
    }

    /// Returns, for a shared job, a number that is higher than that of any earlier run on any
    /// replica. A resource that refuses tokens below the highest it has seen is safe from a run
    /// that was paused past its lease. See the example of [`Replica`].
    pub fn fencing_token(&self) -> Option<u64> {
        self.token
    }

    /// Makes this run the job's last, on this replica if it is shared. See the example of
    /// [`current_run`].
    pub fn end_job(&self) {
        self.core.turn(|turn| turn.stop(JobState::Finished, "a run ended it"));
    }

    fn enter<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Restore(Option<JobRun>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.with(|run| run.replace(self.0.take()));
            }
        }
        if self.token.is_some() {
            // After a pause of the process, this may come before the timer finds the lease gone.
            self.core.turn(|turn| turn.run_started());
        } else {
            self.core.under_lock(|turn| turn.run_started());
        }
        let _restore = Restore(CURRENT.with(|run| run.replace(Some(self.clone()))));
        body()
    }
}

impl Debug for JobRun {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobRun")
            .field("scheduled_at", &self.scheduled_at)
            .field("fencing_token", &self.token)
            .finish_non_exhaustive()
    }
}
