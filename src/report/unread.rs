//! A failure that waits in a handle.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::backlog::Key;
use super::reporter::{Reporter, UNREAD_FOR};
use crate::failure::Failure;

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
