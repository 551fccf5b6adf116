//! Prints the part of a backtrace that belongs to the user.
//!
//! std offers no access to frames on stable, so this reads its text: a line `N: function` per
//! frame, then a line `at file:line` where there is debug information.

use std::backtrace::Backtrace;
use std::fmt::{self, Formatter};

use crate::stack::{is_machinery, is_ours};

struct Frame<'a> {
    function: &'a str,
    place: Option<&'a str>,
}

pub(super) fn write_users_frames(f: &mut Formatter<'_>, backtrace: &Backtrace) -> fmt::Result {
    let text = backtrace.to_string();
    let frames = parse(&text);
    // Above this frame are the panic hooks, the application's among them.
    let raised = frames.iter().position(|frame| frame.function.contains("end_short_backtrace"));
    let users = frames[raised.unwrap_or(0)..]
        .iter()
        .filter(|frame| !is_machinery(frame.function))
        .take_while(|frame| raised.is_none() || !is_ours(frame.function));
    let mut heading = "\n  backtrace:";
    for frame in users {
        write!(f, "{}\n    {}", std::mem::take(&mut heading), frame.function)?;
        if let Some(place) = frame.place {
            write!(f, " at {place}")?;
        }
    }
    Ok(())
}

fn parse(text: &str) -> Vec<Frame<'_>> {
    let mut frames: Vec<Frame<'_>> = Vec::new();
    for line in text.lines().map(str::trim) {
        if let (Some(place), Some(frame)) = (line.strip_prefix("at "), frames.last_mut()) {
            frame.place = Some(place);
        } else if let Some((_number, function)) = line.split_once(": ") {
            frames.push(Frame { function, place: None });
        }
    }
    frames
}
