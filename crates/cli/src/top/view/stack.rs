//! The screens with one worker's stack, and with one future's chain of `.await`s.

use ratatui::text::Span;

use super::{Theme, words};
use crate::human;
use crate::remote::reply::{Futures, Pool, Stack, State, Text};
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
    if worker.stack.as_ref().is_some_and(|stack| stack.frames.is_empty()) {
        lines.extend(["".into(), ABOUT_SIGNAL.into()]);
    }
    lines
}

pub fn awaits(pool: &Pool, site: &Text, theme: &Theme) -> Vec<Span<'static>> {
    let mut lines = vec![Span::styled(format!("FUTURES FROM {site}"), theme.heading)];
    // A call site has one entry for each `stall_after` that it uses.
    let from_there = pool.futures.iter().filter(|it| it.oldest.submitted_at == *site);
    for Futures { count, oldest, age, stack } in from_there {
        let (oldest, age) = (words::task(oldest), human::span(*age));
        lines.push(format!("{count} under way; the oldest is {oldest}, at least {age} old").into());
        lines.push("".into());
        lines.extend(stack.iter().flat_map(frames).map(Span::raw));
    }
    if lines.len() == 1 {
        lines.push("None is under way now.".into());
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
    lines
}
