//! The requests that a process understands.

use std::path::PathBuf;
use std::time::Duration;
use std::{panic, thread};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use steadypool::json::PROTOCOL;

use super::reply::{Snapshot, Text};
use super::wire;

const PATIENCE: Duration = Duration::from_secs(5);
/// The first stacks of a large program wait for its symbols to be read.
const PATIENCE_FOR_STACKS: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Process {
    pub pid: u32,
    pub(super) socket: PathBuf,
}

/// Which workers' stacks a dump takes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stacks {
    None,
    /// No worker's, but where futures wait.
    #[serde(rename = "none")]
    OfFutures,
    Blocked,
    /// Also those that are on a CPU, which takes a signal.
    All,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Ok(Value),
    Error(Text),
}

#[derive(Deserialize)]
pub struct Found {
    pub count: usize,
    /// The first few.
    pub tasks: Vec<Match>,
}

#[derive(Deserialize)]
pub struct Match {
    /// No other task ever has it.
    pub id: Text,
    pub text: Text,
}

impl Process {
    /// Dumps the pools of this name, or all.
    pub fn dump<T: DeserializeOwned>(&self, pool: Option<&str>, stacks: Stacks) -> Result<T> {
        let awaits = stacks != Stacks::None;
        let request =
            json!({ "command": "dump", "pool": pool, "stacks": stacks, "awaits": awaits });
        self.ask(&request, if awaits { PATIENCE_FOR_STACKS } else { PATIENCE })
    }

    /// Dumps all of `processes` at once, so that several stopped ones cost one timeout.
    pub fn survey(processes: &[Self]) -> Vec<Result<Snapshot>> {
        thread::scope(|scope| {
            let ask = |process| scope.spawn(move || Self::dump(process, None, Stacks::None));
            let asked = Vec::from_iter(processes.iter().map(ask)).into_iter();
            asked
                .map(|ask| ask.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
                .collect()
        })
    }

    /// Looks for the running tasks that `task` names, in the pools of this name or in all.
    pub fn find(&self, pool: Option<&str>, task: &str) -> Result<Found> {
        self.ask(&json!({ "command": "find", "pool": pool, "task": task }), PATIENCE)
    }

    /// Sends a request that changes something, and returns what the process says it did.
    pub fn change(&self, request: &Value) -> Result<Text> {
        // Only a dump names the protocol. Asking for one first also keeps the change from lying in
        // the socket of a stopped process, to be made long after this command has given up.
        self.dump::<Snapshot>(None, Stacks::None)?;
        self.ask(request, PATIENCE)
    }

    fn ask<T: DeserializeOwned>(&self, request: &Value, patience: Duration) -> Result<T> {
        let reply = wire::exchange(&self.socket, &request.to_string(), patience);
        reply.and_then(|reply| decode(&reply)).with_context(|| format!("process {}", self.pid))
    }
}

fn decode<T: DeserializeOwned>(reply: &[u8]) -> Result<T> {
    const UNREADABLE: &str = "its reply cannot be read";
    let value = match serde_json::from_slice(reply).context(UNREADABLE)? {
        Answer::Ok(value) => value,
        Answer::Error(refusal) => return Err(anyhow!("{refusal}")),
    };
    // Before the rest, whose shape a newer protocol may have changed.
    let protocol = value["protocol"].as_u64().unwrap_or(PROTOCOL);
    ensure!(
        protocol <= PROTOCOL,
        "it speaks protocol {protocol}, and this command only {PROTOCOL}; \
         install a newer steadypool-cli"
    );
    serde_json::from_value(value).context(UNREADABLE)
}
