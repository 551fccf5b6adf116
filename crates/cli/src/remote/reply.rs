//! The parts of a dump that this command reads. Spans are in seconds, moments in seconds since 1970.

use std::fmt::{self, Display, Formatter};

use serde::Deserialize;

use crate::human;
use crate::text::escape;

/// A string from the process, which `Display` escapes.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Hash)]
pub struct Text(String);

impl Text {
    /// For comparing and for sending back, never for showing.
    pub fn raw(&self) -> &str {
        &self.0
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(&escape(&self.0))
    }
}

#[derive(Deserialize)]
pub struct Snapshot {
    pub program: Option<Text>,
    pub pools: Vec<Pool>,
    /// The library's own rendering of the pools, in lines.
    pub text: String,
}

impl Snapshot {
    pub fn program_name(&self) -> String {
        self.program.as_ref().map_or("?".to_owned(), |path| escape(human::file_name(path.raw())))
    }
}

#[derive(Deserialize)]
pub struct Pool {
    pub name: Text,
    pub taken_at: f64,
    pub lifecycle: Text,
    pub settings: Settings,
    pub problems: Vec<Problem>,
    pub stats: Stats,
    pub sampled: Sampled,
    pub workers: Vec<Worker>,
    pub queue: Vec<Queued>,
    pub jobs: Vec<Job>,
    pub recent_failures: Vec<Failure>,
    pub unread_failures: Vec<Failure>,
}

impl Pool {
    pub fn verdict(&self) -> String {
        match self.problems.len() {
            0 => "healthy".to_owned(),
            1 => "1 problem".to_owned(),
            count => format!("{count} problems"),
        }
    }
}

/// `None` is no limit.
#[derive(Deserialize)]
pub struct Settings {
    pub core_threads: Option<u64>,
    pub max_threads: Option<u64>,
    pub queue_capacity: Option<u64>,
}

#[derive(Deserialize)]
pub struct Problem {
    pub description: Text,
}

#[derive(Deserialize)]
pub struct Stats {
    pub threads: u64,
    pub queued: u64,
    pub running: u64,
    pub finished: u64,
    pub succeeded: u64,
    pub cancelled: u64,
}

impl Stats {
    /// Someone asked for a cancel, so it is no failure.
    pub fn failed(&self) -> u64 {
        self.finished.saturating_sub(self.succeeded).saturating_sub(self.cancelled)
    }
}

/// Totals over the tasks that the pool has timed.
#[derive(Clone, Copy, Deserialize)]
pub struct Sampled {
    pub count: u64,
    pub wait: f64,
}

#[derive(Deserialize)]
pub struct Worker {
    pub name: Text,
    pub thread_id: Option<u32>,
    pub stack: Option<Stack>,
    #[serde(flatten)]
    pub state: State,
}

#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    Running {
        task: Task,
        age: f64,
        inline: Vec<Task>,
        blocked_on: Option<BlockedOn>,
        cpu: Option<f64>,
    },
    Waiting,
    BetweenTasks {
        age: f64,
    },
    Terminated {
        reason: Text,
        ago: f64,
    },
    /// One that a later library has added.
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct BlockedOn {
    pub task: Option<Task>,
    pub full_queue: Option<Text>,
}

#[derive(Clone, Deserialize, PartialEq)]
pub struct Task {
    pub name: Option<Text>,
    pub submitted_at: Text,
}

#[derive(Deserialize)]
pub struct Stack {
    pub frames: Vec<Frame>,
    pub note: Option<Text>,
}

#[derive(Deserialize)]
pub struct Frame {
    pub function: Text,
    pub place: Option<Text>,
}

#[derive(Deserialize)]
pub struct Queued {
    pub submitted_at: Text,
    pub count: u64,
    pub oldest: f64,
}

#[derive(Deserialize)]
pub struct Job {
    #[serde(flatten)]
    pub task: Task,
    pub state: Text,
    pub in_flight: bool,
    pub overdue: bool,
    pub runs: u64,
    pub failures: u64,
    pub failures_in_a_row: u64,
    pub last_success: Option<f64>,
    pub next_run: Option<f64>,
    pub shared: Option<Shared>,
}

/// What a job that replicas share last heard from its store.
#[derive(Deserialize)]
pub struct Shared {
    pub last_run: Option<SharedRun>,
    pub store_failure: Option<Failure>,
}

#[derive(Deserialize)]
pub struct SharedRun {
    pub replica: Text,
    pub started_at: f64,
    pub ended_at: Option<f64>,
    pub outcome: Text,
    pub message: Option<Text>,
}

#[derive(Deserialize)]
pub struct Failure {
    pub kind: Text,
    pub task: Option<Text>,
    pub submitted_at: Text,
    pub message: Text,
    pub causes: Vec<Text>,
    pub panicked_at: Option<Text>,
    /// `None` while it is unread.
    pub ago: Option<f64>,
}
