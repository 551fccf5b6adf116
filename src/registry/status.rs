//! What one thread is doing for one pool. Only that thread adds to it.
//!
//! The task that a worker has taken from the queue, or that a guest polls, is the bottom of the
//! stack, and is published without a lock. All else is pushed and popped under the status's own
//! lock, which others seldom take.

use std::sync::{Arc, OnceLock, atomic};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::BlockingCall;
use super::waiting::{Loan, Sleep, Wait};
use crate::failure::TaskInfo;
use crate::stack::OsThread;
use crate::time::Tick;
use crate::util::runtime::Vitals;
use crate::util::{AtomicBool, AtomicSite, Counter, Deadline, Mutex, MutexGuard, Ordering, Site};

const STARTING: Activity = Activity::Callback("the start of a worker's thread", None);
/// Over a shorter time, a share of a CPU means nothing.
const LEAST_MEASURED: Duration = Duration::from_millis(5);

/// Tells a task from any other that is alive. It is zero for one that nobody can join or cancel.
pub(crate) type TaskId = usize;

#[derive(Clone)]
pub(crate) enum Activity {
    Task(TaskInfo, TaskId),
    /// A hook, destructor, logger or other code of the user's, by the name that reports give it,
    /// and the task that it is for.
    Callback(&'static str, Option<TaskInfo>),
    /// One poll of this future.
    Poll(TaskInfo),
    /// A call of this crate that blocks, inside a poll of any future.
    Blocking(BlockingCall),
    /// A worker is awake, and runs no task.
    BetweenTasks,
}

impl Activity {
    /// Whether it is done on a thread that an async runtime needs back.
    pub(crate) fn is_async(&self) -> bool {
        matches!(self, Self::Poll(_) | Self::Blocking(_))
    }
}

/// What a thread waits for in a call of this crate.
#[derive(Clone)]
pub(crate) enum Blocked {
    Joining(TaskInfo),
    /// For room in the pool of this name.
    Submitting(Arc<str>),
}

/// Tells a frame from every other that its thread ever has, by its serial.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FrameKey {
    Bottom(u64),
    Nested(u64),
}

/// One thing that a thread is in the middle of, and how long it has been.
#[derive(Clone)]
pub(crate) struct Frame {
    pub(crate) activity: Activity,
    /// Tells it from the frames that had its place in the stack before.
    pub(crate) serial: u64,
    /// The first sample that saw it.
    since: Option<Tick>,
    /// It had lasted at least this long by the latest sample.
    pub(crate) age: Duration,
    /// It is a task that has been reported for ignoring its time limit.
    pub(crate) has_overrun: bool,
    /// It is a task that an operator has cancelled.
    is_cancelled: bool,
    /// Its age at the first sample after that.
    cancelled_at: Option<Duration>,
    /// It is ending, and would not see a cancel.
    is_sealed: bool,
    /// What operators know it by, once one has asked.
    #[cfg(all(feature = "control", unix))]
    number: Option<u64>,
    /// The real time and the thread's CPU time at the second, so a short task costs no system call.
    confirmed: Option<(Instant, Option<Duration>)>,
}

impl Frame {
    fn new(activity: Activity, serial: u64) -> Self {
        Self {
            activity,
            serial,
            since: None,
            age: Duration::ZERO,
            has_overrun: false,
            is_cancelled: false,
            cancelled_at: None,
            is_sealed: false,
            #[cfg(all(feature = "control", unix))]
            number: None,
            confirmed: None,
        }
    }

    fn sample(&mut self, now: Tick, thread: Option<OsThread>) {
        if self.since.is_some() && self.confirmed.is_none() {
            self.confirmed = Some((Instant::now(), thread.and_then(|it| it.cpu_time())));
        }
        self.age = self.age.max(now.since(*self.since.get_or_insert(now)));
        if self.is_cancelled {
            self.cancelled_at.get_or_insert(self.age);
        }
    }

    /// It has gone on for at least this long since an operator cancelled it.
    pub(crate) fn since_cancel(&self) -> Option<Duration> {
        Some(self.age.saturating_sub(self.cancelled_at?))
    }

    pub(crate) fn task(&self) -> Option<&TaskInfo> {
        if let Activity::Task(task, _) = &self.activity { Some(task) } else { None }
    }

    /// Whether it is a task, or has been seen by two samples. Anything else passes in a moment.
    pub(crate) fn is_notable(&self) -> bool {
        self.task().is_some() || self.confirmed.is_some()
    }

