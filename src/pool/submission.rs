//! A task's options, and the verbs that submit it.
//!
//! # Rule
//!
//! 1. A closure that lives only for `'body` may be queued as if it lived for ever. Either `'body` is
//!    `'static`, or the builder has an enclosure that is told of the task first, and keeps `'body`
//!    from ending until that task is settled.

#![allow(unsafe_code)]

use std::convert::Infallible;
use std::fmt::{self, Debug, Formatter};
use std::future::poll_fn;
use std::hash::{BuildHasher, Hash, RandomState};
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::LazyLock;
use std::task::Poll;
use std::time::Duration;

use super::room::{Permit, Waiter};
use super::{Core, Rejected, WhenFull};
use crate::failure::{FailureKind, Site};
use crate::task::{
    Attempts, Body, Callable, Detached, Handle, Meta, Once, Options, PlainValueUseSubmitForResult,
    Priority, Repeated, Retry, TaskOutput, TaskRef, Work,
};
use crate::time::Tick;

/// A scope, as a submitter sees it. It hears of each task's end as the observer in its label.
pub(crate) trait Enclosure: Sync {
    /// One more task is about to be submitted.
    fn enter(&self);

    /// Whether its owner is a worker, which may have to run the tasks itself.
    fn wants_tickets(&self) -> bool;

    fn enlist(&self, task: TaskRef);
}

/// A task's name and options, waiting for a verb. Its closure must live as long as `'body`.
///
/// ```
/// use std::time::Duration;
/// use steadypool::{Pool, Priority};
///
/// let (pool, second) = (Pool::new(2), Duration::from_secs(1));
/// pool.task("reindex").priority(Priority::Low).execute(|| ());
/// pool.task(format!("user {}", 7)).key(7).submit(|| "7".parse::<u8>()).join()?;
/// pool.task("answer").start_within(60 * second).time_limit(60 * second).compute(|| 42).join()?;
/// pool.task("ping").try_execute(|| ())?;
/// drop(pool.task("remind").cancel_on_drop().after(second, || unreachable!()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing is submitted until a verb such as `execute` is called"]
pub struct TaskBuilder<'a, 'body> {
    shared: &'a Core,
    label: Meta,
    permit: Option<Permit<'a>>,
    enclosure: Option<&'a dyn Enclosure>,
    /// Invariant: a shorter lifetime would admit closures that the enclosure outlives.
    body: PhantomData<fn(&'body ()) -> &'body ()>,
}

impl<'a> TaskBuilder<'a, 'static> {
    #[inline]
    pub(super) fn new(shared: &'a Core, label: Meta) -> Self {
        Self { shared, label, permit: None, enclosure: None, body: PhantomData }
    }

    pub(crate) fn into_parts(self) -> (&'a Core, Meta) {
        (self.shared, self.label)
    }
}

/// # Options
impl<'a, 'body> TaskBuilder<'a, 'body> {
    /// Lets the task overtake queued tasks of a lower priority. See the [example](Self).
    pub fn priority(self, priority: Priority) -> Self {
        self.with(|options| options.priority = priority)
    }

