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
mod fold;
mod sink;

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use backlog::{Backlog, Key, Stage};
use fold::Folds;

use crate::failure::{Cause, Failure, FailureKind, Origin, TaskInfo};
use crate::registry::{Activity, Registry, Role};
use crate::time::{Alarm, Clock, Offload, Tick};
use crate::util::{Count, Deadline, ExitHook, Line, Mutex, Panic, Site, exit, stderr, unwind};

/// How long a handle may hold a failure before it is reported all the same.
const UNREAD_FOR: Duration = Duration::from_secs(10);
/// How long the end of a pool or a process waits for a logger.
const LAST_WRITES: Duration = Duration::from_secs(1);

/// A report that blames one of these goes around it.
const HANDLER: &str = "the failure handler";
const LOGGER: &str = "the logger";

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
    folds: Mutex<Folds>,
    logging: Offload,
}

impl Reporter {
    pub(crate) fn new(
        name: Arc<str>,
        site: Site,
        registry: Arc<Registry>,
        handler: Option<Handler>,
    ) -> Arc<Self> {
        let handler = handler.map(|handler| Mutex::new((Some(handler), None)));
        let (backlog, folds, logging) = Default::default();
        let reporter = Arc::new(Self { name, registry, site, backlog, handler, folds, logging });
        exit::register(Arc::<Self>::downgrade(&reporter));
        // Started now, since failures often come when the process has no thread to spare.
        reporter.start_handler();
        reporter
    }

    /// For a task whose pool is gone. It reports to the logger.
    #[cold]
    pub(crate) fn of_no_pool(site: Site) -> Arc<Self> {
        let registry = Registry::new(Alarm::new(Clock::new(None), ""), Duration::MAX);
        Self::new("(gone)".into(), site, registry, None)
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
        let is_role = |role| self.registry.role_here() == Some(role);
        let blames_handler = failure.notes().culprit == Some(HANDLER);
        let for_handler = self.start_handler() && !blames_handler && !is_role(Role::Handler);
        // Only a worker between tasks is sure to hold no lock of the user's.
        let is_users = |activity: &Activity| !matches!(activity, Activity::BetweenTasks);
        let may_block = || is_role(Role::Worker) && !self.registry.is_inside(is_users);
        let mut key = self.backlog.add_report(&failure, for_handler, self.now());
        if for_handler && key.0 == Stage::Logger && may_block() {
            key = self.backlog.wait_for_handler(key);
        }
        if key.0 == Stage::Logger {
            self.write(failure, Some(key));
        }
    }

    /// Logs news that is no failure, such as a recovery. In a flood most is skipped, and never
    /// made.
    pub(crate) fn notice<N: Display>(&self, origin: &Origin, news: impl FnOnce() -> N) {
        let now = self.now();
        let Some(skipped) = self.folds.lock().admit_notice(now) else { return };
        let task = if origin.is_pool { String::new() } else { format!("{} in ", origin.task) };
        let mut text = format!("{task}pool \"{}\" {}", Line(&self.name), news());
        if skipped > 0 {
            text += &format!(" ({} skipped)", Count(skipped, "earlier notice"));
        }
        let origin = origin.clone();
        self.log(move || sink::write_notice(&origin, &text));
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
        let activity = Activity::Callback(culprit, (!origin.is_pool).then(|| origin.task.clone()));
        let report = |panic: Box<Panic>| self.report_panic(culprit, origin, *panic);
        self.registry.watch(activity, || unwind::catch(code).map_err(report).ok())
    }

    /// As [`guard`](Self::guard), for code that concerns no task.
    pub(crate) fn call<R>(self: &Arc<Self>, what: Culprit, code: impl FnOnce() -> R) -> Option<R> {
        self.guard(what, || self.own_origin(), code)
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
        self.report_overdue(now, "no one read its handle for 10 s")
    }

    /// Reports all that is held back, because the pool has ended.
    pub(crate) fn flush(self: &Arc<Self>) {
        self.report_overdue(Tick::NEVER, "its handle was unread at shutdown");
    }

