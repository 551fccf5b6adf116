//! Routes each failure to the handler or the default sink, and watches those that are yet unread.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::fold::{Folds, Summary};
use super::mailbox::{Handler, Mailbox, MayBlock};
use super::{Cause, Failure, Origin, Site, sink};
use crate::time::Offload;
use crate::time::{Alarm, Tick};
use crate::util::exit::{self, ExitHook};
use crate::util::role::{PoolId, Role};
use crate::util::stderr;
use crate::util::sync::{Deadline, Mutex};
use crate::util::text::{Count, Line};
use crate::util::unwind::{self, Panic};

/// How long a handle may hold a failure before it is reported all the same.
const UNREAD_FOR: Duration = Duration::from_secs(10);

/// How many recent and unread failures a dump shows.
const FAILURES_SHOWN: usize = 10;
/// How long the end of a pool or a process waits for a logger.
const LAST_WRITES: Duration = Duration::from_secs(1);

/// A held failure's due time, and a serial number.
type UnreadKey = (Tick, u64);

pub(crate) struct Reporter {
    pub(crate) pool_name: Arc<str>,
    pool: PoolId,
    built_at: Site,
    alarm: Arc<Alarm>,
    mailbox: Option<Mailbox>,
    folds: Mutex<Folds>,
    held: Mutex<Held>,
    recent: Mutex<VecDeque<(Failure, Tick)>>,
    scribe: Arc<Offload>,
    /// Reports that are being written or posted, in case the process exits meanwhile.
    in_flight: Mutex<Vec<Failure>>,
}

#[derive(Default)]
struct Held {
    failures: BTreeMap<UnreadKey, Failure>,
    serial: u64,
}

impl Reporter {
    pub(crate) fn new(
        pool: PoolId,
        pool_name: Arc<str>,
        built_at: Site,
        alarm: Arc<Alarm>,
        handler: Option<Handler>,
    ) -> Arc<Self> {
        let (mailbox, folds, held) =
            (handler.map(Mailbox::new), Mutex::default(), Mutex::default());
        let reporter = Arc::new(Self {
            pool_name,
            pool,
            built_at,
            alarm,
            mailbox,
            folds,
            held,
            in_flight: Mutex::default(),
            recent: Mutex::default(),
            scribe: Arc::default(),
        });
        exit::register(Arc::<Self>::downgrade(&reporter));
        // Started now, since failures often come when the process has no thread to spare.
        reporter.staffed_mailbox();
        reporter
    }

    pub(crate) fn failure(&self, origin: Origin, cause: Cause) -> Failure {
        Failure::new(self.pool, Arc::clone(&self.pool_name), origin, cause)
    }

    pub(crate) fn own_origin(&self) -> Origin {
        Origin::of_pool(self.built_at)
    }

    pub(crate) fn report(self: &Arc<Self>, failure: Failure, may_block: MayBlock) {
        let remembered = (failure.without_span(), self.alarm.clock.now());
        let mut recent = self.recent.lock_in_turn();
        if recent.len() == FAILURES_SHOWN {
            // One that keeps recurring must not push out the rest.
            let alike = recent.iter().rposition(|(earlier, _)| earlier.is_like(&failure));
            recent.remove(alike.unwrap_or(FAILURES_SHOWN - 1));
        }
        recent.push_front(remembered);
        drop(recent);
        self.in_flight.lock_in_turn().push(failure.clone());
        self.route(failure.clone(), may_block);
        self.in_flight.lock_in_turn().retain(|other| !std::ptr::eq(&*other.0, &*failure.0));
    }

    fn route(self: &Arc<Self>, failure: Failure, may_block: MayBlock) {
        let raised_in_handler = self.pool.role_here() == Some(Role::Reporter);
        let outcome = match self.staffed_mailbox() {
            Some(mailbox) if !raised_in_handler => mailbox.post(failure, may_block),
            _ => Err(failure),
        };
        if let Err(failure) = outcome {
            self.write(&failure);
        }
    }

    /// The latest reports, newest first, with their ages.
    pub(crate) fn recent(&self, now: Tick) -> Vec<(Failure, Duration)> {
        self.recent.lock().iter().map(|(failure, at)| (failure.clone(), now.since(*at))).collect()
    }

