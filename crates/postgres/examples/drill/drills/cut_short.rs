//! A run that a deploy cuts short is on record as cancelled, is reported, and is run again if its
//! job asks for that, however it ends.

use anyhow::{Result, ensure};

use crate::fleet::Fleet;
use crate::jobs::{CUT_SHORT, Job, Stuck};
use crate::journal::{Entry, Event};
use crate::replica::{LONG_LEASE, SHORT_GRACE, Settings};
use crate::server::Server;

pub fn run(server: &Server) -> Result<String> {
    let settings = Settings { threads: CUT_SHORT.len(), ..Settings::new(&CUT_SHORT, LONG_LEASE) };
    let settings = Settings { is_stuck: true, grace: SHORT_GRACE, ..settings };
    let mut fleet = Fleet::new(server.url(), settings)?;
    fleet.grow_to(1)?;
    for job in &CUT_SHORT {
        fleet.wait_for(job, "its run", Entry::is_start)?;
        if let Some(Stuck::AwaitsRetry) = job.when_stuck {
            fleet
                .wait_for(job, "a failed attempt", |it| matches!(it.event, Event::Ended { .. }))?;
        }
    }

    fleet.settings = Settings::new(&CUT_SHORT, LONG_LEASE);
    fleet.redeploy(0)?;
    CUT_SHORT.iter().try_for_each(|job| check_interrupted(server, &fleet, job))?;
    for job in CUT_SHORT.iter().filter(|job| job.reruns) {
        fleet.wait_for(job, "its rerun", Entry::is_success)?;
    }
    fleet.stop_all()?;

    for job in &CUT_SHORT {
        let ticks = Vec::from_iter(fleet.entries(job)?.iter().filter_map(Entry::start));
        let expected = vec![ticks[0]; 1 + usize::from(job.reruns)];
        ensure!(ticks == expected, "{}: it ran for the ticks {ticks:?}", job.name);
    }
    Ok(format!("{} runs were recorded and reported, and half were run again", CUT_SHORT.len()))
}

fn check_interrupted(server: &Server, fleet: &Fleet, job: &Job) -> Result<()> {
    let first = "SELECT outcome FROM steadypool_runs WHERE job = $1 AND number = 1";
    let row = server.client().query_opt(first, &[&job.name])?;
    let outcome = row.as_ref().map_or("nothing", |row| row.get(0));
    ensure!(outcome == "cancelled", "{}: its run is on record as {outcome}", job.name);

    let events = Vec::from_iter(fleet.entries(job)?.into_iter().map(|entry| entry.event));
    let is_report = |it: &Event| matches!(it, Event::ReportedCutShort | Event::ReportedError(_));
    ensure!(events.iter().any(is_report), "{}: its end was not reported: {events:?}", job.name);
    Ok(())
}
