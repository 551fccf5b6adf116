//! One process's part in sharing jobs, and the thread on which it talks to the store.

use std::fmt::{self, Debug, Formatter};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::{Duration, SystemTime};
use std::{env, fs, iter, process};

use super::store::{
    Claim, Finish, JobStore, NAMESPACE_SEPARATOR, Record, Renewal, Run, StoreError,
};
use crate::failure::{Cause, Failure, FailureKind};
use crate::time::Tick;
use crate::util::{Error, ErrorKind, acts_on_terminal, spawn_named, unwind};

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
pub(super) const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);
/// In bytes. It keeps a name well within what any store can index.
const LONGEST_NAME: usize = 200;
/// Keeps each call to the store short.
const LARGEST_BATCH: usize = 1000;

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
pub struct Replica {
    name: Arc<str>,
    namespace: Option<Arc<str>>,
    pub(super) lease: Duration,
    /// Sending never waits. A job has one exchange out at most, which bounds the queue. The thread
    /// ends when this is dropped.
    pub(super) client: Arc<Sender<(Arc<Exchange>, Waker)>>,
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
        ReplicaBuilder { name: None, namespace: None, lease: DEFAULT_LEASE }
    }

    /// Returns the name under which its runs are recorded. See the [example](Self).
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the store knows the job of this name by.
    pub(super) fn key_of(&self, job: &str) -> Result<String, Error> {
        check_name("a shared job's name", job)?;
        Ok(match &self.namespace {
            Some(namespace) => format!("{namespace}{NAMESPACE_SEPARATOR}{job}"),
            None => job.to_owned(),
        })
    }
}

impl Debug for Replica {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replica")
            .field("name", &self.name)
            .field("namespace", &self.namespace)
            .field("lease", &self.lease)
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
///     let builder = Replica::builder().namespace("billing").name("web-1");
///     builder.lease(Duration::from_secs(120)).build(store)
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ReplicaBuilder {
    name: Option<String>,
    namespace: Option<String>,
    lease: Duration,
}

impl ReplicaBuilder {
    /// Sets the namespace of its jobs, such as the name of the service. Without one, two services
    /// that have a job of the same name in one store take each other's ticks. A job starts afresh
    /// in another namespace, unless its record is copied there. See the [example](Self).
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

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
    /// If the lease is not from 100 ms to a day; the name or namespace is empty, longer than 200
    /// bytes or has a control character; or the thread cannot be started.
    pub fn build(self, store: impl JobStore) -> Result<Replica, Error> {
        let (name, lease) = (self.name.unwrap_or_else(host_and_pid), self.lease);
        check_name("the replica's name", &name)?;
        self.namespace.iter().try_for_each(|namespace| check_name("the namespace", namespace))?;
        if !(SHORTEST_LEASE..=LONGEST_LEASE).contains(&lease) {
            return Err(Error::setting("lease", lease, "be from 100ms to a day"));
        }
        let (client, requests) = mpsc::channel();
        spawn_named("steadypool-store", Box::new(move || serve(store, &requests))).map_err(
            |error| {
                Error::new(
                    ErrorKind::System,
                    format_args!("no thread could be started for the replica: {error}"),
                )
            },
        )?;
        let namespace = self.namespace.map(Into::into);
        Ok(Replica { name: name.into(), namespace, lease, client: Arc::new(client) })
    }
}

/// What a shared job last heard from its store. See the example of [`Replica`](crate::Replica).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SharedStatus {
    /// The name of this replica.
    pub replica: String,
    /// The latest run on any replica. Its times are on the store's clock.
    pub last_run: Option<Run>,
    /// Since when the job is paused on all replicas, if it is. [`JobStatus::state`] tells only of
    /// this one.
    ///
    /// [`JobStatus::state`]: crate::JobStatus::state
    pub paused_at: Option<SystemTime>,
    /// Why the store cannot be used at present.
    pub store_failure: Option<Failure>,
}

/// Names go to the store in batches, where one that it refused would fail the rest.
fn check_name(what: &str, name: &str) -> Result<(), Error> {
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

/// One exchange with the store: the write if there is one, and then a read of the job's record.
pub(super) struct Exchange {
    pub(super) job: String,
    pub(super) write: Option<Write>,
    pub(super) asked_at: Tick,
    /// A process that exits before the reply could leave a run to be taken for lost.
    pub(super) holds_pool: bool,
    pub(super) reply: OnceLock<Result<Record, Cause>>,
}

#[derive(Clone)]
pub(super) enum Write {
    Claim(Claim),
    Renew(Renewal),
    Finish(Finish),
}

/// Exchanges that come during one call share the next. Each waker is woken once its reply is in.
fn serve(mut store: impl JobStore, requests: &Receiver<(Arc<Exchange>, Waker)>) {
    for first in requests {
        let (batch, wakers): (Vec<_>, Vec<_>) =
            iter::once(first).chain(requests.try_iter()).take(LARGEST_BATCH).unzip();
        let failed = |why: String| Cause::new(FailureKind::StoreFailed, why);
        let records = match unwind::catch(|| call(&mut store, &batch)) {
            Ok(done) => done.map_err(|error| failed(error.to_string()).because_of(error.source())),
            Err(panic) => Err(failed(format!("the store panicked: {}", panic.message()))),
        };
        for (index, (exchange, waker)) in iter::zip(batch, wakers).enumerate() {
            let record = records.as_ref().map(|records| records[index].clone());
            exchange.reply.get_or_init(|| record.map_err(Cause::clone));
            waker.wake();
        }
    }
}

fn call(store: &mut impl JobStore, batch: &[Arc<Exchange>]) -> Result<Vec<Record>, StoreError> {
    let (mut renewals, mut finishes, mut claims) = (vec![], vec![], vec![]);
    for write in batch.iter().filter_map(|exchange| exchange.write.clone()) {
        match write {
            Write::Renew(renewal) => renewals.push(renewal),
            Write::Finish(finish) => finishes.push(finish),
            Write::Claim(claim) => claims.push(claim),
        }
    }
    // The most urgent go first.
    if !renewals.is_empty() {
        store.renew(&renewals)?;
    }
    if !finishes.is_empty() {
        store.finish(&finishes)?;
    }
    if !claims.is_empty() {
        store.claim(&claims)?;
    }
    let jobs = Vec::from_iter(batch.iter().map(|exchange| exchange.job.as_str()));
    let records = store.read(&jobs)?;
    if records.len() != jobs.len() {
        return Err(format!("it gave {} records for {} jobs", records.len(), jobs.len()).into());
    }
    Ok(records)
}
