//! Runs a [steadypool] job once across replicas, and across restarts, through PostgreSQL.
//!
//! ```no_run
//! use std::time::Duration;
//! use steadypool::{Pool, Replica, Schedule};
//! use steadypool_postgres::PostgresStore;
//!
//! let replica = Replica::new(PostgresStore::new(&std::env::var("DATABASE_URL")?)?)?;
//! let pool = Pool::new(4);
//! let hourly = Schedule::every(Duration::from_secs(3600)).shared(&replica);
//! pool.schedule("invoices", hourly, || println!("one replica does this"))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `docs/replicas.md` in the repository has the guarantees and their limits, and `docs/fleet.md`
//! has how to operate the jobs, and the stored format.

mod connection;
mod error;
mod fleet;
mod schema;
mod settings;
mod statements;
mod store;
mod stored;
mod tls;

pub use error::Error;
pub use fleet::Resumed;
pub use schema::DDL;
pub use store::PostgresStore;
pub use stored::{StoredJob, StoredRun};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/replicas.md")]
struct ReplicasPage;
