//! The database. Its queries block, so they belong on the pool.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use rusqlite::{Connection, Error, OptionalExtension, Result};
use steadypool::WorkerLocal;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS notes (title TEXT PRIMARY KEY, text TEXT NOT NULL);
";

#[derive(Clone)]
pub struct Notes {
    /// Each worker opens its own at first use, and keeps it.
    connection: WorkerLocal<Connection, Error>,
    count: Arc<AtomicI64>,
}

impl Notes {
    pub fn open(path: String) -> Result<Self> {
        Connection::open(&path)?.execute_batch(SCHEMA)?;
        let connection = WorkerLocal::try_new(move || {
            let connection = Connection::open(&path)?;
            connection.busy_timeout(Duration::from_secs(60))?;
            Ok(connection)
        });
        Ok(Self { connection, count: Arc::default() })
    }

    pub fn add(&self, title: &str, text: &str) -> Result<()> {
        let sql = "INSERT INTO notes VALUES (?, ?)";
        self.connection.try_with(|db| db.execute(sql, [title, text]).map(drop))
    }

    pub fn get(&self, title: &str) -> Result<Option<String>> {
        let sql = "SELECT text FROM notes WHERE title = ?";
        self.connection.try_with(|db| db.query_row(sql, [title], |row| row.get(0)).optional())
    }

    pub fn vacuum(&self) -> Result<()> {
        self.connection.try_with(|db| db.execute_batch("VACUUM"))
    }

    pub fn refresh_count(&self) -> Result<()> {
        let sql = "SELECT count(*) FROM notes";
        let count = self.connection.try_with(|db| db.query_row(sql, [], |row| row.get(0)))?;
        self.count.store(count, Relaxed);
        Ok(())
    }

    /// The number of notes at the last refresh. This one does not block.
    pub fn cached_count(&self) -> i64 {
        self.count.load(Relaxed)
    }
}
