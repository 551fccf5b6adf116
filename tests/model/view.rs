//! All that a user can see of a case at one moment.

use std::collections::BTreeMap;

use steadypool::{FailureKind, JobState, Lifecycle};

/// A task's name, or "" if it has none.
pub type Name = &'static str;

/// How often each thing occurs, in no order.
pub type Tally = BTreeMap<String, u64>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    /// The attempts that the subject has begun, and whether the latest was woken by a stop.
    pub attempts: u32,
    pub is_woken: bool,
    /// The future of an attempt has been polled, and has not been dropped.
    pub has_future: bool,
    /// Once the verb has returned: whether it kept the task.
    pub is_taken: Option<bool>,
    /// While the test has the handle.
    pub is_finished: Option<bool>,
    pub joined: Option<Result<(), FailureKind>>,
    pub scope_is_ok: Option<bool>,
    pub scope_failures: Vec<FailureKind>,
    /// Its state, and how many of its runs have failed.
    pub job: Option<(JobState, u64)>,

    pub lifecycle: Option<Lifecycle>,
    /// Those that are not zero.
    pub counters: Tally,
    /// What the handler has been given.
    pub reports: Tally,
    /// The kinds of problem.
    pub health: Vec<String>,
    pub dump: Dump,

    /// The latest.
    pub shutdown_report: Option<Undone>,
    /// `close` or `drop` has returned.
    pub is_pool_gone: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dump {
    pub running: Vec<Name>,
    pub has_queue: bool,
    /// A task waits in a join, or for its scope.
    pub has_join: bool,
    pub unread: Vec<FailureKind>,
    /// Each report once, however often it was made.
    pub recent: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Undone {
    pub abandoned: Vec<Name>,
    pub rejected: Vec<Name>,
    pub still_running: Vec<Name>,
    pub stopped_jobs: Vec<Name>,
    pub is_clean: bool,
}

pub fn report_of(name: Name, kind: FailureKind) -> String {
    format!("{name} {kind:?}").trim_start().to_owned()
}

pub fn add(tally: &mut Tally, what: impl Into<String>, count: u64) {
    if count > 0 {
        *tally.entry(what.into()).or_default() += count;
    }
}

pub fn set_of<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    std::collections::BTreeSet::from_iter(items).into_iter().collect()
}

impl View {
    /// Two lines for each field in which `seen` differs.
    pub fn differences(&self, seen: &Self) -> String {
        let pairs = self.fields().into_iter().zip(seen.fields()).filter(|(ours, its)| ours != its);
        pairs.map(|(ours, its)| format!("\n  expected {ours}\n  but saw  {its}")).collect()
    }

    fn fields(&self) -> Vec<String> {
        let mut fields = Vec::<String>::new();
        for line in format!("{self:#?}").lines().filter_map(|line| line.strip_prefix("    ")) {
            match fields.last_mut() {
                Some(field) if !line.starts_with(char::is_alphabetic) => *field += line.trim(),
                _ => fields.push(line.to_owned()),
            }
        }
        fields
    }
}
