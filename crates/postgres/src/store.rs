//! The store as its users see it.

use std::fmt::{self, Debug, Formatter};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use steadypool::store::{Claim, Finish, JobStore, Record, Renewal, StoreError};

use crate::connection::{Client, Connection};
use crate::error::{Error, Fault};
use crate::settings::Settings;
use crate::{schema, statements};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_HISTORY: u32 = 100;

/// A PostgreSQL database, for a [`Replica`](steadypool::Replica) to share jobs through.
///
/// It uses one connection, which it opens at first need and again after any failure. It makes its
/// tables if they are missing. An operator's methods, from [`jobs`](Self::jobs) on, make none, so
/// they fail on the wrong database.
///
/// ```no_run
/// use std::time::Duration;
/// use steadypool_postgres::PostgresStore;
///
/// let mut store = PostgresStore::new("postgres://app@db.internal/shop?sslrootcert=ca.pem")?
///     .timeout(Duration::from_secs(2))
///     .history(1000);
/// store.connect()?;
/// let replica = steadypool::Replica::new(store)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct PostgresStore {
    pub(crate) connection: Connection,
    history: u32,
    /// The tables were in order at the last call for a replica.
    has_tables: bool,
}

impl PostgresStore {
    /// Reads a connection string as libpq does: a `postgres://` URL or `key=value` pairs, filled in
    /// from the `PG…` variables and the service and password files. The URLs of Prisma, sqlx,
    /// Supabase and JDBC work too. It does not connect, so a service can start while its database
    /// is down. See the [example](Self), and `docs/connecting.md` in the repository.
    ///
    /// Unlike in libpq, a server on another machine gets `sslmode=verify-full` by default.
    ///
    /// # Errors
    ///
    /// If a setting is not valid or not supported, or names a certificate or key that cannot be
    /// read.
    pub fn new(connection_string: &str) -> Result<Self, Error> {
        let connection = Connection::new(Settings::parse(connection_string)?, DEFAULT_TIMEOUT);
        Ok(Self { connection, history: DEFAULT_HISTORY, has_tables: false })
    }

    /// Sets how long a statement may take, connecting included. The default is 5 s; keep it well
    /// under half a lease. One that takes longer is cancelled, and its connection closed. See the [example](Self).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.connection.timeout = timeout;
        self
    }

    /// Sets how many runs of each job the table `steadypool_runs` keeps. The default is 100, and
    /// it takes effect at a job's next run. See the [example](Self).
    pub fn history(self, runs: u32) -> Self {
        Self { history: runs, ..self }
    }

    /// Connects and makes the tables now, for a service that would rather not start without them.
    /// See the [example](Self).
    ///
    /// # Errors
    ///
    /// If the database cannot be reached in time, refuses, or has tables of a newer format.
    pub fn connect(&mut self) -> Result<(), Error> {
        self.with_tables(|client| statements::read(client, &[]).map(drop))
    }

    /// Sees to the tables at first and after any failure, and does `work`.
    fn with_tables<T: Send + 'static>(
        &mut self,
        work: impl Fn(&mut Client) -> Result<T, Fault> + Send + Sync + 'static,
    ) -> Result<T, Error> {
        let has_tables = AtomicBool::new(self.has_tables);
        let result = self.connection.call(move |client| {
            // A second try follows a failure, and may be on another server.
            if !has_tables.swap(false, Ordering::Relaxed) {
                schema::make_tables(client)?;
            }
            work(client)
        });
        self.has_tables = result.is_ok();
        Ok(result?)
    }
}

impl JobStore for PostgresStore {
    fn read(&mut self, jobs: &[&str]) -> Result<Vec<Record>, StoreError> {
        let jobs = Vec::from_iter(jobs.iter().map(ToString::to_string));
        Ok(self.with_tables(move |client| statements::read(client, &jobs))?)
    }

    fn claim(&mut self, claims: &[Claim]) -> Result<(), StoreError> {
        let (claims, history, timeout) = (claims.to_vec(), self.history, self.connection.timeout);
        let claim = move |client: &mut _| statements::claim(client, &claims, history, timeout);
        Ok(self.with_tables(claim)?)
    }

    fn renew(&mut self, renewals: &[Renewal]) -> Result<(), StoreError> {
        let renewals = renewals.to_vec();
        let renew = move |client: &mut _| statements::renew(client, &renewals);
        Ok(self.with_tables(renew)?)
    }

    fn finish(&mut self, finishes: &[Finish]) -> Result<(), StoreError> {
        let finishes = finishes.to_vec();
        let finish = move |client: &mut _| statements::finish(client, &finishes);
        Ok(self.with_tables(finish)?)
    }
}

impl Debug for PostgresStore {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore")
            .field("server", &self.connection.server())
            .field("timeout", &self.connection.timeout)
            .field("history", &self.history)
            .finish_non_exhaustive()
    }
}
