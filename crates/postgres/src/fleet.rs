//! What an operator does to the jobs of all replicas.

use tokio_postgres::types::Type;

use crate::connection::Client;
use crate::error::{Error, Fault};
use crate::schema::{self, Survey};
use crate::store::PostgresStore;
use crate::stored::{StoredJob, StoredRun};

/// What [`PostgresStore::resume`] has done. See the example of [`PostgresStore::pause`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "it may tell of missed ticks that no replica will report"]
#[non_exhaustive]
pub struct Resumed {
    /// If not, nothing has changed.
    pub was_paused: bool,
    /// The first tick that was due before the pause, and that no replica has run or counted as
    /// missed. Now none will.
    pub uncounted_from: Option<std::time::SystemTime>,
}

/// For operators. A `namespace` of `None` is the default one.
impl PostgresStore {
    /// Returns the jobs of all namespaces, by namespace and name, but for the
    /// [retired](Self::retire) ones.
    ///
    /// ```no_run
    /// # let mut store = steadypool_postgres::PostgresStore::new("host=localhost")?;
    /// for job in store.jobs()? {
    ///     println!("{:?} in {:?}: {} runs", job.name, job.namespace, job.record.cursor.runs);
    /// }
    /// # Ok::<(), steadypool_postgres::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the database cannot be used, or has no tables for this role and `search_path`.
    pub fn jobs(&mut self) -> Result<Vec<StoredJob>, Error> {
        let mut jobs = self.operate(|client, _| all_jobs(client))?;
        jobs.retain(|job| !job.is_retired());
        Ok(jobs)
    }

    /// Returns one job, retired or not. See the example of [`forget`](Self::forget).
    ///
    /// # Errors
    ///
    /// As [`jobs`](Self::jobs), and if no replica has ever used the job.
    pub fn job(&mut self, namespace: Option<&str>, job: &str) -> Result<StoredJob, Error> {
        let mut namesakes = self.operate(|client, _| all_jobs(client))?;
        namesakes.retain(|it| it.name == job);
        if let Some(found) = namesakes.iter().find(|it| it.namespace.as_deref() == namespace) {
            return Ok(found.clone());
        }
        let mut why = format!("has no shared job {job:?} in {}", describe(namespace));
        let others = Vec::from_iter(namesakes.iter().map(|it| describe(it.namespace.as_deref())));
        if !others.is_empty() {
            why += &format!(", but has one in {}", others.join(" and in "));
        }
        Err(Fault::Unfit(why).into())
    }

    /// Returns a job's [history](Self::history), oldest first, with the run that is under way.
    ///
    /// ```no_run
    /// # let mut store = steadypool_postgres::PostgresStore::new("host=localhost")?;
    /// for run in store.runs(Some("billing"), "invoices")? {
    ///     println!("{:?} on {:?}: {:?}", run.scheduled_at, run.replica, run.outcome);
    /// }
    /// # Ok::<(), steadypool_postgres::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`job`](Self::job).
    pub fn runs(&mut self, namespace: Option<&str>, job: &str) -> Result<Vec<StoredRun>, Error> {
        let key = self.job(namespace, job)?.key();
        self.operate(move |client, _| {
            let rows =
                client.query_typed(include_str!("sql/history.sql"), &[(&key, Type::TEXT)])?;
            rows.iter().map(StoredRun::of).collect()
        })
    }

    /// Pauses a job on all replicas, across restarts, until it is [resumed](Self::resume). Returns
    /// `false` if it was paused already.
    ///
    /// No tick is claimed once this has returned, except by replicas of release 0.1.0, which do not
    /// see a pause.
    ///
    /// ```no_run
    /// # let mut store = steadypool_postgres::PostgresStore::new("host=localhost")?;
    /// store.pause(Some("billing"), "invoices")?;
    /// if let Some(tick) = store.resume(Some("billing"), "invoices")?.uncounted_from {
    ///     println!("ticks from {tick:?} on were missed before the pause");
    /// }
    /// # Ok::<(), steadypool_postgres::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`job`](Self::job), and if the tables lack columns that cannot be added. The error then
    /// has the DDL.
    pub fn pause(&mut self, namespace: Option<&str>, job: &str) -> Result<bool, Error> {
        let key = self.job(namespace, job)?.key();
        self.switch(key, include_str!("sql/pause.sql"))
    }

    /// Ends a job's pause. The ticks that have come meanwhile are neither run nor reported. It
    /// changes nothing if the job was not paused. See the example of [`pause`](Self::pause).
    ///
    /// # Errors
    ///
    /// As [`pause`](Self::pause).
    pub fn resume(&mut self, namespace: Option<&str>, job: &str) -> Result<Resumed, Error> {
        let job = self.job(namespace, job)?;
        let was_paused = self.switch(job.key(), include_str!("sql/resume.sql"))?;
        let (cursor, paused_at) = (job.record.cursor, job.record.paused_at);
        let owed = cursor.next_due.filter(|&due| due > cursor.through && Some(due) <= paused_at);
        Ok(Resumed { was_paused, uncounted_from: owed })
    }

