//! What a job asks of its pool.

use std::sync::Arc;

use super::machine::{ActiveRun, MakeFailure};
use crate::failure::TaskInfo;
use crate::pool::{Core, Event, Hold, Terms, Timer, admit};
use crate::task::{Body, Meta, Observer, Repeated, TaskOutput, TaskRef};
use crate::time::{Offload, Tick};
use crate::util::site::Site;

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

    /// Moves `event`'s timer to `due`, which may be never. Fails if no thread can keep time.
    pub(super) fn set_timer(&self, event: Arc<dyn Event>, due: Tick) -> Result<(), String> {
        self.core.timers.remove(event.timer_slot());
        self.core.timers.set(due, Timer::Event(event)).map_err(|refusal| refusal.to_string())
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
        let meta = self.meta.clone().with(|details| {
            details.observer = Some(observer);
            details.options.iter_mut().for_each(|options| options.late = run.late());
        });
        TaskRef::owning(self.core.id, self.site, meta, attempts)
    }

    pub(super) fn admit(&self, task: TaskRef) {
        let terms = Terms { is_owed: true, ..Terms::default() };
        let _never_handed_back = admit(&self.core, self.site, terms, || Body::Cell(task, None));
    }

    pub(super) fn failure_maker(&self) -> MakeFailure {
        let (reporter, origin) = (Arc::clone(self.core.reporter()), self.meta.origin(self.site));
        Arc::new(move |cause| reporter.failure(origin.clone(), cause))
    }

    pub(super) fn notice(&self, news: String) {
        self.core.reporter().notice(&self.meta.origin(self.site), || news);
    }

    /// Drops a value of the user's, and reports a panic in its destructor.
    pub(super) fn dispose<V>(&self, value: V) {
        self.core.reporter().dispose(value, || self.meta.origin(self.site));
    }

    /// Does `work` now or, if this thread keeps time, on a thread of its own, where it can block
    /// without holding up anything else. The pool does not go idle meanwhile.
    pub(super) fn off_the_clock(&self, work: impl FnOnce() + Send + 'static) {
        let hold = Hold::new(Arc::clone(&self.core));
        Offload::default().run(move || (work(), drop(hold)).0);
    }
}
