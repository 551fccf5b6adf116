//! A set of handles that yields their outcomes as they come.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::{self, Debug, Formatter};
use std::future::poll_fn;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::Failures;
use crate::api::{Candidates, Handle, Helper, block_for, help_until};
use crate::failure::{Cause, FailureKind};
use crate::pool::ANY_TASK;
use crate::registry::BlockingCall;
use crate::task::{Awaited, JoinError, TaskRef};
use crate::util::{Deadline, Mutex, PoolId};

pub(crate) type Outcome<T, E> = Result<T, JoinError<E>>;

/// A set of handles, from any pools, to wait for together.
///
/// As an iterator it yields each task's index and outcome in the order they finish. Dropping it
/// drops the handles: the tasks still run, and their failures are reported.
///
/// ```
/// use steadypool::{Group, Pool};
///
/// let pool = Pool::new(4);
/// let parse = |texts: [&'static str; 3]| -> Group<u8, _> {
///     texts.into_iter().map(|text| pool.submit(move || text.parse())).collect()
/// };
///
/// for (index, outcome) in parse(["1", "x", "3"]) {
///     assert_eq!(outcome.is_err(), index == 1);
/// }
/// assert!(matches!(parse(["1", "x", "3"]).join_all()[..], [Ok(1), Err(_), Ok(3)]));
/// assert_eq!(parse(["1", "2", "3"]).try_join_all()?, [1, 2, 3]);
/// assert_eq!(parse(["x", "2", "y"]).first_success()?, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Group<T, E = std::convert::Infallible> {
    /// Each with its waker, which is much quicker to free on the thread that made it.
    handles: BTreeMap<usize, (Handle<T, E>, Waker)>,
    pushed: usize,
    /// Finishers that were fetched together, so that the workers have the lock to themselves.
    fetched: VecDeque<usize>,
    finishers: Arc<CachePadded<Mutex<Finishers>>>,
    deadline: Deadline,
    timeout: Duration,
    /// The deadline has passed, and every task has been cancelled.
    expired: bool,
    /// For a worker of this pool that waits: the tasks up to this index that it may yet run.
    candidates: Option<(PoolId, usize, Arc<Candidates>)>,
}

#[derive(Default)]
struct Finishers {
    indices: VecDeque<usize>,
    waiter: Option<Waker>,
}

/// The waker that one task's handle is left with.
struct MemberWaker(usize, Arc<CachePadded<Mutex<Finishers>>>);

impl Wake for MemberWaker {
    fn wake(self: Arc<Self>) {
        let mut finishers = self.1.lock_or_back_off();
        finishers.indices.push_back(self.0);
        let waiter = finishers.waiter.take();
        drop(finishers);
        waiter.into_iter().for_each(Waker::wake);
    }
}

impl<T, E> Group<T, E> {
    /// Makes an empty group. See the example of [`push`](Self::push).
    pub fn new() -> Self {
        let (handles, pushed, fetched, finishers, expired, candidates) = Default::default();
        let (deadline, timeout) = (Deadline::Never, Duration::MAX);
        Self { handles, pushed, fetched, finishers, deadline, timeout, expired, candidates }
    }

    /// Adds a task, and returns its index: 0 for the first, and so on.
    ///
    /// ```
    /// let (pool, mut group) = (steadypool::Pool::new(1), steadypool::Group::new());
    /// assert!(group.is_empty());
    /// assert_eq!(group.push(pool.compute(|| 7)), 0);
    /// assert_eq!(group.len(), 1);
    /// ```
    pub fn push(&mut self, mut handle: Handle<T, E>) -> usize {
        let index = self.pushed;
        self.pushed += 1;
        self.expired = false;
        let waker = Waker::from(Arc::new(MemberWaker(index, Arc::clone(&self.finishers))));
        handle.notify(&waker);
        self.handles.insert(index, (handle, waker));
        index
    }

    /// Returns how many outcomes are yet to be taken. See the example of [`push`](Self::push).
    pub fn len(&self) -> usize {
        self.handles.len()
    }

    /// Returns whether every outcome has been taken. See the example of [`push`](Self::push).
    pub fn is_empty(&self) -> bool {
        self.handles.is_empty()
    }

