//! The ticks that pass while all replicas are down are counted and reported.

use anyhow::{Result, ensure};

use super::pass_nights;
use crate::evidence::record;
use crate::fleet::{Fleet, SIZE};
use crate::jobs::{BEAT, NIGHTLY};
use crate::journal::Entry;
use crate::replica::{LONG_LEASE, Settings};
use crate::server::Server;

const NIGHTS: u32 = 89;

pub fn run(server: &Server) -> Result<String> {
    let settings = Settings::new(&[&NIGHTLY[..], &[BEAT]].concat(), LONG_LEASE);
    let mut fleet = Fleet::start(server.url(), settings)?;
    // By then the jobs that were scheduled before it have their rows.
    fleet.wait_for(&BEAT, "a run", Entry::is_success)?;
    fleet.stop_all()?;
    NIGHTLY.iter().try_for_each(|job| pass_nights(server, job, NIGHTS))?;

    fleet.grow_to(SIZE)?;
    for job in &NIGHTLY {
        fleet.wait_for(job, "a report of the missed ticks", |it| it.behind().is_some())?;
    }
    fleet.stop_all()?;

    for job in &NIGHTLY {
        let (entries, cursor) = (fleet.entries(job)?, record(server, job.name)?.cursor);
        let (name, runs, missed) = (job.name, cursor.runs, cursor.missed);
        // A real midnight may add one.
        let is_all = (0..=1).any(|more| runs + missed == u64::from(NIGHTS) + more);
        ensure!(is_all, "{name}: {runs} ticks were claimed and {missed} missed");
        let reports = Vec::from_iter(entries.iter().filter_map(Entry::behind));
        let has_count = reports.iter().any(|it| it.contains(&format!("{missed} ticks")));
        ensure!(has_count, "{name}: {missed} ticks were missed, but the reports are {reports:?}");
    }
    Ok(format!("{NIGHTS} nights were counted and reported"))
}
