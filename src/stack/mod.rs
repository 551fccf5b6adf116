//! The stack of another thread of this process.
//!
//! Taking one has two steps: [`OsThread::capture`] finds addresses, which is quick, and
//! [`RawStack::resolve`] names them, which is not.

#[cfg_attr(
    all(
        feature = "stacks",
        target_os = "linux",
        target_arch = "x86_64",
        target_pointer_width = "64",
        not(any(steadypool_loom, miri))
    ),
    path = "linux/mod.rs"
)]
mod platform;

use std::fmt::{self, Display, Formatter};

use crate::util::Line;
pub(crate) use platform::OsThread;

/// Where a thread is in its code.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stack {
    /// The calls in progress, innermost first, without the pool's own.
    pub frames: Vec<StackFrame>,
    /// Why there are no frames, or why they are cut short.
    pub note: Option<String>,
}

impl Stack {
    pub(crate) fn missing(why: &str) -> Self {
        Self { frames: Vec::new(), note: Some(why.to_owned()) }
    }
}

/// One call in a [`Stack`]. It displays as `function at place`.
#[derive(Clone, Debug, PartialEq, Eq)]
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

/// Why a stack, or the rest of one, could not be had.
type Note = std::borrow::Cow<'static, str>;

/// A stack whose frames have no names yet.
#[derive(Debug)]
pub(crate) struct RawStack {
    /// An address within the current instruction of each frame, innermost first.
    addresses: Vec<u64>,
    /// Why there are no addresses, or why the outer ones are missing.
    note: Option<Note>,
}

impl RawStack {
    /// Names the frames, and hides those of this crate and of the runtime. The first call reads the
    /// program's debug information.
    pub(crate) fn resolve(&self) -> Stack {
        let frames = user_frames(self.all_frames(), self.note.is_none());
        let all_hidden = || frames.is_empty().then(|| "it is in the pool's own code".to_owned());
        Stack { note: self.note.as_deref().map(String::from).or_else(all_hidden), frames }
    }

    /// As [`resolve`](Self::resolve), for a thread of an async runtime, which need not have been
    /// called by this crate.
    pub(crate) fn resolve_async(&self) -> Stack {
        let mut frames = user_frames(self.all_frames(), false);
        let polled =
            frames.iter().position(|frame| frame.function.contains("tokio::runtime::task::"));
        frames.truncate(polled.unwrap_or(usize::MAX));
        frames.retain(|frame| !frame.is_async_plumbing());
        Stack { note: self.note.as_deref().map(String::from), frames }
    }

    fn all_frames(&self) -> Vec<StackFrame> {
        platform::frames_at(&self.addresses)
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

/// With line tables alone an inlined function has no path, so its source file has to tell.
impl StackFrame {
    pub(crate) fn is_runtime(&self) -> bool {
        let files =
            ["/library/std/src/panic", "/library/core/src/panic", "/core/src/ops/function.rs"];
        self.is_in(&RUNTIME, &files)
    }

    /// Whether it only schedules a future or forwards a poll.
    pub(crate) fn is_async_plumbing(&self) -> bool {
        let paths = [
            "tokio::runtime::",
            "tokio::loom::",
            "tokio::task::coop::",
            "core::",
            "std::thread::local::",
        ];
        let files = ["/src/runtime/", "/src/loom/", "/src/task/coop/"];

        self.is_in(&paths, &["/library/core/", "/library/std/src/thread/local"])
            || (self.is_tokio() && self.is_in(&[], &files))
    }

    pub(crate) fn is_tokio(&self) -> bool {
        self.is_in(&["tokio::"], &["/tokio-1."])
    }

    pub(crate) fn is_steadypool(&self) -> bool {
        // std shortens a path that is below the working directory.
        let path = self
            .place
            .as_ref()
            .filter(|it| it.starts_with('.'))
            .and_then(|it| std::path::absolute(it).ok());
        let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/src/");
        self.is_in(&["steadypool::"], &[sources]) || path.is_some_and(|it| it.starts_with(sources))
    }

    fn is_in(&self, paths: &[&str], files: &[&str]) -> bool {
        paths.iter().any(|path| self.function.trim_start_matches('<').starts_with(path))
            || self.place.as_ref().is_some_and(|it| files.iter().any(|file| it.contains(file)))
    }
}

/// Drops the frames of this crate, of the runtime, and of the code that started the thread.
///
/// In a stack that is not `whole`, the outermost frame of this crate may be one that the task
/// called.
pub(super) fn user_frames(mut frames: Vec<StackFrame>, whole: bool) -> Vec<StackFrame> {
    let is_std = |it: &StackFrame| it.is_in(&["std::", "core::", "alloc::"], &["/rustc/"]);
    // The task was called by the outermost frame of this crate, or by one further in if nothing but
    // std lies between the two.
    let inwards = frames.iter().enumerate().rev().skip_while(|(_, it)| !it.is_steadypool());
    let ours = inwards.take_while(|(_, it)| it.is_steadypool() || is_std(it) || it.is_runtime());
    if whole && let Some((caller, _)) = ours.filter(|(_, it)| it.is_steadypool()).last() {
        frames.truncate(caller);
    }
    frames.retain(|frame| !frame.is_steadypool() && !frame.is_runtime());
    frames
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
