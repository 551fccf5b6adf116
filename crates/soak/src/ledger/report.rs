//! Reads a report from its text, which is all that a logger gets.

use std::fmt::{self, Display, Write};

use super::pages::Id;
use crate::outcome::Outcome;

pub enum Report {
    /// The bad outcome of a task, with how many earlier attempts it lists.
    Outcome { outcome: Outcome, id: Option<Id>, while_held: bool, earlier: usize },
    /// The bad outcome of a job's run.
    Run { outcome: Outcome, run: Run },
    /// A count of like failures. Those that are panics may be stray ones.
    Folded { outcome: Outcome, count: u64, of_jobs: bool },
    /// Always-on runs that returned `Ok` unasked.
    RunsEnded(u64),
    /// A panic in a hook, a destructor, a waker or the handler.
    StrayPanic,
    /// No task's outcome: a stall, attempts that keep failing, a job that is behind and so on.
    Other,
}

/// The job and the failed attempts that a report names.
pub struct Run {
    pub job: Id,
    pub last: Option<Id>,
    pub earlier: Vec<Id>,
}

const PREDICATES: [(&str, Outcome); 7] = [
    ("returned an error", Outcome::Errored),
    ("panicked", Outcome::Panicked),
    ("was cancelled", Outcome::Cancelled),
    ("timed out", Outcome::TimedOut),
    ("was rejected", Outcome::Rejected),
    ("was evicted", Outcome::Evicted),
    ("was abandoned", Outcome::Abandoned),
];

impl Report {
    /// Returns `None` for what no episode should cause.
    pub fn parse(text: &str) -> Option<Self> {
        let headline = text.lines().next()?;
        let (subject, rest) = headline.split_once(" in pool \"")?;
        let predicate = rest.split_once("\" ")?.1;
        let Some(&(_, outcome)) = PREDICATES.iter().find(|it| predicate.starts_with(it.0)) else {
            if predicate.starts_with("returned") {
                let count = subject.split_once(" more failure").map_or("1", |(count, _)| count);
                return count.parse().ok().map(Self::RunsEnded);
            }
            return (!predicate.starts_with("is deadlocked")).then_some(Self::Other);
        };
        let is_task = ["task ", "a task"].iter().any(|noun| subject.starts_with(noun));
        let job = number_after("job \"j", subject);
        let earlier = text.lines().filter(|line| line.starts_with("  attempt "));
        if outcome == Outcome::Cancelled {
            None
        } else if let Some((count, _)) = subject.split_once(" more failure") {
            Some(Self::Folded { outcome, count: count.parse().ok()?, of_jobs: job.is_some() })
        } else if subject.starts_with("job ") {
            let earlier = earlier.map(attempt_in).collect::<Option<_>>()?;
            Some(Self::Run { outcome, run: Run { job: job?, last: attempt_in(headline), earlier } })
        } else if is_task {
            let why = text.split_once("\n  reported because: ").map(|(_, why)| why);
            let while_held = why.is_some_and(|why| !why.starts_with("its handle was dropped"));
            Some(Self::Outcome {
                outcome,
                id: id_in(headline),
                while_held,
                earlier: earlier.count(),
            })
        } else {
            (outcome == Outcome::Panicked).then_some(Self::StrayPanic)
        }
    }
}

/// Finds the `#123` that tasks have in their names and messages.
pub fn id_in(text: &str) -> Option<Id> {
    number_after("#", text)
}

/// Finds the `@123` in the message of a job's failed attempt.
pub fn attempt_in(text: &str) -> Option<Id> {
    number_after("@", text)
}

fn number_after(sign: &str, text: &str) -> Option<Id> {
    text.split_once(sign)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Formats a report up to its advice and stack, so that no symbols are looked up.
pub fn without_stack(report: &dyn Display) -> String {
    struct Head(String);

    impl Write for Head {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            if text.starts_with("\n  next:") || text.starts_with("\n  stack:") {
                return Err(fmt::Error);
            }
            self.0.write_str(text)
        }
    }

    let mut head = Head(String::with_capacity(256));
    let _cut_short = write!(head, "{report}");
    head.0
}
