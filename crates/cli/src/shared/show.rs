//! Shared jobs and their runs as tables. Ages are by the database's clock.

use std::iter;
use std::time::SystemTime;

use anyhow::Result;
use jiff::Timestamp;
use steadypool::store::{Record, RunOutcome};
use steadypool_postgres::{StoredJob, StoredRun};

use crate::{human, output, table};

pub fn jobs(jobs: &[StoredJob]) -> Result<()> {
    let headings = ["NAMESPACE", "JOB", "RUNS", "MISSED", "SEEN", "NEXT TICK", "LAST RUN"];
    print(headings, jobs.iter().map(job))
}

fn job(job: &StoredJob) -> [String; 7] {
    let &Record { now, cursor, paused_at, ref last_run, .. } = &job.record;
    [
        job.namespace.as_deref().map_or("(default)".to_owned(), name),
        name(&job.name),
        cursor.runs.to_string(),
        cursor.missed.to_string(),
        relative(job.seen_at, now),
        match (paused_at, cursor.next_due.filter(|&due| due > cursor.through)) {
            (Some(since), _) => format!("paused {}", relative(since, now)),
            (None, Some(due)) => relative(due, now),
            (None, None) => "-".to_owned(),
        },
        last_run.as_ref().map_or("-".to_owned(), |run| {
            let outcome = run.outcome.as_ref().map_or(open(run.until, now), RunOutcome::name);
            format!("{} on {}: {outcome}", relative(run.started_at, now), run.replica)
        }),
    ]
}

pub fn runs(runs: &[StoredRun], now: SystemTime) -> Result<()> {
    let row = |run: &StoredRun| {
        let end = if run.outcome.is_some() { run.until } else { run.until.min(now) };
        [
            run.number.to_string(),
            absolute(run.scheduled_at),
            absolute(run.started_at),
            between(run.started_at, end),
            run.replica.clone(),
            run.outcome.as_ref().map_or(open(run.until, now).to_owned(), ToString::to_string),
        ]
    };
    print(["RUN", "TICK", "STARTED", "TOOK", "REPLICA", "OUTCOME"], runs.iter().map(row))
}

fn print<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Result<()> {
    let rows = Vec::from_iter(iter::once(headings.map(str::to_owned)).chain(rows));
    output::print(table::align(&rows))
}

/// Spaces at its ends are part of a name, and would not show in a column.
fn name(name: &str) -> String {
    if name.trim() == name { name.to_owned() } else { format!("{name:?}") }
}

/// The state of a run that has no outcome.
fn open(lease_until: SystemTime, now: SystemTime) -> &'static str {
    if lease_until > now { "running" } else { "lease expired" }
}

pub fn absolute(time: SystemTime) -> String {
    Timestamp::try_from(time).map_or("?".to_owned(), |time| format!("{time:.0}"))
}

fn relative(time: SystemTime, now: SystemTime) -> String {
    if time > now {
        format!("in {}", between(now, time))
    } else {
        format!("{} ago", between(time, now))
    }
}

fn between(start: SystemTime, end: SystemTime) -> String {
    human::span(end.duration_since(start).unwrap_or_default().as_secs_f64())
}
