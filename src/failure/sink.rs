//! Where reports go by default: the first of `tracing`, `log` and stderr that would record them.

use std::fmt::Display;

use super::Failure;
use crate::exit::write_to_stderr;
use crate::unwind;

/// Writes `text`, which is about `failure`.
pub(super) fn write(failure: &Failure, text: &dyn Display) {
    let mut recorded = false;
    // A logger that panics has recorded nothing.
    unwind::contain(|| {
        recorded = failure.origin().span.in_scope(|| to_tracing(failure, text)) || to_log(text);
    });
    if !recorded {
        write_to_stderr(text);
    }
}

#[cfg(feature = "tracing")]
fn to_tracing(failure: &Failure, text: &dyn Display) -> bool {
    let enabled = tracing::event_enabled!(
        target: "steadypool", tracing::Level::ERROR, message, pool, task, kind
    );
    if enabled {
        let (pool, task, kind) = (failure.pool(), failure.task_name(), failure.kind());
        tracing::error!(target: "steadypool", pool, task, ?kind, "{text}");
    }
    enabled
}

#[cfg(not(feature = "tracing"))]
fn to_tracing(_: &Failure, _: &dyn Display) -> bool {
    false
}

#[cfg(feature = "log")]
fn to_log(text: &dyn Display) -> bool {
    let enabled = log::log_enabled!(target: "steadypool", log::Level::Error);
    if enabled {
        log::error!(target: "steadypool", "{text}");
    }
    enabled
}

#[cfg(not(feature = "log"))]
fn to_log(_: &dyn Display) -> bool {
    false
}
