//! A dump as the library defines it, and the summaries that this command makes of one.

pub use steadypool::json::{
    BlockedOn, Failure, Frame, Futures, Job, Pool, Queued, Sampled, Shared, SharedRun, Snapshot,
    Stack, State, Stats, Task, Text, Worker,
};

use crate::human;
use crate::text::escape;

pub fn program_name(snapshot: &Snapshot) -> String {
    snapshot.program.as_ref().map_or("?".to_owned(), |path| escape(human::file_name(path.raw())))
}

pub fn verdict(pool: &Pool) -> String {
    let problems = match pool.problems.len() {
        0 => "healthy".to_owned(),
        1 => "1 problem".to_owned(),
        count => format!("{count} problems"),
    };
    if pool.is_live == Some(false) { problems + ", not live" } else { problems }
}

/// The tasks that are on a thread. The pool's own count includes futures, which hold none.
pub fn running(pool: &Pool) -> u64 {
    let tasks = |worker: &Worker| match &worker.state {
        State::Running { inline, .. } => 1 + inline.len() as u64,
        _ => 0,
    };
    pool.workers.iter().map(tasks).sum()
}

pub fn futures(pool: &Pool) -> u64 {
    pool.futures.iter().map(|futures| futures.count).fold(0, u64::saturating_add)
}

/// Someone asked for a cancel, so it is no failure.
pub fn failed(stats: &Stats) -> u64 {
    stats.finished.saturating_sub(stats.succeeded).saturating_sub(stats.cancelled)
}
