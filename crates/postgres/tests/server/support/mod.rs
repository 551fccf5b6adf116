//! What the tests share.
//!
//! Most replicas here are on a manual clock, and look at the store only when a test says so. The
//! server's clock cannot be moved, so a test moves the times in its tables back instead.

mod node;
mod server;
pub mod tls;

use std::fmt::Display;
use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use node::Node;
use postgres::types::FromSqlOwned;
pub use server::{PASSWORD, PATIENCE, Server, program, wait_until};
use steadypool::Schedule;
use steadypool_postgres::PostgresStore;

pub const HOUR: Duration = Duration::from_secs(3600);
/// No test lasts this long.
pub const LEASE: Duration = Duration::from_secs(600);

/// The first tick of [`hourly`] to come. None comes by itself during the tests.
static NEXT_TICK: LazyLock<u64> =
    LazyLock::new(|| UNIX_EPOCH.elapsed().unwrap().as_secs() + HOUR.as_secs() / 2);

/// `tick(0)` is half an hour ago, and `tick(-1)` the one before.
pub fn tick(number: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(NEXT_TICK.saturating_add_signed((number - 1) * 3600))
}

pub fn hourly() -> Schedule {
    Schedule::from_fn(|after| (-100..100).map(tick).find(|&time| time > after))
}

pub fn store(url: &str) -> PostgresStore {
    PostgresStore::new(url).unwrap().timeout(PATIENCE)
}

impl Server {
    #[track_caller]
    pub fn run(&self, sql: &str) {
        self.client().batch_execute(sql).unwrap();
    }

    #[track_caller]
    pub fn column<T: FromSqlOwned>(&self, sql: &str) -> Vec<T> {
        self.client().query(sql, &[]).unwrap().iter().map(|row| row.get(0)).collect()
    }

    /// Makes `hours` more ticks due, as if that long had passed since the last run ended.
    pub fn pass_hours(&self, hours: u32) {
        let back = |column| format!("{column} = {column} - interval '{hours} hours'");
        let times = ["through", "next_due", "last_success"].map(back).join(", ");
        self.run(&format!("UPDATE steadypool_jobs SET {times}"));
        self.run(&format!(
            "UPDATE steadypool_jobs SET {} WHERE outcome <> 'running'",
            back("ends_at")
        ));
        // The tables of release 0.1.0 lack this one.
        self.run(&format!(
            "DO $$ BEGIN UPDATE steadypool_jobs SET {};
            EXCEPTION WHEN undefined_column THEN END $$",
            back("paused_at")
        ));
    }

    pub fn expire_leases(&self) {
        self.run("UPDATE steadypool_jobs SET ends_at = now() WHERE outcome = 'running'");
    }

    /// Each run that has ended, as "replica outcome", oldest first.
    pub fn history(&self) -> Vec<String> {
        self.column("SELECT replica || ' ' || outcome FROM steadypool_runs ORDER BY job, number")
    }
}

/// Holds threads until it is opened. Clones are the same gate.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn task(&self) -> impl Fn() + use<> {
        let gate = self.clone();
        move || {
            let (is_open, opened) = &*gate.0;
            let waited = opened.wait_timeout_while(is_open.lock().unwrap(), PATIENCE, |it| !*it);
            assert!(*waited.unwrap().0, "the gate was never opened");
        }
    }

    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }
}

#[track_caller]
pub fn assert_contains(text: impl Display, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

/// An error and its sources.
pub fn in_full(error: impl Into<anyhow::Error>) -> String {
    format!("{:#}", error.into())
}
