//! Gathers from the store and the journals what an audit needs.

use std::time::SystemTime;

use anyhow::{Result, anyhow, ensure};
use steadypool::store::{JobStore, NAMESPACE_SEPARATOR, Record};
use steadypool_postgres::PostgresStore;

use crate::audit::{self, Evidence, Tally};
use crate::fleet::Fleet;
use crate::jobs::Job;
use crate::journal::{self, Entry};
use crate::server::{PATIENCE, Server};

/// Waits until each periodic job is up to date, stops the fleet, and accounts for every tick since
/// the job's first use. A one-off job must have run once.
pub fn stop_and_audit(server: &Server, fleet: &mut Fleet) -> Result<Tally> {
    let (periodic, one_off): (Vec<_>, Vec<_>) =
        fleet.settings.jobs().partition(|job| job.period.is_some());
    let now = journal::millis(SystemTime::now());
    for job in &periodic {
        let run = fleet.wait_for(job, "it to catch up", |it| it.start() > Some(now))?;
        fleet.wait_for(job, "a last success", |it| it.is_success() && it.at >= run.at)?;
    }
    for job in &one_off {
        fleet.wait_for(job, "its run", Entry::is_success)?;
    }
    fleet.stop_all()?;

    let mut tally = Tally::default();
    for job in &periodic {
        audit::check(job, &gather(server, fleet, job)?, &mut tally);
    }
    for job in &one_off {
        let runs = fleet.entries(job)?.iter().filter(|it| it.is_start()).count();
        tally.violations.extend((runs > 1).then(|| format!("{}: it ran {runs} times", job.name)));
    }
    let strays = fleet.journals()?.into_iter().filter(|entry| entry.job.is_empty());
    tally.violations.extend(strays.map(|entry| format!("{:?}", entry.event)));
    ensure!(tally.violations.is_empty(), "{tally}\n{}", tally.violations.join("\n"));
    Ok(tally)
}

pub fn store(server: &Server) -> Result<PostgresStore> {
    Ok(PostgresStore::new(&server.url())?.timeout(PATIENCE))
}

pub fn record(server: &Server, stored_name: &str) -> Result<Record> {
    Ok(store(server)?.read(&[stored_name]).map_err(|error| anyhow!(error))?.remove(0))
}

fn gather(server: &Server, fleet: &Fleet, job: &Job) -> Result<Evidence> {
    let name = match &fleet.settings.namespace {
        Some(namespace) => format!("{namespace}{NAMESPACE_SEPARATOR}{}", job.name),
        None => job.name.to_owned(),
    };
    let record = record(server, &name)?;
    Ok(Evidence {
        ticks: job.ticks(record.created_at, record.cursor.through),
        entries: fleet.entries(job)?,
        counted_as_missed: record.cursor.missed,
        still_open: record.last_run.map(|run| journal::millis(run.scheduled_at)),
        died_reporting: losses_found_by(server, &name, &fleet.killed)?,
    })
}

/// The ticks that one of these replicas put on record as lost.
fn losses_found_by(server: &Server, job: &str, replicas: &[String]) -> Result<Vec<u64>> {
    let rows = server.client().query(
        "SELECT scheduled_at FROM steadypool_runs WHERE job = $1 AND outcome = 'lost'
            AND coalesce(replace(message, 'found by ', ''), replica) = ANY($2)",
        &[&job, &replicas],
    )?;
    Ok(rows.iter().map(|row| journal::millis(row.get(0))).collect())
}
