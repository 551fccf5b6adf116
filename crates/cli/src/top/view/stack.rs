//! The screen with one worker's stack.

use ratatui::text::Span;

use super::{Theme, words};
use crate::human;
use crate::remote::reply::{Stack, State};
use crate::text::escape;
use crate::top::app::Inquiry;

const ABOUT_SIGNAL: &str = "A spinning task shows its stack only if signalled. S signals every \
    spinning worker of this pool, and may make a system call of theirs fail with Interrupted.";

pub fn lines(inquiry: &Inquiry, theme: &Theme) -> Vec<Span<'static>> {
    let mut lines = vec![Span::styled(format!("STACK OF {}", inquiry.worker), theme.heading)];
    let worker = match &inquiry.answer {
        None => return [lines, vec!["Asking...".into()]].concat(),
        Some(Err(error)) => {
            let why = format!("No stack: {}", escape(&format!("{error:#}")));
            return [lines, vec![Span::styled(why, theme.bad)]].concat();
        }
        Some(Ok(worker)) => worker,
    };
    let (mut state, mut running) = (words::state(&worker.state), None);
    if let State::Running { task, age, .. } = &worker.state {
        lines.push(format!("{} (from {})", words::task(task), task.submitted_at).into());
        state += &format!(", at least {} old", human::span(*age));
        running = Some(task);
    }
    lines.push(state.into());
    if let Some(chosen) = inquiry.task.as_ref().filter(|&chosen| Some(chosen) != running) {
        let news = format!("The worker has moved on from {}.", words::task(chosen));
        lines.push(Span::styled(news, theme.alarm));
    }
    lines.push("".into());
    match &worker.stack {
        None => lines.push("No stack: the worker is idle, or its task has just ended.".into()),
        Some(stack) => lines.extend(frames(stack).into_iter().map(Span::raw)),
    }
    lines
}

fn frames(stack: &Stack) -> Vec<String> {
    let mut lines = Vec::new();
    for (depth, frame) in stack.frames.iter().enumerate() {
        // std's frames take one row each, or they would push the user's own off the screen.
        if frame.place.as_ref().is_some_and(|place| place.raw().starts_with("/rustc/")) {
            lines.push(format!("{depth:>3}: {:.74}", frame.function));
        } else {
            lines.push(format!("{depth:>3}: {}", frame.function));
            lines.extend(frame.place.iter().map(|place| format!("       at {place}")));
        }
    }
    lines.extend(stack.note.iter().map(ToString::to_string));
    if stack.frames.is_empty() {
        lines.extend([String::new(), ABOUT_SIGNAL.to_owned()]);
    }
    lines
}
