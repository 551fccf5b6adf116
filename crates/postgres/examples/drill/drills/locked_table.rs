//! Statements that time out on a lock are reported, and leave no backends behind.

use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::evidence::stop_and_audit;
use crate::fleet::{Fleet, SIZE};
use crate::jobs::BEAT;
use crate::journal::{Entry, Event};
use crate::replica::{SHORT_LEASE, Settings};
use crate::server::{PATIENCE, Server};

pub fn run(server: &Server) -> Result<String> {
    let mut fleet = Fleet::start(server.url(), Settings::new(&[BEAT], SHORT_LEASE))?;
    fleet.wait_for(&BEAT, "a run", Entry::is_success)?;

    let mut holder = server.client();
    holder.batch_execute("BEGIN; LOCK TABLE steadypool_jobs")?;
    for name in Vec::from_iter((0..SIZE).map(|place| fleet.name(place))) {
        let is_it = |it: &Entry| it.replica == name && matches!(it.event, Event::ReportedStore);
        fleet.wait_for(&BEAT, &format!("a report from {name}"), is_it)?;
    }
    thread::sleep(fleet.settings.timeout() * 10);

    // A backend that is on its way out may be counted, but a pile never shrinks.
    let start = Instant::now();
    loop {
        let backends = holder.query("SELECT FROM pg_locks WHERE NOT granted", &[])?.len();
        if backends <= SIZE {
            break;
        }
        ensure!(start.elapsed() < PATIENCE, "{SIZE} replicas keep {backends} backends waiting");
        thread::sleep(SHORT_LEASE / 10);
    }
    holder.batch_execute("COMMIT")?;
    Ok(stop_and_audit(server, &mut fleet)?.to_string())
}
