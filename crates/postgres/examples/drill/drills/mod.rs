//! The drills, one to a file.
//!
//! A drill sleeps only to give a fault the time to show. What must happen is waited for, so a busy
//! machine makes a drill slower, and does not make it fail.

pub mod cut_short;
pub mod faults;
pub mod hang;
pub mod locked_table;
pub mod namespaces;
pub mod outage;
pub mod own_schema;
pub mod pause;
pub mod rolling_deploy;
pub mod silent_host;

use anyhow::{Result, ensure};

use crate::jobs::Job;
use crate::server::Server;

/// Moves a job's record into the past, since the server's clock cannot be moved on.
fn pass_nights(server: &Server, job: &Job, nights: u32) -> Result<()> {
    let back = |column| format!("{column} = {column} - interval '{} hours'", nights * 24);
    let times = ["created_at", "through", "next_due", "paused_at"].map(back).join(", ");
    let update = format!("UPDATE steadypool_jobs SET {times} WHERE name = $1");
    ensure!(server.client().execute(&update, &[&job.name])? == 1, "{} has no row", job.name);
    Ok(())
}
