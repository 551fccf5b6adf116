//! One process's part in sharing jobs.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, process};

use super::client::StoreClient;
use super::store::JobStore;
use crate::util::{Error, acts_on_terminal};

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);
/// In bytes. It keeps a name well within what any store can index.
const LONGEST_NAME: usize = 200;

/// The part of a schedule that says how its job is shared.
#[derive(Clone, Debug, Default)]
pub(in crate::job) struct Sharing {
    pub(in crate::job) replica: Option<Replica>,
    /// How often a tick is run again after its run was interrupted.
    pub(super) reruns: u32,
}

/// This process, as one of several that [share](crate::Schedule::shared) jobs through a store.
///
/// It talks to the store on one thread of its own, for any number of jobs and pools. Clones are the
/// same replica, and its jobs keep it alive. Needs the feature `shared`. The crate
/// `steadypool-postgres` turns that on, and has a store.
///
/// ```
/// use std::time::Duration;
/// use steadypool::{Pool, Replica, Schedule, TaskResult, store::JobStore};
///
/// fn start(pool: &Pool, store: impl JobStore) -> TaskResult {
///     let replica = Replica::new(store)?;
///     let hourly = Schedule::every(Duration::from_secs(3600)).shared(&replica);
///     let job = pool.schedule("invoices", hourly.rerun_if_interrupted(1), || {
///         let run = steadypool::current_run().unwrap();
///         println!("billing up to {:?} under {:?}", run.scheduled_at(), run.fencing_token());
///     })?;
///
///     if let Some(run) = job.status().shared.and_then(|shared| shared.last_run) {
///         println!("this is {}; {} ran it last: {:?}", replica.name(), run.replica, run.outcome);
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Replica(Arc<Inner>);

struct Inner {
    name: String,
    lease: Duration,
    client: StoreClient,
}

impl Replica {
    /// Makes a replica with every default. It does not use the store until a job needs it. See the
    /// [example](Self).
    ///
    /// # Errors
    ///
    /// If its thread cannot be started.
    pub fn new(store: impl JobStore) -> Result<Self, Error> {
        Self::builder().build(store)
    }

    /// Returns a builder with the defaults. See the example of [`ReplicaBuilder`].
    pub fn builder() -> ReplicaBuilder {
        ReplicaBuilder { name: None, lease: DEFAULT_LEASE }
    }

    /// Returns the name under which its runs are recorded. See the [example](Self).
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub(super) fn lease(&self) -> Duration {
        self.0.lease
    }

    pub(super) fn client(&self) -> &StoreClient {
        &self.0.client
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Debug for Replica {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replica")
            .field("name", &self.0.name)
            .field("lease", &self.0.lease)
            .finish_non_exhaustive()
    }
}

/// The settings of a [`Replica`].
///
/// ```
/// use std::time::Duration;
/// use steadypool::{Error, Replica, store::JobStore};
///
/// fn join(store: impl JobStore) -> Result<Replica, Error> {
///     Replica::builder().name("web-1").lease(Duration::from_secs(120)).build(store)
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ReplicaBuilder {
    name: Option<String>,
    lease: Duration,
}

impl ReplicaBuilder {
    /// Sets the name that people see, which need not be unique. The default is `HOST:PID`. See the
    /// [example](Self).
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets how long after this replica falls silent the others may take its run for lost. The
    /// default is 30 s. A lease is renewed when a third of it has passed, and the run is cancelled
    /// if only a sixth is left. See the [example](Self).
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// Makes the replica. See the [example](Self).
    ///
    /// # Errors
    ///
    /// If the lease is not from 100 ms to a day; the name is empty, longer than 200 bytes or has a
    /// control character; or the thread cannot be started.
    pub fn build(self, store: impl JobStore) -> Result<Replica, Error> {
        let (name, lease) = (self.name.unwrap_or_else(host_and_pid), self.lease);
        check_name("the replica's name", &name)?;
        if !(SHORTEST_LEASE..=LONGEST_LEASE).contains(&lease) {
            return Err(Error::setting("lease", lease, "be from 100ms to a day"));
        }
        let client = StoreClient::start(store).map_err(|error| {
            Error::new(format_args!("no thread could be started for the replica: {error}"))
        })?;
        Ok(Replica(Arc::new(Inner { name, lease, client })))
    }
}

/// Names go to the store in batches, where one that it refused would fail the rest.
pub(super) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    if (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(acts_on_terminal) {
        return Ok(());
    }
    let rule = format!("have 1 to {LONGEST_NAME} bytes and no control characters");
    Err(Error::setting(what, name, rule))
}

fn host_and_pid() -> String {
    let host = fs::read_to_string("/proc/sys/kernel/hostname")
        .or_else(|_| env::var("HOSTNAME"))
        .or_else(|_| env::var("COMPUTERNAME"));
    format!("{}:{}", host.as_deref().map_or("localhost", str::trim), process::id())
}
