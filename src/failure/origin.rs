//! Where a task came from: its call site, its name and the submitter's span.

use std::fmt::{self, Display, Formatter};
use std::ops::Deref;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crate::util::text::Line;

pub(crate) type Site = &'static Location<'static>;

/// A name that is cheap to clone, and free to make from a literal.
#[derive(Clone, Debug)]
pub(crate) enum Name {
    Literal(&'static str),
    Shared(Arc<str>),
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Literal(name) => name,
            Self::Shared(name) => name,
        }
    }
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
    /// Returns the name, if it was given one. See the [example](Self).
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Returns the call that submitted it. See the [example](Self).
    pub fn submitted_at(&self) -> &'static Location<'static> {
        self.site
    }

    /// Whether the two differ at most in their call sites.
    pub(crate) fn is_labelled_like(&self, other: &Self) -> bool {
        (self.name(), self.periodic, self.stall_after)
            == (other.name(), other.periodic, other.stall_after)
    }

    /// The task as the subject of a sentence, without its call site.
    pub(crate) fn subject(&self) -> Subject<'_> {
        Subject(self)
    }
}

pub(crate) struct Subject<'a>(&'a TaskInfo);

impl Display for Subject<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let noun = if self.0.periodic { "job" } else { "task" };
        match self.0.name() {
            Some(name) => write!(f, "{noun} \"{}\"", Line(name)),
            None => write!(f, "a {noun}"),
        }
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
    is_pool: bool,
}

impl Origin {
    pub(crate) fn of_task(task: TaskInfo, span: Span) -> Self {
        Self { task, span, is_pool: false }
    }

    /// For failures of the pool's own, which point at the call that built it.
    pub(crate) fn of_pool(built_at: Site) -> Self {
        let task = TaskInfo { site: built_at, name: None, periodic: false, stall_after: None };
        Self { task, span: Span::default(), is_pool: true }
    }

    pub(crate) fn is_pool(&self) -> bool {
        self.is_pool
    }
}

/// The submitter's `tracing` span, if there is one.
#[derive(Debug, Default)]
#[cfg_attr(not(feature = "tracing"), derive(Clone))]
pub(crate) struct Span(#[cfg(feature = "tracing")] Option<tracing::Span>);

#[cfg(feature = "tracing")]
impl Span {
    /// One relaxed load, which says no in a process with no subscriber.
    #[inline]
    pub(crate) fn may_exist() -> bool {
        use tracing::level_filters::LevelFilter;
        LevelFilter::current() != LevelFilter::OFF
    }

    pub(crate) fn current() -> Option<Self> {
        let span = tracing::Span::current();
        (!span.is_disabled()).then(|| Self(Some(span)))
    }

    pub(crate) fn is_none(&self) -> bool {
        self.0.is_none()
    }

    /// Runs `code` inside the span and under its subscriber, which may not be the global one.
    pub(crate) fn in_scope<R>(&self, code: impl FnOnce() -> R) -> R {
        let subscriber =
            self.0.as_ref().and_then(|span| span.with_subscriber(|(_, to)| to.clone()));
        let _subscribed = subscriber.as_ref().map(tracing::dispatcher::set_default);
        let _entered = self.0.as_ref().map(tracing::Span::enter);
        code()
    }
}

#[cfg(feature = "tracing")]
impl Clone for Span {
    fn clone(&self) -> Self {
        // This calls the subscriber too.
        let mut copy = None;
        self.0.as_ref().map(|span| crate::util::unwind::contain(|| copy = Some(span.clone())));
        Self(copy)
    }
}

#[cfg(feature = "tracing")]
impl Drop for Span {
    fn drop(&mut self) {
        // Closing a span calls the subscriber, whose panic must not end a thread of the pool.
        if let Some(span) = self.0.take() {
            crate::util::unwind::contain(|| drop(span));
        }
    }
}

#[cfg(not(feature = "tracing"))]
impl Span {
    #[inline]
    pub(crate) fn may_exist() -> bool {
        false
    }

    pub(crate) fn current() -> Option<Self> {
        None
    }

    pub(crate) fn is_none(&self) -> bool {
        true
    }

    pub(crate) fn in_scope<R>(&self, code: impl FnOnce() -> R) -> R {
        code()
    }
}
