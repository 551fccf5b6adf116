//! Takes a step of `close` on another thread, since users' code that it runs may block.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::Core;
use crate::registry::{Role, Status, View};
use crate::util::{Deadline, Defer, LOOM, Parker, spawn_named};

const LOOK_EVERY: Duration = Duration::from_millis(10);
/// A step is blocked if this many looks in a row find it in users' code, be that one call or many.
/// So a step takes long only if much of the time is the pool's own work.
const LOOKS: u32 = 10;

/// A step in progress. Dropping this detaches its thread.
pub(crate) struct Closer {
    status: Arc<Status>,
    thread: JoinHandle<()>,
    /// Unparked when the step ends.
    ended: Arc<Parker>,
}

impl Closer {
    /// Has `step` taken and [waits](Self::wait) for it. With no thread to be had, it is taken here.
    pub(super) fn run(core: &Core, step: impl Fn(&Core) + Copy + Send + 'static) -> Option<Self> {
        let Some(closer) = (!LOOM).then(|| Self::start(core, step)).flatten() else {
            step(core);
            return None;
        };
        closer.wait()
    }

    pub(super) fn start(core: &Core, step: impl Fn(&Core) + Send + 'static) -> Option<Self> {
        let name = format!("{}-close", core.name());
        let status = core.registry().add(Role::Guest, name.as_str().into());
        let ended = Arc::<Parker>::default();
        let (pool, own, ends) = (core.to_arc(), Arc::clone(&status), Arc::clone(&ended));
        let main = move || {
            let _at_the_end = Defer(|| ends.unpark());
            pool.registry().alarm.scheduling.adopt();
            pool.registry().adopt(&own);
            step(&pool);
        };
        let thread = spawn_named(&name, Box::new(main)).ok()?;
        Some(Self { status, thread, ended })
    }

    /// Waits until the step has ended. Returns the closer if it is blocked.
    pub(super) fn wait(mut self) -> Option<Self> {
        let mut looks = 0;
        while looks < LOOKS {
            self = self.wait_until(Deadline::after(LOOK_EVERY))?;
            let is_in_users_code = !View::of(Arc::clone(&self.status)).frames.is_empty();
            looks = if is_in_users_code { looks + 1 } else { 0 };
        }
        Some(self)
    }

    /// Returns the closer if the step has not ended in time.
    pub(super) fn wait_until(self, by: Deadline) -> Option<Self> {
        if !self.ended.park(by) {
            return Some(self);
        }
        let _never_panics = self.thread.join();
        None
    }
}
