//! All that jobs ask of their pool.

use std::fmt::Display;
use std::sync::Arc;
use std::time::SystemTime;

use super::machine::{ActiveRun, MakeFailure};
use crate::failure::{Failure, MayBlock, Site, TaskInfo};
use crate::pool::{Core, Event, Hold};
use crate::task::{Meta, Observer, Repeated, TaskOutput, TaskRef};
use crate::time::{Clock, Offload, Tick};

/// One job's view of its pool.
pub(super) struct Host {
    pub(super) core: Arc<Core>,
    site: Site,
    /// The name and options of each run.
    meta: Meta,
}

impl Host {
    pub(super) fn new(core: &Core, site: Site, meta: Meta) -> Self {
        Self { core: core.to_arc(), site, meta: meta.with(|details| details.periodic = true) }
    }

    pub(super) fn info(&self) -> TaskInfo {
        self.meta.info(self.site)
    }

    /// Monotonic and wall time.
    pub(super) fn time(&self) -> (Tick, SystemTime) {
        self.core.clock().both()
    }

    /// Moves `event`'s timer to `due`, which may be never. Fails if no thread can keep time.
    pub(super) fn set_timer(&self, event: Arc<dyn Event>, due: Tick) -> Result<(), String> {
        self.core.disarm_event(&*event);
        if due == Tick::NEVER {
            return Ok(());
        }
        self.core.arm_event(due, event).map_err(|refusal| refusal.to_string())
    }

    /// Fires the timers that a manual clock has reached already. No lock may be held.
    pub(super) fn catch_up(&self) {
        self.core.catch_up();
    }

    /// Keeps the pool from counting as idle or terminated.
    pub(super) fn hold(&self) -> Hold {
        self.core.hold_open()
    }

    /// Makes the task for `run`, which waits to be [admitted](Self::admit).
    pub(super) fn make_task<F, R, M>(
        &self,
        observer: Arc<dyn Observer>,
        run: &ActiveRun,
        attempts: Repeated<F>,
    ) -> TaskRef
    where
        F: FnMut() -> R + Send + 'static,
        R: TaskOutput<M> + 'static,
    {
        let meta = self.meta.clone().with(|details| details.observer = Some(observer));
        if let Some(options) = meta.options()
            && let Some(within) = options.start_within
        {
            options.watch.set_start_by(run.late_by(within));
        }
        let task = TaskRef::owning(self.core.id, self.site, meta, attempts);
        task.header().state.hold_back();
        task
    }

    pub(super) fn admit(&self, task: TaskRef) {
        self.core.admit_run(task);
    }

    pub(super) fn failure_maker(&self) -> MakeFailure {
        let reporter = Arc::clone(&self.core.outcomes.reporter);
        let origin = self.meta.origin(self.site);
        Arc::new(move |cause| reporter.failure(origin.clone(), cause))
    }

    pub(super) fn report(&self, failure: Failure, may_block: MayBlock) {
        self.core.outcomes.report(failure, may_block);
    }

    pub(super) fn notice(&self, news: String) {
        self.core.outcomes.reporter.notice(&self.meta.origin(self.site), news);
    }

    /// Lists the job in the shutdown report.
    pub(super) fn note_stopped(&self) {
        self.core.note_stopped(self.info());
    }

    /// Drops a value of the user's, and reports a panic in its destructor.
    pub(super) fn dispose<V>(&self, value: V) {
        self.core.outcomes.dispose(value, || self.meta.origin(self.site));
    }

    /// Runs `code`, which calls the user's next-time function and catches its panic.
    pub(super) fn call_next_time<R>(&self, code: impl FnOnce() -> R) -> R {
        self.core.id.as_guest(code)
    }

    /// Does `work` now or, if this thread keeps time, on a thread of its own, where it can block
    /// without holding up anything else. The pool does not go idle meanwhile.
    pub(super) fn off_the_clock(&self, work: impl FnOnce() + Send + 'static) {
        let hold = self.hold();
        Arc::new(Offload::default()).off_the_clock(self.core.id, self.core.name(), move || {
            work();
            drop(hold);
        });
    }
}

pub(super) fn has_manual_clock(core: &Core) -> bool {
    matches!(core.clock(), Clock::Manual(_))
}

/// Wall time less monotonic time, in nanoseconds.
pub(super) fn wall_offset(core: &Core) -> i128 {
    let (now, wall) = core.clock().both();
    i128::from(Tick::of_wall(wall).0) - i128::from(now.0)
}

/// Has the pool keep time no later than `due`. Fails if no thread can be had for that.
pub(super) fn keep_time_by(core: &Core, due: Tick) -> std::io::Result<()> {
    core.alarm.ring_by(due)
}

/// Logs news of the pool as a whole.
pub(super) fn notice(core: &Core, news: impl Display) {
    core.outcomes.reporter.notice(&core.outcomes.reporter.own_origin(), news);
}
