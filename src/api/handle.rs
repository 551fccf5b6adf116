//! The submitter's side of a task.

use std::convert::Infallible;
use std::fmt::{self, Debug, Formatter};
use std::ops::ControlFlow;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::{Helper, block_for, help_until};
use crate::failure::{Cause, Failure, FailureKind};
use crate::pool::{ANY_TASK, Core, dispatch};
use crate::registry::BlockingCall;
use crate::report::{Reporter, Unread};
use crate::task::{Awaited, JoinError, Receiver, TaskRef, TaskState};
use crate::util::{Deadline, PoolId, Site, unwind};

/// The right to a task's outcome: [`join`](Self::join) it, or `.await` it on any runtime.
///
/// Dropping the handle does not stop the task. A failure that is not read here is reported instead:
/// when the handle is dropped, 10 s after the failure, or at shutdown, whichever is first.
///
/// ```
/// # #[tokio::main] async fn main() -> steadypool::TaskResult {
/// let pool = steadypool::Pool::new(2);
/// let port = pool.submit(|| "8080".parse::<u16>());
/// assert_eq!(port.await?, 8080);
/// # Ok(()) }
/// ```
pub struct Handle<T, E = Infallible>(pub(crate) Receiver<T, E>);

impl<T, E> Handle<T, E> {
    /// Waits for the task, and returns its value.
    ///
    /// A worker that joins a queued task of its own pool runs that task itself, and no other, so a
    /// task can wait for its children on a pool of any size. It does not while a
    /// [`WorkerLocal`](crate::WorkerLocal) is borrowed, nor ahead of the task's time or key.
    ///
    /// # Errors
    ///
    /// If the task failed, was cancelled, or will never run.
    ///
    /// ```
    /// assert_eq!(steadypool::Pool::new(1).compute(|| 6 * 7).join()?, 42);
    /// # Ok::<(), steadypool::JoinError>(())
    /// ```
    #[inline]
    pub fn join(mut self) -> Result<T, JoinError<E>> {
        let outcome = self.take_unread().or_else(|| self.wait(Deadline::Never));
        outcome.expect("only an outcome ends a wait that has no deadline").map_err(JoinError::read)
    }

    /// Like [`join`](Self::join), but gives up after `timeout` in real time. Zero does not wait.
    /// It never runs the task itself, unless the timeout is `Duration::MAX`.
    ///
    /// # Errors
    ///
    /// The outer error hands the handle back if the task has not finished. The task is unaffected.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = steadypool::Pool::new(1);
    /// let timer = pool.after(Duration::from_secs(60), || ());
    /// match timer.join_timeout(Duration::from_millis(1)) {
    ///     Ok(outcome) => println!("{outcome:?}"),
    ///     Err(timer) => assert!(timer.cancel()),
    /// }
    /// ```
    pub fn join_timeout(mut self, timeout: Duration) -> Result<Result<T, JoinError<E>>, Self> {
        let outcome = self.take_unread();
        let wait = || (!timeout.is_zero()).then(|| self.wait(Deadline::after(timeout)))?;
        outcome.or_else(wait).map(|outcome| outcome.map_err(JoinError::read)).ok_or(self)
    }

    /// Returns how far the task has come, without waiting. See the [example](TaskState).
    pub fn state(&self) -> TaskState {
        self.task().state().progress()
    }

    /// Returns whether [`join`](Self::join) would return at once.
    ///
    /// ```
    /// let pool = steadypool::Pool::new(1);
    /// let sum = pool.compute(|| 1 + 1);
    /// pool.wait_idle();
    /// assert!(sum.is_finished());
    /// ```
    pub fn is_finished(&self) -> bool {
        self.task().state().is_done()
    }

