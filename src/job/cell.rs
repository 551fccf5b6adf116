//! A job behind its lock: commits each transition, and then carries out its effects.
//!
//! No code of the user's runs under the lock. Only a poll calls the user's next-time function. It
//! is rehearsed on a copy of the state with the lock released, and then made from the answers.
//! Under the lock, a job only reads the clock, makes a run's task, sets its timer, takes a hold on
//! the pool and updates the tally.

use std::mem;
use std::sync::Arc;
use std::task::Wake;

use super::{
    ANSWERS, Answers, JobRun, JobState, JobStatus, Jobs, NEXT_TIME, Pulse, Standing, State,
    wall_step,
};
use crate::failure::{Failure, FailureKind, TaskInfo};
use crate::pool::{
    Core, Event, Hold, Terms, Timer, admit, dispatch, report_with_place, timekeeping,
};
use crate::registry::Activity;
use crate::report::{Reporter, Unread};
use crate::task::{Body, Meta, Observer, TaskRef};
use crate::time::{Moment, Tick, TimerSlot};
use crate::util::{Condvar, Deadline, Mutex, MutexGuard, Site, lend};

/// Makes the task for one run. It owns the user's closure.
pub(super) type Launcher = Box<dyn Fn(JobRun, Meta) -> Launched + Send>;

/// With what must follow its admission, which for a future is to give it to its runtime.
pub(super) type Launched = (TaskRef, Option<Box<dyn FnOnce()>>);

pub(super) struct JobCell {
    pub(super) core: Arc<Core>,
    /// The call site, name and options of each run.
    pub(super) site: Site,
    pub(super) meta: Meta,
    /// A run may have more than one attempt.
    pub(super) has_retries: bool,
    pulse: Pulse,
    timer: TimerSlot,
    inner: Mutex<Inner>,
    /// With `inner`: the active run has ended.
    run_ended: Condvar,
}

struct Inner {
    state: State,

    /// Absent once the job has stopped.
    launcher: Option<Launcher>,
    /// What each run carries, once one has been made, unless they differ. It goes with the
    /// launcher.
    run_meta: Option<Meta>,
    /// The task of the active run.
    task: Option<TaskRef>,
    /// Why that task has failed, until it has ended.
    failure: Option<Failure>,
    /// When the timer is due. `None` if it has fired, and so must be set whatever it was.
    timer_due: Option<Tick>,
    hold: Option<Hold<Arc<Core>>>,
    /// What the tally has of this job.
    standing: Standing,
}

type Locked<'a> = MutexGuard<'a, Inner>;

impl JobCell {
    pub(super) fn new(
        core: &Core,
        site: Site,
        meta: Meta,
        has_retries: bool,
        state: State,
        launch: Launcher,
    ) -> Self {
        let (task, failure, hold, standing, pulse, timer, run_ended) = Default::default();
        let (launcher, timer_due) = (Some(launch), Some(Tick::NEVER));
        let inner = Mutex::new(Inner {
            state,
            launcher,
            run_meta: None,
            task,
            failure,
            timer_due,
            hold,
            standing,
        });
        Self { core: core.to_arc(), site, meta, has_retries, pulse, timer, inner, run_ended }
    }

    pub(super) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub(super) fn info(&self) -> TaskInfo {
        self.meta.info(self.site)
    }

    pub(super) fn status(&self) -> JobStatus {
        self.inner.lock().state.status(self.core.clock().both(), self.pulse.take())
    }

    pub(super) fn heartbeat(self: &Arc<Self>) {
        if self.pulse.beat(self.core.clock().now()) {
            self.update(|_| ());
        }
    }

    pub(super) fn read<R>(&self, look: impl FnOnce(&State) -> R) -> R {
        look(&self.inner.lock().state)
    }

    /// Returns whether the job is without an active run by the deadline.
    pub(super) fn await_run(&self, by: Deadline) -> bool {
        self.run_ended.wait_for(self.inner.lock(), by, |inner| inner.task.is_none()).task.is_none()
    }

    /// Makes a transition. Its `event` must not call the user's next-time function.
    pub(super) fn update<R: Default>(self: &Arc<Self>, event: impl FnOnce(&mut State) -> R) -> R {
        self.in_place(self.inner.lock(), event)
    }

