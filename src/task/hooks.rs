//! The user's code that runs around each task.

use std::any::Any;
use std::sync::Arc;

use crate::failure::{Failure, TaskInfo};

type BeforeTask = Box<dyn Fn(&TaskInfo) + Send + Sync>;
type AfterTask = Box<dyn Fn(&TaskInfo, Option<&Failure>) + Send + Sync>;

/// Context taken on the submitter's thread. Calling it enters the context until the result drops.
pub(crate) type Carried = Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>;

#[derive(Default)]
pub(crate) struct TaskHooks {
    pub(crate) before: Vec<BeforeTask>,
    pub(crate) after: Vec<AfterTask>,
    pub(crate) capture: Vec<Box<dyn Fn() -> Carried + Send + Sync>>,
}

impl TaskHooks {
    pub(super) fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty() && self.capture.is_empty()
    }
}
