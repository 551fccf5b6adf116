//! The command line.

use std::time::Duration;

use clap::{Parser, value_parser};

/// Leaves room in the ledger for the tasks that go with a flood.
const LARGEST_FLOOD: u64 = crate::ledger::CAPACITY as u64 / 2;

/// Drives steadypool at random under injected faults, and audits every task
#[derive(Parser)]
#[command(bin_name = "scripts/soak", args_override_self = true)]
pub struct Options {
    /// Begin no episode after N seconds [default: 10, or no limit with --tasks]
    #[arg(long, value_name = "N")]
    seconds: Option<u64>,
    /// Begin no episode after N tasks
    #[arg(long, value_name = "N")]
    tasks: Option<u64>,
    /// Fixes each episode's pool and requests, but not the interleaving [default: random]
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    /// Repeat this one episode
    #[arg(long, value_name = "E")]
    pub episode: Option<u64>,
    /// Tasks in each episode of mostly plain ones
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    #[arg(value_parser = value_parser!(u64).range(..=LARGEST_FLOOD))]
    pub flood: u64,
    /// Seconds after which an episode counts as hung
    #[arg(long, value_name = "N", default_value_t = 60)]
    pub patience: u64,
}

impl Options {
    /// Whether another episode may begin, after this much time and this many tasks.
    pub fn allow_more(&self, elapsed: Duration, tasks: u64) -> bool {
        let seconds = self.seconds.unwrap_or(if self.tasks.is_some() { u64::MAX } else { 10 });
        elapsed.as_secs() < seconds && self.tasks.is_none_or(|limit| tasks < limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_limit_lifts_only_the_default_time_limit() {
        let allows = |line: &str, seconds, tasks| {
            Options::parse_from(line.split(' ')).allow_more(Duration::from_secs(seconds), tasks)
        };
        assert!(allows("soak", 9, 5) && !allows("soak", 10, 5));
        assert!(allows("soak --tasks 5", 10, 4) && !allows("soak --tasks 5", 0, 5));
        assert!(!allows("soak --tasks 5 --seconds 3", 3, 0));
    }
}
