//! A failure that waits in a handle.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Reporter;
use super::backlog::Key;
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
        let (key, read) = (reporter.hold(failure), AtomicBool::new(false));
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
