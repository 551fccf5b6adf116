//! Shows the pool each poll of one of its futures.

use std::cell::Cell;
use std::sync::Arc;

use super::{Activity, Registry, Status};
use crate::failure::TaskInfo;
use crate::util::runtime::Vitals;
use crate::util::{Ordering, PoolId, Site, fence, per_thread};

per_thread! {
    /// This thread's status in the pool that it last polled for. A poll takes it out, which costs
    /// less than a clone.
    static LAST: Cell<Option<(PoolId, Arc<Status>)>> = Cell::new(None);
}

impl Registry {
    /// Runs a `poll`, which must not unwind, of the future from `site`. If that has a name or a
    /// threshold, it is `described`.
    #[inline]
    pub(crate) fn watch_poll(
        &self,
        site: Site,
        described: Option<TaskInfo>,
        poll: impl FnOnce(&Status),
    ) {
        let status = match LAST.try_with(Cell::take) {
            Ok(Some((pool, status))) if pool == self.pool => status,
            _ => self.enter_to_poll(),
        };
        let is_outermost = status.is_free_to_poll();
        if is_outermost {
            let is_described = described.map(|task| status.describe(task)).is_some();
            status.begin(site, 0, is_described);
            // Pairs with the fence of a sample, which has set the flag that is read next.
            fence(Ordering::SeqCst);
            self.resume_if_paused();
        } else {
            self.push(&status, Activity::Poll(described.unwrap_or(TaskInfo::unnamed(site))));
        }
        poll(&status);
        if is_outermost {
            status.end()
        } else {
            status.pop()
        }
        let _thread_is_ending = LAST.try_with(|last| last.set(Some((self.pool, status))));
    }

    #[cold]
    fn enter_to_poll(&self) -> Arc<Status> {
        let status = self.enter();
        status.note_runtime(Vitals::current);
        status
    }
}
