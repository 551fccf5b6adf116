//! `steadypool shared`: the jobs that replicas share, in their database.

mod args;
mod show;

use std::env::{self, VarError};
use std::slice;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use steadypool_postgres::{DDL, PostgresStore, StoredJob};

pub use self::args::Args;
use self::args::{Action, SEEN_WITHIN};
use crate::output;

pub fn run(args: &Args) -> Result<()> {
    let namespace = args.namespace.as_deref().filter(|name| !name.is_empty());
    match &args.action {
        Action::Ddl => output::print(DDL.lines()),
        Action::List { unseen_for } => list(&mut open(args)?, args, *unseen_for).map(drop),
        Action::History { job } => {
            let mut store = open(args)?;
            let now = store.job(namespace, job)?.record.now;
            show::runs(&store.runs(namespace, job)?, now)
        }
        Action::Pause { job } => pause(&mut open(args)?, namespace, job),
        Action::Resume { job } => resume(&mut open(args)?, namespace, job),
        Action::Forget { job, yes, force } => {
            let mut store = open(args)?;
            let job = store.job(namespace, job)?;
            forget(&mut store, &job, *yes, *force)
        }
        Action::Retire { unseen_for, yes } => {
            let mut store = open(args)?;
            let jobs = list(&mut store, args, Some(*unseen_for))?;
            retire(&mut store, &jobs, *yes)
        }
    }
}

fn open(args: &Args) -> Result<PostgresStore> {
    match args.database.clone().map_or_else(|| env::var("DATABASE_URL"), Ok) {
        Ok(url) => Ok(PostgresStore::new(&url)?),
        // Its own message would show the password.
        Err(VarError::NotUnicode(_)) => bail!("DATABASE_URL is not UTF-8"),
        Err(VarError::NotPresent) => {
            let mut names = env::vars_os().map(|(name, _)| name);
            ensure!(
                names.any(|name| name.as_encoded_bytes().starts_with(b"PG")),
                "name the database with --database, DATABASE_URL or the PG* variables"
            );
            PostgresStore::new("").context("cannot use the PG* variables")
        }
    }
}

/// Shows the jobs that were asked for, and returns them.
fn list(
    store: &mut PostgresStore,
    args: &Args,
    unseen_for: Option<Duration>,
) -> Result<Vec<StoredJob>> {
    let mut jobs = store.jobs()?;
    if let Some(namespace) = &args.namespace {
        jobs.retain(|job| job.namespace.as_deref().unwrap_or_default() == namespace);
    }
    if let Some(span) = unseen_for {
        jobs.retain(|job| job.is_unseen_for(span));
    }
    show::jobs(&jobs)?;
    let missing = store.missing_ddl()?;
    if !missing.is_empty() {
        output::complain(&format!(
            "the tables lack what newer features need; as their owner, run: {}",
            missing.join(" ")
        ));
    }
    Ok(jobs)
}

fn pause(store: &mut PostgresStore, namespace: Option<&str>, job: &str) -> Result<()> {
    let state = if store.pause(namespace, job)? { "is paused" } else { "was paused already" };
    output::print([format!("job {job:?} {state} on all replicas newer than release 0.1.0")])?;
    let is_running = store.job(namespace, job)?.is_running();
    output::print(is_running.then_some("a run is still under way"))
}

fn resume(store: &mut PostgresStore, namespace: Option<&str>, job: &str) -> Result<()> {
    let resumed = store.resume(namespace, job)?;
    let state = if resumed.was_paused { "resumed" } else { "not paused" };
    output::print([format!("job {job:?} is {state}")])?;
    output::print(resumed.uncounted_from.map(|due| {
        format!("ticks from before the pause are passed over too, from {} on", show::absolute(due))
    }))
}

fn forget(store: &mut PostgresStore, job: &StoredJob, yes: bool, force: bool) -> Result<()> {
    const RISK: &str = "a replica that has it starts it afresh, even if it was to run only once";
    show::jobs(slice::from_ref(job))?;
    ensure!(!job.is_running(), "nothing was forgotten, as a run is under way");
    ensure!(
        force || job.seen_at + SEEN_WITHIN <= job.record.now,
        "nothing was forgotten, as the job was seen in the last ten minutes, and {RISK}; \
         to forget it anyway, add --force"
    );
    ensure!(
        yes || output::confirm(&format!("Once it is forgotten, {RISK}. Forget it?"))?,
        "nothing was forgotten; to do so without being asked, add --yes"
    );
    store.forget(job.namespace.as_deref(), &job.name)?;
    output::print([format!("job {:?} is forgotten", job.name)])
}

fn retire(store: &mut PostgresStore, jobs: &[StoredJob], yes: bool) -> Result<()> {
    ensure!(
        yes || jobs.is_empty() || output::confirm("Delete their history and stop listing them?")?,
        "nothing was retired; to do so without being asked, add --yes"
    );
    output::print([format!("retired {} of {}", store.retire(jobs)?, jobs.len())])
}