    fn report_overdue(self: &Arc<Self>, now: Tick, why: &'static str) -> Tick {
        let next_unread = loop {
            let Some((key, since)) = self.backlog.oldest_unread() else { break Tick::NEVER };
            if since.plus(UNREAD_FOR) > now {
                break since.plus(UNREAD_FOR);
            }
            self.report_unread(key, why);
        };
        self.write_summaries(now);
        next_unread.min(self.folds.lock().next_end())
    }

    pub(crate) fn wait_until_delivered(&self, by: Deadline) {
        if self.handler.is_some() && self.registry.role_here() != Some(Role::Handler) {
            self.backlog.wait_until_handled(by);
        }
        self.logging.wait(by.min(Deadline::after(LAST_WRITES)));
    }

    /// Waits for the handler to finish. What it does not take in time goes to the logger.
    pub(crate) fn finish(&self, by: Deadline) {
        self.backlog.close();
        let ended = self.handler.as_ref().filter(|_| self.backlog.wait_until_handler_ends(by));
        let _never_panics = ended.and_then(|handler| handler.lock().1.take()).map(JoinHandle::join);
        self.backlog.drain(Stage::Handler).into_iter().for_each(|it| self.write(it, None));
        self.logging.wait(Deadline::after(LAST_WRITES));
        self.write_summaries(Tick::NEVER);
    }

    /// Returns whether there is a handler. If it gets no thread, the next call tries again.
    fn start_handler(self: &Arc<Self>) -> bool {
        let Some(handler) = &self.handler else { return false };
        if let (Some(_), thread @ None) = &mut *handler.lock_or_back_off() {
            let builder = thread::Builder::new().name(format!("{}-report", self.name));
            let reporter = Arc::clone(self);
            *thread = builder.spawn(move || reporter.serve()).ok();
            self.backlog.set_handler_runs(thread.is_some());
        }
        true
    }

    /// The body of the handler's thread.
    fn serve(self: Arc<Self>) {
        self.registry.adopt(&self.registry.add(Role::Handler, "".into()));
        let handler = self.handler.as_ref().and_then(|handler| handler.lock().0.take());
        let Some(mut handler) = handler else { return };
        while let Some((key, failure)) = self.backlog.next_for_handler() {
            match self.call(HANDLER, || handler(&failure)) {
                Some(()) => drop(failure),
                None => self.write(failure, None),
            }
            self.backlog.remove(key);
        }
        unwind::contain(|| drop(handler));
        self.backlog.set_handler_runs(false);
    }

    /// Logs `failure`, or counts it if it is one of a flood, and then strikes `key` off the
    /// backlog.
    fn write(&self, failure: Failure, key: Option<Key>) {
        let (now, alarm, backlog) = (self.now(), &self.registry.alarm, Arc::clone(&self.backlog));
        let strike_off = move || drop(key.map(|key| backlog.remove(key)));
        let folded = self.folds.lock().fold(&failure, now);
        match folded {
            None if failure.notes().culprit == Some(LOGGER) => stderr::write(failure),
            None => return self.log(move || (sink::write(&failure, &failure), strike_off()).0),
            // With no thread to close windows on time, each report closes those that have ended.
            Some((due, _)) if alarm.ring_by(due).is_err() => self.write_summaries(now),
            Some(_) => {}
        }
        strike_off();
    }

    fn write_summaries(&self, due_by: Tick) {
        let summaries = self.folds.lock().close(due_by);
        for (text, latest) in summaries {
            self.log(move || sink::write(&latest, &text));
        }
    }

    fn log(&self, write: impl FnOnce() + Send + 'static) {
        let registry = Arc::clone(&self.registry);
        self.logging.run(move || registry.watch(Activity::Callback(LOGGER, None), write));
    }

    fn now(&self) -> Tick {
        self.registry.alarm.clock.now()
    }
}

impl ExitHook for Reporter {
    fn at_exit(&self) {
        self.logging.wait(Deadline::after(LAST_WRITES));
        let undelivered = "the process exits before it was dealt with";
        let unread = "the process exits with its handle unread";
        for stage in [Stage::Handler, Stage::Logger, Stage::Reader] {
            let why = if stage == Stage::Reader { unread } else { undelivered };
            for failure in self.backlog.drain(stage) {
                stderr::write(failure.noting(|notes| notes.unread = Some(why)));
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
