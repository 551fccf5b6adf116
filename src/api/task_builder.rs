//! A task's options, and the verbs that submit it.
//!
//! # Rule
//!
//! 1. A closure that lives only for `'body` may be queued as if it lived for ever. Either `'body`
//!    is `'static`, or the builder has a scope that is told of the task first, and keeps `'body`
//!    from ending until that task is settled.

#![allow(unsafe_code)]

use std::convert::Infallible;
use std::fmt::{self, Debug, Formatter};
use std::hash::Hash;
use std::marker::PhantomData;
use std::panic::Location;
use std::time::Duration;

use super::{Handle, ScopeLatch, key};
use crate::failure::Span;
use crate::pool::{
    Admitted, Core, FuturePlace, Lifecycle, Rejected, Reservation, Terms, admit, flight,
    reserve_async,
};
use crate::task::{
    Attempts, Body, Callable, Closure, HandBack, Meta, Once, Options, PlainValueUseSubmitForResult,
    Priority, Receiver, Repeated, Retry, TaskOutput, TaskRef,
};
use crate::util::Site;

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
    pub(crate) core: &'a Core,
    pub(crate) meta: Meta,
    reservation: Option<Reservation<'a>>,
    /// It comes with the other, since the verb that will follow is not known.
    pub(crate) future_place: Option<FuturePlace<'a>>,
    scope: Option<&'a ScopeLatch>,
    /// Invariant: a shorter lifetime would admit closures that the scope outlives.
    body: PhantomData<fn(&'body ()) -> &'body ()>,
}

impl<'a> TaskBuilder<'a, 'static> {
    #[inline]
    pub(super) fn new(core: &'a Core, meta: Meta) -> Self {
        Self { core, meta, reservation: None, future_place: None, scope: None, body: PhantomData }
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
    /// No worker waits for a key, and an idle key takes no memory. A delayed task joins the line
    /// when it comes due. See the [example](Self).
    ///
    /// Keys are told apart by a 64-bit hash of their values, not by their types: `7_u64` and `7`
    /// are one key, as are `("user", 7)` and `(String::from("user"), 7_u8)`, an array and a `Vec`,
    /// or the same text as a `str`, a `Path`, an `OsStr`, bytes or a `char`. What `Hash` hides in
    /// one type is ignored in all, so a few unequal keys also run in turn: `[-1]` and `[255]`,
    /// `"a"` and `97`, or `"/a//b/"` and `"a/b"`.
    pub fn key(self, key: impl Hash) -> Self {
        self.with(|options| options.key = Some(key::fingerprint(key)))
    }

    /// Times the task out, unrun, if it has not started this long after it was admitted or came
    /// due. See the [example](Self).
    pub fn start_within(self, timeout: Duration) -> Self {
        self.with(|options| options.start_within = Some(timeout))
    }

    /// Limits each attempt at the task to this long.
    ///
    /// Rust cannot kill a thread, so at the limit the task is asked to stop, through
    /// [`is_cancelled`](crate::is_cancelled) and [`sleep`](crate::sleep). When it ends it has timed
    /// out, whatever it returns. If it still runs 1 s later, that is reported too. See the
    /// [example](Self).
    ///
    /// If it sees the request and returns a value, such as a partial result, its handle gives that
    /// value and the time-out is reported. Otherwise its handle gives the time-out, with the task's
    /// own error inside if it returned one.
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
        Self { meta: self.meta.with(|details| details.stall_after = Some(age)), ..self }
    }

    /// Rejects the task if the pool is full, whatever the pool's [`WhenFull`](crate::WhenFull)
    /// says. Async code that sheds load wants this; to wait without blocking, see
    /// [`reserve`](Self::reserve).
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
        self.with(|options| options.reject_if_full = true)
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
        if self.reservation.is_none() {
            // If the pool has shut down, the verb will find that out for itself.
            if cfg!(feature = "tokio") && self.scope.is_none() {
                self.future_place = flight::reserve(self.core).await;
            }
            self.reservation = reserve_async(self.core, self.is_scoped()).await;
        }
        self
    }

    pub(crate) fn with(self, change: impl FnOnce(&mut Options)) -> Self {
        Self { meta: self.meta.with(|it| change(it.options.get_or_insert_default())), ..self }
    }
}

