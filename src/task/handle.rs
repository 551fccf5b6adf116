//! The submitter's side of a task.

use std::convert::Infallible;
use std::fmt::{self, Debug, Formatter};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::cell::Receiver;
use super::meta::MaybeMeta;
use super::outcomes::reporter_of;
use super::{
    Blocked, Callable, JoinError, Lookout, Owner, TaskOutput, TaskRef, TaskState, note_blocked,
};
use crate::failure::{Cause, Site};
use crate::util::role::PoolId;
use crate::util::sync::Deadline;
use crate::util::wait;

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
pub struct Handle<T, E = Infallible>(Receiver<T, E>);

impl<T: Send, E: Send> Handle<T, E> {
    /// Makes a task, and the handle to it.
    ///
    /// # Safety
    ///
    /// As for [`TaskRef::detached`].
    #[inline(always)]
    #[allow(unsafe_code)]
    pub(crate) unsafe fn new<B, M>(
        pool: PoolId,
        site: Site,
        label: impl MaybeMeta,
        body: B,
    ) -> (TaskRef, Self)
    where
        B: Callable<Output: TaskOutput<M, Value = T, Error = E>> + Send,
    {
        // SAFETY: the caller's promise.
        let (ticket, receiver) = unsafe { Receiver::new(pool, site, label, body) };
        (ticket, Self(receiver))
    }
}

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
        let outcome = ready(self.0.poll(None)).or_else(|| self.wait(Deadline::NEVER));
        self.0.release_after_read();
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
        let outcome = ready(self.0.poll(None));
        let wait = || (!timeout.is_zero()).then(|| self.wait(Deadline::after(timeout)))?;
        outcome.or_else(wait).map(|outcome| outcome.map_err(JoinError::read)).ok_or(self)
    }

    /// Returns how far the task has come, without waiting. See the [example](TaskState).
    pub fn state(&self) -> TaskState {
        self.0.ticket.header().state.progress()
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
        self.0.ticket.header().state.is_done()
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
        let task = &self.0.ticket;
        <dyn Owner>::find(task.header().pool)?.due_in(task)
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
        self.0.ticket.cancel()
    }

    /// Returns a token with which other code can cancel the task. See the [example](CancelToken).
    pub fn cancel_token(&self) -> CancelToken {
        CancelToken(self.0.ticket.clone())
    }

    pub(crate) fn ticket(&self) -> &TaskRef {
        &self.0.ticket
    }

    /// Has `waker` woken when the task is done, which may be at once.
    pub(crate) fn notify(&mut self, waker: &Waker) {
        if self.0.leave_waker(waker).is_err() {
            waker.wake_by_ref();
        }
    }

    /// Takes the outcome if there is one. A failure is still reported unless it is marked as read.
    pub(crate) fn take_unread(&mut self) -> Option<Result<T, JoinError<E>>> {
        ready(self.0.poll(None))
    }

    /// Lets go of the task, and returns the error that stands in for its outcome.
    pub(crate) fn give_up(self, cause: Cause) -> JoinError<E> {
        let header = self.0.ticket.header();
        let reporter = reporter_of(header.pool, header.site);
        let failure =
            reporter.failure(self.0.ticket.origin(), cause).followed_by("it has been cancelled");
        JoinError::awaiting_reader(failure.clone(), reporter.hold(failure))
    }

    #[inline(never)]
    fn wait(&mut self, by: Deadline) -> Option<Result<T, JoinError<E>>> {
        let untimed = by == Deadline::NEVER;
        if untimed && self.0.ticket.help() && self.is_finished() {
            return ready(self.0.poll(None));
        }
        let mut lookout = Lookout::default();
        let outcome = wait::block_on(by, |waker| {
            if untimed {
                lookout.help_while(waker, || self.0.ticket.help());
            }
            let header = self.0.ticket.header();
            if waker.is_some() {
                let awaited = untimed.then(|| header.state.identity());
                awaited.inspect(|_| header.state.promise_to_join());
                note_blocked(|| Some(Blocked::Joining { task: self.0.ticket.info(), awaited }));
            }
            ready(self.0.poll(waker))
        });
        note_blocked(|| None);
        outcome
    }
}

fn ready<V>(poll: Poll<V>) -> Option<V> {
    match poll {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}

impl<T, E> Future for Handle<T, E> {
    type Output = Result<T, JoinError<E>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.get_mut().0.poll(Some(context.waker())).map_err(JoinError::read)
    }
}

impl<T, E> Debug for Handle<T, E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        describe(f, "Handle", &self.0.ticket)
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
        self.0.cancel()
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
        self.0.header().state.cancel_asked()
    }
}

impl Debug for CancelToken {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        describe(f, "CancelToken", &self.0)
    }
}

// Every transition of a cell is one atomic step, so a panic cannot leave it half changed.
impl UnwindSafe for TaskRef {}
impl RefUnwindSafe for TaskRef {}

fn describe(f: &mut Formatter<'_>, name: &str, cell: &TaskRef) -> fmt::Result {
    f.debug_struct(name)
        .field("task", &cell.info())
        .field("state", &cell.header().state.progress())
        .finish()
}
