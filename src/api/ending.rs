//! The ways in which a pool's owner ends it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::Pool;
use crate::pool::{Ending, Lifecycle, ShutdownReport, flight, shutdown};
use crate::registry::BlockingCall;
use crate::task::{PollState, TaskRef};
use crate::util::{Mutex, spawn_named};

/// How long a pool that is dropped by a panic waits for its tasks, so that a failed test ends.
const GRACE_DURING_PANIC: Duration = Duration::from_secs(5);

/// What the thread of a `close_async` shares with its future.
#[derive(Default)]
struct Closing {
    report: Option<ShutdownReport>,
    waker: Option<Waker>,
}

impl Pool {
    /// Shuts down, and waits up to `grace` for the queue to finish, along with whatever its tasks
    /// submit. Then it acts as [`shutdown_now`](Self::shutdown_now), waits 100 ms more, and
    /// detaches and reports any task that still runs. It also waits for the failure handler, unless
    /// that spends 1 s on one report, and up to 5 s for the last runs of shared jobs to go on record.
    ///
    /// Hooks, and the destructors of what it abandons, run on other threads. A thread that they
    /// keep beyond the grace, by blocking or by being many and slow, is detached and reported too.
    ///
    /// Several threads may close a pool, as one in a `static` or an `Arc`. The first grace to end
    /// stops it, and each report lists all that has been abandoned. A task that closes its own pool
    /// waits for the other workers, but for those that do the same. If there are none, the queue is
    /// abandoned at once; call [`detach`](Self::detach) there to let it finish.
    ///
    /// With a [`ManualClock`](crate::ManualClock), the grace ends on that clock or in real time,
    /// whichever is first. See the [example](ShutdownReport).
    pub fn close(&self, grace: Duration) -> ShutdownReport {
        self.block(BlockingCall::Close, |core| shutdown::close(core, grace, Ending::Asked))
    }

    /// Like [`close`](Self::close), but waits on a thread of its own, and so blocks no runtime.
    ///
    /// The pool is shut down when this returns, and closes even if the future is dropped. If one of
    /// the pool's own futures calls this, the pool ends without it, and it goes on.
    ///
    /// ```
    /// use std::sync::LazyLock;
    /// use steadypool::Pool;
    ///
    /// static POOL: LazyLock<Pool> = LazyLock::new(Pool::default);
    ///
    /// # #[tokio::main] async fn main() {
    /// POOL.execute(|| ());
    /// assert!(POOL.close_async(std::time::Duration::from_secs(30)).await.is_clean());
    /// # }
    /// ```
    pub fn close_async(
        &self,
        grace: Duration,
    ) -> impl Future<Output = ShutdownReport> + Send + 'static + use<> {
        shutdown::begin_to_close(self.core(), Ending::Asked);
        flight::spare_the_closer(self.core());
        let closing = Arc::new(Mutex::new(Closing::default()));
        let (pool, ours) = (self.spawner(), Arc::clone(&closing));
        let close = move || {
            let report =
                pool.block(BlockingCall::Close, |core| shutdown::close(core, grace, Ending::Asked));
            ours.lock().report = Some(report);
            let waker = ours.lock().waker.take();
            waker.into_iter().for_each(Waker::wake);
        };
        let name = format!("{}-close", self.core().name());
        let (alarm, elsewhere) = (Arc::clone(&self.core().registry().alarm), close.clone());
        if spawn_named(&name, Box::new(move || (alarm.scheduling.adopt(), elsewhere()).1)).is_err()
        {
            // Blocking is better than losing the queue.
            close();
        }
        poll_fn(move |context| {
            let mut closing = closing.lock();
            closing.waker = Some(context.waker().clone());
            closing.report.take().map_or(Poll::Pending, Poll::Ready)
        })
    }

    /// [Shuts down](Self::shutdown), and leaves the queue and the futures to finish in the
    /// background. Neither this nor dropping the pool waits for them.
    ///
    /// Their failures are reported as ever, and each has its whole
    /// [`stall_after`](crate::Builder::stall_after). If the process exits first, what is unfinished
    /// is written to stderr.
    ///
    /// ```
    /// struct Client(steadypool::Pool);
    ///
    /// impl Drop for Client {
    ///     fn drop(&mut self) {
    ///         self.0.detach();
    ///     }
    /// }
    ///
    /// let (client, (send, receive)) = (Client(Default::default()), std::sync::mpsc::channel());
    /// let task = client.0.submit(move || receive.recv());
    /// drop(client);
    /// send.send(7)?;
    /// assert_eq!(task.join()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn detach(&self) {
        shutdown::detach(self.core());
    }

    /// Lets the queue finish, without waiting for it. Periodic jobs stop, and timers that are not
    /// yet due are abandoned.
    ///
    /// New tasks are refused, except from tasks that are running. Those may go on submitting, with
    /// no delay, for [`stall_after`](crate::Builder::stall_after), and to their scopes for as long
    /// as they run. A [scope](Self::scope) that is already open may too, and the pool does not
    /// terminate before it ends.
    ///
    /// ```
    /// let pool = steadypool::Pool::new(2);
    /// pool.execute(|| println!("this still runs"));
    /// pool.shutdown();
    /// assert!(pool.await_termination(std::time::Duration::from_secs(60)));
    /// ```
    pub fn shutdown(&self) {
        shutdown::shut_down(self.core(), Lifecycle::ShuttingDown, Ending::Asked);
    }

    /// Like [`shutdown`](Self::shutdown), but also abandons the queued tasks and asks the running
    /// ones to stop, through [`is_cancelled`](crate::is_cancelled) and [`sleep`](crate::sleep).
    ///
    /// ```
    /// let pool = steadypool::Pool::new(1);
    /// pool.execute(|| steadypool::sleep(std::time::Duration::MAX));
    /// pool.task("never runs").execute(|| ());
    /// let report = pool.shutdown_now();
    /// assert!(report.abandoned().iter().any(|task| task.name() == Some("never runs")));
    /// ```
    pub fn shutdown_now(&self) -> ShutdownReport {
        shutdown::shut_down(self.core(), Lifecycle::Stopping, Ending::Asked);
        let ignores_stops = |task: &TaskRef| !task.polls().is_some_and(PollState::heeds_stops);
        flight::abandon(self.core(), Ending::Asked, ignores_stops);
        shutdown::take_report(self.core(), false)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let core = self.core();
        // What it has queued is for the process that built it to run.
        if core.id.is_inherited() {
            return std::mem::forget(core.to_arc());
        }
        if core.lifecycle.is_let_go() {
            return;
        }
        if std::thread::panicking() {
            shutdown::close(core, GRACE_DURING_PANIC, Ending::Dropped);
        } else {
            self.block(BlockingCall::DropPool, shutdown::finish);
        }
    }
}
