//! The user's code around each task, and the context that it carries from its submitter.

use std::any::Any;
use std::sync::Arc;

use super::{Meta, ReturnedError};
use crate::failure::{Captured, Failure, Span, TaskInfo};
use crate::report::Reporter;
use crate::util::Site;

type BeforeTask = Box<dyn Fn(&TaskInfo) + Send + Sync>;
type AfterTask = Box<dyn Fn(&TaskInfo, Option<&Failure>) + Send + Sync>;
pub(super) type CaptureError = Box<dyn Fn(ReturnedError<'_>) -> Captured + Send + Sync>;

/// Context taken on the submitter's thread. Calling it enters the context until the result drops.
pub(crate) type Carried = Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>;

#[derive(Default)]
pub(crate) struct TaskHooks {
    pub(crate) before: Vec<BeforeTask>,
    pub(crate) after: Vec<AfterTask>,
    pub(crate) capture: Vec<Box<dyn Fn() -> Carried + Send + Sync>>,
    pub(crate) capture_error: Option<CaptureError>,
}

impl TaskHooks {
    /// Adds what the current thread has in scope to a task that it submits.
    #[inline(never)]
    pub(crate) fn add_context(&self, mut meta: Meta, site: Site, reporter: &Arc<Reporter>) -> Meta {
        if let Some(span) = Span::current_at(site) {
            meta = meta.with(|details| details.span = span);
        }
        for capture in &self.capture {
            let carried = reporter.guard("the context hook of", || meta.origin(site), capture);
            meta = meta.with(|details| details.carried.extend(carried));
        }
        meta
    }

    pub(super) fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty() && self.capture.is_empty()
    }
}
