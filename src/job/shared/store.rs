//! What a database must do for replicas to share jobs through it.
//!
//! The crate `steadypool-postgres` implements [`JobStore`], so only the author of another store
//! needs that. A store decides nothing: it keeps one [`Record`] for each job, changes it
//! atomically when a condition holds, and tells the time.
//!
//! This module needs the feature `shared`. All times are on the store's clock, in whole
//! microseconds.

use std::fmt::{self, Display, Formatter};
use std::time::{Duration, SystemTime};

use crate::util::Line;

/// Why a store could not be used. It is reported with its sources, so it must hold no secret.
pub type StoreError = Box<dyn std::error::Error + Send + Sync>;

/// A store knows a job in a [namespace](crate::ReplicaBuilder::namespace) by that, this character
/// and the job's name. No name may hold it, so none can be taken for another.
///
/// ```
/// let stored = "billing\u{1f}invoices";
/// let parts = stored.split_once(steadypool::store::NAMESPACE_SEPARATOR);
/// assert_eq!(parts, Some(("billing", "invoices")));
/// ```
pub const NAMESPACE_SEPARATOR: char = '\u{1f}';

/// Keeps the records of shared jobs.
///
/// A [`Replica`](crate::Replica) makes one call at a time, on a thread of its own, for all the jobs
/// that need it just then. Each call must end, if need be with an error, in a small part of a
/// lease.
///
/// A write whose condition does not hold is no error, and does nothing. A store may also pass over
/// a record that is busy. The replica reads what became of each write, and repeats it if need be.
///
/// ```
/// use steadypool::store::{Claim, Finish, JobStore, Record, Renewal, StoreError};
///
/// /// Prints the claims that go to another store.
/// struct Verbose<S>(S);
///
/// impl<S: JobStore> JobStore for Verbose<S> {
///     fn read(&mut self, jobs: &[&str]) -> Result<Vec<Record>, StoreError> {
///         self.0.read(jobs)
///     }
///
///     fn claim(&mut self, claims: &[Claim]) -> Result<(), StoreError> {
///         claims.iter().for_each(|claim| println!("{}: {:?}", claim.job, claim.start));
///         self.0.claim(claims)
///     }
///
///     fn renew(&mut self, renewals: &[Renewal]) -> Result<(), StoreError> {
///         self.0.renew(renewals)
///     }
///
///     fn finish(&mut self, finishes: &[Finish]) -> Result<(), StoreError> {
///         self.0.finish(finishes)
///     }
/// }
/// ```
pub trait JobStore: Send + 'static {
    /// Returns the record of each job, in the same order. A job that has none gets one, with no
    /// run and a cursor that is [`through`](Cursor::through) the present.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    fn read(&mut self, jobs: &[&str]) -> Result<Vec<Record>, StoreError>;

    /// Applies each claim whose record still has its version, and has no lease that is yet to
    /// expire. That ends a run with an expired lease as [`Lost`](RunOutcome::Lost), sets the
    /// cursor, raises the version, and starts the claim's run, with the new version as its token.
    ///
    /// # Errors
    ///
    /// If it is not known that the store has dealt with them.
    fn claim(&mut self, claims: &[Claim]) -> Result<(), StoreError>;

    /// Extends each lease that still has its token and is yet to expire.
    ///
    /// # Errors
    ///
    /// If it is not known that the store has dealt with them.
    fn renew(&mut self, renewals: &[Renewal]) -> Result<(), StoreError>;

    /// Ends each run that still has its token and no outcome, expired or not, and raises the
    /// version of its record.
    ///
    /// # Errors
    ///
    /// If it is not known that the store has dealt with them.
    fn finish(&mut self, finishes: &[Finish]) -> Result<(), StoreError>;
}

