//! The released code and this code share a database, through a deploy and a roll-back.

use std::path::PathBuf;
use std::time::Duration;
use std::{mem, thread};

use anyhow::Result;

use crate::evidence::stop_and_audit;
use crate::fleet::{Fleet, SIZE};
use crate::jobs::MIXED;
use crate::replica::{SHORT_GRACE, SHORT_LEASE, Settings};
use crate::server::Server;

pub fn run(server: &Server, released: PathBuf) -> Result<String> {
    let settings = Settings { grace: SHORT_GRACE, ..Settings::new(&MIXED, SHORT_LEASE) };
    let mut fleet = Fleet::new(server.url(), settings)?;
    let mut other_version = mem::replace(&mut fleet.program, released);
    // So it is the released code that makes the tables.
    fleet.grow_to(SIZE)?;
    let_each_work(&mut fleet)?;

    for _deploy_then_roll_back in 0..2 {
        mem::swap(&mut fleet.program, &mut other_version);
        for place in 0..SIZE {
            // Each version is left the other's runs, both ended in good order and lost.
            if place == 1 {
                fleet.kill_for(place..place + 1, Duration::ZERO)?;
            } else {
                fleet.redeploy(place)?;
            }
            let_each_work(&mut fleet)?;
        }
    }
    Ok(stop_and_audit(server, &mut fleet)?.to_string())
}

/// A replica that could not use the tables would otherwise go unnoticed beside the others.
fn let_each_work(fleet: &mut Fleet) -> Result<()> {
    thread::sleep(SHORT_LEASE);
    for name in Vec::from_iter((0..SIZE).map(|place| fleet.name(place))) {
        let what = format!("a success on {name}");
        fleet.wait_for(&MIXED[0], &what, |it| it.replica == name && it.is_success())?;
    }
    Ok(())
}