    /// Notes that an attempt of the active run begins.
    pub(super) fn note_start(self: &Arc<Self>) {
        let mut inner = self.inner.lock();
        let machine = &mut inner.state.machine;
        // Mostly it changes the status alone, and the job's timer may as well fire early.
        if machine.is_behind() || machine.schedule.is_always() {
            return self.in_place(inner, |state| state.machine.run_started());
        }
        (machine.now, machine.wall) = self.core.clock().both();
        machine.run_started();
    }

    /// Polls a job whose schedule is a function of the user's.
    fn poll_unlocked(self: &Arc<Self>) {
        let (answers, mut time) = (Answers::default(), self.core.clock().both());
        lend(&ANSWERS, Some(&answers), || {
            while self.rehearse(time) && !self.poll_from(&answers, &mut time) {}
        });
        self.dispose(answers);
    }

    fn in_place<R: Default>(
        self: &Arc<Self>,
        mut inner: Locked<'_>,
        event: impl FnOnce(&mut State) -> R,
    ) -> R {
        let result = inner.state.step(self.core.clock().both(), |state| {
            state.machine.note_heartbeat(self.pulse.take());
            event(state)
        });
        self.commit(inner);
        result.map_err(|panic| self.dispose(panic)).unwrap_or_default()
    }

    /// Polls a copy, only to learn the function's answers. Returns false if that has panicked.
    fn rehearse(self: &Arc<Self>, time: Moment) -> bool {
        let mut copy = self.inner.lock().state.copy();
        let asked = copy.machine.schedule.rhythm.clone();
        let activity = Activity::Callback(NEXT_TIME, Some(self.info()));
        let result = self.core.registry().watch(activity, || copy.step(time, State::poll));
        if let Err(panic) = &result {
            self.update(|state| state.machine.function_panicked(&asked, panic));
        }
        let is_ok = result.is_ok();
        self.dispose((copy, asked, result));
        is_ok
    }

    /// Polls under the lock, where nothing can overtake it, and commits unless the job has changed
    /// so that `answers` do not suffice. It keeps the rehearsal's `time`, which they are for.
    fn poll_from(self: &Arc<Self>, answers: &Answers, time: &mut Moment) -> bool {
        let mut inner = self.inner.lock();
        *time = wall_step(self.core.clock(), *time).map_or(*time, |(now, _)| now);
        let mut copy = inner.state.copy();
        let is_complete = answers.suffice_for(|| _ = copy.step(*time, State::poll));
        if is_complete {
            mem::swap(&mut inner.state, &mut copy);
            // The call may have been long: leases and the timer go by the clock as it is now.
            self.in_place(inner, |_| ());
        } else {
            drop(inner);
        }
        self.dispose(copy);
        is_complete
    }

    /// Drops a value of the user's, and reports a panic in its destructor.
    fn dispose<V>(&self, value: V) {
        self.core.reporter().dispose(value, || self.meta.origin(self.site));
    }

    fn off_the_clock(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let job = Arc::clone(self);
        let _hold = Hold::new(&*self.core);
        dispatch::off_the_clock(&self.core, move |_| work(&job));
    }

