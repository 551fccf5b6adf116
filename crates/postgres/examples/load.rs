//! Measures claims per second, and the load on a throw-away PostgreSQL that syncs its commits.

#[path = "../tests/server/support/server.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod server;

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use steadypool::{Failure, FailureKind, MissedTicks, Pool, Replica, Schedule, current_run};
use steadypool_postgres::PostgresStore;

use server::{Server, stat};

/// Shares jobs that do nothing among replicas in this process, and prints a table.
#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1000)]
    jobs: usize,
    #[arg(long, default_value_t = 3)]
    replicas: usize,
    /// For how long each row is measured.
    #[arg(long, default_value_t = 30)]
    seconds: u64,
}

const WARM_UP: Duration = Duration::from_secs(3);

fn main() -> Result<()> {
    let options = Options::parse();
    println!(
        "| Each job is due | Claims/s | Statements/s | Server CPU | WAL kB/s | Late, median | Late, 99% |"
    );
    println!("|---|---|---|---|---|---|---|");
    let every = |millis| Schedule::every(Duration::from_millis(millis));
    measure(&options, "never", Schedule::every(Duration::MAX), false)?;
    measure(&options, "every 10 s", every(10_000), true)?;
    measure(&options, "every second", every(1000), true)?;
    measure(&options, "always", every(1).on_missed_ticks(MissedTicks::CatchUp), false)
}

fn measure(options: &Options, label: &str, schedule: Schedule, is_punctual: bool) -> Result<()> {
    let mut server = Server::stopped();
    server.configure("shared_preload_libraries = pg_stat_statements");
    server.start();
    server.client().batch_execute("CREATE EXTENSION pg_stat_statements")?;

    let lateness = Arc::<Mutex<Vec<Duration>>>::default();
    // The last row is behind on purpose.
    let report = |failure: &Failure| {
        if failure.kind() != FailureKind::JobBehind {
            eprintln!("{failure}");
        }
    };
    let pools =
        (0..options.replicas).map(|_| Pool::builder().threads(2).on_failure(report).build());
    let pools = pools.collect::<Result<Vec<_>, _>>()?;
    for pool in &pools {
        let replica = Replica::new(PostgresStore::new(&server.url())?)?;
        for number in 0..options.jobs {
            let lateness = Arc::clone(&lateness);
            pool.schedule(format!("job {number}"), schedule.clone().shared(&replica), move || {
                let late = current_run().and_then(|run| run.scheduled_at().elapsed().ok());
                lateness.lock().unwrap().push(late.unwrap_or_default());
            })?;
        }
    }
    thread::sleep(WARM_UP);
    let before = Counters::read(&server)?;
    lateness.lock().unwrap().clear();
    thread::sleep(Duration::from_secs(options.seconds));
    let mut lateness = std::mem::take(&mut *lateness.lock().unwrap());
    let after = Counters::read(&server)?;
    for pool in pools {
        ensure!(pool.close(Duration::MAX).is_clean(), "a pool left work undone");
    }

    lateness.sort();
    let late = |percent: usize| match lateness.get(lateness.len() * percent / 100) {
        Some(late) if is_punctual => format!("{} ms", late.as_millis()),
        _ => "-".to_owned(),
    };
    let rate = |count: f64| count / (after.at - before.at).as_secs_f64();
    println!(
        "| {label} | {:.0} | {:.1} | {:.1}% | {:.0} | {} | {} |",
        rate(lateness.len() as f64),
        rate(after.statements - before.statements),
        rate(after.cpu_seconds - before.cpu_seconds) * 100.0,
        rate(after.wal_bytes - before.wal_bytes) / 1000.0,
        late(50),
        late(99),
    );
    Ok(())
}

struct Counters {
    at: Instant,
    statements: f64,
    wal_bytes: f64,
    cpu_seconds: f64,
}

impl Counters {
    fn read(server: &Server) -> Result<Self> {
        let row = server.client().query_one(
            "SELECT coalesce(sum(calls), 0)::float8, (pg_current_wal_lsn() - '0/0')::float8
            FROM pg_stat_statements WHERE query LIKE '%steadypool%'",
            &[],
        )?;
        // User and system time, of each process and of the children that it has reaped.
        let times =
            server.processes().into_iter().filter_map(stat).flat_map(|it| it[11..15].to_vec());
        let ticks = times.map(|ticks| ticks.parse::<f64>()).sum::<Result<f64, _>>()?;
        let cpu_seconds = ticks / rustix::param::clock_ticks_per_second() as f64;
        Ok(Self { at: Instant::now(), statements: row.get(0), wal_bytes: row.get(1), cpu_seconds })
    }
}
