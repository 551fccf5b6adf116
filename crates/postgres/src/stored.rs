//! Jobs and runs as an operator reads them from the tables.

use std::time::{Duration, SystemTime};

use steadypool::store::{NAMESPACE_SEPARATOR, Record, RunOutcome};
use tokio_postgres::Row;

use crate::error::Fault;
use crate::statements::{self, added_time};

/// A shared job as the database has it. See the example of [`PostgresStore::jobs`].
///
/// [`PostgresStore::jobs`]: crate::PostgresStore::jobs
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredJob {
    /// Its namespace, or `None` for the default one.
    pub namespace: Option<String>,
    /// Its name in that namespace.
    pub name: String,
    /// Its schedule's progress, its latest run, and whether it is paused.
    pub record: Record,
    /// When a replica was last known to have it, to within five minutes and a lease.
    ///
    /// A job that has finished is seen only when a replica starts. Replicas of release 0.1.0, and
    /// those whose tables [lack columns](crate::PostgresStore::missing_ddl), show only by their
    /// runs.
    pub seen_at: SystemTime,
    retired_at: Option<SystemTime>,
}

impl StoredJob {
    /// Returns whether a run held a lease when the job was read. See the example of
    /// [`PostgresStore::forget`](crate::PostgresStore::forget).
    pub fn is_running(&self) -> bool {
        let Record { last_run, now, .. } = &self.record;
        last_run.as_ref().is_some_and(|run| run.outcome.is_none() && run.until > *now)
    }

    /// Returns whether no replica seems to have had the job for `span`: none has been
    /// [seen](Self::seen_at), and its next tick, if one is expected, has been left for that long.
    /// That is never so of a paused job. See the example of
    /// [`PostgresStore::retire`](crate::PostgresStore::retire).
    pub fn is_unseen_for(&self, span: Duration) -> bool {
        let Record { now, cursor, paused_at, .. } = &self.record;
        let is_old = |time| now.duration_since(time).is_ok_and(|age| age >= span);
        let is_idle = !self.is_running() && paused_at.is_none();
        is_idle && is_old(self.seen_at) && cursor.next_due.is_none_or(is_old)
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.record.paused_at.is_none() && self.retired_at.is_some_and(|at| at >= self.seen_at)
    }

    /// The name of its row.
    pub(crate) fn key(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{namespace}{NAMESPACE_SEPARATOR}{}", self.name),
            None => self.name.clone(),
        }
    }

    pub(crate) fn of(row: &Row) -> Result<Self, Fault> {
        let key: &str = row.try_get("name")?;
        let (namespace, name) = key.split_once(NAMESPACE_SEPARATOR).unzip();
        let record = statements::record(row)?;
        let signs = [
            added_time(row, "seen_at")?,
            record.last_run.as_ref().map(|run| run.until.min(record.now)),
        ];
        Ok(Self {
            namespace: namespace.map(str::to_owned),
            name: name.unwrap_or(key).to_owned(),
            seen_at: signs.into_iter().flatten().fold(record.created_at, SystemTime::max),
            retired_at: added_time(row, "retired_at")?,
            record,
        })
    }
}

/// One run in a job's history. See the example of [`PostgresStore::runs`].
///
/// [`PostgresStore::runs`]: crate::PostgresStore::runs
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredRun {
    /// Counts the job's runs from 1.
    pub number: u64,
    /// The name of its replica.
    pub replica: String,
    /// Its [fencing token](steadypool::JobRun::fencing_token).
    pub token: u64,
    /// The tick that it is for.
    pub scheduled_at: SystemTime,
    /// When it was claimed.
    pub started_at: SystemTime,
    /// When it ended or, while it has no outcome, when its lease expires.
    pub until: SystemTime,
    /// How it ended.
    pub outcome: Option<RunOutcome>,
}

impl StoredRun {
    pub(crate) fn of(row: &Row) -> Result<Self, Fault> {
        Ok(Self {
            number: statements::unsigned(row, "number")?,
            replica: row.try_get("replica")?,
            token: statements::unsigned(row, "token")?,
            scheduled_at: row.try_get("scheduled_at")?,
            started_at: row.try_get("started_at")?,
            until: row.try_get("ends_at")?,
            outcome: statements::outcome(row)?,
        })
    }
}
