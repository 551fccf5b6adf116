//! The time that a future has to finish in, once it has heard that it must stop.

use std::sync::Arc;
use std::time::Duration;

use crate::pool::{Core, Event, Timer, shutdown, timekeeping};
use crate::task::TaskRef;
use crate::time::TimerSlot;
use crate::util::{AtomicBool, Ordering};

const TIME_TO_FINISH: Duration = Duration::from_secs(1);

pub(super) struct Grace {
    task: TaskRef,
    timer: TimerSlot,
    /// Relaxed: the lock through which the driver is woken orders it.
    is_over: AtomicBool,
}

impl Grace {
    /// Returns `None` if there is no clock thread to end it.
    #[cold]
    pub(super) fn begin(core: &Core, task: &TaskRef) -> Option<Arc<Self>> {
        // It has obeyed its time limit, and is not to be reported for going on.
        timekeeping::clear_deadline(core, task);
        let (timer, is_over) = Default::default();
        let grace = Arc::new(Self { task: task.clone(), timer, is_over });
        grace.set(core).then_some(grace)
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    pub(super) fn end(&self, core: &Core) {
        core.timers.remove(&self.timer);
    }

    fn set(self: &Arc<Self>, core: &Core) -> bool {
        let due = core.clock().now().plus(TIME_TO_FINISH);
        let is_set = core.timers.set(due, Timer::Event(Arc::<Self>::clone(self))).is_ok();
        timekeeping::catch_up(core);
        is_set
    }
}

impl Event for Grace {
    fn timer_slot(&self) -> &TimerSlot {
        &self.timer
    }

    fn fire(self: Arc<Self>) {
        // A shutdown stops an always-on job at once, and leaves it the shutdown's own grace.
        let goes_on = |core: Arc<Core>| shutdown::is_in_grace(&core) && self.set(&core);
        let may_go_on = self.task.meta().is_always_on() && !self.task.state().is_done();
        if !(may_go_on && Core::find(self.task.header().pool).is_some_and(goes_on)) {
            self.is_over.store(true, Ordering::Relaxed);
            self.task.wake_driver();
        }
    }
}