    pub(crate) fn cpu_share(&self, thread: OsThread) -> Option<f64> {
        let (at, cpu_then) = self.confirmed.filter(|(at, _)| at.elapsed() >= LEAST_MEASURED)?;
        Some(thread.cpu_time()?.saturating_sub(cpu_then?).div_duration_f64(at.elapsed()).min(1.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Worker,
    /// The thread of one run of an always-on job.
    AlwaysOn,
    /// The thread that calls the `on_failure` handler.
    Handler,
    /// Any other thread, while it runs a task or a callback for the pool.
    Guest,
}

impl Role {
    /// Whether the pool has started the thread to run tasks, and joins it in the end.
    pub(crate) fn is_for_tasks(self) -> bool {
        matches!(self, Self::Worker | Self::AlwaysOn)
    }
}

pub(crate) struct Status {
    pub(crate) role: Role,
    /// A worker no longer counts as one of the pool's, and its thread is about to end. Relaxed: a
    /// parked worker learns of it through the lock of its parker.
    pub(crate) has_left: atomic::AtomicBool,
    /// If not, no frame is cancelled. Relaxed: it is written under the lock of `stack`, and only
    /// says whether to take that.
    may_be_cancelled: AtomicBool,
    pub(super) progress: CachePadded<Progress>,
    /// That of the runtime whose futures the thread polls. It is locked after `stack`.
    vitals: OnceLock<Option<Mutex<Vitals>>>,
    stack: Mutex<Stack>,
}

/// The part that changes with every task.
#[derive(Default)]
pub(super) struct Progress {
    /// The call site of the bottom task, marked if `Stack::described` has the rest about it.
    running: AtomicSite,
    /// Relaxed: storing `running` publishes it.
    id: atomic::AtomicUsize,
    pub(super) runs: Counter,
    pub(super) successes: Counter,
}

#[derive(Default)]
struct Stack {
    name: Arc<str>,
    thread: Option<OsThread>,
    parked: bool,
    /// The latest bottom task to have had a name or a threshold of its own.
    described: Option<TaskInfo>,
    /// The bottom frame, as last seen.
    bottom: Option<Frame>,
    nested: Vec<Frame>,
    pushes: u64,
    /// How many of those were tasks.
    inline_starts: u64,
    /// What the loan last showed.
    blocked: Option<Blocked>,
    sleep: Option<Sleep>,
    /// It is missing from a sleep while the thread looks whether its wait is over.
    loan: Option<Loan>,
}

impl Stack {
    fn frames(&mut self) -> impl Iterator<Item = (FrameKey, &mut Frame)> {
        let bottom = self.bottom.iter_mut().map(|it| (FrameKey::Bottom(it.serial), it));
        bottom.chain(self.nested.iter_mut().map(|it| (FrameKey::Nested(it.serial), it)))
    }
}

impl Status {
    pub(super) fn new(role: Role, name: Arc<str>) -> Self {
        let (has_left, may_be_cancelled, progress, vitals) = Default::default();
        Self {
            role,
            has_left,
            may_be_cancelled,
            progress,
            vitals,
            stack: Mutex::new(Stack { name, ..Stack::default() }),
        }
    }

    pub(super) fn attach_to_thread(&self) {
        let (thread, mut stack) = (std::thread::current(), self.stack.lock());
        stack.thread = Some(OsThread::current());
        thread.name().inspect(|&name| stack.name = name.into());
    }

    pub(super) fn note_runtime(&self, vitals: impl FnOnce() -> Option<Vitals>) {
        self.vitals.get_or_init(|| vitals().map(Mutex::new));
    }

    pub(crate) fn name(&self) -> Arc<str> {
        Arc::clone(&self.stack.lock().name)
    }

    pub(crate) fn set_parked(&self, parked: bool) {
        let mut stack = self.stack.lock();
        (stack.parked, stack.bottom) = (parked, None);
    }

    pub(super) fn lend(&self, sleep: Sleep, loan: Loan) {
        let mut stack = self.stack.lock();
        (stack.sleep, stack.loan) = (Some(sleep), Some(loan));
    }

    pub(super) fn recall(&self) {
        self.stack.lock().loan = None;
    }

    pub(super) fn end_sleep(&self) {
        let mut stack = self.stack.lock();
        (stack.sleep, stack.loan, stack.blocked) = (None, None, None);
    }

    pub(super) fn note_overrun(&self, task: TaskId) {
        for (_, frame) in self.current_stack().frames() {
            frame.has_overrun |= matches!(frame.activity, Activity::Task(_, id) if id == task);
        }
    }

    /// The key of the task that a worker has from the queue or, if it has none, takes next.
    #[inline]
    pub(crate) fn bottom_key(&self) -> FrameKey {
        FrameKey::Bottom(2 * self.progress.runs.get() + 1)
    }

    /// Whether that frame is still there, and an operator has cancelled it.
    #[inline]
    pub(crate) fn is_cancelled(&self, key: FrameKey) -> bool {
        self.may_be_cancelled.load(Ordering::Relaxed) && self.look_for_cancel(key)
    }

    /// As [`is_cancelled`](Self::is_cancelled), and any later cancel of that frame is refused.
    #[cold]
    pub(crate) fn seal(&self, key: FrameKey) -> bool {
        let mut stack = self.current_stack();
        let Some((_, frame)) = stack.frames().find(|it| it.0 == key) else { return false };
        frame.is_sealed = true;
        frame.is_cancelled
    }

    #[cold]
    fn look_for_cancel(&self, key: FrameKey) -> bool {
        let mut stack = self.current_stack();
        self.may_be_cancelled.store(stack.frames().any(|it| it.1.is_cancelled), Ordering::Relaxed);
        stack.frames().any(|(other, frame)| other == key && frame.is_cancelled)
    }

    /// Gives the name and threshold for the tasks that `begin` as described.
    pub(crate) fn describe(&self, task: TaskInfo) {
        self.stack.lock().described = Some(task);
    }

    /// Whether a poll would be the bottom of the stack. Only the status's own thread may ask.
    #[inline]
    pub(super) fn is_free_to_poll(&self) -> bool {
        self.role == Role::Guest && self.progress.running.get().is_none()
    }

    /// A worker starts on a task from the queue, or a guest on a poll.
    #[inline]
    pub(crate) fn begin(&self, site: Site, id: TaskId, is_described: bool) {
        self.progress.id.store(id, Ordering::Relaxed);
        self.progress.running.set(site, is_described);
    }

    /// That has ended. A worker's task has then given back its place in the pool.
    #[inline]
    pub(crate) fn end(&self) {
        self.progress.running.clear();
        self.progress.runs.bump_as_owner();
    }

    pub(super) fn push(&self, activity: Activity) -> FrameKey {
        let mut stack = self.stack.lock();
        stack.pushes += 1;
        let frame = Frame::new(activity, stack.pushes);
        // A thread that runs the task it was waiting for waits no more.
        stack.blocked.take_if(|_| frame.task().is_some());
        stack.sleep = None;
        stack.inline_starts += u64::from(frame.task().is_some());
        stack.nested.push(frame);
        FrameKey::Nested(stack.pushes)
    }

    pub(crate) fn pop(&self) {
        self.stack.lock().nested.pop();
    }

    /// Each thread counts its own successes, so that they share no cache line.
    #[inline]
    pub(crate) fn count_success(&self) {
        self.progress.successes.bump_as_owner();
    }

    pub(super) fn is_inside(&self, which: fn(&Activity) -> bool) -> bool {
        let stack = self.current_stack();
        stack.bottom.iter().chain(&stack.nested).any(|frame| which(&frame.activity))
    }

    /// Returns whether the thread is doing anything.
    pub(super) fn sample(&self, now: Tick, tasks_only: bool) -> bool {
        let Stack { bottom, nested, thread, .. } = &mut *self.current_stack();
        let frames = bottom.iter_mut().chain(nested.iter_mut());
        let chosen = frames.filter(|it| !tasks_only || it.task().is_some());
        chosen.for_each(|it| it.sample(now, *thread));
        // A poll is only as old as the harm that it does.
        let poll = bottom
            .iter_mut()
            .chain(nested.iter_mut())
            .find(|it| matches!(it.activity, Activity::Poll(_)));
        if let Some((poll, vitals)) = poll.zip(self.vitals.get().and_then(Option::as_ref))
            && !vitals.lock().has_stuck_worker()
        {
            (poll.since, poll.age) = (Some(now), Duration::ZERO);
        }
        bottom.is_some() || !nested.is_empty()
    }

    /// Locks the stack, and brings its bottom up to date.
    fn current_stack(&self) -> MutexGuard<'_, Stack> {
        // The lock comes first: while it is held, the worker cannot describe another task.
        let mut stack = self.stack.lock();
        let running = self.progress.running.get();
        let is_worker = self.role == Role::Worker;
        if stack.parked || !(is_worker || running.is_some()) {
            stack.bottom = None;
        } else {
            let serial = 2 * self.progress.runs.get() + u64::from(running.is_some());
            let idle = stack.thread.map_or(STARTING, |_| Activity::BetweenTasks);
            let activity = running.map_or(idle, |(site, is_described)| {
                let described = stack.described.clone().filter(|_| is_described);
                let task = TaskInfo { site, ..described.unwrap_or(TaskInfo::unnamed(site)) };
                let id = self.progress.id.load(Ordering::Relaxed);
                if is_worker { Activity::Task(task, id) } else { Activity::Poll(task) }
            });
            match &mut stack.bottom {
                Some(seen) if seen.serial == serial => seen.activity = activity,
                other => *other = Some(Frame::new(activity, serial)),
            }
        }
        stack
    }
}

#[cfg(all(feature = "control", unix))]
impl Status {
    /// Returns the tasks under way, outermost first, each with its number, id and age. One that has
    /// no number gets a `fresh` one.
    pub(crate) fn number_tasks(
        &self,
        fresh: fn() -> u64,
    ) -> Vec<(u64, TaskInfo, TaskId, Duration)> {
        let before = self.bottom_key();
        let mut stack = self.current_stack();
        // If the worker has moved on meanwhile, its bottom frame may mix up two tasks.
        let is_sound = |key| key == before || matches!(key, FrameKey::Nested(_));
        let numbered = |(key, frame): (_, &mut Frame)| {
            let Activity::Task(task, id) = &frame.activity else { return None };
            is_sound(key)
                .then(|| (*frame.number.get_or_insert_with(fresh), task.clone(), *id, frame.age))
        };
        stack.frames().filter_map(numbered).collect()
    }

    /// Marks the task of this number as cancelled, if it is here. The caller must wake it.
    pub(crate) fn cancel(&self, number: u64) -> Option<(TaskInfo, TaskId)> {
        let mut stack = self.current_stack();
        let (_, frame) =
            stack.frames().find(|(_, it)| it.number == Some(number) && !it.is_sealed)?;
        let Activity::Task(task, id) = frame.activity.clone() else { return None };
        frame.is_cancelled = true;
        self.may_be_cancelled.store(true, Ordering::Relaxed);
        Some((task, id))
    }
}

/// A [`Status`] at one moment.
#[derive(Clone)]
pub(crate) struct View {
    pub(super) status: Arc<Status>,
    pub(crate) name: Arc<str>,
    pub(crate) thread: Option<OsThread>,
    pub(crate) role: Role,
    pub(crate) has_left: bool,
    /// Outermost first, and empty if the thread is idle.
    pub(crate) frames: Vec<Frame>,
    pub(crate) blocked: Option<Blocked>,
    pub(crate) sleep: Option<Sleep>,
    /// How many tasks it has ever started inside something else.
    pub(crate) inline_starts: u64,
}

impl View {
    pub(crate) fn of(status: Arc<Status>) -> Self {
        let mut stack = status.current_stack();
        if let Some(loan) = &stack.loan {
            stack.blocked = loan.get().shown();
        }
        let frames = stack.bottom.iter().chain(&stack.nested).cloned().collect();
        let (name, thread, inline_starts) = (stack.name.clone(), stack.thread, stack.inline_starts);
        let (blocked, sleep) = (stack.blocked.clone(), stack.sleep);
        drop(stack);
        let has_left = status.has_left.load(Ordering::Relaxed);
        Self {
            role: status.role,
            status,
            name,
            thread,
            has_left,
            frames,
            blocked,
            sleep,
            inline_starts,
        }
    }

    /// Calls `ask`, under the status's lock, if the thread is still in the sleep that this shows.
    /// One that has been woken has until `by` to find that it must sleep on.
    pub(crate) fn ask_wait(&self, by: Deadline, ask: impl FnOnce(&dyn Wait)) {
        loop {
            match &*self.status.stack.lock() {
                stack if stack.sleep != self.sleep => return,
                Stack { loan: Some(loan), .. } => return ask(loan.get()),
                _ if by.has_passed() => return,
                _ => {}
            }
            std::thread::yield_now();
        }
    }

    /// Tells the thread from any other that is listed.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.status).addr()
    }

    /// The tasks under way, outermost first.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = &TaskInfo> {
        self.frames.iter().filter_map(Frame::task)
    }

    /// The outermost task or, with none, whatever else has lasted for more than a moment.
    pub(crate) fn outermost(&self) -> Option<&Frame> {
        let task = self.frames.iter().find(|frame| frame.task().is_some());
        task.or_else(|| self.frames.first().filter(|frame| frame.is_notable()))
    }

    /// Whether the thread is still in the outermost frame that this view shows.
    pub(crate) fn is_current(&self) -> bool {
        let outermost = |view: &Self| view.frames.first().map(|frame| frame.serial);
        outermost(self) == outermost(&Self::of(Arc::clone(&self.status)))
    }
}
