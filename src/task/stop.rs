//! Asking a running task to stop, and how it learns of that.

use std::error::Error;
use std::sync::{Arc, atomic};
use std::time::Duration;
use std::{fmt, io, iter};

use super::{
    Environment, Meta, PollState, Reader, Runner, RunningFrame, State, TaskRef, with_env,
    with_runner, with_task,
};
use crate::failure::{Cause, FailureKind};
use crate::report::Reporter;
use crate::util::{AtomicBool, AtomicU64, Link, Ordering, Topic, WaitList, Waiter, wait};

/// Why a task is asked to stop. Of several reasons, the first here counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stop {
    /// Its owner has cancelled it.
    Cancel,
    TimeLimit,
    /// It was cancelled through the control socket, which its owner does not know.
    Operator,
    /// A task whose scope it is in has been cancelled.
    ParentsCancel,
    /// A task whose scope it is in has run past its time limit.
    ParentsLimit,
    Shutdown,
}

impl Stop {
    /// What the task is said to have suffered.
    pub(crate) fn cause(self) -> Cause {
        let (kind, why) = match self {
            Self::Cancel | Self::ParentsCancel => {
                (FailureKind::Cancelled, "the task that opened its scope was cancelled")
            }
            Self::TimeLimit | Self::ParentsLimit => {
                (FailureKind::TimedOut, "the task that opened its scope ran past its time limit")
            }
            Self::Operator => (FailureKind::Cancelled, "an operator asked it to stop"),
            Self::Shutdown => (FailureKind::Abandoned, "it was cut short as the pool shut down"),
        };
        Cause::new(kind, why)
    }
}

/// A task that has opened a scope, or waits for what may be a scope's tasks. Its time limit reaches
/// those, and so does a cancel, be it its owner's or an operator's.
///
/// Scopes nest to any depth, so each parent remembers the stops that it found between itself and
/// the outermost one, for as long as no other task below that is asked to stop.
pub(crate) struct Parent {
    /// What those who wait for its stop are listed under.
    topic: Topic,
    /// The nearest parent above it that has another topic or pool. `task` keeps that alive too and
    /// is dropped later, so a long chain is only ever freed through `Link`.
    next_topic: Option<Arc<Self>>,
    /// If it has a cell, as each task of a parent's scope does.
    task: Link<Option<TaskRef>>,
    /// A future has none.
    frame: Option<RunningFrame>,
    env: Arc<Environment>,
    /// The outermost parent, unless this is it.
    root: Option<Arc<Self>>,
    /// Whether time alone will stop the tasks of its scopes.
    has_limit: bool,
    /// In a root: how many requests to stop a task below it have begun, and how many have ended.
    begun: AtomicU64,
    ended: AtomicU64,
    /// One more than `begun` as it was, times four, plus an index into `OWN_STOPS`. Relaxed: it
    /// publishes nothing but itself.
    memo: AtomicU64,
}

/// How many tasks operators have cancelled. A frame does not lead to its task's root, so each of
/// these counts as a request below every root.
static OPERATORS_CANCELS: atomic::AtomicU64 = atomic::AtomicU64::new(0);

/// Woken by every cancel of an operator's. It is also the id of any task that has no cell.
const OPERATORS: Topic = 0;

const OWN_STOPS: [Option<Stop>; 3] = [None, Some(Stop::Cancel), Some(Stop::TimeLimit)];

fn first(one: Option<Stop>, other: Option<Stop>) -> Option<Stop> {
    one.into_iter().chain(other).min()
}

impl Parent {
    /// The running task.
    pub(crate) fn current() -> Option<Arc<Self>> {
        let (env, task) = (with_env(Arc::clone)?, with_task(TaskRef::clone));
        let above = task.as_ref().and_then(|task| task.meta().details()?.parent.as_ref());
        let root = above.map(|above| Arc::clone(above.root.as_ref().unwrap_or(above)));
        let has_limit =
            task.as_ref().is_some_and(has_limit) || above.is_some_and(|it| it.has_limit);
        let topic = task.as_ref().map_or(OPERATORS, topic_of);
        let next_topic = match above {
            Some(it) if it.topic == topic && Arc::ptr_eq(&it.env, &env) => it.next_topic.clone(),
            other => other.cloned(),
        };
        let (task, frame) = (Link::new(task), with_runner(Runner::frame));
        let (begun, ended, memo) = Default::default();
        Some(Arc::new(Self {
            topic,
            next_topic,
            task,
            frame,
            env,
            root,
            has_limit,
            begun,
            ended,
            memo,
        }))
    }

