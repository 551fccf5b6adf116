//! What a snapshot has of futures: those that are pending, and the polls that block a runtime.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::snapshot::Wanted;
use super::{BlockedOn, Finding, Snapshot, Stacks, Watchdog, at_least, id_of};
use crate::failure::FailureKind::{self, RuntimeBlocked, ShutdownHeldUp, Stalled};
use crate::failure::{Cause, LazyStack, TaskInfo};
use crate::pool::{Cohort, Core};
use crate::registry::{Activity, BlockingCall, Frame, View};
use crate::stack::Stack;
use crate::time::Tick;
use crate::util::{Count, Deadline, runtime};

/// How long a poll may keep its thread.
const BLOCKS_AFTER: Duration = Duration::from_secs(1);
/// How long a dump waits in all for runtimes to tell where their futures wait.
const DUMPS_PATIENCE: Duration = Duration::from_millis(100);

/// The futures from one call site that are in the middle of an attempt, in a
/// [`Dump`](crate::Dump).
///
/// ```
/// # #[cfg(feature = "tokio")] {
/// let runtime = tokio::runtime::Runtime::new().unwrap();
/// let pool = steadypool::Pool::builder().runtime(runtime.handle().clone()).build().unwrap();
/// for _ in 0..3 {
///     pool.task("listen").spawn(steadypool::cancelled());
/// }
/// let listeners = &pool.dump().futures[0];
/// assert_eq!((listeners.oldest.name(), listeners.count), (Some("listen"), 3));
/// println!("{:?}", listeners.stack());
/// # pool.shutdown_now(); }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PendingFutures {
    /// The one that began first.
    pub oldest: TaskInfo,
    /// That one began at least this long ago.
    pub age: Duration,
    /// How many there are.
    pub count: u64,
    pub(super) stack: Option<LazyStack>,
}

impl PendingFutures {
    /// Returns the chain of `.await`s at which the oldest waits, innermost first.
    ///
    /// Only its runtime can tell, by polling it once more. So a dump that is taken on the one
    /// thread of that runtime has only what an earlier dump or report has asked for. See the
    /// [example](Self).
    pub fn stack(&self) -> Option<&Stack> {
        self.stack.as_ref().map(LazyStack::get)
    }
}

impl Display for PendingFutures {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let which = if self.count == 1 { "" } else { "the oldest is " };
        write!(f, "{}: {which}{}{}", Count(self.count, "future"), self.oldest, at_least(self.age))
    }
}