    pub(crate) fn unread(&self) -> Vec<Failure> {
        self.held.lock().failures.values().take(FAILURES_SHOWN).cloned().collect()
    }

    pub(crate) fn handler_is_stalled(&self) -> bool {
        self.mailbox.as_ref().is_some_and(Mailbox::is_stalled)
    }

    /// Calls the logger, on another thread if this one keeps time.
    fn log(&self, write: impl FnOnce() + Send + 'static) {
        self.scribe.off_the_clock(self.pool, &self.pool_name, write);
    }

    /// Logs news that is no failure, such as a recovery. A flood of it is cut short.
    pub(crate) fn notice(&self, origin: &Origin, news: impl Display) {
        self.notice_with(origin, || news);
    }

    /// Spares a flood of notices the making of those that are skipped.
    pub(crate) fn notice_with<N: Display>(&self, origin: &Origin, news: impl FnOnce() -> N) {
        let Some(skipped) = self.folds.lock().admit_notice(self.alarm.clock.now()) else { return };
        let (task, pool) = (&origin.task, Line(&self.pool_name));
        let subject = if origin.is_pool() {
            format!("pool \"{pool}\"")
        } else {
            format!("{task} in pool \"{pool}\"")
        };
        let skipped = if skipped == 0 {
            String::new()
        } else {
            format!(" ({} skipped)", Count(skipped, "earlier notice"))
        };
        let (origin, text) = (origin.clone(), format!("{subject} {}{skipped}", news()));
        self.log(move || sink::write_notice(&origin, &text));
    }

    /// Runs user code other than a task, and reports its panic as one of `culprit`.
    pub(crate) fn guard<R>(
        self: &Arc<Self>,
        culprit: &'static str,
        origin: impl FnOnce() -> Origin,
        code: impl FnOnce() -> R,
    ) -> Option<R> {
        let report = |panic: Box<Panic>| self.report_stray(culprit, origin(), *panic);
        self.pool.as_guest(|| unwind::catch(code).map_err(report).ok())
    }

    #[cold]
    pub(crate) fn report_stray(
        self: &Arc<Self>,
        mut culprit: &'static str,
        origin: Origin,
        mut panic: Panic,
    ) {
        // A payload's destructor can panic with another such payload, without end.
        for _ in 0..2 {
            let failure = self.failure(origin.clone(), Cause::of_panic(&panic)).blaming(culprit);
            self.report(failure.followed_by("the pool carries on"), MayBlock::No);
            let Err(next) = unwind::catch(|| drop(panic.payload)) else { return };
            panic = *next;
            culprit = if origin.is_pool() { "a destructor" } else { "a destructor of" };
        }
        std::mem::forget(panic.payload);
    }

    /// Keeps `failure` back while its handle may yet be read.
    pub(crate) fn hold(self: &Arc<Self>, failure: Failure) -> Arc<Unread> {
        let due = self.alarm.clock.now().plus(UNREAD_FOR);
        let mut held = self.held.lock_in_turn();
        held.serial += 1;
        let key = (due, held.serial);
        held.failures.insert(key, failure);
        drop(held);
        let unread =
            Arc::new(Unread { reporter: Arc::clone(self), key, read: AtomicBool::new(false) });
        if self.alarm.ring_by(due).is_err() {
            unread.report("no thread is left to watch its handle", MayBlock::No);
        }
        unread
    }

    /// Reports what has waited long enough, and returns when more will have.
    pub(crate) fn keep_time(self: &Arc<Self>, now: Tick) -> Tick {
        while let Some(failure) = self.take_held(now) {
            self.report(failure.unread_because("no one read its handle for 10 s"), MayBlock::No);
        }
        self.write_summaries(now);
        let next_held = self.held.lock().failures.keys().next().map_or(Tick::NEVER, |key| key.0);
        next_held.min(self.folds.lock().next_end())
    }

    /// Reports all that is held back, because the pool has ended.
    pub(crate) fn flush(self: &Arc<Self>, may_block: MayBlock) {
        while let Some(failure) = self.take_held(Tick::NEVER) {
            self.report(failure.unread_because("its handle was unread at shutdown"), may_block);
        }
        self.write_summaries(Tick::NEVER);
    }

