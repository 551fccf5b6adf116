//! What can go wrong.

use std::time::Duration;
use std::{io, iter};

pub(crate) const CONNECTION_STRING: &str = "the connection string";

/// Why a connection string was refused, or the database could not be used. Neither it nor its
/// sources hold the password.
///
/// ```
/// let error = steadypool_postgres::PostgresStore::new("host=db sslmode=on").unwrap_err();
/// assert!(error.to_string().starts_with("the connection string has a bad value for sslmode"));
/// ```
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] pub(crate) Fault);

/// Kept private, so that the driver's types are no part of this crate's API.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{origin} {why}")]
    Setting { origin: String, why: String },
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    #[error("cannot connect to PostgreSQL at {server}{advice}")]
    Connect { server: String, advice: &'static str, source: Reason },
    #[error("PostgreSQL did not carry out a statement")]
    Statement(#[source] Reason),
    #[error("PostgreSQL at {server} did not answer within {timeout:?}")]
    Silent { server: String, timeout: Duration },
    #[error("no thread could be started for the connection")]
    NoThread(#[source] io::Error),
    #[error("the connection's thread panicked")]
    Panicked,
    #[error(
        "the tables are in format {found}, but this steadypool-postgres knows only format {known}; \
         upgrade it"
    )]
    NewerFormat { found: i32, known: i32 },
    #[error("the database {0}")]
    Unfit(String),
}

impl Fault {
    pub(crate) fn in_string(why: impl Into<String>) -> Self {
        Self::Setting { origin: CONNECTION_STRING.to_owned(), why: why.into() }
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Statement(Reason::of(&error))
    }
}

/// What the driver or the server said, on one line that cannot act on a terminal.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Reason(String);

impl Reason {
    pub(crate) fn new(text: &str) -> Self {
        let escape = |c: char| match c {
            '"' | '\'' | '\\' => c.to_string(),
            _ => c.escape_debug().to_string(),
        };
        Self(text.chars().map(escape).collect())
    }

    pub(crate) fn of(error: &tokio_postgres::Error) -> Self {
        let outermost: &dyn std::error::Error = error.as_db_error().map_or(error, |said| said);
        let chain = iter::successors(Some(outermost), |error| error.source());
        Self::new(&Vec::from_iter(chain.map(ToString::to_string)).join(": "))
    }
}