    /// Returns how long the task has yet to wait for its delay to pass, or for its next attempt.
    /// Returns `None` if it waits for neither, as once it is queued.
    ///
    /// ```
    /// # use {std::time::Duration, steadypool::{ManualClock, Pool}};
    /// let clock = ManualClock::new();
    /// let pool = Pool::builder().clock(clock.clone()).build()?;
    /// let timer = pool.after(Duration::from_secs(60), || ());
    /// clock.advance(Duration::from_secs(45));
    /// assert_eq!(timer.due_in(), Some(Duration::from_secs(15)));
    /// clock.advance(Duration::from_secs(15));
    /// assert_eq!(timer.due_in(), None);
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    pub fn due_in(&self) -> Option<Duration> {
        let core = Core::find(self.task().header().pool)?;
        Some(core.timers.deadline(&self.task().header().timer)?.since(core.clock().now()))
    }

    /// Cancels the task, and returns whether that kept it from starting.
    ///
    /// A waiting task gives up its place and drops its closure at once. A running task is only
    /// asked to stop, through [`is_cancelled`](crate::is_cancelled) and [`sleep`](crate::sleep),
    /// and its handle yields whatever it goes on to return.
    ///
    /// ```
    /// # use {std::time::Duration, steadypool::{FailureKind, Pool}};
    /// let pool = Pool::new(1);
    /// let timer = pool.after(Duration::from_secs(60), || ());
    /// assert!(timer.cancel());
    /// assert_eq!(timer.join().unwrap_err().kind(), FailureKind::Cancelled);
    /// ```
    pub fn cancel(&self) -> bool {
        cancel(self.task())
    }

    /// Returns a token with which other code can cancel the task. See the [example](CancelToken).
    pub fn cancel_token(&self) -> CancelToken {
        CancelToken(self.task().clone())
    }

    #[inline]
    pub(crate) fn task(&self) -> &TaskRef {
        self.0.task()
    }

    /// Has `waker` woken when the task is done, which may be at once.
    pub(crate) fn notify(&mut self, waker: &Waker) {
        if !self.register(waker) {
            waker.wake_by_ref();
        }
    }

    /// Takes the outcome if there is one. A failure is still reported unless it is marked as read.
    #[inline]
    pub(crate) fn take_unread(&mut self) -> Option<Result<T, JoinError<E>>> {
        let taken = "a `Handle` was used after it had given its outcome to `.await`";
        let Some(outcome) = self.0.take_if_done() else { return self.lost_in_fork().map(Err) };
        let outcome = outcome.expect(taken);
        let cancelled = || JoinError::new(self.failure(dispatch::cancel_cause()).1);
        Some(outcome.map_err(|error| error.unwrap_or_else(cancelled)))
    }

    /// Lets go of the task, and returns the error that stands in for its outcome.
    pub(crate) fn give_up(self, cause: Cause) -> JoinError<E> {
        let (reporter, failure) = self.failure(cause);
        let failure = failure.followed_by("it has been cancelled");
        JoinError::new(failure.clone()).with_unread(Some(Unread::new(&reporter, failure)))
    }

    /// Returns false if there is no outcome to wait for.
    fn register(&mut self, waker: &Waker) -> bool {
        !self.task().header().pool.is_inherited() && self.0.register(waker)
    }

    /// A task that was unfinished at a `fork` ends only in the parent.
    #[inline]
    fn lost_in_fork(&self) -> Option<JoinError<E>> {
        let cause =
            || Cause::new(FailureKind::Abandoned, "it belongs to the process that forked this one");
        self.task().header().pool.is_inherited().then(|| JoinError::new(self.failure(cause()).1))
    }

    #[cold]
    fn failure(&self, cause: Cause) -> (Arc<Reporter>, Failure) {
        let reporter = reporter_of(self.task().header().pool, self.task().header().site);
        let failure = reporter.failure(self.task().origin(), cause);
        (reporter, failure)
    }

    /// Takes the outcome, or else has `waker` woken when there is one.
    fn poll_with(&mut self, waker: Option<&Waker>) -> Option<Result<T, JoinError<E>>> {
        if waker.is_some_and(|waker| self.register(waker)) { None } else { self.take_unread() }
    }

