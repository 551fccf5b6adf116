//! Where reports go by default: the first of `tracing`, `log` and stderr that records them.

use std::cell::Cell;
use std::fmt::{self, Display, Formatter};

use crate::failure::{Failure, Origin};
use crate::util::{stderr, unwind};

/// Text that knows whether anyone has formatted it. Asking a subscriber whether it is enabled will
/// not do: with per-layer filters it says yes to events that no layer records.
struct Witnessed<'a> {
    text: &'a dyn Display,
    formatted: Cell<bool>,
}

impl Display for Witnessed<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.formatted.set(true);
        self.text.fmt(f)
    }
}

/// Writes `text`, which is about `failure`.
pub(super) fn write(failure: &Failure, text: &dyn Display) {
    let text = Witnessed { text, formatted: Cell::new(false) };
    let log = || {
        #[cfg(feature = "tracing")]
        tracing::error!(
            target: "steadypool",
            pool = failure.pool(),
            task = failure.task_name(),
            kind = ?failure.kind(),
            "{text}"
        );
        #[cfg(feature = "log")]
        if !text.formatted.get() {
            log::error!(target: "steadypool", "{text}");
        }
    };
    let survived = unwind::contain(|| failure.origin().span.in_scope(log));
    if !(survived && text.formatted.get()) {
        stderr::write(text);
    }
}

/// Writes news at the info level. It is no failure, so a logger may filter it out; only a process
/// with no logger at all gets it on stderr.
pub(super) fn write_notice(origin: &Origin, text: &dyn Display) {
    let log = || {
        #[cfg(feature = "tracing")]
        if crate::failure::Span::may_exist() {
            return tracing::info!(target: "steadypool", task = origin.task.name(), "{text}");
        }
        #[cfg(feature = "log")]
        if log::max_level() != log::LevelFilter::Off {
            return log::info!(target: "steadypool", "{text}");
        }
        stderr::write(text);
    };
    unwind::contain(|| origin.span.in_scope(log));
}
