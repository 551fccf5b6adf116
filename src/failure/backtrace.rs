//! Prints the part of a backtrace that belongs to the user.
//!
//! std offers no access to frames on stable, so this reads its text: a line `N: function` per
//! frame, then a line `at file:line` where there is debug information.

use std::backtrace::Backtrace;
use std::fmt::{self, Formatter};

use crate::stack::StackFrame;

pub(super) fn write_users_frames(f: &mut Formatter<'_>, backtrace: &Backtrace) -> fmt::Result {
    let text = backtrace.to_string();
    let frames = parse(&text);
    // Above this frame are the panic hooks, the application's among them.
    let raised = frames.iter().position(|frame| frame.function.contains("end_short_backtrace"));
    let shown = frames[raised.unwrap_or(0)..].iter().filter(|frame| !frame.is_runtime());
    let users = shown.take_while(|frame| raised.is_none() || !frame.is_steadypool());
    let mut heading = "\n  backtrace:";
    for frame in users {
        write!(f, "{}\n    {frame}", std::mem::take(&mut heading))?;
    }
    Ok(())
}

fn parse(text: &str) -> Vec<StackFrame> {
    let mut frames: Vec<StackFrame> = Vec::new();
    for line in text.lines().map(str::trim) {
        if let (Some(place), Some(frame)) = (line.strip_prefix("at "), frames.last_mut()) {
            frame.place = Some(place.to_owned());
        } else if let Some((_number, function)) = line.split_once(": ") {
            frames.push(StackFrame { function: function.to_owned(), place: None });
        }
    }
    frames
}
