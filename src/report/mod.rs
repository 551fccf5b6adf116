//! How a failure reaches someone.
//!
//! ```text
//! hold ──▶ unread ──read──▶ gone
//!            │ its handle is dropped, 10 s pass, or the pool ends
//!            ▼
//! report ──▶ the handler, if it can take it ──else──▶ folding ──▶ tracing, log or stderr
//! ```
//!
//! At each of those stages it is in the one backlog, which is written out if the process exits.

mod backlog;
#[cfg(feature = "metrics")]
mod counts;
mod fold;
mod handler;
mod logging;
mod recent;
mod sink;
mod stand_in;
mod streaks;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::thread::JoinHandle;
use std::time::Duration;

pub(crate) use backlog::HANDLER_STALL;
use backlog::{Backlog, Key, Passage, Stage};
#[cfg(feature = "metrics")]
pub(crate) use counts::RECORDER;
use fold::Folds;
use recent::Recent;
pub(crate) use streaks::Streak;
use streaks::Streaks;

use crate::failure::{Cause, Failure, FailureKind, Likeness, Origin, TaskInfo};
use crate::registry::{Activity, Registry, Role, Shown};
use crate::time::{Offload, Tick, on_clock_thread, take_leftovers};
use crate::util::{Deadline, ExitHook, Mutex, Panic, Site, exit, stderr, unwind};

/// How long a handle may hold a failure before it is reported all the same.
const UNREAD_FOR: Duration = Duration::from_secs(10);
/// How long the end of a pool or a process waits for a logger or a destructor.
const LAST_WRITES: Duration = Duration::from_secs(1);
/// When the clock thread looks again whether the handler has room for what is due.
const DEFERRED_FOR: Duration = Duration::from_millis(10);
/// How many recent failures a dump shows, and how many of each other sort.
const FAILURES_SHOWN: usize = 10;

/// A report that blames one of these goes around it.
const HANDLER: &str = "the failure handler";
pub(crate) const LOGGER: &str = "the logger";

/// What failed, in words. One that ends in "of" is followed by a task.
type Culprit = &'static str;
pub(crate) type Handler = Box<dyn FnMut(&Failure) + Send>;

/// The handler until its thread takes it, and that thread.
type HandlerThread = (Option<Handler>, Option<JoinHandle<()>>);

/// Routes each failure to the handler or the logger, and calls users' code so that a panic is one.
pub(crate) struct Reporter {
    /// The pool's name.
    pub(crate) name: Arc<str>,
    pub(crate) registry: Arc<Registry>,
    /// Where the pool was built.
    site: Site,
    pub(crate) backlog: Arc<Backlog>,
    handler: Option<Mutex<HandlerThread>>,
    /// The handler's latest report blames the logger. Relaxed: a stale value is one report more.
    handler_has_loggers_fault: AtomicBool,
    folds: Mutex<Folds>,
    streaks: Mutex<Streaks>,
    #[cfg(feature = "metrics")]
    counts: Mutex<counts::Counts>,
    logging: Offload,
    pub(crate) destructors: Offload<16>,
}

impl Reporter {
    pub(crate) fn new(
        name: Arc<str>,
        site: Site,
        registry: Arc<Registry>,
        handler: Option<Handler>,
    ) -> Arc<Self> {
        let reporter = Arc::new(Self {
            name,
            registry,
            site,
            backlog: Arc::default(),
            handler: handler.map(|handler| Mutex::new((Some(handler), None))),
            handler_has_loggers_fault: AtomicBool::new(false),
            folds: Mutex::default(),
            streaks: Mutex::default(),
            #[cfg(feature = "metrics")]
            counts: Mutex::default(),
            logging: Offload::default(),
            destructors: Offload::default(),
        });
        exit::register(Arc::<Self>::downgrade(&reporter));
        // Started now, since failures often come when the process has no thread to spare.
        reporter.start_handler();
        reporter
    }

    pub(crate) fn failure(&self, origin: Origin, cause: Cause) -> Failure {
        Failure::new(self.registry.pool, Arc::clone(&self.name), origin, cause)
    }

    /// A failure of `culprit`, which is no task.
    pub(crate) fn own_failure(&self, culprit: Culprit, cause: Cause) -> Failure {
        self.failure(self.own_origin(), cause).blaming(culprit)
    }

    pub(crate) fn own_origin(&self) -> Origin {
        Origin { is_pool: true, ..TaskInfo::unnamed(self.site).into() }
    }