    /// Gives all blocking waits on this group one deadline, `timeout` from now in real time.
    ///
    /// A wait that reaches it cancels the unfinished tasks, and takes each as timed out without
    /// waiting for it to stop. If one goes on to fail, that is reported.
    ///
    /// ```
    /// # use {std::time::Duration, steadypool::{FailureKind, Group, Pool}};
    /// let pool = Pool::new(1);
    /// let group = Group::from_iter([pool.submit(|| steadypool::sleep(Duration::MAX))]);
    /// let error = group.within(Duration::from_millis(1)).try_join_all().unwrap_err();
    /// assert_eq!(error.kind(), FailureKind::TimedOut);
    /// ```
    #[must_use]
    pub fn within(self, timeout: Duration) -> Self {
        Self { deadline: Deadline::after(timeout), timeout, ..self }
    }

    /// Like [`next`](Iterator::next), but also returns `None` after `timeout`. Zero does not wait.
    ///
    /// ```
    /// # use {std::time::Duration, steadypool::{Group, Pool}};
    /// let pool = Pool::new(1);
    /// let mut group = Group::from_iter([pool.after(Duration::from_secs(60), || ())]);
    /// assert!(group.next_timeout(Duration::ZERO).is_none());
    /// group.cancel_all();
    /// assert!(group.next_timeout(Duration::ZERO).is_some());
    /// ```
    pub fn next_timeout(&mut self, timeout: Duration) -> Option<(usize, Outcome<T, E>)> {
        self.next_unread(Deadline::after(timeout)).map(read)
    }

    /// Like [`next`](Iterator::next), without blocking the thread. It knows no deadline; use the
    /// runtime's.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let pool = steadypool::Pool::new(2);
    /// let mut group: steadypool::Group<_> = (0..3).map(|n| pool.compute(move || n * n)).collect();
    /// while let Some((index, square)) = group.next_async().await {
    ///     assert_eq!(square.unwrap(), index * index);
    /// }
    /// # }
    /// ```
    pub async fn next_async(&mut self) -> Option<(usize, Outcome<T, E>)> {
        poll_fn(|context| match self.take_finished(Some(context.waker())) {
            None if !self.is_empty() => Poll::Pending,
            finished => Poll::Ready(finished.map(read)),
        })
        .await
    }

    /// Cancels every unfinished task. See the example of [`next_timeout`](Self::next_timeout).
    pub fn cancel_all(&self) {
        // Last first, or a worker that is freed would start one that is yet to be cancelled.
        self.handles.values().rev().for_each(|(handle, _)| _ = handle.cancel());
    }

    /// Waits for every task, and returns the outcomes in the order of their indices. See the
    /// [example](Self).
    #[must_use = "these failures count as read, and will not be reported"]
    pub fn join_all(self) -> Vec<Outcome<T, E>> {
        in_order(self.collect())
    }

    /// Waits for every task to succeed, and returns the values in the order of their indices. See
    /// the [example](Self).
    ///
    /// # Errors
    ///
    /// The first failure, as soon as it happens. The other tasks are then cancelled, and any other
    /// failure is reported.
    pub fn try_join_all(mut self) -> Result<Vec<T>, JoinError<E>> {
        let values: Result<_, _> =
            self.by_ref().map(|(index, outcome)| Ok((index, outcome?))).collect();
        self.cancel_all();
        values.map(in_order)
    }

    /// Returns the first value that any task yields, and cancels the rest. The failures of the
    /// others are reported. See the [example](Self).
    ///
    /// # Errors
    ///
    /// Every failure, if no task succeeds.
    pub fn first_success(mut self) -> Result<T, Failures<E>> {
        let mut failures = Vec::new();
        while let Some((_, outcome)) = self.next_unread(Deadline::Never) {
            if let Ok(value) = outcome.map_err(|error| failures.push(error)) {
                self.cancel_all();
                return Ok(value);
            }
        }
        Err(Failures(failures))
    }

    fn next_unread(&mut self, by: Deadline) -> Option<(usize, Outcome<T, E>)> {
        if !self.expired {
            let finished = self.take_finished(None).or_else(|| self.wait(by.min(self.deadline)));
            if finished.is_some() || self.is_empty() || !self.deadline.has_passed() {
                return finished;
            }
            self.expired = true;
            self.cancel_all();
        }
        let (index, (mut handle, _)) = self.handles.pop_first()?;
        let is_cancel = |error: &JoinError<E>| error.kind() == FailureKind::Cancelled;
        let outcome = handle.take_unread().filter(|it| !it.as_ref().is_err_and(is_cancel));
        let timed_out = || {
            let why = format!("it had not finished within its group's {:?}", self.timeout);
            Err(handle.give_up(Cause::new(FailureKind::TimedOut, why)))
        };
        Some((index, outcome.unwrap_or_else(timed_out)))
    }

