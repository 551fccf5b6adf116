//! What a task carries besides its closure and call site.

use std::borrow::Cow;

use crate::failure::{Name, Origin, Site, Span, TaskInfo};

/// Two words, and no allocation for a task that has at most a literal name.
#[derive(Clone, Debug)]
pub(crate) enum Label {
    /// The empty string stands for no name.
    Literal(&'static str),
    Detailed(Box<Details>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Details {
    name: Option<Name>,
    span: Span,
    periodic: bool,
}

impl Label {
    pub(crate) const BLANK: Self = Self::Literal("");

    #[inline]
    pub(crate) fn named(name: Cow<'static, str>) -> Self {
        match name {
            Cow::Borrowed(name) => Self::Literal(name),
            Cow::Owned(name) => Self::with_owned_name(name),
        }
    }

    #[inline(never)]
    fn with_owned_name(name: String) -> Self {
        Self::BLANK
            .with(|details| details.name = (!name.is_empty()).then(|| Name::Shared(name.into())))
    }

    /// Adds what the submitting thread has in scope.
    #[inline]
    pub(crate) fn with_context(self) -> Self {
        if Span::may_exist() { self.with_span() } else { self }
    }

    #[inline(never)]
    fn with_span(self) -> Self {
        match Span::current() {
            None => self,
            Some(span) => self.with(|details| details.span = span),
        }
    }

    /// A job outlives the span that it was scheduled in, and so must not keep that open.
    pub(crate) fn for_job(self) -> Self {
        self.with(|details| details.periodic = true)
    }

    #[inline]
    pub(crate) fn is_blank(&self) -> bool {
        matches!(self, Self::Literal(""))
    }

    pub(crate) fn info(&self, site: Site) -> TaskInfo {
        let periodic = self.details().is_some_and(|details| details.periodic);
        TaskInfo { site, name: self.name(), periodic }
    }

    pub(crate) fn origin(&self, site: Site) -> Origin {
        let span = self.details().map(|details| details.span.clone());
        Origin::of_task(self.info(site), span.unwrap_or_default())
    }

    #[inline]
    pub(super) fn in_context<R>(&self, code: impl FnOnce() -> R) -> R {
        match self.details() {
            None => code(),
            Some(details) => details.span.in_scope(code),
        }
    }

    fn name(&self) -> Option<Name> {
        match self {
            Self::Literal("") => None,
            Self::Literal(name) => Some(Name::Literal(name)),
            Self::Detailed(details) => details.name.clone(),
        }
    }

    #[inline]
    fn details(&self) -> Option<&Details> {
        match self {
            Self::Literal(_) => None,
            Self::Detailed(details) => Some(details),
        }
    }

    fn with(self, change: impl FnOnce(&mut Details)) -> Self {
        let mut details = match self {
            Self::Detailed(details) => details,
            Self::Literal(_) => Box::new(Details { name: self.name(), ..Details::default() }),
        };
        change(&mut details);
        Self::Detailed(details)
    }
}

/// A [`Label`], or `()` for a task that has none and wants the room for its closure.
pub(crate) trait MaybeLabel: Send {
    fn get(&self) -> &Label;
}

impl MaybeLabel for Label {
    #[inline]
    fn get(&self) -> &Label {
        self
    }
}

impl MaybeLabel for () {
    #[inline]
    fn get(&self) -> &Label {
        const { &Label::BLANK }
    }
}