/// # Verbs
impl<'body> TaskBuilder<'_, 'body> {
    /// As [`Pool::execute`](crate::Pool::execute). See the [example](Self).
    #[inline]
    #[track_caller]
    pub fn execute<F, R, UseSpawnForFuture, UseSubmitOrSpawn>(self, task: F)
    where
        F: FnOnce() -> R + Send + 'body,
        R: TaskOutput<UseSpawnForFuture>,
        R::Value: PlainValueUseSubmitForResult<UseSubmitOrSpawn>,
    {
        let _never_handed_back = self.submit_once(Location::caller(), task, None);
    }

    /// As [`Pool::try_execute`](crate::Pool::try_execute). See the [example](Self).
    ///
    /// # Errors
    ///
    /// Hands the task back if the pool is full, is shut down, or can start no thread.
    #[track_caller]
    pub fn try_execute<F, R, UseSpawnForFuture, UseSubmitOrSpawn>(
        self,
        task: F,
    ) -> Result<(), Rejected<F>>
    where
        F: FnOnce() -> R + Send + 'body,
        R: TaskOutput<UseSpawnForFuture>,
        R::Value: PlainValueUseSubmitForResult<UseSubmitOrSpawn>,
    {
        let mut refused = None::<Once<F>>;
        // SAFETY: `submit_once` makes one task, whose callable is a `Once<F>`.
        let hand_back = unsafe { HandBack::to(&mut refused) };
        let admitted = self.submit_once(Location::caller(), task, Some(hand_back));
        admitted.map_err(|refusal| Rejected { task: refused.expect("handed back").0, refusal })
    }

    /// As [`Pool::submit`](crate::Pool::submit). See the [example](Self).
    #[inline]
    #[track_caller]
    pub fn submit<F, R, UseSpawnForFuture>(self, task: F) -> Handle<R::Value, R::Error>
    where
        F: FnOnce() -> R + Send + 'body,
        R: TaskOutput<UseSpawnForFuture, Value: Send, Error: Send> + 'body,
    {
        self.submit_with_handle(Location::caller(), None, Once(task))
    }

    /// As [`Pool::compute`](crate::Pool::compute). See the [example](Self).
    #[track_caller]
    pub fn compute<F, T, UseSubmitOrSpawn>(self, task: F) -> Handle<T>
    where
        F: FnOnce() -> T + Send + 'body,
        T: PlainValueUseSubmitForResult<UseSubmitOrSpawn> + Send + 'body,
    {
        self.submit(move || Ok::<T, Infallible>(task()))
    }

    /// As [`Pool::after`](crate::Pool::after). See the [example](Self).
    #[track_caller]
    pub fn after<F, R, UseSpawnForFuture>(
        self,
        delay: Duration,
        task: F,
    ) -> Handle<R::Value, R::Error>
    where
        F: FnOnce() -> R + Send + 'body,
        R: TaskOutput<UseSpawnForFuture, Value: Send, Error: Send> + 'body,
    {
        self.submit_with_handle(Location::caller(), Some(delay), Once(task))
    }
}

impl<'a, 'body> TaskBuilder<'a, 'body> {
    /// # Safety
    ///
    /// `scope` must be the observer in `meta`, and `'body` must not end until its `wait` has
    /// returned.
    pub(crate) unsafe fn scoped(core: &'a Core, meta: Meta, scope: &'a ScopeLatch) -> Self {
        Self {
            core,
            meta,
            reservation: None,
            future_place: None,
            scope: Some(scope),
            body: PhantomData,
        }
    }

    /// A builder for one more task like this one.
    pub(crate) fn duplicate(&self) -> Self {
        Self { meta: self.meta.duplicate(), reservation: None, future_place: None, ..*self }
    }

    #[inline(always)]
    pub(crate) fn submit_with_handle<B, R, M>(
        mut self,
        site: Site,
        delay: Option<Duration>,
        body: B,
    ) -> Handle<R::Value, R::Error>
    where
        B: Callable<Output = R> + Send + 'body,
        R: TaskOutput<M, Value: Send, Error: Send> + 'body,
    {
        let (core, due) = (self.core, delay.map(|delay| self.core.clock().now().plus(delay)));
        if self.is_bare() {
            // It owns nothing, but the compiler would call its destructor all the same.
            std::mem::forget(self);
            // SAFETY: rule 1; there is no scope.
            let (task, receiver) = unsafe { Receiver::new(core.id, site, (), body) };
            let terms = Terms { is_plain: due.is_none(), due, ..Terms::default() };
            let _never_handed_back = admit(core, site, terms, || Body::Cell(task, None));
            return Handle(receiver);
        }
        // SAFETY: rule 1.
        let (task, receiver) = unsafe { Receiver::new(core.id, site, self.take_meta(site), body) };
        let _never_handed_back = self.admit_cell(task, Terms { due, ..Terms::default() });
        Handle(receiver)
    }

