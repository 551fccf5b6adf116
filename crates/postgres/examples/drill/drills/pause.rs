//! A pause holds on all replicas and across a restart. The ticks that it passes over are not run,
//! counted as missed or reported.

use std::thread;
use std::time::SystemTime;

use anyhow::{Result, ensure};

use super::pass_nights;
use crate::evidence::{record, store};
use crate::fleet::{Fleet, SIZE};
use crate::jobs::{BEAT, NIGHTLY, TICKER};
use crate::journal::{Entry, millis};
use crate::replica::{SHORT_LEASE, Settings};
use crate::server::Server;

pub fn run(server: &Server) -> Result<String> {
    // The ticker would catch up on any tick that it was left. On a busy machine it may really fall
    // behind, so it is the nightly jobs that must report nothing.
    let paused = [&NIGHTLY[..], &[TICKER]].concat();
    let (began, mut store) = (millis(SystemTime::now()), store(server)?);
    let settings = Settings::new(&[&paused[..], &[BEAT]].concat(), SHORT_LEASE);
    let mut fleet = Fleet::start(server.url(), settings)?;
    fleet.wait_for(&TICKER, "a run", Entry::is_success)?;

    for job in &paused {
        store.pause(None, job.name)?;
    }
    let paused_by = millis(SystemTime::now());
    NIGHTLY.iter().try_for_each(|job| pass_nights(server, job, 5))?;
    let_all_look(&mut fleet)?;
    fleet.stop_all()?;
    fleet.grow_to(SIZE)?;
    let_all_look(&mut fleet)?;

    let resumed_after = millis(SystemTime::now());
    for job in &paused {
        ensure!(store.resume(None, job.name)?.was_paused, "{} was not paused", job.name);
    }
    fleet.wait_for(&TICKER, "a run after the pause", |it| it.start() > Some(resumed_after))?;
    let_all_look(&mut fleet)?;
    fleet.stop_all()?;

    let is_passed_over = |&tick: &u64| tick < began || (paused_by < tick && tick < resumed_after);
    for job in &paused {
        let entries = fleet.entries(job)?;
        let ticks = Vec::from_iter(entries.iter().filter_map(Entry::start).filter(is_passed_over));
        ensure!(ticks.is_empty(), "{}: the paused ticks {ticks:?} ran", job.name);
    }
    for job in &NIGHTLY {
        let (entries, missed) = (fleet.entries(job)?, record(server, job.name)?.cursor.missed);
        let reports = Vec::from_iter(entries.iter().filter_map(Entry::behind));
        ensure!(reports.is_empty(), "{}: the pause was reported: {reports:?}", job.name);
        ensure!(missed == 0, "{}: {missed} paused ticks were counted as missed", job.name);
    }
    Ok(format!("no tick of {} ms and 5 nights was run or reported", resumed_after - paused_by))
}

/// Each job looks at the store at least once a lease. The job that is not paused must go on.
fn let_all_look(fleet: &mut Fleet) -> Result<()> {
    let since = SystemTime::now();
    fleet.wait_for(&BEAT, "a run", |it| it.is_success() && it.at > since)?;
    thread::sleep(SHORT_LEASE * 3 / 2);
    Ok(())
}