    /// Why the tasks of its scopes must stop.
    pub(crate) fn stop(&self) -> Option<Stop> {
        let between = self.root.as_ref().and_then(|root| self.stop_below(root));
        let stop = first(self.root().own_stop(), between)?;
        Some(if stop == Stop::TimeLimit { Stop::ParentsLimit } else { Stop::ParentsCancel })
    }

    /// To the tasks of its scopes it is all one who has cancelled it.
    fn own_stop(&self) -> Option<Stop> {
        let task = self.task.as_ref();
        let by_operator = self.frame.as_ref().is_some_and(RunningFrame::is_cancelled_by_operator)
            || task.is_some_and(|task| task.state().is_cancelled_by_operator());
        first(task.and_then(|task| task.state().stop()), by_operator.then_some(Stop::Cancel))
    }

    /// The first stop of this task and of those above it, but for `root`.
    fn stop_below(&self, root: &Self) -> Option<Stop> {
        // Acquire: the requests that have ended are seen below, and are counted in `begun`.
        let by_operators = OPERATORS_CANCELS.load(Ordering::Acquire);
        let ended = root.ended.load(Ordering::Acquire) + by_operators;
        let begun = root.begun.load(Ordering::Relaxed) + by_operators;
        // Nothing below the root has ever been asked to stop.
        if begun == 0 {
            return None;
        }
        let (mut stop, mut outdated) = (None, Vec::new());
        for parent in self.and_above().take_while(|parent| parent.root.is_some()) {
            let memo = parent.memo.load(Ordering::Relaxed);
            if memo / 4 == begun + 1 {
                stop = OWN_STOPS[(memo % 4) as usize];
                break;
            }
            outdated.push(parent);
        }
        for parent in outdated.into_iter().rev() {
            stop = first(stop, parent.own_stop());
            // A request that is under way may have been missed.
            if ended == begun {
                let index = OWN_STOPS.iter().take_while(|&&it| it != stop).count();
                parent.memo.store((begun + 1) * 4 + index as u64, Ordering::Relaxed);
            }
        }
        stop
    }

    fn root(&self) -> &Self {
        self.root.as_deref().unwrap_or(self)
    }

    pub(super) fn has_limit(&self) -> bool {
        self.has_limit
    }

    /// Places in the lists that are woken when [`stop`](Self::stop) may have changed.
    pub(crate) fn waiters(&self) -> impl Iterator<Item = Waiter<'_>> {
        let topics = iter::successors(Some(self), |parent| parent.next_topic.as_deref());
        topics.map(|it| it.env.interrupts.sleepers.waiter(it.topic))
    }

    fn and_above(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |parent| parent.task.as_ref()?.meta().parent())
    }
}

/// Tasks that only an operator can stop share one topic, so that a wait inside any number of their
/// scopes is listed once.
fn topic_of(task: &TaskRef) -> Topic {
    let is_job = task.meta().details().is_some_and(|details| details.periodic);
    let has_owner = task.state().reader() != Reader::Nobody || is_job;
    if has_owner || has_limit(task) { task.state().id() } else { OPERATORS }
}

fn has_limit(task: &TaskRef) -> bool {
    task.meta().options().and_then(|it| it.time_limit).is_some_and(|limit| limit < Duration::MAX)
}

