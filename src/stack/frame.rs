//! A stack with named frames, and which of those frames are worth showing to a user.

use std::fmt::{self, Display, Formatter};

use crate::util::Line;

/// Where a thread is in its code.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stack {
    /// The calls in progress, innermost first, without the pool's own.
    pub frames: Vec<StackFrame>,
    /// Why there are no frames, or why they are cut short.
    pub note: Option<String>,
}

/// One call in a [`Stack`]. It displays as `function at place`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StackFrame {
    /// The function's path, or `module+offset` if it has no symbol.
    pub function: String,
    /// `file:line`, if the program has debug information.
    pub place: Option<String>,
}

impl Display for StackFrame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Line(&self.function))?;
        self.place.as_deref().map_or(Ok(()), |place| write!(f, " at {}", Line(place)))
    }
}

/// The runtime's functions that only raise a panic, catch one or forward a call.
const RUNTIME: [&str; 9] = [
    "std::backtrace",
    "std::panic",
    "std::rt::",
    "std::sys::backtrace",
    "core::panic",
    "core::ops::function",
    "alloc::boxed::Box<",
    "__rust",
    "rust_begin_unwind",
];

fn is_in(function: &str, path: &str) -> bool {
    function.trim_start_matches('<').starts_with(path)
}

/// With line tables alone an inlined function has no path, so its source file has to tell.
impl StackFrame {
    pub(crate) fn is_runtime(&self) -> bool {
        let files =
            ["/library/std/src/panic", "/library/core/src/panic", "/core/src/ops/function.rs"];
        RUNTIME.iter().any(|path| is_in(&self.function, path))
            || files.iter().any(|file| self.is_from(file))
    }

    pub(crate) fn is_steadypool(&self) -> bool {
        is_in(&self.function, "steadypool::")
            || self.is_from(concat!(env!("CARGO_MANIFEST_DIR"), "/src/"))
    }

    fn is_std(&self) -> bool {
        ["std::", "core::", "alloc::"].iter().any(|path| is_in(&self.function, path))
            || self.is_from("/rustc/")
    }

    fn is_from(&self, file: &str) -> bool {
        self.place.as_ref().is_some_and(|place| place.contains(file))
    }
}

/// Drops the frames of this crate, of the runtime, and of the code that started the thread.
///
/// In a stack that is not `whole`, the outermost frame of this crate may be one that the task called.
pub(super) fn user_frames(mut frames: Vec<StackFrame>, whole: bool) -> Vec<StackFrame> {
    if whole {
        frames.truncate(start_of_task(&frames).unwrap_or(frames.len()));
    }
    frames.retain(|frame| !frame.is_steadypool() && !frame.is_runtime());
    frames
}

/// Finds the frame of this crate that called the task: the outermost, or one further in if nothing
/// but std lies between the two.
fn start_of_task(frames: &[StackFrame]) -> Option<usize> {
    let inwards = frames.iter().enumerate().rev();
    inwards
        .skip_while(|(_, frame)| !frame.is_steadypool())
        .take_while(|(_, frame)| frame.is_steadypool() || frame.is_std() || frame.is_runtime())
        .filter_map(|(index, frame)| frame.is_steadypool().then_some(index))
        .last()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(functions: &[&str], whole: bool) -> Vec<String> {
        let frame = |function: &&str| StackFrame { function: function.to_string(), place: None };
        let frames = user_frames(functions.iter().map(frame).collect(), whole);
        frames.iter().map(StackFrame::to_string).collect()
    }

    #[test]
    fn the_task_and_what_it_waits_on_remain() {
        let functions = [
            "std::thread::park",
            "steadypool::task::handle::Handle<T,E>::join",
            "app::import",
            "core::ops::function::FnOnce::call_once",
            "steadypool::task::runner::run",
            "core::option::Option<T>::map",
            "std::panicking::catch_unwind",
            "<steadypool::pool::worker::Worker>::run",
            "start_thread",
        ];
        assert_eq!(shown(&functions, true), ["std::thread::park", "app::import"]);
        assert_eq!(shown(&functions[..3], false), ["std::thread::park", "app::import"]);
    }

    #[test]
    fn a_stack_with_no_frame_of_ours_keeps_its_root() {
        let functions = ["steadypool_app::wait", "main"];
        assert_eq!(shown(&functions, true), functions);
    }
}
