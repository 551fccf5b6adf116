//! The `tracing` span that a task runs in and is reported in: its submitter's or, for a run of a
//! job, its own.
//!
//! A span keeps its parent open. So a task that opens one and submits its own successor from there
//! would build a chain without end, and overflow the stack as that is closed. Such a chain is cut.

#[cfg(feature = "tracing")]
pub(crate) use traced::Span;
#[cfg(not(feature = "tracing"))]
pub(crate) use untraced::Span;

#[cfg(feature = "tracing")]
mod traced {
    use std::sync::{Arc, OnceLock};

    use tracing::dispatcher::{self, DefaultGuard};
    use tracing::metadata::LevelFilter;

    use crate::failure::TaskInfo;
    use crate::time::Contained;
    use crate::util::{Lent, Site, borrow, lend, per_thread};

    /// Through how many tasks spans nest before a line that submits again is taken for a loop.
    const GENERATIONS: usize = 16;

    /// In case a subscriber goes on calling a span current after it has been left.
    const MOST_LEFT: usize = 256;

    per_thread! {
        /// That of the innermost task that runs in one on this thread.
        static ENTERED: Lent<Span> = Lent::nothing();
    }

    /// Clones share one reference to the span, so that cloning does not call the user's subscriber.
    #[derive(Clone, Debug, Default)]
    pub(crate) struct Span(Option<Arc<Contained<Kind>>>);

    #[derive(Debug)]
    enum Kind {
        Submitters(Captured),
        /// A run is launched under its job's lock, and often on the clock thread, where no
        /// subscriber may be called. So its span is opened when it is first entered.
        Run(TaskInfo, OnceLock<Option<Captured>>),
    }

    #[derive(Debug)]
    struct Captured {
        span: tracing::Span,
        /// The line that submitted a task from it.
        site: Site,
        /// The same for the spans of earlier tasks, inside which it was opened.
        ancestors: Vec<Site>,
    }

    impl Captured {
        /// Opens a span for a run of `job`, unless the subscriber has no use for it.
        fn open_for(job: &TaskInfo) -> Option<Self> {
            // Not `name`, under which a JSON log has the name of the span itself.
            let task = job.name();
            let span = tracing::info_span!(target: "steadypool", parent: None, "job", task);
            (!span.is_disabled()).then(|| Self { span, site: job.site, ancestors: Vec::new() })
        }

        /// Makes the span's subscriber the thread's, since it may not be the global one.
        fn subscribe(&self) -> Option<DefaultGuard> {
            self.span.with_subscriber(|(_, subscriber)| dispatcher::set_default(subscriber))
        }

        fn ends_chain(&self) -> bool {
            self.ancestors.len() >= GENERATIONS && self.ancestors.contains(&self.site)
        }
    }

    impl Drop for Captured {
        fn drop(&mut self) {
            // A registry closes a span's parent through the thread's subscriber.
            let _subscribed = self.subscribe();
            self.span = tracing::Span::none();
        }
    }

    impl Span {
        /// One relaxed load, which says no in a process with no subscriber.
        #[inline]
        pub(crate) fn may_exist() -> bool {
            LevelFilter::current() != LevelFilter::OFF
        }

        /// Whether this thread is in a span. It takes no reference to it.
        #[inline]
        pub(crate) fn is_entered() -> bool {
            Self::may_exist() && dispatcher::get_default(|it| it.current_span().id().is_some())
        }

        /// The current span, for a task that is submitted at `site`.
        pub(crate) fn current_at(site: Site) -> Option<Self> {
            let span = Some(tracing::Span::current()).filter(|span| !span.is_disabled())?;
            let entered = borrow(&ENTERED, Self::clone).unwrap_or_default();
            let ancestors = match entered.captured() {
                Some(outer) if outer.span == span => return Some(entered),
                Some(outer) => outer.ancestors.iter().copied().chain([outer.site]).collect(),
                None => Vec::new(),
            };
            Some(Self::new(Kind::Submitters(Captured { span, site, ancestors })))
        }

        /// A span for one run of `job`. This calls no subscriber.
        pub(crate) fn for_run(job: &TaskInfo) -> Self {
            match Self::may_exist() {
                true => Self::new(Kind::Run(job.clone(), OnceLock::new())),
                false => Self::default(),
            }
        }

        fn new(kind: Kind) -> Self {
            Self(Some(Arc::new(Contained::new(kind))))
        }

        pub(crate) fn is_none(&self) -> bool {
            self.0.is_none()
        }

        /// Runs a task's `code` under the span's subscriber and, unless the chain is cut here,
        /// inside the span.
        pub(crate) fn in_scope<R>(&self, code: impl FnOnce() -> R) -> R {
            let Some(captured) = self.captured() else { return code() };
            let _subscribed = captured.subscribe();
            if captured.ends_chain() {
                return code();
            }
            lend(&ENTERED, Some(self), || captured.span.in_scope(code))
        }

        /// Leaves the spans that this thread is in while `code` runs.
        pub(crate) fn outside_all(code: impl FnOnce()) {
            let leave = || {
                let span = Self::may_exist().then(tracing::Span::current)?;
                span.with_subscriber(|(id, subscriber)| subscriber.exit(id)).map(|()| span)
            };
            let left = Vec::from_iter(std::iter::from_fn(leave).take(MOST_LEFT));
            lend(&ENTERED, None, code);
            for span in left.iter().rev() {
                span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
            }
        }

        /// Runs `log` under the span's subscriber and inside the span, however long its chain.
        pub(crate) fn around_report<R>(&self, log: impl FnOnce() -> R) -> R {
            let _subscribed = self.captured().map(Captured::subscribe);
            let _entered = self.captured().map(|captured| captured.span.enter());
            log()
        }

        fn captured(&self) -> Option<&Captured> {
            match self.0.as_deref()?.get() {
                Kind::Submitters(captured) => Some(captured),
                Kind::Run(job, opened) => {
                    // Not `get_or_init`, in which a report would wait for a run's subscriber call.
                    if opened.get().is_none() {
                        let _lost_a_race = opened.set(Captured::open_for(job));
                    }
                    opened.get()?.as_ref()
                }
            }
        }
    }
}

#[cfg(not(feature = "tracing"))]
mod untraced {
    #[derive(Clone, Debug, Default)]
    pub(crate) struct Span(());

    impl Span {
        pub(crate) fn may_exist() -> bool {
            false
        }

        pub(crate) fn is_entered() -> bool {
            false
        }

        pub(crate) fn current_at(_: crate::util::Site) -> Option<Self> {
            None
        }

        pub(crate) fn for_run(_: &crate::failure::TaskInfo) -> Self {
            Self(())
        }

        pub(crate) fn is_none(&self) -> bool {
            true
        }

        pub(crate) fn in_scope<R>(&self, code: impl FnOnce() -> R) -> R {
            code()
        }

        pub(crate) fn outside_all(code: impl FnOnce()) {
            code();
        }

        pub(crate) fn around_report<R>(&self, log: impl FnOnce() -> R) -> R {
            log()
        }
    }
}
