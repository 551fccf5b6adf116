//! Where reports go by default: the first of `tracing`, `log` and stderr that records them.

use std::cell::Cell;
use std::fmt::{self, Display, Formatter};

use crate::failure::{Failure, Origin};
use crate::util::{stderr, unwind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    Error,
    /// For failed attempts that are no task's outcome.
    Warn,
}

/// Text that knows how often it was formatted. Asking a subscriber whether it is enabled will not
/// do: with per-layer filters it says yes to events that no layer records.
struct Witnessed<'a> {
    text: &'a dyn Display,
    formatted: Cell<usize>,
}

impl Display for Witnessed<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.formatted.update(|times| times + 1);
        self.text.fmt(f)
    }
}

/// Returns how often `emit` has had `text` formatted.
#[cfg_attr(not(any(feature = "log", feature = "tracing")), expect(dead_code))]
fn witness(text: &dyn Display, emit: impl FnOnce(&Witnessed<'_>)) -> usize {
    let text = Witnessed { text, formatted: Cell::new(0) };
    emit(&text);
    text.formatted.get()
}

/// Writes `text`, which is about `failure`.
pub(super) fn write(level: Level, failure: &Failure, text: &dyn Display) {
    let mut is_recorded = false;
    let log = || is_recorded = to_loggers(level, failure, text);
    let survived = unwind::contain(|| failure.origin().span.around_report(log));
    if !(survived && (is_recorded || (level == Level::Warn && wants_only_errors()))) {
        stderr::write(text);
    }
}

/// Returns whether one of them has recorded it.
#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
fn to_loggers(level: Level, failure: &Failure, text: &dyn Display) -> bool {
    #[cfg(feature = "tracing")]
    match traced::write(level, failure, text) {
        0 => {}
        formatted if traced::has_reached_a_log(formatted) => return true,
        // A logger that forwards to `tracing` would only have it formatted in vain again.
        _ => {
            return tracing::dispatcher::with_default(&tracing::Dispatch::none(), || {
                to_log(level, text)
            });
        }
    }
    to_log(level, text)
}

#[cfg(feature = "log")]
fn to_log(level: Level, text: &dyn Display) -> bool {
    let level = if level == Level::Warn { log::Level::Warn } else { log::Level::Error };
    witness(text, |text| log::log!(target: "steadypool", level, "{text}")) > 0
}

#[cfg(not(feature = "log"))]
fn to_log(_: Level, _: &dyn Display) -> bool {
    false
}

/// Whether the whole program has turned warnings off, as against never having heard of this crate.
fn wants_only_errors() -> bool {
    #[cfg(feature = "tracing")]
    if crate::failure::Span::may_exist() {
        return tracing::metadata::LevelFilter::current() == tracing::Level::ERROR;
    }
    #[cfg(feature = "log")]
    return log::max_level() == log::Level::Error;
    #[cfg(not(feature = "log"))]
    false
}

#[cfg(feature = "tracing")]
mod traced {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::{Display, Failure, Level, Witnessed, witness};

    /// Returns how many layers have formatted it.
    pub(super) fn write(level: Level, failure: &Failure, text: &dyn Display) -> usize {
        // An event's level must be a constant.
        macro_rules! emit {
            ($level:ident, $text:ident) => {
                tracing::$level!(
                    target: "steadypool",
                    pool = failure.pool(),
                    task = failure.task_name(),
                    kind = ?failure.kind(),
                    error = failure.message(),
                    causes = causes(failure),
                    submitted_at = %failure.submitted_at(),
                    attempt = failure.attempt(),
                    worker = failure.worker(),
                    stack = failure.stack_on_one_line().map(tracing::field::display),
                    "{}", $text
                )
            };
        }
        witness(text, |text| match level {
            Level::Error => emit!(error, text),
            Level::Warn => emit!(warn, text),
        })
    }

    /// Outermost first, as `anyhow` joins them.
    fn causes(failure: &Failure) -> Option<String> {
        let causes = Vec::from_iter(failure.causes());
        (!causes.is_empty()).then(|| causes.join(": "))
    }

    /// Whether any of the layers that have just `formatted` an event is a log.
    ///
    /// A layer that exports traces formats each event in a span, and then drops it if the span is
    /// not sampled. Only a log has any use for an event in no span, so one of those finds out.
    pub(super) fn has_reached_a_log(formatted: usize) -> bool {
        /// How many layers there were when a log was last found among them, so that it gets the
        /// extra line once. Relaxed: a stale value only repeats that line.
        static LOG_AMONG: AtomicUsize = AtomicUsize::new(0);
        if tracing::Span::current().is_none() || LOG_AMONG.load(Ordering::Relaxed) == formatted {
            return true;
        }
        let quietest_first: [fn(&Witnessed<'_>); 4] = [
            |text| tracing::debug!(target: "steadypool", parent: None, "{text}"),
            |text| tracing::info!(target: "steadypool", parent: None, "{text}"),
            |text| tracing::warn!(target: "steadypool", parent: None, "{text}"),
            |text| tracing::error!(target: "steadypool", parent: None, "{text}"),
        ];
        let found = quietest_first.iter().any(|emit| witness(&"reports go to this log", emit) > 0);
        LOG_AMONG.store(if found { formatted } else { 0 }, Ordering::Relaxed);
        found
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
    unwind::contain(|| origin.span.around_report(log));
}
