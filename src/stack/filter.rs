//! Tells the frames that a user wants to see from the rest.

use super::StackFrame;

/// Frames that only raise, catch or forward a call.
const MACHINERY: [&str; 9] = [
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

pub(crate) fn is_machinery(function: &str) -> bool {
    MACHINERY.iter().any(|path| is_in(function, path))
}

pub(crate) fn is_ours(function: &str) -> bool {
    is_in(function, "steadypool::")
}

/// Drops our frames, the machinery, and the code that started the thread.
///
/// In a stack that is not `whole`, the last frame of ours may be one that the task called.
pub(super) fn without_noise(mut frames: Vec<StackFrame>, whole: bool) -> Vec<StackFrame> {
    if whole {
        frames.truncate(start_of_task(&frames).unwrap_or(frames.len()));
    }
    frames.retain(|frame| !is_ours(&frame.function) && !is_machinery(&frame.function));
    frames
}

/// Finds the frame of ours that called the task: the outermost, or one further in if nothing but
/// std lies between the two.
fn start_of_task(frames: &[StackFrame]) -> Option<usize> {
    let is_std = |function| ["std::", "core::", "alloc::"].iter().any(|path| is_in(function, path));
    let inwards = frames.iter().map(|frame| frame.function.as_str()).enumerate().rev();
    inwards
        .skip_while(|(_, function)| !is_ours(function))
        .take_while(|(_, function)| is_ours(function) || is_std(function) || is_machinery(function))
        .filter_map(|(index, function)| is_ours(function).then_some(index))
        .last()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(functions: &[&str], whole: bool) -> Vec<String> {
        let frame = |function: &&str| StackFrame { function: function.to_string(), place: None };
        let frames = without_noise(functions.iter().map(frame).collect(), whole);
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