/// What a store knows of one job. See the example of [`JobStore`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// When it was read.
    pub now: SystemTime,
    /// When it was made.
    pub created_at: SystemTime,
    /// Rises with each claim and finish.
    pub version: u64,
    /// How far the schedule has got.
    pub cursor: Cursor,
    /// The latest run.
    pub last_run: Option<Run>,
    /// When the latest success ended.
    pub last_success: Option<SystemTime>,
    /// Since when the job is paused on all replicas, if it is. A pause raises the version. So does
    /// its end, which moves the cursor [`through`](Cursor::through) the present.
    pub paused_at: Option<SystemTime>,
}

/// How far a job's schedule has got. See the example of [`JobStore`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    /// Each tick up to this time has been claimed or counted as missed.
    pub through: SystemTime,
    /// The tick that is expected next. A changed schedule has missed none before it.
    pub next_due: Option<SystemTime>,
    /// How many ticks were claimed for a run.
    pub runs: u64,
    /// How many were passed over.
    pub missed: u64,
}

/// A run of a shared job, on whichever replica. See the example of [`Replica`](crate::Replica).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// The name of its replica.
    pub replica: String,
    /// Tells apart replicas that have one name.
    pub claimant: u64,
    /// Its [fencing token](crate::JobRun::fencing_token).
    pub token: u64,
    /// The tick that it is for.
    pub scheduled_at: SystemTime,
    /// How many runs for that tick were interrupted before it.
    pub reruns: u32,
    /// When it was claimed.
    pub started_at: SystemTime,
    /// When it ended or, while it has no outcome, when its lease expires.
    pub until: SystemTime,
    /// How it ended.
    pub outcome: Option<RunOutcome>,
}

/// How a run ended. `Display` escapes its message. See the example of [`Replica`](crate::Replica).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunOutcome {
    /// It returned without an error.
    Succeeded,
    /// It failed. The message is one line of at most 1,000 characters.
    Failed(String),
    /// It was interrupted, by a shutdown or a cancel, so some of its work may be undone.
    Cancelled,
    /// Its lease was not renewed, so how much of it was done is unknown.
    Lost,
    /// Its replica gave the tick back without starting on it, for any replica to run.
    Released,
}

impl RunOutcome {
    /// Returns the variant's name in lower case.
    ///
    /// ```
    /// assert_eq!(steadypool::store::RunOutcome::Failed("no route".into()).name(), "failed");
    /// ```
    pub fn name(&self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed(_) => "failed",
            Self::Cancelled => "cancelled",
            Self::Lost => "lost",
            Self::Released => "released",
        }
    }

    /// Returns why the run failed, if it did, unescaped.
    ///
    /// ```
    /// assert_eq!(steadypool::store::RunOutcome::Lost.message(), None);
    /// ```
    pub fn message(&self) -> Option<&str> {
        if let Self::Failed(message) = self { Some(message) } else { None }
    }
}

impl Display for RunOutcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.message().map_or(Ok(()), |message| write!(f, " ({})", Line(message)))
    }
}

/// A replica's bid to move a job on. See the example of [`JobStore`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Claim {
    /// The job's name.
    pub job: String,
    /// The version of the record from which the claim was worked out.
    pub version: u64,
    /// The new cursor.
    pub cursor: Cursor,
    /// The name of the replica.
    pub replica: String,
    /// The run to start, if any.
    pub start: Option<Start>,
}

/// The run that a [`Claim`] starts. See the example of [`JobStore`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Start {
    /// See [`Run::claimant`].
    pub claimant: u64,
    /// See [`Run::scheduled_at`].
    pub scheduled_at: SystemTime,
    /// See [`Run::reruns`].
    pub reruns: u32,
    /// How long from now its lease lasts.
    pub lease: Duration,
}

/// A request to extend a run's lease. See the example of [`JobStore`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Renewal {
    /// The job's name.
    pub job: String,
    /// The run's token.
    pub token: u64,
    /// How long from now the lease is to last.
    pub lease: Duration,
}

/// The end of a run. See the example of [`JobStore`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finish {
    /// The job's name.
    pub job: String,
    /// The run's token.
    pub token: u64,
    /// How it ended.
    pub outcome: RunOutcome,
}