impl TaskRef {
    /// Every `request` that the task stop is made through this, but for an operator's. It outdates
    /// the memos of the task's parents.
    pub(crate) fn ask_to_stop<R>(&self, request: impl FnOnce(&State) -> R) -> R {
        let root = self.meta().parent().map(Parent::root);
        // Relaxed: the request is a release, so whoever sees that sees this.
        root.inspect(|root| _ = root.begun.fetch_add(1, Ordering::Relaxed));
        let result = request(self.state());
        root.inspect(|root| _ = root.ended.fetch_add(1, Ordering::Release));
        result
    }
}

impl Meta {
    #[inline]
    pub(crate) fn parent(&self) -> Option<&Parent> {
        self.details()?.parent.as_deref()
    }

    /// Why a task of a scope must stop, or must not start.
    #[inline]
    pub(crate) fn inherited_stop(&self) -> Option<Stop> {
        self.parent()?.stop()
    }
}

/// How a pool tells its running tasks to stop.
pub(crate) struct Interrupts {
    reporter: Arc<Reporter>,
    /// Release and Acquire: a task that sees the request sees what was done before it.
    stopping: AtomicBool,
    /// Relaxed: a retry that misses this is refused by the timers, or is one attempt more.
    retries_ended: AtomicBool,
    /// Those that wait to be asked to stop, by the id of the task that would be asked.
    sleepers: WaitList,
}

impl Interrupts {
    pub(crate) fn new(reporter: Arc<Reporter>) -> Self {
        let (stopping, retries_ended, sleepers) = Default::default();
        Self { reporter, stopping, retries_ended, sleepers }
    }

    pub(crate) fn stop_all(&self) {
        self.stopping.store(true, Ordering::Release);
        self.wake_all();
    }

    /// Has every sleeper look at the clock, and at whether it must stop.
    pub(crate) fn wake_all(&self) {
        self.reporter.wake(self.sleepers.take(None));
    }

    /// Follows a request that `task` stop.
    pub(crate) fn wake(&self, task: &TaskRef) {
        self.reporter.wake(self.sleepers.take(Some(task.state().id())));
        task.wake_driver();
    }

    /// Follows an operator's cancel of the task that has this id.
    #[cfg(all(feature = "control", unix))]
    pub(crate) fn wake_for_operator(&self, task: crate::registry::TaskId) {
        OPERATORS_CANCELS.fetch_add(1, Ordering::Release);
        self.reporter.wake(self.sleepers.take(Some(task)));
        self.reporter.wake(self.sleepers.take(Some(OPERATORS)));
    }

    pub(crate) fn end_retries(&self) {
        self.retries_ended.store(true, Ordering::Relaxed);
    }

    pub(crate) fn allows_retries(&self) -> bool {
        !self.retries_ended.load(Ordering::Relaxed)
    }

    /// `task` is the running one, if it has a cell. Only a closure has a frame to be cancelled.
    #[inline]
    pub(crate) fn stop(&self, task: Option<&TaskRef>, is_frame_cancelled: bool) -> Option<Stop> {
        let polls = task.and_then(TaskRef::polls);
        let by_operator =
            is_frame_cancelled || task.is_some_and(|it| it.state().is_cancelled_by_operator());
        let own = task.into_iter().flat_map(|it| [it.state().stop(), it.meta().inherited_stop()]);
        let is_spared = || polls.is_some_and(PollState::is_closing_pool);
        // Such a run is cancelled by the very shutdown that it has begun.
        let is_own_doing = |stop| {
            stop == Stop::Cancel && is_spared() && task.is_some_and(|it| it.meta().is_always_on())
        };
        let own = own.flatten().filter(|&stop| !is_own_doing(stop)).min();
        let is_stopping = self.stopping.load(Ordering::Acquire) && !is_spared();
        first(own, by_operator.then_some(Stop::Operator)).or(is_stopping.then_some(Stop::Shutdown))
    }

    /// The same, on the thread that runs `task`.
    #[inline]
    fn stop_here(&self, task: Option<&TaskRef>) -> Option<Stop> {
        self.stop(task, with_runner(Runner::is_cancelled_by_operator) == Some(true))
    }

