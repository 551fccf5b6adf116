//! A dump as the library defines it, and the summaries that this command makes of one.

pub use steadypool::json::{
    BlockedOn, Failure, Job, Pool, Queued, Sampled, Shared, SharedRun, Snapshot, Stack, State,
    Stats, Task, Text, Worker,
};

use crate::human;
use crate::text::escape;

pub fn program_name(snapshot: &Snapshot) -> String {
    snapshot.program.as_ref().map_or("?".to_owned(), |path| escape(human::file_name(path.raw())))
}

pub fn verdict(pool: &Pool) -> String {
    match pool.problems.len() {
        0 => "healthy".to_owned(),
        1 => "1 problem".to_owned(),
        count => format!("{count} problems"),
    }
}

/// Someone asked for a cancel, so it is no failure.
pub fn failed(stats: &Stats) -> u64 {
    stats.finished.saturating_sub(stats.succeeded).saturating_sub(stats.cancelled)
}