    /// Submits a task that has no handle, in a cell only if something needs to refer to it.
    #[inline(always)]
    fn submit_once<F, R, M>(self, site: Site, body: F, hand_back: Option<HandBack<'_>>) -> Admitted
    where
        F: FnOnce() -> R + Send + 'body,
        R: TaskOutput<M>,
    {
        if !self.is_bare() {
            return self.submit_full(site, body, hand_back);
        }
        let (core, terms) = (self.core, Terms { is_plain: true, hand_back, ..Terms::default() });
        std::mem::forget(self);
        // SAFETY: rule 1; there is no scope.
        admit(core, site, terms, unsafe { Closure::prepare((), body) })
    }

    #[inline(never)]
    fn submit_full<F, R, M>(mut self, site: Site, body: F, hand_back: Option<HandBack>) -> Admitted
    where
        F: FnOnce() -> R + Send + 'body,
        R: TaskOutput<M>,
    {
        let (core, meta) = (self.core, self.take_meta(site));
        let terms = Terms { is_plain: true, hand_back, ..Terms::default() };
        // A shutdown names what it refuses, and only a cell shows its name.
        let is_ending = core.lifecycle.stage() != Lifecycle::Running;
        if is_ending || !self.is_plain(&meta) || self.scope.is_some_and(|scope| scope.is_helped) {
            // SAFETY: rule 1.
            let task = unsafe { TaskRef::detached(core.id, site, meta, Once(body)) };
            return self.admit_cell(task, terms);
        }
        let terms = self.enter_scope(terms);
        // SAFETY: rule 1.
        admit(core, site, terms, unsafe { Closure::prepare(meta, body) })
    }

    fn admit_cell(self, task: TaskRef, terms: Terms<'_>) -> Admitted {
        let is_plain = terms.due.is_none() && self.is_plain(task.meta());
        let terms = self.enter_scope(terms);
        let terms = Terms { is_plain, reservation: self.reservation, ..terms };
        let helper = self.scope.filter(|scope| scope.is_helped).map(|scope| (scope, task.clone()));
        admit(self.core, task.header().site, terms, || Body::Cell(task, None))?;
        // Only now, or the scope's owner could run a task that is yet to be admitted.
        helper.into_iter().for_each(|(scope, task)| scope.offer(task));
        Ok(())
    }

    /// Whether it is in a scope whose tasks a graceful shutdown takes.
    #[inline(always)]
    fn is_scoped(&self) -> bool {
        self.scope.is_some_and(|scope| !scope.is_late)
    }

    /// Tells the scope, if there is one, that a task is about to be submitted.
    #[inline(always)]
    fn enter_scope<'t>(&self, terms: Terms<'t>) -> Terms<'t> {
        self.scope.inspect(|scope| scope.enter());
        Terms { is_scoped: self.is_scoped(), ..terms }
    }

    /// Whether there is nothing to the task but its closure. One in a scope has an observer.
    #[inline(always)]
    fn is_bare(&self) -> bool {
        self.meta.is_blank() && self.is_plain(&self.meta) && !self.has_context()
    }

    #[inline(always)]
    fn is_plain(&self, meta: &Meta) -> bool {
        meta.options().is_none()
            && self.reservation.is_none()
            && !self.core.sampler.is_due(&self.core.queue)
    }

    #[inline]
    fn has_context(&self) -> bool {
        Span::is_entered() || !self.core.env.hooks.capture.is_empty()
    }

    /// Takes the task's name and options, with what the submitting thread has in scope.
    #[inline]
    pub(crate) fn take_meta(&mut self, site: Site) -> Meta {
        let meta = std::mem::replace(&mut self.meta, Meta::BLANK);
        let (hooks, reporter) = (&self.core.env.hooks, self.core.reporter());
        let may_carry = Span::may_exist() || !hooks.capture.is_empty();
        if may_carry { hooks.add_context(meta, site, reporter) } else { meta }
    }
}

impl Debug for TaskBuilder<'_, '_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskBuilder")
            .field("pool", &self.core.name())
            .field("options", &self.meta.options())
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
    pub fn execute<F, R, UseSpawnForFuture, UseSubmitOrSpawn>(self, task: F)
    where
        F: FnMut() -> R + Send + 'body,
        R: TaskOutput<UseSpawnForFuture>,
        R::Value: PlainValueUseSubmitForResult<UseSubmitOrSpawn>,
    {
        let (site, mut builder) = (Location::caller(), self.task);
        let (meta, body) = (builder.take_meta(site), Repeated(task, Attempts::new(self.retry)));
        // SAFETY: rule 1.
        let task = unsafe { TaskRef::detached(builder.core.id, site, meta, body) };
        let _never_handed_back = builder.admit_cell(task, Terms::default());
    }

    /// As [`Pool::submit`](crate::Pool::submit). See the example of [`Retry`].
    #[track_caller]
    pub fn submit<F, R, UseSpawnForFuture>(self, task: F) -> Handle<R::Value, R::Error>
    where
        F: FnMut() -> R + Send + 'body,
        R: TaskOutput<UseSpawnForFuture, Value: Send, Error: Send> + 'body,
    {
        let body = Repeated(task, Attempts::new(self.retry));
        self.task.submit_with_handle(Location::caller(), None, body)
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
    pub fn after<F, R, UseSpawnForFuture>(
        self,
        delay: Duration,
        task: F,
    ) -> Handle<R::Value, R::Error>
    where
        F: FnMut() -> R + Send + 'body,
        R: TaskOutput<UseSpawnForFuture, Value: Send, Error: Send> + 'body,
    {
        let body = Repeated(task, Attempts::new(self.retry));
        self.task.submit_with_handle(Location::caller(), Some(delay), body)
    }
}
