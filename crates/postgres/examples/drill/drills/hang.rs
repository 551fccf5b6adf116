//! A run that hangs is reported by every replica. It keeps the others out, but for no longer than
//! its job's longest lease.

use anyhow::{Result, ensure};

use crate::fleet::{Fleet, SIZE};
use crate::jobs::{BOUNDED, HANGS, LONGEST_LEASE};
use crate::journal::{Entry, Event};
use crate::replica::{LONG_LEASE, Settings};
use crate::server::Server;

pub fn run(server: &Server) -> Result<String> {
    let settings = Settings { is_stuck: true, ..Settings::new(&[HANGS, BOUNDED], LONG_LEASE) };
    let mut fleet = Fleet::new(server.url(), settings)?;
    fleet.grow_to(1)?;
    fleet.wait_for(&HANGS, "its run", Entry::is_start)?;
    let hung = fleet.wait_for(&BOUNDED, "its run", Entry::is_start)?.start();
    fleet.settings.is_stuck = false;
    fleet.grow_to(SIZE)?;

    for name in Vec::from_iter((0..SIZE).map(|place| fleet.name(place))) {
        let what = format!("a report from {name}");
        fleet.wait_for(&HANGS, &what, |it| it.replica == name && it.behind().is_some())?;
    }
    let is_loss =
        |it: &Entry| matches!(it.event, Event::ReportedLost { tick } if hung == Some(tick));
    fleet.wait_for(&BOUNDED, "a report of the lost run", is_loss)?;
    fleet.wait_for(&BOUNDED, "another replica to take over", Entry::is_success)?;

    let runs = fleet.entries(&HANGS)?.iter().filter(|it| it.is_start()).count();
    ensure!(runs == 1, "{}: {runs} runs began, though the first has not ended", HANGS.name);
    let lease = "SELECT extract(epoch FROM ended_at - started_at)::float8 FROM steadypool_runs
        WHERE job = $1 AND outcome = 'lost' ORDER BY number LIMIT 1";
    let held: f64 = server.client().query_one(lease, &[&BOUNDED.name])?.get(0);
    let is_exact = (held - LONGEST_LEASE.as_secs_f64()).abs() < 0.01;
    ensure!(is_exact, "{}: its lease lasted {held} s, not {LONGEST_LEASE:?}", BOUNDED.name);
    Ok(format!("{SIZE} replicas reported it, and the bounded job moved after {LONGEST_LEASE:?}"))
}
