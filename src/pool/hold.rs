//! Work outside the workers that a pool must wait for.

use std::sync::Arc;

use super::Core;

/// Keeps the pool from counting as idle or terminated.
pub(crate) struct Hold(Arc<Core>);

impl Drop for Hold {
    fn drop(&mut self) {
        let mut roster = self.0.roster.lock();
        roster.settlers -= 1;
        self.0.review(roster);
    }
}

impl Core {
    pub(crate) fn hold_open(&self) -> Hold {
        self.roster.lock().settlers += 1;
        Hold(self.to_arc())
    }
}
