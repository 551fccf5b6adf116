//! The submitter's side of a task.

use std::convert::Infallible;
use std::fmt::{self, Debug, Formatter};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::cell::{CellRef, Receiver};
use super::{JoinError, Label, TaskOutput, TaskState, Ticket};
use crate::failure::Site;
use crate::role::PoolId;
use crate::sync::Deadline;
use crate::wait;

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

impl<T, E> Handle<T, E> {
    /// Makes a task, and the handle to it.
    #[inline]
    pub(crate) fn new<F, R, M>(pool: PoolId, site: Site, label: Label, body: F) -> (Ticket, Self)
    where
        F: FnOnce() -> R + Send + 'static,
        R: TaskOutput<M, Value = T, Error = E> + 'static,
        T: Send,
        E: Send,
        M: 'static,
    {
        let (ticket, receiver) = Ticket::new(pool, site, label, body);
        (ticket, Self(receiver))
    }

    /// Waits for the task, and returns its value.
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
        let outcome = self.0.try_read().or_else(|| self.wait(Deadline::NEVER));
        self.0.release_after_read();
        outcome.expect("only an outcome ends a wait that has no deadline")
    }

    /// Like [`join`](Self::join), but gives up after `timeout` in real time. Zero does not wait.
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
        let outcome = self.0.try_read();
        let wait = || (!timeout.is_zero()).then(|| self.wait(Deadline::after(timeout)))?;
        outcome.or_else(wait).ok_or(self)
    }

    /// Returns how far the task has come, without waiting. See the [example](TaskState).
    pub fn state(&self) -> TaskState {
        self.0.cell.header().state.progress()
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
        self.0.cell.header().state.is_done()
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
        self.0.cell.cancel()
    }

    /// Returns a token with which other code can cancel the task. See the [example](CancelToken).
    pub fn cancel_token(&self) -> CancelToken {
        CancelToken(self.0.cell.clone())
    }

    fn wait(&mut self, by: Deadline) -> Option<Result<T, JoinError<E>>> {
        wait::block_on(by, |waker| {
            let Some(waker) = waker else { return self.0.try_read() };
            if by == Deadline::NEVER {
                self.0.cell.header().state.promise_to_join();
            }
            match self.0.poll(waker) {
                Poll::Ready(outcome) => Some(outcome),
                Poll::Pending => None,
            }
        })
    }
}

impl<T, E> Future for Handle<T, E> {
    type Output = Result<T, JoinError<E>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.get_mut().0.poll(context.waker())
    }
}

impl<T, E> Debug for Handle<T, E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        describe(f, "Handle", &self.0.cell)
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
pub struct CancelToken(CellRef);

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
impl UnwindSafe for CellRef {}
impl RefUnwindSafe for CellRef {}

fn describe(f: &mut Formatter<'_>, name: &str, cell: &CellRef) -> fmt::Result {
    let header = cell.header();
    f.debug_struct(name)
        .field("task", &header.info())
        .field("state", &header.state.progress())
        .finish()
}
