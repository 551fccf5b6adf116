//! The state of the machine, or of the process, in which a row is measured.

use std::process::Command;

use clap::ValueEnum;

use crate::error::Result;
use crate::neighbours::Neighbours;
use crate::quota::Quota;
use crate::results::median;
use crate::service;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Condition {
    /// Nothing else runs
    Idle,
    /// One other thread spins on each core
    Busy,
    /// A cgroup allows half a core
    Quota,
    /// mimalloc, and a tracing subscriber
    Service,
}

impl Condition {
    /// Its name, and what it adds to a row's title.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Idle => ("idle", "on an idle machine"),
            Self::Busy => ("busy", "on a busy machine"),
            Self::Quota => ("quota", "under a CPU quota"),
            Self::Service => ("service", "as services run it"),
        }
    }

    /// Why this machine cannot give the condition, if it cannot.
    pub fn obstacle(self) -> Option<String> {
        let refusal = (self == Self::Quota).then(Quota::new)?.err()?;
        Some(format!("a cgroup of its own, but {refusal}"))
    }

    /// Holds the condition for the process of `command` while `run` runs it.
    pub fn impose<T>(
        self,
        mut command: Command,
        run: impl FnOnce(Command) -> Result<T>,
    ) -> Result<T> {
        command.env_remove(service::variable());
        match self {
            Self::Idle => run(command),
            Self::Busy => {
                let _neighbours = Neighbours::start();
                run(command)
            }
            Self::Quota => {
                let quota = Quota::new()?;
                run(quota.confine(&command))
            }
            Self::Service => {
                command.env(service::variable(), "1");
                run(command)
            }
        }
    }

    /// One figure for the rounds of a process.
    pub fn summarize(self, rounds: &[f64]) -> f64 {
        match self {
            Self::Idle | Self::Service => median(rounds),
            // A median would drop the rounds that lost their core, which are the point.
            Self::Busy | Self::Quota => rounds.iter().sum::<f64>() / rounds.len() as f64,
        }
    }
}