impl Snapshot<'_> {
    /// If it `is_asking`, their runtimes are asked where they wait.
    pub(super) fn pending_futures(&self, is_asking: bool) -> Vec<PendingFutures> {
        let traces = &self.core.traces;
        self.cohorts.iter().filter(|_| is_asking).for_each(|cohort| traces.ask(&cohort.oldest));
        let by = Deadline::after(if runtime::holds_up_runtime() {
            Duration::ZERO
        } else {
            DUMPS_PATIENCE
        });
        let pending = |cohort: &Cohort| PendingFutures {
            oldest: cohort.oldest.info(),
            age: self.age_of(cohort),
            count: cohort.count as u64,
            stack: is_asking.then(|| traces.answer(&cohort.oldest, by)),
        };
        self.cohorts.iter().map(pending).collect()
    }

    /// When, in watched time, the watchdog must next look at futures that merely wait.
    pub(super) fn next_look_at_futures(&self) -> Tick {
        let next = |cohort: &Cohort| {
            let threshold = match self.core.lifecycle.shutdown_began() {
                Some(_) => self.core.registry().stall_after.min(BLOCKS_AFTER),
                None => threshold_of(self.core, cohort),
            };
            self.next_look(cohort.since.unwrap_or(self.watched), threshold)
        };
        self.cohorts.iter().map(next).min().unwrap_or(Tick::NEVER)
    }

    /// The same for one wait. It comes back before that is due, to notice if the process has been
    /// stopped meanwhile.
    pub(super) fn next_look(&self, since: Tick, threshold: Duration) -> Tick {
        let (due, soon) = (since.plus(threshold), self.watched.plus(threshold / 4));
        if due > self.watched { due.min(soon) } else { soon }
    }

    /// One finding stands for all the stalled futures of a cohort.
    pub(super) fn stalled_futures(
        &self,
        cohort: &Cohort,
        wanted: Wanted<'_>,
    ) -> Option<Finding<'_>> {
        let (age, threshold) = (self.age_of(cohort), threshold_of(self.core, cohort));
        (age >= threshold && wanted(id_of_cohort(Stalled, cohort, threshold), age)).then(|| {
            let count =
                self.core.futures.count_seen_by(&cohort.oldest, self.watched.minus(threshold));
            let why = match count {
                ..=1 => format!("its future began at least {age:.1?} ago"),
                _ => format!(
                    "it is the oldest of {count} futures from there that are past {threshold:?}, \
                     and began at least {age:.1?} ago"
                ),
            };
            let next = "it goes on, and is reported again at twice the age; \
                        one that is meant to last needs `stall_after(Duration::MAX)`";
            self.cohort_finding(cohort, Cause::new(Stalled, why), next)
        })
    }

    pub(super) fn futures_holding_up_shutdown(
        &self,
        cohort: &Cohort,
        shutdown: Duration,
        wanted: Wanted<'_>,
    ) -> Option<Finding<'_>> {
        let waited = shutdown.min(self.age_of(cohort));
        let id = id_of_cohort(ShutdownHeldUp, cohort, threshold_of(self.core, cohort));
        let is_long = self.is_long_for_a_shutdown(waited, &cohort.oldest.info());
        (is_long && wanted(id, waited)).then(|| {
            let futures = Count(cohort.count as u64, "future");
            let why = format!("the pool has waited at least {waited:.1?} for {futures} from there");
            let next = "the shutdown waits on; `close` would give up after its grace";
            self.cohort_finding(cohort, Cause::new(ShutdownHeldUp, why), next)
        })
    }

    /// A blocking call inside a poll of one of the pool's own futures makes one finding with it.
    pub(super) fn blocked_runtime<'t>(
        &self,
        thread: &'t View,
        wanted: Wanted<'_>,
    ) -> Option<Finding<'t>> {
        let is_long = |frame: &&Frame| frame.activity.is_async() && frame.age >= BLOCKS_AFTER;
        let frame = thread.frames.iter().find(is_long)?;
        wanted(id_of(RuntimeBlocked, thread, frame), frame.age).then(|| {
            let call = thread.frames.iter().rev().find_map(|frame| match frame.activity {
                Activity::Blocking(call) => Some(call),
                _ => None,
            });
            let (age, on) = (frame.age, thread.blocked.clone().map(BlockedOn::of));
            let on = on.map(|on| format!(", {on}")).unwrap_or_default();
            let why = match (&frame.activity, call) {
                (Activity::Poll(_), Some(call)) => {
                    format!("one poll has lasted at least {age:.1?}, and is in {}", call.name())
                }
                (Activity::Poll(_), None) => {
                    format!("one poll has lasted at least {age:.1?}")
                }
                _ => format!("it has blocked inside an async poll for at least {age:.1?}"),
            };
            let advice =
                call.map_or("move blocking work to `submit`, and await that", BlockingCall::advice);
            let next = format!("other futures wait for its thread; {advice}");
            self.finding(thread, frame, Cause::new(RuntimeBlocked, why + &on), &next)
        })
    }

    fn age_of(&self, cohort: &Cohort) -> Duration {
        cohort.since.map_or(Duration::ZERO, |since| self.watched.since(since))
    }

    fn cohort_finding(&self, cohort: &Cohort, cause: Cause, next: &'static str) -> Finding<'_> {
        let failure = self.core.reporter().failure(cohort.oldest.origin(), cause).followed_by(next);
        Finding { future: Some(cohort.oldest.clone()), ..Finding::of(failure) }
    }
}

impl Watchdog {
    /// Reports a poll that blocks. Most keep a CPU busy, and such a stack takes a while to get.
    pub(super) fn report_blocked_runtime(core: &Core, finding: Finding<'_>) {
        let (thread, failure) = (finding.thread.cloned(), finding.failure);
        crate::pool::report_with_stack(core, failure, move |_| {
            super::stack_of(&thread?, Stacks::All)
        });
    }
}

fn threshold_of(core: &Core, cohort: &Cohort) -> Duration {
    cohort.oldest.info().stall_after.unwrap_or(core.registry().stall_after)
}

fn id_of_cohort(kind: FailureKind, cohort: &Cohort, threshold: Duration) -> super::FindingId {
    (kind, std::ptr::from_ref(cohort.oldest.header().site).addr(), [Tick(0).plus(threshold).0; 2])
}