    /// Deletes a job with its history and its pause. If a replica has it, now or later, it starts
    /// afresh, so **a one-off job runs again**. [`retire`](Self::retire) is safe from that.
    ///
    /// ```no_run
    /// # let mut store = steadypool_postgres::PostgresStore::new("host=localhost")?;
    /// if !store.job(None, "old import")?.is_running() {
    ///     store.forget(None, "old import")?;
    /// }
    /// # Ok::<(), steadypool_postgres::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`job`](Self::job), and if the job is running.
    pub fn forget(&mut self, namespace: Option<&str>, job: &str) -> Result<(), Error> {
        let key = self.job(namespace, job)?.key();
        let remains = self.operate(move |client, _| {
            let key = [(&key as _, Type::TEXT)];
            let find = "SELECT FROM steadypool_jobs WHERE name = $1";
            // None is deleted, either, by a second try after a reply was lost.
            Ok(client.execute_typed(include_str!("sql/forget.sql"), &key)? == 0
                && !client.query_typed(find, &key)?.is_empty())
        })?;
        if remains {
            let why = format!("shows a run of {job:?} under way, so the job is not forgotten");
            return Err(Fault::Unfit(why).into());
        }
        Ok(())
    }

    /// Deletes the history of these jobs, and takes them off the [list](Self::jobs) until a replica
    /// is seen to have them. Returns how many, which leaves out those that are running or paused,
    /// or have been used since they were read.
    ///
    /// Each keeps its place in its schedule, since a job that has finished looks just like one that
    /// no replica has. So nothing runs again.
    ///
    /// ```no_run
    /// # let mut store = steadypool_postgres::PostgresStore::new("host=localhost")?;
    /// let mut jobs = store.jobs()?;
    /// jobs.retain(|job| job.is_unseen_for(std::time::Duration::from_hours(30 * 24)));
    /// store.retire(&jobs)?;
    /// # Ok::<(), steadypool_postgres::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`jobs`](Self::jobs), and if the tables lack columns that cannot be added. The error then
    /// has the DDL.
    pub fn retire(&mut self, jobs: &[StoredJob]) -> Result<u64, Error> {
        let keys = Vec::from_iter(jobs.iter().map(StoredJob::key));
        let versions = Vec::from_iter(jobs.iter().map(|job| job.record.version.cast_signed()));
        let read_at = Vec::from_iter(jobs.iter().map(|job| job.record.now));
        self.operate(move |client, survey| {
            survey.need_columns(client)?;
            let listed = [
                (&keys as _, Type::TEXT_ARRAY),
                (&versions as _, Type::INT8_ARRAY),
                (&read_at as _, Type::TIMESTAMPTZ_ARRAY),
            ];
            Ok(client.execute_typed(include_str!("sql/retire.sql"), &listed)?)
        })
    }

    /// Returns the statements of [`DDL`](crate::DDL) that the tables lack, each on one line. A
    /// replica applies them when it connects, if its role owns the tables and they are not locked.
    ///
    /// ```no_run
    /// # let mut store = steadypool_postgres::PostgresStore::new("host=localhost")?;
    /// for statement in store.missing_ddl()? {
    ///     eprintln!("have the tables' owner run: {statement}");
    /// }
    /// # Ok::<(), steadypool_postgres::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`jobs`](Self::jobs).
    pub fn missing_ddl(&mut self) -> Result<Vec<String>, Error> {
        self.operate(|_, survey| Ok(survey.missing_ddl().map(schema::on_one_line).collect()))
    }

    /// Returns whether `statement` has changed the job.
    fn switch(&mut self, key: String, statement: &'static str) -> Result<bool, Error> {
        self.operate(move |client, survey| {
            survey.need_columns(client)?;
            Ok(client.execute_typed(statement, &[(&key, Type::TEXT)])? > 0)
        })
    }

    /// Does `work` on the tables that a replica with this connection string would use.
    fn operate<T: Send + 'static>(
        &mut self,
        work: impl Fn(&mut Client, Survey) -> Result<T, Fault> + Send + Sync + 'static,
    ) -> Result<T, Error> {
        Ok(self.connection.call(move |client| {
            let survey = Survey::of_tables(client)?;
            work(client, survey)
        })?)
    }
}

fn all_jobs(client: &mut Client) -> Result<Vec<StoredJob>, Fault> {
    let rows = client.query_typed(include_str!("sql/list.sql"), &[])?;
    let mut jobs = rows.iter().map(StoredJob::of).collect::<Result<Vec<_>, _>>()?;
    jobs.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    Ok(jobs)
}

fn describe(namespace: Option<&str>) -> String {
    namespace.map_or("the default namespace".to_owned(), |it| format!("the namespace {it:?}"))
}
