//! Does to replicas and their server what production would, and then audits every tick.

mod audit;
mod drills;
mod evidence;
mod fleet;
mod jobs;
mod journal;
mod replica;
#[path = "../../tests/server/support/server.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod server;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, anyhow};
use clap::{Parser, ValueEnum};

use server::Server;

/// Runs drills side by side, each with replica processes and a throw-away PostgreSQL of its own.
/// The replicas' own journals say what ran and what was reported.
#[derive(Parser)]
#[command(name = "replica-drill")]
struct Options {
    /// The drills to run. The default is all, but for rolling-deploy if the released code is missing.
    drills: Vec<Drill>,
    /// Chooses the random faults and their order. The timing is the machine's.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// For how long random faults go on.
    #[arg(long, default_value_t = 30)]
    seconds: u64,
    /// Be a replica, with this journal.
    #[arg(long, hide = true)]
    replica: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Drill {
    /// Replicas are killed, stopped and redeployed, and their server crashes and freezes
    Faults,
    /// The released code is replaced by this code, which is then rolled back
    RollingDeploy,
    /// A deploy cuts runs short, and each ends in another way
    CutShort,
    /// All replicas are down for 89 nights
    Outage,
    /// Runs hang, with and without a longest lease
    Hang,
    /// Three services have jobs of the same names
    Namespaces,
    /// The role is given a schema of its own
    OwnSchema,
    /// The first host accepts connections and says nothing
    SilentHost,
    /// The table of jobs is locked
    LockedTable,
    /// Jobs are paused on all replicas, which then restart
    Pause,
}

impl Drill {
    /// Returns what it saw, or what was wrong.
    fn run(self, &Options { seed, seconds, .. }: &Options) -> Result<String> {
        let server = &mut start_server();
        match self {
            Self::Faults => drills::faults::run(server, seed, Duration::from_secs(seconds)),
            Self::RollingDeploy => {
                let released = env::var_os("RELEASED_DRILL")
                    .context("RELEASED_DRILL is not set; scripts/replica-drill builds that")?;
                drills::rolling_deploy::run(server, released.into())
            }
            Self::CutShort => drills::cut_short::run(server),
            Self::Outage => drills::outage::run(server),
            Self::Hang => drills::hang::run(server),
            Self::Namespaces => drills::namespaces::run(server),
            Self::OwnSchema => drills::own_schema::run(server),
            Self::SilentHost => drills::silent_host::run(server),
            Self::LockedTable => drills::locked_table::run(server),
            Self::Pause => drills::pause::run(server),
        }
    }
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if let Some(journal) = &options.replica {
        return replica::serve(journal).map(|()| ExitCode::SUCCESS);
    }
    let mut drills = options.drills.clone();
    if drills.is_empty() {
        let has_released_code = std::env::var_os("RELEASED_DRILL").is_some();
        let can_run = |drill: &&Drill| has_released_code || !matches!(drill, Drill::RollingDeploy);
        drills.extend(Drill::value_variants().iter().filter(can_run));
    }
    let mut exit = ExitCode::SUCCESS;
    thread::scope(|scope| {
        let threads = Vec::from_iter(drills.iter().map(|it| scope.spawn(|| it.run(&options))));
        for (drill, thread) in drills.iter().zip(threads) {
            let name = drill.to_possible_value().expect("none is hidden");
            match thread.join().unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
                Ok(summary) => println!("{}: {summary}", name.get_name()),
                Err(error) => {
                    eprintln!("{} FAILED: {error:#}", name.get_name());
                    exit = ExitCode::FAILURE;
                }
            }
        }
    });
    Ok(exit)
}

fn start_server() -> Server {
    let mut server = Server::stopped();
    server.configure("fsync = off");
    // On a busy machine, SCRAM in a debug build can take longer than a replica's time-out.
    server.write("data/pg_hba.conf", "host all all all password");
    server.start();
    server
}
