//! Services in different namespaces each run every tick, though their jobs have the same names.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::evidence::stop_and_audit;
use crate::fleet::Fleet;
use crate::jobs::{BEAT, ONE_OFF};
use crate::replica::{LONG_LEASE, Settings};
use crate::server::Server;

pub fn run(server: &Server) -> Result<String> {
    let mut fleets = Vec::new();
    for namespace in [None, Some("billing"), Some("mail")] {
        let mut fleet = Fleet::new(server.url(), Settings::new(&[BEAT, ONE_OFF], LONG_LEASE))?;
        fleet.settings.namespace = namespace.map(str::to_owned);
        fleet.grow_to(2)?;
        fleets.push((namespace.unwrap_or("the default"), fleet));
    }
    thread::sleep(Duration::from_secs(3));
    for (namespace, fleet) in &mut fleets {
        stop_and_audit(server, fleet).context(*namespace)?;
    }
    Ok(format!("each of {} services ran all its ticks", fleets.len()))
}
