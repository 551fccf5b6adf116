//! What can go wrong.

use std::time::Duration;
use std::{io, iter};

/// Why a connection string was refused, or the database could not be used. Neither it nor its
/// sources hold the password.
///
/// ```
/// let error = steadypool_postgres::PostgresStore::new("host=db sslmode=on").unwrap_err();
/// assert!(error.to_string().starts_with("the connection string has an sslmode that is not"));
/// ```
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] pub(crate) Fault);

/// Kept private, so that the driver's types are no part of this crate's API.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the connection string {0}")]
    Setting(String),
    #[error("cannot connect to PostgreSQL at {server}{advice}")]
    Connect { server: String, advice: &'static str, source: Reason },
    #[error("PostgreSQL did not carry out a statement")]
    Statement(#[source] Reason),
    #[error("PostgreSQL at {server} did not answer within {timeout:?}")]
    Silent { server: String, timeout: Duration },
    #[error("PostgreSQL at {server} has left {count} connections unanswered, so no more is opened")]
    Unanswered { server: String, count: usize },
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

impl From<postgres::Error> for Fault {
    fn from(error: postgres::Error) -> Self {
        Self::Statement(Reason::of(&error))
    }
}

/// What the driver or the server said, on one line that cannot act on a terminal.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Reason(String);

impl Reason {
    pub(crate) fn of(error: &postgres::Error) -> Self {
        let outermost: &dyn std::error::Error = error.as_db_error().map_or(error, |said| said);
        let chain = iter::successors(Some(outermost), |error| error.source());
        let text = Vec::from_iter(chain.map(ToString::to_string)).join(": ");
        let escape = |c: char| match c {
            '"' | '\'' | '\\' => c.to_string(),
            _ => c.escape_debug().to_string(),
        };
        Self(text.chars().map(escape).collect())
    }
}
