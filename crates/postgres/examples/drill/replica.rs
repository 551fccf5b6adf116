//! One replica's process.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use steadypool::{Failure, FailureKind, Pool, Replica, Retry, current_run, is_cancelled, sleep};
use steadypool_postgres::PostgresStore;

use crate::jobs::{Job, Stuck};
use crate::journal::{self, Event};
use crate::server::PATIENCE;

/// For drills that let leases expire. The released code's drill has it too.
pub const SHORT_LEASE: Duration = Duration::from_millis(1500);
/// Even a busy machine loses none of these.
pub const LONG_LEASE: Duration = Duration::from_secs(30);
pub const SHORT_GRACE: Duration = Duration::from_millis(100);
const FOR_EVER: Duration = Duration::from_secs(3600);

/// How a replica is set up. It is passed in the variable `SETTINGS`, as JSON.
#[derive(Deserialize, Serialize)]
pub struct Settings {
    pub jobs: Vec<String>,
    pub lease: Duration,
    pub namespace: Option<String>,
    pub threads: usize,
    /// See [`Job::when_stuck`].
    pub is_stuck: bool,
    /// How long its runs may go on once it is told to stop.
    pub grace: Duration,
}

impl Settings {
    pub fn new(jobs: &[Job], lease: Duration) -> Self {
        Self {
            jobs: jobs.iter().map(|job| job.name.to_owned()).collect(),
            lease,
            namespace: None,
            // Fewer than there are mixed jobs, so that some runs wait in the queue under a lease.
            threads: 4,
            is_stuck: false,
            grace: PATIENCE,
        }
    }

    pub fn jobs(&self) -> impl Iterator<Item = Job> {
        self.jobs.iter().map(|name| Job::named(name))
    }

    pub fn timeout(&self) -> Duration {
        self.lease / 2
    }
}

/// Runs until its standard input is closed.
pub fn serve(journal: &Path) -> Result<()> {
    let settings: Settings = serde_json::from_str(&env::var("SETTINGS")?)?;
    let store = PostgresStore::new(&env::var("DATABASE_URL")?)?;
    let mut replica = Replica::builder().name(journal::owner(journal)).lease(settings.lease);
    if let Some(namespace) = &settings.namespace {
        replica = replica.namespace(namespace);
    }
    let replica = replica.build(store.timeout(settings.timeout()).history(u32::MAX))?;

    let journal = Arc::new(File::options().append(true).open(journal)?);
    let reports = Arc::clone(&journal);
    let pool = Pool::builder().threads(settings.threads).stall_after(FOR_EVER);
    let pool = pool.on_failure(move |failure| note(&reports, failure)).build()?;
    for job in settings.jobs() {
        let (journal, stuck) = (Arc::clone(&journal), job.when_stuck.filter(|_| settings.is_stuck));
        let (task, schedule) = (pool.task(job.name), job.schedule().shared(&replica));
        let body = move || run(&journal, job, stuck);
        if let Some(Stuck::AwaitsRetry) = stuck {
            let retry = Retry::attempts(2).backoff(FOR_EVER, FOR_EVER).jitter(false);
            task.retry(retry).schedule(schedule, body)?;
        } else {
            task.schedule(schedule, body)?;
        }
    }

    io::read_to_string(io::stdin())?;
    let _the_handler_is_told = pool.close(settings.grace);
    // On a busy machine, a cancelled run may need longer to end than `close` gives it.
    ensure!(pool.await_termination(PATIENCE), "the pool did not end");
    Ok(())
}

fn run(journal: &File, job: Job, stuck: Option<Stuck>) -> Result<()> {
    let run = current_run().unwrap();
    let (tick, token) = (journal::millis(run.scheduled_at()), run.fencing_token().unwrap());
    journal::append(journal, job.name, Event::Started { tick, token });
    let result = match stuck {
        Some(how) => get_stuck(how),
        None => sleep(Duration::from_millis(fastrand::u64(..=job.longest_run))).map_err(Into::into),
    };
    let was_cancelled = stuck.is_some() || result.is_err();
    journal::append(journal, job.name, Event::Ended { token, was_cancelled });
    result
}

fn get_stuck(how: Stuck) -> Result<()> {
    let work_until_cancelled = || {
        while !is_cancelled() {
            thread::sleep(Duration::from_millis(10));
        }
    };
    match how {
        Stuck::ReturnsOkOnCancel => work_until_cancelled(),
        Stuck::ReturnsErrOnCancel => {
            work_until_cancelled();
            bail!("stopped halfway");
        }
        Stuck::Sleeps => sleep(FOR_EVER)?,
        Stuck::AwaitsRetry => bail!("try again later"),
        Stuck::IgnoresCancel => thread::sleep(FOR_EVER),
    }
    Ok(())
}

fn note(journal: &File, failure: &Failure) {
    let tick = || {
        let (_, from_the_time) = failure.message().split_once("Unix time ")?;
        from_the_time.split(' ').next()?.replace('.', "").parse().ok()
    };
    let has_started =
        failure.message().contains("cut short") || !failure.earlier_attempts().is_empty();
    let event = match (failure.kind(), tick()) {
        (FailureKind::RunLost, Some(tick)) => Event::ReportedLost { tick },
        // The audit expects its tick to run elsewhere.
        (FailureKind::Abandoned, _) if !has_started => return,
        // The pool's own threads took longer than `close` allows.
        (FailureKind::Stalled, _) if failure.task_name().is_none() => return,
        // Likewise a run, which stalls in no other way here.
        (FailureKind::Abandoned | FailureKind::Stalled, _) => Event::ReportedCutShort,
        (FailureKind::Errored, _) => Event::ReportedError(failure.to_string()),
        (FailureKind::JobBehind, _) => Event::ReportedBehind(failure.message().to_owned()),
        (FailureKind::StoreFailed, _) => Event::ReportedStore,
        _ => Event::ReportedOther(failure.to_string()),
    };
    journal::append(journal, failure.task_name().unwrap_or_default(), event);
}