    /// Delivers `failure`, unless it is a cancel, which someone asked for.
    pub(crate) fn report(self: &Arc<Self>, failure: Failure) {
        if failure.kind() == FailureKind::Cancelled {
            return;
        }
        #[cfg(feature = "metrics")]
        self.count(&failure);
        let (likeness, passage) = (Likeness::of(&failure), self.passage(&failure));
        let key = self.backlog.add_report(&failure, likeness, passage, self.now());
        if key.0 == Stage::Logger {
            self.write_like(failure, &likeness, Some(key));
        }
    }

    /// Runs users' code other than a task where the watchdog sees it, and reports its panic as one
    /// of `culprit`.
    pub(crate) fn guard<R>(
        self: &Arc<Self>,
        culprit: Culprit,
        origin: impl FnOnce() -> Origin,
        code: impl FnOnce() -> R,
    ) -> Option<R> {
        let origin = origin();
        // The origin is dropped first, since closing its span runs users' code too.
        let (_shown, origin) = (self.show(culprit, &origin), origin);
        match unwind::catch(code) {
            Ok(value) => return Some(value),
            Err(panic) => self.report_panic(culprit, origin, *panic),
        }
        None
    }

    fn show(&self, culprit: Culprit, origin: &Origin) -> Shown {
        let task = (!origin.is_pool).then(|| origin.task.clone());
        self.registry.show(Activity::Callback(culprit, task))
    }

    /// As [`guard`](Self::guard), for code that concerns no task.
    pub(crate) fn call<R>(self: &Arc<Self>, what: Culprit, code: impl FnOnce() -> R) -> Option<R> {
        self.guard(what, || self.own_origin(), code)
    }

    /// Calls wakers that may be users' code.
    pub(crate) fn wake(self: &Arc<Self>, wakers: impl Iterator<Item = Waker>) {
        wakers.for_each(|waker| _ = self.call("a waker", || waker.wake()));
    }

    /// Drops a value of the user's under [`guard`](Self::guard).
    #[inline]
    pub(crate) fn dispose<V>(self: &Arc<Self>, value: V, origin: impl FnOnce() -> Origin) {
        if std::mem::needs_drop::<V>() {
            self.guard("a destructor of", origin, || drop(value));
        }
    }

    #[cold]
    pub(crate) fn report_panic(self: &Arc<Self>, culprit: Culprit, origin: Origin, panic: Panic) {
        let (mut culprit, mut panic) = (culprit, panic);
        // A payload's destructor can panic with another such payload, without end.
        for _ in 0..2 {
            let failure = self.failure(origin.clone(), Cause::of_panic(&panic)).blaming(culprit);
            self.report(failure.followed_by("the pool carries on"));
            let Err(next) = unwind::catch(|| drop(panic.payload)) else { return };
            panic = *next;
            culprit = if origin.is_pool { "a destructor" } else { "a destructor of" };
        }
        std::mem::forget(panic.payload);
    }

    fn report_unread(self: &Arc<Self>, key: Key, why: &'static str) {
        if let Some(failure) = self.backlog.remove(key) {
            self.report(failure.noting(|notes| notes.unread = Some(why)));
        }
    }

    /// Reports what has waited long enough, and returns when more will have.
    pub(crate) fn keep_time(self: &Arc<Self>, now: Tick) -> Tick {
        let next_unread = self.report_overdue(now, "no one read its handle for 10 s");
        let next = next_unread.min(self.report_streaks(now));
        self.write_summaries(now);
        self.destroy_leftovers();
        next.min(self.folds.lock().next_end())
    }

    /// Has another thread drop what this one has let go of while it kept time.
    pub(crate) fn destroy_leftovers(self: &Arc<Self>) {
        for leftover in take_leftovers() {
            let reporter = Arc::clone(self);
            self.destructors.run(move || _ = reporter.call("a destructor", || leftover.destroy()));
        }
    }

    /// Reports all that is held back, because the pool has ended.
    pub(crate) fn flush(self: &Arc<Self>) {
        self.report_overdue(Tick::NEVER, "its handle was unread at shutdown");
        self.write_summaries(Tick::NEVER);
    }

    fn report_overdue(self: &Arc<Self>, now: Tick, why: &'static str) -> Tick {
        loop {
            let Some((key, since)) = self.backlog.oldest_unread() else { return Tick::NEVER };
            if let Some(later) = self.put_off(since.plus(UNREAD_FOR), now) {
                return later;
            }
            self.report_unread(key, why);
        }
    }

