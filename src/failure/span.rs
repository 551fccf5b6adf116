//! The submitter's `tracing` span, which a task runs in and is reported in.

/// Clones share one reference to the span, so that cloning does not call the user's subscriber.
#[derive(Clone, Debug, Default)]
pub(crate) struct Span(
    #[cfg(feature = "tracing")] Option<std::sync::Arc<crate::time::Contained<tracing::Span>>>,
);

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
        (!span.is_disabled()).then(|| Self(Some(crate::time::Contained::new(span).into())))
    }

    pub(crate) fn is_none(&self) -> bool {
        self.0.is_none()
    }

    /// Runs `code` inside the span and under its subscriber, which may not be the global one.
    pub(crate) fn in_scope<R>(&self, code: impl FnOnce() -> R) -> R {
        let span = self.0.as_ref().map(|span| span.get());
        let subscriber = span.and_then(|span| span.with_subscriber(|(_, to)| to.clone()));
        let _subscribed = subscriber.as_ref().map(tracing::dispatcher::set_default);
        let _entered = span.map(tracing::Span::enter);
        code()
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
