//! What a task carries besides its closure and call site: its name, its span and its options.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use super::{Carried, Parent, Shape};
use crate::failure::{Failure, Name, Origin, Span, TaskInfo};
use crate::report::{Reporter, Unread};
use crate::time::{Tick, TimerSlot};
use crate::util::{AtomicU64, LONGEST_TEXT, Ordering, Site, clip};

/// Two words, and no allocation for a task that has at most a literal name.
#[derive(Clone)]
pub(crate) enum Meta {
    /// The empty string stands for no name.
    Literal(&'static str),
    Detailed(Arc<Details>),
}

#[derive(Clone, Default)]
pub(crate) struct Details {
    name: Option<Name>,
    pub(crate) span: Span,
    pub(crate) periodic: bool,
    /// It is a run of an always-on job, and so takes no worker.
    pub(crate) always_on: bool,
    pub(crate) stall_after: Option<Duration>,
    pub(crate) carried: Vec<Carried>,
    pub(crate) observer: Option<Arc<dyn Observer>>,
    /// The task that opened its scope.
    pub(crate) parent: Option<Arc<Parent>>,
    /// A task with options lives in a cell, even if it has no handle.
    pub(crate) options: Option<Options>,
}

/// A scope or a job, which answers for the outcomes of its tasks.
pub(crate) trait Observer: Send + Sync {
    /// A task has a bad outcome. With no handle, and so no `unread`, reporting it falls to this
    /// call.
    fn failed(&self, failure: &Failure, unread: Option<&Arc<Unread>>, reporter: &Arc<Reporter>);

    /// A task has ended, and the pool holds nothing of it any more.
    fn settled(self: Arc<Self>);
}

impl Meta {
    pub(crate) const BLANK: Self = Self::Literal("");

    #[inline]
    pub(crate) fn named(name: Cow<'static, str>) -> Self {
        match name {
            Cow::Borrowed(name) if name.len() <= LONGEST_TEXT => Self::Literal(name),
            name => Self::with_owned_name(name),
        }
    }

    fn with_owned_name(name: Cow<'_, str>) -> Self {
        match clip(name, LONGEST_TEXT) {
            name if name.is_empty() => Self::BLANK,
            name => Self::BLANK.with(|it| it.name = Some(Name::Owned(name.into()))),
        }
    }

    /// Changes the details, which are then this task's alone.
    pub(crate) fn with(self, change: impl FnOnce(&mut Details)) -> Self {
        if let Self::Detailed(mut details) = self {
            change(Arc::make_mut(&mut details));
            return Self::Detailed(details);
        }
        let mut details = Details { name: self.name(), ..Details::default() };
        change(&mut details);
        Self::Detailed(Arc::new(details))
    }

    /// A copy for one more task.
    pub(crate) fn duplicate(&self) -> Self {
        // Options hold one task's deadline, so they cannot be shared.
        if self.options().is_some() { self.clone().with(|_| ()) } else { self.clone() }
    }

    #[inline]
    pub(crate) fn is_blank(&self) -> bool {
        matches!(self, Self::Literal(""))
    }

    /// Whether the registry must be told more of it than its call site.
    #[inline]
    pub(crate) fn needs_describing(&self) -> bool {
        match self {
            Self::Literal(name) => !name.is_empty(),
            Self::Detailed(it) => it.name.is_some() || it.periodic || it.stall_after.is_some(),
        }
    }

    #[inline]
    pub(crate) fn details(&self) -> Option<&Details> {
        if let Self::Detailed(details) = self { Some(details) } else { None }
    }

    #[inline]
    pub(crate) fn options(&self) -> Option<&Options> {
        self.details()?.options.as_ref()
    }

    #[inline]
    pub(crate) fn is_always_on(&self) -> bool {
        self.details().is_some_and(|details| details.always_on)
    }

    #[inline]
    pub(crate) fn priority(&self) -> Priority {
        self.options().map_or(Priority::Normal, |options| options.priority)
    }

    #[inline]
    pub(super) fn observer(&self) -> Option<&Arc<dyn Observer>> {
        self.details()?.observer.as_ref()
    }

    pub(crate) fn info(&self, site: Site) -> TaskInfo {
        let periodic = self.details().is_some_and(|details| details.periodic);
        let stall_after = self.details().and_then(|details| details.stall_after);
        TaskInfo { site, name: self.name(), periodic, stall_after }
    }

    pub(crate) fn origin(&self, site: Site) -> Origin {
        let span = self.details().map(|details| details.span.clone());
        Origin { span: span.unwrap_or_default(), ..self.info(site).into() }
    }

    /// The last thing done for any task.
    #[inline]
    pub(super) fn note_settled(&self) {
        if let Some(observer) = self.observer() {
            Arc::clone(observer).settled();
        }
    }

    fn name(&self) -> Option<Name> {
        match self {
            Self::Literal("") => None,
            Self::Literal(name) => Some(Name::Literal(name)),
            Self::Detailed(details) => details.name.clone(),
        }
    }
}

/// A [`Meta`], or `()` for a task that has none and wants the room for its closure.
pub(crate) trait MaybeMeta: Send + 'static {
    const SHAPE: Shape;

    fn get(&self) -> &Meta;
}

impl MaybeMeta for Meta {
    const SHAPE: Shape = Shape::Meta;

    #[inline]
    fn get(&self) -> &Meta {
        self
    }
}

impl MaybeMeta for () {
    const SHAPE: Shape = Shape::Bare;

    #[inline]
    fn get(&self) -> &Meta {
        const { &Meta::BLANK }
    }
}

/// Which tasks go first. Among equals it is first come, first served.
///
/// No level starves: a worker passes over a waiting task 32 times at most.
///
/// ```
/// use steadypool::{Pool, Priority};
///
/// Pool::new(1).task("page someone").priority(Priority::High).execute(|| ());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// After the others.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Before the others.
    High,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) priority: Priority,
    /// The hash of the user's key.
    pub(crate) key: Option<u64>,
    pub(crate) start_within: Option<Duration>,
    /// How much of that had passed before the task was admitted, as for a run of a job that is
    /// late.
    pub(crate) late: Duration,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) cancel_on_drop: bool,
    /// A full pool rejects it, whatever the pool's policy.
    pub(crate) reject_if_full: bool,
    pub(crate) deadline: Deadline,
}

/// The deadline that one task is under: first to start by, then to end by.
#[derive(Debug, Default)]
pub(crate) struct Deadline {
    pub(crate) timer: TimerSlot,
    /// The bits of a `Tick` inverted, so that zero is never. Relaxed: the queue orders its setting
    /// before the run that takes it.
    start_by: AtomicU64,
}

impl Deadline {
    pub(crate) fn set_start_by(&self, deadline: Tick) {
        self.start_by.store(!deadline.0, Ordering::Relaxed);
    }

    /// Only the first attempt has one. Only the task's claimant calls this.
    pub(crate) fn take_start_by(&self) -> Option<Tick> {
        let start_by = Tick(!self.start_by.load(Ordering::Relaxed));
        (start_by != Tick::NEVER).then_some(start_by).inspect(|_| self.set_start_by(Tick::NEVER))
    }
}

/// A copy is for another task, which is under no deadline yet.
impl Clone for Deadline {
    fn clone(&self) -> Self {
        Self::default()
    }
}