    fn wait(&mut self, by: Deadline) -> Option<(usize, Outcome<T, E>)> {
        if self.is_empty() || by.has_passed() {
            return None;
        }
        // While it runs a task this thread sees no other finish, so that is a last resort.
        let help = |group: &mut Self, helper: &Helper<'_>| {
            let has_news = !group.fetched.is_empty() || !group.finishers.lock().indices.is_empty();
            !has_news && helper.is_last_resort() && helper.run_any(group.candidates(helper.pool()))
        };
        let pool = self.handles.first_key_value()?.1.0.task().header().pool;
        block_for(pool, BlockingCall::GroupWait, || {
            help_until(self, by, ANY_TASK, help, Self::take_finished)
        })
    }

    /// Made only when a worker needs them, since most groups never do.
    fn candidates(&mut self, pool: PoolId) -> &Arc<Candidates> {
        self.candidates.take_if(|(other, ..)| *other != pool);
        let (_, seen, candidates) =
            self.candidates.get_or_insert_with(|| (pool, 0, Arc::default()));
        self.handles.range(*seen..).for_each(|(_, (it, _))| candidates.push(it.task().clone()));
        *seen = self.pushed;
        candidates
    }

    fn take_finished(&mut self, waker: Option<&Waker>) -> Option<(usize, Outcome<T, E>)> {
        // Nothing would wake the group for a task from before a `fork`, and those come first.
        if let Some(first) = self.handles.first_entry()
            && first.get().0.task().header().pool.is_inherited()
        {
            let (index, (mut handle, _)) = first.remove_entry();
            return Some((index, handle.take_unread()?));
        }
        loop {
            if self.fetched.is_empty() {
                let mut finishers = self.finishers.lock();
                std::mem::swap(&mut self.fetched, &mut finishers.indices);
                finishers.waiter = waker.filter(|_| self.fetched.is_empty()).cloned();
            }
            let index = self.fetched.pop_front()?;
            // It is missing if the deadline took it.
            if let Some((mut handle, _)) = self.handles.remove(&index) {
                return Some((index, handle.take_unread().expect("only a finished task wakes")));
            }
        }
    }
}

fn read<T, E>((index, outcome): (usize, Outcome<T, E>)) -> (usize, Outcome<T, E>) {
    (index, outcome.map_err(JoinError::read))
}

fn in_order<V>(mut indexed: Vec<(usize, V)>) -> Vec<V> {
    indexed.sort_by_key(|(index, _)| *index);
    indexed.into_iter().map(|(_, value)| value).collect()
}

/// Waits for the next task to finish. A worker whose pool has no other to spare runs the group's
/// queued tasks itself.
impl<T, E> Iterator for Group<T, E> {
    type Item = (usize, Outcome<T, E>);

    fn next(&mut self) -> Option<Self::Item> {
        self.next_unread(Deadline::Never).map(read)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len(), Some(self.len()))
    }
}

impl<T, E> Awaited for Group<T, E> {
    const ANY: bool = true;

    fn tasks(&self, visit: impl FnMut(&TaskRef) -> ControlFlow<()>) -> ControlFlow<()> {
        self.handles.values().map(|(handle, _)| handle.task()).try_for_each(visit)
    }
}

impl<T, E> Default for Group<T, E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, E> Extend<Handle<T, E>> for Group<T, E> {
    fn extend<I: IntoIterator<Item = Handle<T, E>>>(&mut self, handles: I) {
        handles.into_iter().for_each(|handle| _ = self.push(handle));
    }
}

impl<T, E> FromIterator<Handle<T, E>> for Group<T, E> {
    fn from_iter<I: IntoIterator<Item = Handle<T, E>>>(handles: I) -> Self {
        let mut group = Self::new();
        group.extend(handles);
        group
    }
}

impl<T, E> Debug for Group<T, E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.handles.iter().map(|(index, it)| (index, &it.0))).finish()
    }
}