    /// Brings the timer, the task and the hold into line with the state, releases the lock, and
    /// carries out the effects.
    fn commit(self: &Arc<Self>, mut guard: Locked<'_>) {
        let (inner, core) = (&mut *guard, &self.core);

        let (needs, wake_at) = inner.state.needs();
        // With a manual clock, `wait_idle` is to wait for all that a step of it sets off.
        let mut holds = needs.holds_pool || (needs.awaits_reply && core.clock().is_manual());
        let moves_timer = inner.timer_due.replace(wake_at) != Some(wake_at);
        let move_timer = || {
            core.timers.remove(&self.timer);
            core.timers.set(wake_at, Timer::Event(Arc::<Self>::clone(self)))
        };
        if moves_timer && let Err(refusal) = move_timer() {
            inner.state.machine.stop_and_report(JobState::Stopped, &refusal.to_string());
            // Nothing would come to release it.
            holds = false;
        }
        let released = inner.hold.take_if(|_| !holds);
        if holds && inner.hold.is_none() {
            inner.hold = Some(Hold::new(Arc::clone(core)));
        }

        let before = mem::replace(&mut inner.standing, Standing::of(&inner.state));
        if before != inner.standing {
            core.extension::<Jobs>().tally.lock().note(self, before, inner.standing);
        }

        let machine = &mut inner.state.machine;
        let (effects, state) = (mem::take(&mut machine.effects), machine.status.state);
        let launch = inner.launcher.as_ref().zip(effects.launch.as_ref());
        let launched = launch.map(|(launcher, &active)| {
            let run = JobRun::new(self, active);
            let span = &machine.run_span;
            let meta = match self.meta.options().is_some() || active.always_on || !span.is_none() {
                true => run.meta(span),
                false => inner.run_meta.get_or_insert_with(|| run.meta(span)).clone(),
            };
            launcher(run, meta)
        });
        let (launched, sequel) = launched.unzip();
        let ended = inner.task.take_if(|_| machine.run.is_none() || launched.is_some());
        inner.task = inner.task.take().or_else(|| launched.clone());
        let cancelled = effects.cancel_run.then(|| inner.task.clone()).flatten();
        let is_running = machine.run.is_some_and(|run| run.has_started());
        let running = inner.task.as_ref().filter(|_| is_running && !effects.reports.is_empty());
        let running = running.cloned();
        let launcher = inner.launcher.take_if(|_| !machine.is_live());
        let launcher = launcher.map(|launcher| (launcher, inner.run_meta.take()));
        if machine.status.overdue {
            self.pulse.call_for_beat();
        }
        drop(guard);

        if let Some(task) = cancelled {
            dispatch::off_the_clock(core, move |core| _ = dispatch::cancel(core, &task));
        }
        if launcher.is_some() {
            Jobs::remove(self, state);
        }
        if launcher.is_some() || !effects.old_rhythms.is_empty() {
            self.off_the_clock(move |job| job.dispose((launcher, effects.old_rhythms)));
        }
        drop(effects.old_failure);
        for failure in effects.reports {
            match (&running, failure.kind()) {
                (Some(task), FailureKind::JobOverdue) => report_with_place(core, task, failure),
                (Some(task), FailureKind::Stalled) => {
                    core.registry().note_overrun(task.state().id());
                    report_with_place(core, task, failure);
                }
                _ => core.reporter().report(failure),
            }
        }
        for news in effects.notices {
            core.reporter().notice(&self.meta.origin(self.site), || news);
        }
        if ended.is_some() {
            self.run_ended.notify_all();
        }
        let terms = Terms { is_owed: true, ..Terms::default() };
        let _never_handed_back =
            launched.map(|it| admit(core, self.site, terms, || Body::Cell(it, None)));
        sequel.flatten().into_iter().for_each(|sequel| sequel());
        effects.request.inspect(|send| send(Arc::clone(self).into()));
        drop(released);
        if moves_timer || effects.launch.is_some() {
            timekeeping::catch_up(core);
        }
    }
}

impl Event for JobCell {
    fn timer_slot(&self) -> &TimerSlot {
        &self.timer
    }

    /// In two steps, so that the job's deadlines are kept while its next-time function runs.
    fn fire(self: Arc<Self>) {
        let mut inner = self.inner.lock();
        inner.timer_due = None;
        if self.in_place(inner, State::timer_fired) {
            self.off_the_clock(Self::poll_unlocked);
        }
    }
}

/// A reply is in. This only sets the timer: the thread that brings it has other jobs to serve, and
/// the transition may call a logger or the user's next-time function.
impl Wake for JobCell {
    fn wake(self: Arc<Self>) {
        self.commit(self.inner.lock());
    }
}

impl Observer for JobCell {
    fn failed(&self, failure: &Failure, _: Option<&Arc<Unread>>, _: &Arc<Reporter>) {
        self.inner.lock().failure = Some(failure.clone());
    }

    fn settled(self: Arc<Self>) {
        let mut inner = self.inner.lock();
        let failure = inner.failure.take();
        // A clone, so that what it holds of the user's is dropped after the lock.
        self.in_place(inner, |state| state.run_ended(failure.clone()));
    }
}
