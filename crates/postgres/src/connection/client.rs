//! Statements that block, until a deadline at most.

use std::rc::Rc;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::link::Link;
use crate::error::Fault;

/// Keeps a deadline within what an `Instant` holds.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];
type Answer<T> = Result<T, StatementError>;

/// When a call must have ended.
#[derive(Clone, Copy)]
pub(super) struct Deadline {
    pub(super) at: Instant,
    pub(super) timeout: Duration,
}

impl Deadline {
    pub(super) fn after(timeout: Duration) -> Self {
        Self { at: Instant::now() + timeout.min(LONGEST_WAIT), timeout }
    }

    pub(super) fn has_passed(self) -> bool {
        Instant::now() >= self.at
    }
}

/// Why a statement has no result.
pub(crate) enum StatementError {
    Failed(tokio_postgres::Error),
    TimedOut { server: String, timeout: Duration },
}

impl From<StatementError> for Fault {
    fn from(error: StatementError) -> Self {
        match error {
            StatementError::Failed(error) => error.into(),
            StatementError::TimedOut { server, timeout } => Self::Silent { server, timeout },
        }
    }
}

pub(crate) struct Client {
    link: Link,
    runtime: Rc<Runtime>,
    pub(super) deadline: Deadline,
}

impl Client {
    pub(super) fn new(link: Link, runtime: Rc<Runtime>, deadline: Deadline) -> Self {
        Self { link, runtime, deadline }
    }

    pub(crate) fn query_typed(&mut self, sql: &str, with: Parameters) -> Answer<Vec<Row>> {
        self.wait(async |driver| driver.query_typed(sql, with).await)
    }

    pub(crate) fn query_typed_one(&mut self, sql: &str, with: Parameters) -> Answer<Row> {
        self.wait(async |driver| driver.query_typed_one(sql, with).await)
    }

    pub(crate) fn execute_typed(&mut self, sql: &str, with: Parameters) -> Answer<u64> {
        self.wait(async |driver| driver.execute_typed(sql, with).await)
    }

    pub(crate) fn batch_execute(&mut self, sql: &str) -> Answer<()> {
        self.wait(async |driver| driver.batch_execute(sql).await)
    }

    fn wait<T>(
        &mut self,
        statement: impl AsyncFnOnce(&tokio_postgres::Client) -> Result<T, tokio_postgres::Error>,
    ) -> Answer<T> {
        let Self { link, runtime, deadline } = self;
        if !deadline.has_passed()
            && let Ok(result) =
                runtime.block_on(async { timeout_at(deadline.at, link.run(statement)).await })
        {
            return result.map_err(StatementError::Failed);
        }
        Err(StatementError::TimedOut {
            server: link.peer.host.to_string(),
            timeout: deadline.timeout,
        })
    }

    /// Whether a statement that timed out may still be running.
    pub(super) fn is_busy(&self) -> bool {
        self.link.is_busy
    }

    pub(super) fn into_link(self) -> Link {
        self.link
    }
}
