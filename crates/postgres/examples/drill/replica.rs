//! One replica's process.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use steadypool::{Failure, FailureKind, Pool, Replica, current_run, sleep};
use steadypool_postgres::PostgresStore;

use crate::jobs::{JOBS, LEASE};
use crate::journal::{self, Event};
use crate::server::PATIENCE;

/// Runs until its standard input is closed.
pub fn serve(url: &str, journal: &Path) -> Result<()> {
    let store = PostgresStore::new(url)?.timeout(LEASE / 2).history(u32::MAX);
    let replica = Replica::builder().name(journal::owner(journal)).lease(LEASE).build(store)?;

    let journal = Arc::new(File::options().append(true).open(journal)?);
    let reports = Arc::clone(&journal);
    // Fewer workers than jobs, so that some runs wait in the queue under their leases.
    let pool = Pool::builder().threads(4).on_failure(move |it| note(&reports, it)).build()?;
    for job in JOBS {
        let journal = Arc::clone(&journal);
        pool.schedule(job.name, job.schedule().shared(&replica), move || {
            let run = current_run().unwrap();
            let (tick, token) = (journal::millis(run.scheduled_at()), run.fencing_token().unwrap());
            journal::append(&journal, job.name, Event::Started { tick, token });
            let work = sleep(Duration::from_millis(fastrand::u64(..=job.longest_run)));
            journal::append(
                &journal,
                job.name,
                Event::Ended { token, was_cancelled: work.is_err() },
            );
            work
        })?;
    }

    io::read_to_string(io::stdin())?;
    pool.shutdown();
    ensure!(pool.await_termination(PATIENCE), "the pool did not end");
    Ok(())
}

fn note(journal: &File, failure: &Failure) {
    let tick = || {
        let (_, from_the_time) = failure.message().split_once("Unix time ")?;
        from_the_time.split(' ').next()?.replace('.', "").parse().ok()
    };
    let event = match (failure.kind(), tick()) {
        (FailureKind::RunLost, Some(tick)) => Event::ReportedLost { tick },
        (FailureKind::StoreFailed, _) => Event::ReportedStore,
        (FailureKind::JobBehind, _) => return,
        _ => Event::ReportedOther(failure.to_string()),
    };
    journal::append(journal, failure.task_name().unwrap_or(JOBS[0].name), event);
}