    /// Reports the tasks that have kept failing, and returns when more will have.
    fn report_streaks(self: &Arc<Self>, now: Tick) -> Tick {
        loop {
            let due = self.streaks.lock().next_due();
            if let Some(later) = self.put_off(due, now) {
                return later;
            }
            let report = self.streaks.lock().pop_due(now);
            report.into_iter().for_each(|report| self.report(report));
        }
    }

    /// Returns when to make a report that is `due`, if not now. The clock thread cannot wait for
    /// the handler, so it comes back.
    fn put_off(&self, due: Tick, now: Tick) -> Option<Tick> {
        let must_wait = || on_clock_thread() && self.backlog.handler_is_catching_up();
        if due > now { Some(due) } else { must_wait().then(|| now.plus(DEFERRED_FOR)) }
    }

    pub(crate) fn wait_until_delivered(&self, by: Deadline) {
        if self.handler.is_some() && self.registry.role_here() != Some(Role::Handler) {
            self.backlog.wait_until_handled(self.registry.pool, by);
        }
        self.logging.wait(by.min(Deadline::after(LAST_WRITES)));
    }

    /// Waits for the handler to finish, and past `by` for as long as it makes progress. What it
    /// does not take goes to the logger.
    pub(crate) fn finish(&self, by: Deadline) {
        self.backlog.close();
        let ended = self.handler.as_ref().filter(|_| self.backlog.wait_until_handler_ends(by));
        let _never_panics = ended.and_then(|handler| handler.lock().1.take()).map(JoinHandle::join);
        self.backlog.drain(Stage::Handler).into_iter().for_each(|it| self.write(it));
        self.wait_for_last_calls();
        self.write_summaries(Tick::NEVER);
        if self.folds.lock().end_notices() {
            self.notice(&self.own_origin(), || "has ended");
        }
    }

    fn wait_for_last_calls(&self) {
        let by = Deadline::after(LAST_WRITES);
        self.destructors.wait(by);
        self.logging.wait(by);
    }

    fn now(&self) -> Tick {
        self.registry.alarm.clock.now()
    }
}

impl ExitHook for Reporter {
    fn at_exit(&self) {
        self.wait_for_last_calls();
        let undelivered = "the process exits before it was dealt with";
        let unread = "the process exits with its handle unread";
        for stage in [Stage::Handler, Stage::Logger, Stage::Reader] {
            let why = if stage == Stage::Reader { unread } else { undelivered };
            for failure in self.backlog.drain(stage) {
                stderr::write(failure.noting(|notes| notes.unread = Some(why)));
            }
        }
        let now = self.now();
        let failing = self.streaks.lock().all(now);
        for failure in failing {
            let folded = self.folds.lock().fold(&failure, &Likeness::of(&failure), now);
            if folded.is_none() {
                stderr::write(failure.followed_by("the process exits before another attempt ends"));
            }
        }
        let summaries = self.folds.lock().close(Tick::NEVER);
        summaries.into_iter().for_each(|(text, _)| stderr::write(text));
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.write_summaries(Tick::NEVER);
    }
}

/// The duty to report a failure unless it is read. Dropping it does the duty.
pub(crate) struct Unread {
    reporter: Arc<Reporter>,
    key: Key,
    /// Relaxed: a scope that misses this only lists the failure again.
    read: AtomicBool,
}

impl Unread {
    pub(crate) fn new(reporter: &Arc<Reporter>, failure: Failure) -> Arc<Self> {
        let (now, read) = (reporter.now(), AtomicBool::new(false));
        let key = reporter.backlog.add_unread(failure, now);
        #[cfg(feature = "metrics")]
        reporter.publish_soon();
        if reporter.registry.alarm.ring_by(now.plus(UNREAD_FOR)).is_err() {
            reporter.report_unread(key, "no thread is left to watch its handle");
        }
        Arc::new(Self { reporter: Arc::clone(reporter), key, read })
    }

    pub(crate) fn mark_read(&self) {
        self.read.store(true, Ordering::Relaxed);
        self.reporter.backlog.remove(self.key);
    }

    pub(crate) fn is_read(&self) -> bool {
        self.read.load(Ordering::Relaxed)
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        if !self.is_read() {
            self.reporter.report_unread(self.key, "its handle was dropped unread");
        }
    }
}

#[cfg(all(test, not(steadypool_loom)))]
mod tests;
