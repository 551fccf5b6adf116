//! Random faults, in replicas and in their server.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::evidence::stop_and_audit;
use crate::fleet::{Fleet, SIZE};
use crate::jobs::MIXED;
use crate::replica::{SHORT_GRACE, SHORT_LEASE, Settings};
use crate::server::Server;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    KillOne,
    KillAll,
    FreezeOne,
    Deploy,
    CrashServer,
    FreezeServer,
}

pub fn run(server: &mut Server, seed: u64, span: Duration) -> Result<String> {
    // Some runs end within the grace of a deploy, and some do not.
    let settings = Settings { grace: SHORT_GRACE, ..Settings::new(&MIXED, SHORT_LEASE) };
    let mut fleet = Fleet::start(server.url(), settings)?;
    let faults = make_trouble(server, &mut fleet, seed, span)?;
    let tally = stop_and_audit(server, &mut fleet).with_context(|| format!("seed {seed}"))?;

    let count = |kind| faults.iter().filter(|&&fault| fault == kind).count();
    Ok(format!(
        "seed {seed}: {} kills, {} freezes, {} deploys, {} server crashes, {} server freezes; {tally}",
        fleet.killed.len(),
        count(Fault::FreezeOne),
        count(Fault::Deploy),
        count(Fault::CrashServer),
        count(Fault::FreezeServer),
    ))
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
        [KillOne, KillOne, KillAll, FreezeOne, FreezeOne, Deploy, CrashServer, FreezeServer];
    let (mut random, start, mut done) =
        (fastrand::Rng::with_seed(seed), Instant::now(), Vec::new());
    while done.len() < round.len() || start.elapsed() < span {
        if done.len() % round.len() == 0 {
            random.shuffle(&mut round);
        }
        let fault = round[done.len() % round.len()];
        // Some faults are over within a lease, and some are not.
        let (place, length) = (random.usize(..SIZE), SHORT_LEASE.mul_f64(random.f64() * 1.8));
        thread::sleep(SHORT_LEASE.mul_f64(0.3 + random.f64()));
        match fault {
            KillOne => fleet.kill_for(place..place + 1, length)?,
            KillAll => fleet.kill_for(0..SIZE, length)?,
            FreezeOne => fleet.freeze_for(place, length),
            Deploy => fleet.redeploy(place)?,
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
