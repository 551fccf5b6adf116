//! A schema that comes to be first on the default search path does not hide the tables.

use anyhow::{Result, ensure};

use crate::evidence::stop_and_audit;
use crate::fleet::Fleet;
use crate::jobs::{BEAT, ONE_OFF};
use crate::journal::Entry;
use crate::replica::{LONG_LEASE, Settings};
use crate::server::Server;

pub fn run(server: &Server) -> Result<String> {
    let mut fleet = Fleet::start(server.url(), Settings::new(&[ONE_OFF, BEAT], LONG_LEASE))?;
    fleet.wait_for(&ONE_OFF, "its run", Entry::is_success)?;

    let mut client = server.client();
    client.batch_execute("CREATE SCHEMA AUTHORIZATION app")?;
    // The others keep the connections that they had before.
    fleet.redeploy(0)?;
    let name = fleet.name(0);
    fleet.wait_for(&BEAT, "a run on the new replica", |it| it.replica == name && it.is_start())?;

    let tables = client.query("SELECT FROM pg_tables WHERE schemaname = 'app'", &[])?.len();
    ensure!(tables == 0, "{tables} tables were made in the new schema");
    Ok(stop_and_audit(server, &mut fleet)?.to_string())
}