    #[inline(never)]
    fn wait(&mut self, by: Deadline) -> Option<Result<T, JoinError<E>>> {
        let poll = |handle: &mut Self, waker: Option<&Waker>| {
            if waker.is_some() && by == Deadline::Never {
                handle.task().state().promise_to_join();
            }
            handle.poll_with(waker)
        };
        let has_key = self.task().meta().options().is_some_and(|options| options.key.is_some());
        let topic = if has_key { ANY_TASK } else { self.task().state().id() };
        let help = |it: &mut Self, helper: &Helper<'_>| {
            helper.run(it.task()) || helper.make_way_for(it.task()) == Some(true)
        };
        block_for(self.task().header().pool, BlockingCall::Join, || {
            help_until(self, by, topic, help, poll)
        })
    }
}

impl<T, E> Awaited for Handle<T, E> {
    fn tasks(&self, mut visit: impl FnMut(&TaskRef) -> ControlFlow<()>) -> ControlFlow<()> {
        visit(self.task())
    }
}

impl<T, E> Drop for Handle<T, E> {
    #[inline]
    fn drop(&mut self) {
        if self.0.give_up() {
            if self.task().meta().options().is_some_and(|options| options.cancel_on_drop) {
                self.cancel();
            }
        } else if let Some(Some(outcome @ (Ok(_) | Err(Some(_))))) = self.0.take_if_done()
            && let Err(panic) = unwind::catch(|| drop(outcome))
        {
            let (header, origin) = (self.task().header(), self.task().origin());
            reporter_of(header.pool, header.site).report_panic("a destructor of", origin, *panic);
        }
    }
}

impl<T, E> Future for Handle<T, E> {
    type Output = Result<T, JoinError<E>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let outcome = self.get_mut().poll_with(Some(context.waker()));
        outcome.map_or(Poll::Pending, Poll::Ready).map_err(JoinError::read)
    }
}

impl<T, E> Debug for Handle<T, E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        describe(f, "Handle", self.task())
    }
}

/// The right to cancel a task, apart from the right to its outcome.
///
/// ```
/// # use {std::time::Duration, steadypool::{FailureKind, Pool}};
/// let pool = Pool::new(1);
/// let timer = pool.after(Duration::from_secs(60), || ());
/// let token = timer.cancel_token();
/// std::thread::spawn(move || token.cancel());
/// assert_eq!(timer.join().unwrap_err().kind(), FailureKind::Cancelled);
/// ```
#[derive(Clone)]
pub struct CancelToken(TaskRef);

impl CancelToken {
    /// The same as [`Handle::cancel`]. See the [example](Self).
    pub fn cancel(&self) -> bool {
        cancel(&self.0)
    }

    /// Returns whether anyone has asked to cancel the task, which need not have stopped.
    ///
    /// ```
    /// let pool = steadypool::Pool::new(1);
    /// let token = pool.submit(|| ()).cancel_token();
    /// token.cancel();
    /// assert!(token.is_cancelled());
    /// ```
    pub fn is_cancelled(&self) -> bool {
        self.0.state().cancel_asked()
    }
}

impl Debug for CancelToken {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        describe(f, "CancelToken", &self.0)
    }
}

impl<E> JoinError<E> {
    /// Sends the failure to the pool's handler or log, with floods folded, as if it had not been
    /// read.
    ///
    /// ```
    /// if let Err(error) = steadypool::Pool::new(1).submit(|| "x".parse::<u8>()).join() {
    ///     error.report();
    /// }
    /// ```
    pub fn report(&self) {
        let failure = self.failure();
        self.mark_read();
        reporter_of(failure.pool_id(), failure.submitted_at()).report(failure.clone());
    }
}

fn cancel(task: &TaskRef) -> bool {
    Core::find(task.header().pool).is_some_and(|core| dispatch::cancel(&core, task))
}

fn reporter_of(pool: PoolId, site: Site) -> Arc<Reporter> {
    Core::find(pool)
        .map_or_else(|| Reporter::stand_in(None, site), |core| Arc::clone(core.reporter()))
}

fn describe(f: &mut Formatter<'_>, name: &str, cell: &TaskRef) -> fmt::Result {
    let state = cell.state().progress();
    f.debug_struct(name).field("task", &cell.info()).field("state", &state).finish()
}
