//! Kills and pauses replicas and their server, and then audits every tick.

mod audit;
mod fleet;
mod jobs;
mod journal;
mod replica;
#[path = "../../tests/server/support/server.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod server;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};
use std::{env, thread};

use anyhow::{Result, anyhow};
use clap::Parser;
use steadypool::store::{JobStore, Record};
use steadypool_postgres::PostgresStore;

use audit::{Evidence, Tally};
use fleet::{Fleet, SIZE};
use jobs::{JOBS, LEASE};
use server::{PATIENCE, Server, wait_until};

/// Starts a throw-away PostgreSQL and three replicas, kills and pauses them, and checks from the
/// replicas' own journals that each tick ran once, or was reported or counted.
#[derive(Parser)]
#[command(name = "replica-drill")]
struct Options {
    /// Chooses the faults and their order. The timing is the machine's.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// For how long faults go on.
    #[arg(long, default_value_t = 30)]
    seconds: u64,
    /// Be a replica, with this journal.
    #[arg(long, hide = true)]
    replica: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    KillOne,
    KillAll,
    PauseOne,
    Deploy,
    CrashServer,
    FreezeServer,
}

fn main() -> Result<ExitCode> {
    let Options { seed, seconds, replica } = Options::parse();
    if let Some(journal) = replica {
        return replica::serve(&env::var("DATABASE_URL")?, &journal).map(|()| ExitCode::SUCCESS);
    }
    let mut server = Server::new();
    let before = read_records(&server)?;
    let mut fleet = Fleet::start(server.url())?;
    let faults = make_trouble(&mut server, &mut fleet, seed, Duration::from_secs(seconds))?;

    let calm_since = SystemTime::now();
    let has_resumed = |record: &Record| record.cursor.through > calm_since;
    wait_until("every job has resumed", || {
        thread::sleep(LEASE / 10);
        read_records(&server).is_ok_and(|records| records.iter().all(has_resumed))
    });
    (0..SIZE).try_for_each(|place| fleet.stop(place))?;

    let (entries, after) = (fleet.journals()?, read_records(&server)?);
    let mut tally = Tally::default();
    for (job, (before, after)) in JOBS.iter().zip(before.iter().zip(&after)) {
        let evidence = Evidence {
            ticks: job.ticks(before.cursor.through, after.cursor.through),
            entries: entries.iter().filter(|entry| entry.job == job.name).cloned().collect(),
            counted_as_missed: after.cursor.missed,
            still_open: after.last_run.as_ref().map(|run| journal::millis(run.scheduled_at)),
            died_reporting: losses_found_by(&server, job.name, &fleet.killed)?,
        };
        audit::check(job, &evidence, &mut tally);
    }

    let count = |kinds: &[Fault]| faults.iter().filter(|fault| kinds.contains(fault)).count();
    tally.violations.iter().for_each(|violation| eprintln!("{violation}"));
    println!(
        "seed {seed}: {} kills, {} pauses, {} deploys, {} server crashes, {} freezes; {tally}",
        fleet.killed.len(),
        count(&[Fault::PauseOne]),
        count(&[Fault::Deploy]),
        count(&[Fault::CrashServer]),
        count(&[Fault::FreezeServer]),
    );
    Ok(if tally.violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Goes through every kind of fault, in a fresh order each round, and through one round at least.
fn make_trouble(
    server: &mut Server,
    fleet: &mut Fleet,
    seed: u64,
    span: Duration,
) -> Result<Vec<Fault>> {
    use Fault::*;
    let mut round =
        [KillOne, KillOne, KillAll, PauseOne, PauseOne, Deploy, CrashServer, FreezeServer];
    let (mut random, start, mut done) =
        (fastrand::Rng::with_seed(seed), Instant::now(), Vec::new());
    while done.len() < round.len() || start.elapsed() < span {
        if done.len() % round.len() == 0 {
            random.shuffle(&mut round);
        }
        let fault = round[done.len() % round.len()];
        // Some faults are over within a lease, and some are not.
        let (place, length) = (random.usize(..SIZE), LEASE.mul_f64(random.f64() * 1.8));
        thread::sleep(LEASE.mul_f64(0.3 + random.f64()));
        match fault {
            KillOne => fleet.kill_for(place..place + 1, length)?,
            KillAll => fleet.kill_for(0..SIZE, length)?,
            PauseOne => fleet.pause_for(place, length),
            Deploy => fleet.stop(place).and_then(|()| fleet.replace(place))?,
            CrashServer => {
                server.stop();
                thread::sleep(length);
                server.start();
            }
            FreezeServer => {
                server.freeze();
                thread::sleep(length);
                server.thaw();
            }
        }
        done.push(fault);
    }
    Ok(done)
}

fn read_records(server: &Server) -> Result<Vec<Record>> {
    let mut store = PostgresStore::new(&server.url())?.timeout(PATIENCE);
    store.read(&JOBS.map(|job| job.name)).map_err(|error| anyhow!(error))
}

/// The ticks that one of these replicas put on record as lost.
fn losses_found_by(server: &Server, job: &str, replicas: &[String]) -> Result<Vec<u64>> {
    let rows = server.client().query(
        "SELECT scheduled_at FROM steadypool_runs WHERE job = $1 AND outcome = 'lost'
            AND coalesce(replace(message, 'found by ', ''), replica) = ANY($2)",
        &[&job, &replicas],
    )?;
    Ok(rows.iter().map(|row| journal::millis(row.get(0))).collect())
}