    pub(crate) fn wait_until_delivered(&self, by: Deadline) {
        if let Some(mailbox) = &self.mailbox
            && self.pool.role_here() != Some(Role::Reporter)
        {
            mailbox.wait_until_delivered(by);
        }
        self.scribe.wait(by.earlier(Deadline::after(LAST_WRITES)));
    }

    /// Lets the handler finish in its own time. Later reports go to the default sink.
    pub(crate) fn release(&self) {
        self.mailbox.iter().for_each(Mailbox::close);
    }

    /// Waits for the handler to finish; what it does not take in time goes to the default sink.
    pub(crate) fn finish(&self, by: Deadline) {
        for failure in self.mailbox.iter().flat_map(|mailbox| mailbox.finish(by)) {
            self.write(&failure);
        }
        self.scribe.wait(Deadline::after(LAST_WRITES));
        self.write_summaries(Tick::NEVER);
    }

    fn take_held(&self, due_by: Tick) -> Option<Failure> {
        let mut held = self.held.lock();
        let first = held.failures.first_entry().filter(|first| first.key().0 <= due_by)?;
        Some(first.remove())
    }

    fn staffed_mailbox(self: &Arc<Self>) -> Option<&Mailbox> {
        let mailbox = self.mailbox.as_ref()?;
        mailbox.staff(|| {
            let reporter = Arc::clone(self);
            (format!("{}-report", self.pool_name), move || reporter.serve())
        });
        Some(mailbox)
    }

    fn serve(self: Arc<Self>) {
        self.pool.adopt_thread(Role::Reporter);
        let Some(mailbox) = &self.mailbox else { return };
        mailbox.serve(|handler, failure| {
            if self
                .guard("the failure handler", || self.own_origin(), || handler(failure))
                .is_none()
            {
                self.write(failure);
            }
        });
    }

    /// Writes to the default sink, folding floods.
    fn write(&self, failure: &Failure) {
        let now = self.alarm.clock.now();
        let Some(folded) = self.folds.lock().admit(failure, now) else {
            let failure = failure.clone();
            return self.log(move || sink::write(&failure, &failure));
        };
        if self.alarm.ring_by(folded.until).is_err() {
            // With no thread to close windows on time, each report closes those that have ended.
            self.write_summaries(now);
        }
    }

    fn take_summaries(&self, due_by: Tick) -> Vec<Summary> {
        self.folds.lock().close(due_by)
    }

    fn write_summaries(&self, due_by: Tick) {
        for summary in self.take_summaries(due_by) {
            self.log(move || sink::write(&summary.latest, &summary));
        }
    }
}

impl ExitHook for Reporter {
    fn at_exit(&self) {
        self.scribe.wait(Deadline::after(LAST_WRITES));
        let in_flight = std::mem::take(&mut *self.in_flight.lock());
        for failure in self.mailbox.iter().flat_map(Mailbox::take_undelivered).chain(in_flight) {
            stderr::write(failure.unread_because("the process exits before it was dealt with"));
        }
        while let Some(failure) = self.take_held(Tick::NEVER) {
            stderr::write(failure.unread_because("the process exits with its handle unread"));
        }
        self.take_summaries(Tick::NEVER).into_iter().for_each(stderr::write);
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.write_summaries(Tick::NEVER);
    }
}

/// The duty to report a failure that waits to be read. Dropping it does the duty.
pub(crate) struct Unread {
    reporter: Arc<Reporter>,
    key: UnreadKey,
    /// Relaxed: a scope that misses this only lists the failure again.
    read: AtomicBool,
}

impl Unread {
    pub(crate) fn mark_read(&self) {
        self.read.store(true, Ordering::Relaxed);
        self.take();
    }

    pub(crate) fn is_read(&self) -> bool {
        self.read.load(Ordering::Relaxed)
    }

    pub(crate) fn handle_dropped(&self, may_block: MayBlock) {
        self.report("its handle was dropped unread", may_block);
    }

    fn report(&self, why: &'static str, may_block: MayBlock) {
        if let Some(failure) = self.take() {
            self.reporter.report(failure.unread_because(why), may_block);
        }
    }

    /// Whoever takes the failure out reads or reports it, so that happens once.
    fn take(&self) -> Option<Failure> {
        self.reporter.held.lock_in_turn().failures.remove(&self.key)
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        if !self.is_read() {
            self.handle_dropped(MayBlock::No);
        }
    }
}