    /// Runs the task only after every earlier one with an equal key has its outcome, good or bad.
    ///
    /// No worker waits for a key, and an idle key takes no memory. Keys are told apart by a 64-bit
    /// hash. A delayed task joins the line when it comes due. See the [example](Self).
    pub fn key(self, key: impl Hash) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        self.with(|options| options.key = Some(HASHER.hash_one(key)))
    }

    /// Times the task out, unrun, if it has not started this long after it was admitted or came due.
    /// See the [example](Self).
    pub fn start_within(self, timeout: Duration) -> Self {
        self.with(|options| options.start_within = Some(timeout))
    }

    /// Limits each attempt at the task to this long.
    ///
    /// Rust cannot kill a thread, so at the limit the task is asked to stop, through
    /// [`is_cancelled`](crate::is_cancelled) and [`sleep`](crate::sleep). When it ends it has timed
    /// out, even if it returns a value. If it still runs 1 s later, that is reported too. See the
    /// [example](Self).
    pub fn time_limit(self, limit: Duration) -> Self {
        self.with(|options| options.time_limit = Some(limit))
    }

    /// Sets how long this task may run before it is reported as stalled, in place of the
    /// [pool's setting](crate::Builder::stall_after).
    ///
    /// ```
    /// steadypool::Pool::new(1).task("listener").stall_after(std::time::Duration::MAX).execute(|| ());
    /// ```
    pub fn stall_after(self, age: Duration) -> Self {
        Self { label: self.label.with(|details| details.stall_after = Some(age)), ..self }
    }

    /// Rejects the task if the pool is full, whatever the pool's [`WhenFull`] says. Async code that
    /// sheds load wants this; to wait without blocking, see [`reserve`](Self::reserve).
    ///
    /// ```
    /// let pool = steadypool::Pool::builder().threads(1).queue_capacity(0).build()?;
    /// let busy = pool.submit(|| steadypool::sleep(std::time::Duration::MAX));
    /// let refused = pool.task("query").reject_if_full().compute(|| 42).join().unwrap_err();
    /// assert!(refused.kind().is_refusal());
    /// # busy.cancel();
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    pub fn reject_if_full(self) -> Self {
        self.with(|options| options.never_wait = true)
    }

    /// Cancels the task if its handle is dropped, as when the future that awaits it is. See the
    /// [example](Self).
    pub fn cancel_on_drop(self) -> Self {
        self.with(|options| options.cancel_on_drop = true)
    }

    /// Tries the task again if it fails. Its closure must then be `FnMut`, so this is the last
    /// option. See the [example](Retry).
    pub fn retry(self, retry: Retry) -> Retrying<'a, 'body> {
        Retrying { task: self, retry }
    }

    /// Waits for room in the pool without blocking the thread, so that the verb which follows need
    /// not. Dropping the future or the builder gives the place back.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> steadypool::TaskResult {
    /// let pool = steadypool::Pool::builder().queue_capacity(100).build()?;
    /// let answer = pool.task("answer").reserve().await.compute(|| 42).await?;
    /// # Ok(()) }
    /// ```
    pub async fn reserve(mut self) -> Self {
        let mut waiter = Waiter::new(self.shared);
        let permit = poll_fn(|context| {
            let permit = waiter.poll(None).or_else(|| waiter.poll(Some(context.waker())));
            permit.map_or(Poll::Pending, Poll::Ready)
        });
        if self.permit.is_none() {
            // If the pool has shut down, the verb will find that out for itself.
            self.permit = permit.await.ok();
        }
        self
    }

    pub(crate) fn with(self, change: impl FnOnce(&mut Options)) -> Self {
        Self { label: self.label.with_options(change), ..self }
    }
}

/// # Verbs
impl<'body> TaskBuilder<'_, 'body> {
    /// As [`Pool::execute`](crate::Pool::execute). See the [example](Self).
    #[inline]
    #[track_caller]
    pub fn execute<F, R, M>(self, task: F)
    where
        F: FnOnce() -> R + Send + 'body,
        R: TaskOutput<M>,
    {
        let (shared, site) = (self.shared, Location::caller());
        // Kept apart so that, in the common case, the builder never has to exist in memory.
        if self.is_bare() {
            // SAFETY: rule 1; there is no enclosure.
            unsafe { admit(shared, site, Detached::new((), task)) };
        } else {
            self.execute_labelled(site, task);
        }
    }

    /// As [`Pool::try_execute`](crate::Pool::try_execute). See the [example](Self).
    ///
    /// # Errors
    ///
    /// Hands the task back if the pool is full, is shut down, or can start no thread.
    #[inline]
    #[track_caller]
    pub fn try_execute<F, R, M>(mut self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() -> R + Send + 'body,
        R: TaskOutput<M>,
    {
        let (shared, site) = (self.shared, Location::caller());
        let refuse = |task, refusal| {
            shared.submitted_aside.add(1);
            shared.outcomes.counters.count(FailureKind::Rejected);
            Err(Rejected { task, refusal })
        };
        if !self.is_plain() {
            let permit = self.permit.take();
            match permit.map_or_else(|| shared.permit(WhenFull::Reject, Priority::Normal), Ok) {
                Ok(permit) => Self { permit: Some(permit), ..self }.execute_labelled(site, task),
                Err(refusal) => return refuse(task, refusal),
            }
            return Ok(());
        }
        let label = shared.with_context(self.label, site);
        let entry = match shared.entry(WhenFull::Reject) {
            Ok(entry) => entry,
            Err(refusal) => return refuse(task, refusal),
        };
        self.enclosure.inspect(|enclosure| enclosure.enter());
        // SAFETY: rule 1.
        let body = unsafe {
            if label.is_blank() {
                Body::borrowing(Detached::new((), task))
            } else {
                Body::borrowing(Detached::new(label, task))
            }
        };
        entry.fill(site, body);
        Ok(())
    }

    /// As [`Pool::submit`](crate::Pool::submit). See the [example](Self).
    #[inline]
    #[track_caller]
    pub fn submit<F, R, M>(self, task: F) -> Handle<R::Value, R::Error>
    where
        F: FnOnce() -> R + Send + 'body,
        R: TaskOutput<M, Value: Send, Error: Send> + 'body,
    {
        self.submit_with_handle(Location::caller(), None, Once(task))
    }

    /// As [`Pool::compute`](crate::Pool::compute). See the [example](Self).
    #[inline]
    #[track_caller]
    pub fn compute<F, T, M>(self, task: F) -> Handle<T>
    where
        F: FnOnce() -> T + Send + 'body,
        T: PlainValueUseSubmitForResult<M> + Send + 'body,
    {
        self.submit(move || Ok::<T, Infallible>(task()))
    }

    /// As [`Pool::after`](crate::Pool::after). See the [example](Self).
    #[inline]
    #[track_caller]
    pub fn after<F, R, M>(self, delay: Duration, task: F) -> Handle<R::Value, R::Error>
    where
        F: FnOnce() -> R + Send + 'body,
        R: TaskOutput<M, Value: Send, Error: Send> + 'body,
    {
        self.submit_with_handle(Location::caller(), Some(delay), Once(task))
    }
}