    /// Places in the lists that are woken when [`stop`](Self::stop) may have changed for `task`.
    pub(crate) fn waiters<'a>(&'a self, task: Option<&'a TaskRef>) -> Vec<Waiter<'a>> {
        let own = self.sleepers.waiter(task.map_or(OPERATORS, |task| task.state().id()));
        let parent = task.and_then(|task| task.meta().parent());
        parent.into_iter().flat_map(Parent::waiters).chain([own]).collect()
    }

    fn sleep(&self, task: Option<&TaskRef>, span: Duration) {
        let clock = &self.reporter.registry.alarm.clock;
        let until = clock.now().plus(span);
        let is_over = || self.stop_here(task).is_some() || clock.now() >= until;
        if is_over() {
            return;
        }
        let mut waiters = self.waiters(task);
        wait::sleep_on(clock.deadline(until), &mut |waker| {
            waiters.iter_mut().for_each(|waiter| waiter.register(waker));
            is_over()
        });
    }
}

/// Returns whether the running task has been asked to stop: by a cancel or a time limit, its own or
/// that of a task whose scope it is in, by an operator's `steadypool cancel`, or by a shutdown
/// whose grace is over. Outside a task it returns `false`.
///
/// Once it has returned `true` for any reason but a cancel, the task has been cut short, and counts
/// as timed out or abandoned whatever it returns. Its handle gives what it returned, and it is
/// reported; but an error after its own [time limit](crate::TaskBuilder::time_limit) comes inside
/// the time-out, which is then read or reported like any failure. After a cancel that is not its
/// own owner's, it counts as cancelled unless it fails. The log has an operator's request in place
/// of a report.
///
/// ```
/// let pool = steadypool::Pool::new(1);
/// let crawler = pool.submit(|| while !steadypool::is_cancelled() { /* one more page */ });
/// crawler.cancel();
/// ```
pub fn is_cancelled() -> bool {
    running_stop().inspect(|&stop| note_seen(stop)).is_some()
}

/// A scope is telling the running task that some of its tasks were cancelled. If that task was too,
/// and not by its owner, it has now seen so. No report would show that its work is undone.
pub(crate) fn note_scope_cancelled() {
    let stop = running_stop().filter(|stop| matches!(stop, Stop::Operator | Stop::ParentsCancel));
    stop.inspect(|&stop| note_seen(stop));
}

#[inline]
fn running_stop() -> Option<Stop> {
    with_env(|env| {
        let stop = with_task(|task| env.interrupts.stop_here(Some(task)));
        stop.unwrap_or_else(|| env.interrupts.stop_here(None))
    })?
}

fn note_seen(stop: Stop) {
    with_runner(|runner| runner.stop_seen.update(|earlier| earlier.or(Some(stop))));
    with_task(|task| task.polls().map(|polls| polls.note_stop_seen(stop)));
}

/// Sleeps on the pool's clock, and wakes early if the running task is asked to stop. Outside a task
/// it is [`std::thread::sleep`].
///
/// # Errors
///
/// [`Cancelled`], if [`is_cancelled`] is true. After a cancel, a task that passes that on with `?`
/// counts as cancelled, not errored.
///
/// ```
/// use std::time::Duration;
/// use steadypool::{FailureKind, Pool};
///
/// let pool = Pool::new(1);
/// let nap = pool.submit(|| steadypool::sleep(Duration::MAX));
/// nap.cancel();
/// assert_eq!(nap.join().unwrap_err().kind(), FailureKind::Cancelled);
/// ```
pub fn sleep(duration: Duration) -> Result<(), Cancelled> {
    let task = with_task(TaskRef::clone);
    with_env(|env| env.interrupts.sleep(task.as_ref(), duration))
        .unwrap_or_else(|| std::thread::sleep(duration));
    if is_cancelled() { Err(Cancelled(())) } else { Ok(()) }
}

/// The error of a task that stops because it was asked to. See the example of [`sleep`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled(pub(crate) ());

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was asked to stop")
    }
}

impl Error for Cancelled {}

impl From<Cancelled> for io::Error {
    fn from(cancelled: Cancelled) -> Self {
        // Not `Interrupted`, which std's helpers retry.
        Self::other(cancelled)
    }
}
