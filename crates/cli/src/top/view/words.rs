//! Phrases that more than one screen uses.

use crate::human;
use crate::remote::reply::{BlockedOn, Failure, Frame, Stack, State, Task, Text};

/// Where the sources of std and of dependencies are.
const LIBRARIES: [&str; 4] = ["/rustc/", "/registry/src/", "/git/checkouts/", "vendor/"];

/// A task's name, or else where it came from.
pub fn label(name: Option<&Text>, site: &Text) -> String {
    name.map_or_else(|| human::site(&site.to_string()).to_owned(), Text::to_string)
}

pub fn task(task: &Task) -> String {
    label(task.name.as_ref(), &task.submitted_at)
}

pub fn state(state: &State) -> String {
    match state {
        State::Running { blocked_on: Some(BlockedOn { task: Some(awaited), .. }), .. } => {
            format!("joins {}", task(awaited))
        }
        State::Running { blocked_on: Some(BlockedOn { full_queue: Some(pool), .. }), .. } => {
            format!("queue full: {pool}")
        }
        State::Running { inline, .. } => {
            inline.last().map_or("running".to_owned(), |inner| format!("inside {}", task(inner)))
        }
        State::Waiting => "waiting for work".to_owned(),
        State::BetweenTasks { .. } => "in a hook, destructor or logger".to_owned(),
        State::Terminated { reason, .. } => format!("ended: {reason}"),
        State::Unknown => "unknown".to_owned(),
    }
}

/// The innermost `.await` in the program's own code, or why none is known.
pub fn awaited(stack: &Stack) -> String {
    let is_own = |frame: &&Frame| match &frame.place {
        Some(place) => !LIBRARIES.iter().any(|folder| place.raw().contains(folder)),
        None => !frame.function.raw().trim_start_matches('<').starts_with("tokio::"),
    };
    match stack.frames.iter().find(is_own).or(stack.frames.last()) {
        Some(Frame { place: Some(place), .. }) => label(None, place),
        Some(Frame { function, .. }) => function.to_string(),
        None => stack.note.as_ref().map(Text::to_string).unwrap_or_default(),
    }
}

pub fn when(failure: &Failure) -> String {
    failure.ago.map_or("unread".to_owned(), |ago| format!("{} ago", human::span(ago)))
}

pub fn failure(failure: &Failure) -> String {
    let task = label(failure.task.as_ref(), &failure.submitted_at);
    let causes: String = failure.causes.iter().map(|cause| format!(": {cause}")).collect();
    format!("{task}: {}: {}{causes}", failure.kind, failure.message)
}