impl<'a, 'body> TaskBuilder<'a, 'body> {
    /// # Safety
    ///
    /// The observer in `label` must tell `enclosure` of each task's end, and `enclosure` must keep
    /// `'body` from ending until it has heard of as many as entered it.
    pub(crate) unsafe fn enclosed(
        shared: &'a Core,
        label: Meta,
        enclosure: &'a dyn Enclosure,
    ) -> Self {
        Self { shared, label, permit: None, enclosure: Some(enclosure), body: PhantomData }
    }

    /// A builder for one more task like this one.
    pub(crate) fn duplicate(&self) -> Self {
        Self { label: self.label.duplicate(), permit: None, ..*self }
    }

    pub(crate) fn shared(&self) -> &'a Core {
        self.shared
    }

    #[inline(always)]
    pub(crate) fn submit_with_handle<B, R, M>(
        self,
        site: Site,
        delay: Option<Duration>,
        body: B,
    ) -> Handle<R::Value, R::Error>
    where
        B: Callable<Output = R> + Send + 'body,
        R: TaskOutput<M, Value: Send, Error: Send> + 'body,
    {
        let shared = self.shared;
        let due = delay.map(|delay| shared.clock().now().plus(delay));
        if self.is_bare() {
            // It owns nothing, but the compiler would call its destructor all the same.
            std::mem::forget(self.label);
            // SAFETY: rule 1; there is no enclosure.
            let (ticket, handle) = unsafe { Handle::new(shared.id, site, (), body) };
            match due {
                // SAFETY: a ticket borrows nothing.
                None => unsafe { admit(shared, site, ticket) },
                Some(due) => shared.admit_at(due, ticket),
            }
            return handle;
        }
        let label = shared.with_context(self.label, site);
        // SAFETY: rule 1; `admit_ticket` tells the enclosure.
        let (ticket, handle) = unsafe { Handle::new(shared.id, site, label, body) };
        admit_ticket(shared, ticket, due, self.permit, self.enclosure);
        handle
    }

    #[inline(never)]
    fn execute_labelled<F, R, M>(self, site: Site, task: F)
    where
        F: FnOnce() -> R + Send + 'body,
        R: TaskOutput<M>,
    {
        if !self.is_plain() {
            return self.submit_detached(site, Once(task));
        }
        let label = self.shared.with_context(self.label, site);
        self.enclosure.inspect(|enclosure| enclosure.enter());
        // SAFETY: rule 1.
        unsafe {
            // With a subscriber but no span, there turns out to be no label after all.
            if label.is_blank() {
                admit(self.shared, site, Detached::new((), task));
            } else {
                admit(self.shared, site, Detached::new(label, task));
            }
        }
    }

    #[inline(never)]
    fn submit_detached<B: Callable<Output: TaskOutput<M>> + Send + 'body, M>(
        self,
        site: Site,
        body: B,
    ) {
        let shared = self.shared;
        // SAFETY: rule 1; `admit_ticket` tells the enclosure.
        let ticket = unsafe {
            TaskRef::detached(shared.id, site, shared.with_context(self.label, site), body)
        };
        admit_ticket(shared, ticket, None, self.permit, self.enclosure);
    }

    /// Whether there is nothing to the task but its closure.
    #[inline(always)]
    fn is_bare(&self) -> bool {
        self.label.is_blank()
            && self.permit.is_none()
            && self.enclosure.is_none()
            && !self.shared.has_context()
    }

    /// Whether the task can go straight into the queue, with nothing else holding on to it.
    #[inline]
    fn is_plain(&self) -> bool {
        self.label.options().is_none()
            && self.permit.is_none()
            && !self.enclosure.is_some_and(Enclosure::wants_tickets)
    }
}

