//! Where bad outcomes are counted and reported.

use std::sync::{Arc, Weak};

use super::{Meta, Owner};
use crate::failure::{Cause, Failure, FailureKind, MayBlock, Origin, Reporter, Site};
use crate::task::BadOutcomes;
use crate::time::{Alarm, Clock, Tick, Timekeeper};
use crate::util::role::PoolId;
use crate::util::unwind;

pub(crate) struct Outcomes {
    pub(crate) reporter: Arc<Reporter>,
    pub(crate) counters: BadOutcomes,
}

impl Outcomes {
    pub(crate) fn new(reporter: Arc<Reporter>) -> Self {
        Self { reporter, counters: BadOutcomes::default() }
    }

    /// For a task that is no longer in a pool. It reports to the default sink.
    #[cold]
    pub(super) fn of_no_pool(site: Site) -> Self {
        let (pool, name) = (PoolId::fresh(), "(gone)");
        let alarm = Alarm::new(Clock::real(), pool, name, Weak::<NoKeeper>::new());
        Self::new(Reporter::new(pool, name.into(), site, Arc::new(alarm), None))
    }

    /// Reports a bad outcome that no handle can read, unless someone asked for it.
    pub(crate) fn report(&self, failure: Failure, may_block: MayBlock) {
        if failure.kind() != FailureKind::Cancelled {
            self.reporter.report(failure, may_block);
        }
    }

    /// Drops a value of the user's, and reports a panic in its destructor.
    pub(crate) fn dispose<V>(&self, value: V, origin: impl FnOnce() -> Origin) {
        if std::mem::needs_drop::<V>() {
            self.reporter.guard(DESTRUCTOR, origin, || drop(value));
        }
    }
}

const DESTRUCTOR: &str = "a destructor of";

/// Like [`Outcomes::dispose`], but looks the pool up only if there is a panic to report.
pub(super) fn dispose_for<V>(pool: PoolId, value: V, label: &Meta, site: Site) {
    if let Err(panic) = unwind::catch(|| drop(value)) {
        reporter_of(pool, site).report_stray(DESTRUCTOR, label.origin(site), *panic);
    }
}

pub(super) fn reporter_of(pool: PoolId, site: Site) -> Arc<Reporter> {
    match <dyn Owner>::find(pool) {
        Some(owner) => Arc::clone(&owner.outcomes().reporter),
        None => Outcomes::of_no_pool(site).reporter,
    }
}

struct NoKeeper;

impl Timekeeper for NoKeeper {
    fn keep_time(&self) -> Tick {
        Tick::NEVER
    }
}

/// The decision that a task will not run, and the reason.
pub(crate) struct Discard<'a> {
    pub(crate) outcomes: &'a Outcomes,
    pub(crate) cause: Cause,
}

impl<'a> Discard<'a> {
    /// For husks, which have had their outcome.
    pub(crate) fn of_husks(outcomes: &'a Outcomes) -> Self {
        Self { outcomes, cause: Cause::new(FailureKind::Cancelled, "") }
    }

    /// Counts the outcome, and returns the report of it.
    pub(crate) fn settle(&self, origin: Origin) -> Failure {
        self.outcomes.counters.count(self.cause.kind);
        self.outcomes
            .reporter
            .failure(origin, self.cause.clone())
            .followed_by("the task will never run")
    }
}
