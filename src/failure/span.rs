//! The submitter's `tracing` span, which a task runs in and is reported in.

use std::sync::Arc;

use crate::time::Contained;

#[cfg(feature = "tracing")]
type Inner = tracing::Span;
#[cfg(not(feature = "tracing"))]
type Inner = ();

/// Clones share one reference to the span, so that cloning does not call the user's subscriber.
#[derive(Clone, Debug, Default)]
pub(crate) struct Span(Option<Arc<Contained<Inner>>>);

impl Span {
    /// One relaxed load, which says no in a process with no subscriber.
    #[inline]
    pub(crate) fn may_exist() -> bool {
        #[cfg(feature = "tracing")]
        return tracing::metadata::LevelFilter::current() != tracing::metadata::LevelFilter::OFF;
        #[cfg(not(feature = "tracing"))]
        false
    }

    pub(crate) fn current() -> Option<Self> {
        #[cfg(feature = "tracing")]
        if let Some(span) = Some(tracing::Span::current()).filter(|span| !span.is_disabled()) {
            return Some(Self(Some(Arc::new(Contained::new(span)))));
        }
        None
    }

    pub(crate) fn is_none(&self) -> bool {
        self.0.is_none()
    }

    /// Runs `code` inside the span and under its subscriber, which may not be the global one.
    pub(crate) fn in_scope<R>(&self, code: impl FnOnce() -> R) -> R {
        #[cfg(feature = "tracing")]
        if let Some(span) = self.0.as_ref().map(|span| span.get()) {
            let subscriber = span.with_subscriber(|(_, subscriber)| subscriber.clone());
            let _subscribed = subscriber.as_ref().map(tracing::dispatcher::set_default);
            return span.in_scope(code);
        }
        code()
    }
}