/// # Safety
///
/// As for [`Body::borrowing`].
#[inline(always)]
unsafe fn admit<W: Work>(shared: &Core, site: Site, work: W) {
    // SAFETY: the caller's promise.
    unsafe {
        match shared.entry_at_once() {
            Some(entry) => entry.fill(site, Body::borrowing(work)),
            None => shared.admit_slowly(site, Body::borrowing(work)),
        }
    }
}

fn admit_ticket(
    shared: &Core,
    ticket: TaskRef,
    due: Option<Tick>,
    permit: Option<Permit<'_>>,
    enclosure: Option<&dyn Enclosure>,
) {
    enclosure.inspect(|enclosure| enclosure.enter());
    let listing =
        enclosure.filter(|enclosure| enclosure.wants_tickets()).map(|to| (to, ticket.clone()));
    match due {
        Some(due) => shared.admit_at(due, ticket),
        None if permit.is_some() || ticket.label().options().is_some() => {
            shared.admit_with_options(ticket, permit)
        }
        // SAFETY: a ticket borrows nothing.
        None => unsafe { admit(shared, ticket.header().site, ticket) },
    }
    // Only now, or the scope's owner could run a task that is yet to be admitted.
    if let Some((enclosure, ticket)) = listing {
        enclosure.enlist(ticket);
    }
}

impl Debug for TaskBuilder<'_, '_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskBuilder")
            .field("pool", &self.shared.name())
            .field("options", &self.label.options())
            .finish_non_exhaustive()
    }
}

/// A task that will be tried again if it fails, waiting for a verb. See the example of [`Retry`].
#[derive(Debug)]
#[must_use = "nothing is submitted until a verb such as `execute` is called"]
pub struct Retrying<'a, 'body> {
    pub(crate) task: TaskBuilder<'a, 'body>,
    pub(crate) retry: Retry,
}

impl<'body> Retrying<'_, 'body> {
    /// As [`Pool::execute`](crate::Pool::execute).
    ///
    /// ```
    /// # use steadypool::{Pool, Retry};
    /// Pool::new(1).task("sync").retry(Retry::attempts(5)).execute(|| ());
    /// ```
    #[track_caller]
    pub fn execute<F, R, M>(self, task: F)
    where
        F: FnMut() -> R + Send + 'body,
        R: TaskOutput<M>,
    {
        self.task.submit_detached(Location::caller(), Repeated(task, Attempts::new(self.retry)));
    }

    /// As [`Pool::submit`](crate::Pool::submit). See the example of [`Retry`].
    #[track_caller]
    pub fn submit<F, R, M>(self, task: F) -> Handle<R::Value, R::Error>
    where
        F: FnMut() -> R + Send + 'body,
        R: TaskOutput<M, Value: Send, Error: Send> + 'body,
    {
        self.task.submit_with_handle(
            Location::caller(),
            None,
            Repeated(task, Attempts::new(self.retry)),
        )
    }

    /// As [`Pool::after`](crate::Pool::after).
    ///
    /// ```
    /// # use {std::time::Duration, steadypool::{Pool, Retry}};
    /// let pool = Pool::new(1);
    /// pool.task("sync").retry(Retry::attempts(5)).after(Duration::from_millis(1), || ()).join()?;
    /// # Ok::<(), steadypool::JoinError>(())
    /// ```
    #[track_caller]
    pub fn after<F, R, M>(self, delay: Duration, task: F) -> Handle<R::Value, R::Error>
    where
        F: FnMut() -> R + Send + 'body,
        R: TaskOutput<M, Value: Send, Error: Send> + 'body,
    {
        self.task.submit_with_handle(
            Location::caller(),
            Some(delay),
            Repeated(task, Attempts::new(self.retry)),
        )
    }
}
