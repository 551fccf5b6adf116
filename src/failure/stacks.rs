//! The stacks that reports show: a stuck thread's, and a panic's backtrace.

use std::backtrace::Backtrace;
use std::fmt::{self, Debug, Display, Formatter};
use std::panic::UnwindSafe;
use std::sync::{Arc, LazyLock};

use crate::stack::{Stack, StackFrame};
use crate::util::Line;

/// A stuck thread's stack, whose symbols are looked up only when someone reads it.
#[derive(Clone)]
pub(crate) struct LazyStack(Arc<LazyLock<Stack, Resolve>>);

type Resolve = Box<dyn FnOnce() -> Stack + Send + UnwindSafe>;

impl LazyStack {
    pub(crate) fn new(resolve: impl FnOnce() -> Stack + Send + UnwindSafe + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(resolve))))
    }

    pub(crate) fn get(&self) -> &Stack {
        &self.0
    }
}

/// Each frame on a new line, indented to stand under a heading.
impl Display for LazyStack {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Stack { frames, note, .. } = self.get();
        for frame in frames {
            // Long paths into std would bury the line that matters.
            let in_std = frame.place.as_ref().is_some_and(|place| place.starts_with("/rustc/"));
            let shown: &dyn Display = if in_std { &frame.function } else { frame };
            write!(f, "\n    {shown}")?;
        }
        let prefix = if frames.is_empty() { "no stack: " } else { "" };
        note.iter().try_for_each(|note| write!(f, "\n    ({prefix}{})", Line(note)))
    }
}

impl Debug for LazyStack {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Debug::fmt(self.get(), f)
    }
}

/// Looking up the first symbols takes tens of milliseconds and megabytes.
pub(super) fn shows_backtraces() -> bool {
    static TURNED_OFF: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value == "0"));
    !*TURNED_OFF
}

/// The part of a backtrace that belongs to the user, unless backtraces are turned off.
pub(super) fn users_frames(backtrace: &Backtrace) -> Vec<StackFrame> {
    if !shows_backtraces() {
        return Vec::new();
    }
    let frames = frames_of(backtrace);
    // Above this frame are the panic hooks, the application's among them.
    let raised = frames.iter().position(|frame| frame.function.contains("end_short_backtrace"));
    let shown = frames.into_iter().skip(raised.unwrap_or(0)).filter(|frame| !frame.is_runtime());
    shown.take_while(|frame| raised.is_none() || !frame.is_steadypool()).collect()
}

/// std offers no access to frames on stable, so this reads its text: a line `N: function` per
/// frame, then a line `at file:line` where there is debug information.
pub(crate) fn frames_of(backtrace: &Backtrace) -> Vec<StackFrame> {
    let mut frames: Vec<StackFrame> = Vec::new();
    for line in backtrace.to_string().lines().map(str::trim) {
        if let (Some(place), Some(frame)) = (line.strip_prefix("at "), frames.last_mut()) {
            frame.place = Some(place.to_owned());
        } else if let Some((_number, function)) = line.split_once(": ") {
            frames.push(StackFrame { function: function.to_owned(), place: None });
        }
    }
    frames
}
