//! Where a task came from: its call site, its name and the submitter's span.

use std::fmt::{self, Display, Formatter};
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::Span;
use crate::util::{Line, Site};

/// A name that is cheap to clone, and free to make from a literal.
#[derive(Clone, Debug)]
pub(crate) enum Name {
    Literal(&'static str),
    Owned(Arc<str>),
}

/// Identifies a task or a periodic job to a person. `Display` gives its name and call site.
///
/// ```
/// # use std::time::Duration;
/// let pool = steadypool::Pool::new(1);
/// let _timer = pool.task("remind").after(Duration::from_secs(60), || ());
/// let report = pool.shutdown_now();
/// assert_eq!(report.abandoned()[0].name(), Some("remind"));
/// assert_eq!(report.abandoned()[0].submitted_at().file(), file!());
/// ```
#[derive(Clone, Debug)]
pub struct TaskInfo {
    pub(crate) site: Site,
    pub(crate) name: Option<Name>,
    pub(crate) periodic: bool,
    /// The age at which it counts as stalled, if not the pool's.
    pub(crate) stall_after: Option<Duration>,
}

impl TaskInfo {
    /// Returns the name, if it was given one. Of more than 8 KiB the middle is left out. See the
    /// [example](Self).
    pub fn name(&self) -> Option<&str> {
        self.name.as_ref().map(|name| match name {
            Name::Literal(name) => *name,
            Name::Owned(name) => name,
        })
    }

    /// Returns the call that submitted it. See the [example](Self).
    pub fn submitted_at(&self) -> &'static Location<'static> {
        self.site
    }

    pub(crate) fn unnamed(site: Site) -> Self {
        Self { site, name: None, periodic: false, stall_after: None }
    }

    /// Whether it may run for ever. Any other task ends in its time, or is reported.
    pub(crate) fn is_endless(&self) -> bool {
        self.stall_after == Some(Duration::MAX)
    }

    /// Whether the two differ at most in their call sites.
    pub(crate) fn is_described_like(&self, other: &Self) -> bool {
        (self.name(), self.periodic, self.stall_after)
            == (other.name(), other.periodic, other.stall_after)
    }

    /// The task as the subject of a sentence, without its call site.
    pub(crate) fn subject(&self) -> String {
        let noun = if self.periodic { "job" } else { "task" };
        self.name().map_or(format!("a {noun}"), |name| format!("{noun} \"{}\"", Line(name)))
    }
}

impl Display for TaskInfo {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.subject(), self.site)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(crate) task: TaskInfo,
    pub(crate) span: Span,
    /// No task is at fault, and the call site is where the pool was built.
    pub(crate) is_pool: bool,
}

impl From<TaskInfo> for Origin {
    fn from(task: TaskInfo) -> Self {
        Self { task, span: Span::default(), is_pool: false }
    }
}
