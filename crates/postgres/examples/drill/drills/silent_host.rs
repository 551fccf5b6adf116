//! A first host that accepts and stays silent is left for the second, and its sockets are closed.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Result, ensure};

use crate::evidence::stop_and_audit;
use crate::fleet::Fleet;
use crate::jobs::BEAT;
use crate::journal::Entry;
use crate::replica::{SHORT_LEASE, Settings};
use crate::server::{PATIENCE, Server};

pub fn run(server: &Server) -> Result<String> {
    // The system accepts connections for it.
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = server.url().replace('@', &format!("@{},", silent.local_addr()?));
    let mut fleet = Fleet::start(url, Settings::new(&[BEAT], SHORT_LEASE * 4))?;
    fleet.wait_for(&BEAT, "a run, by way of the second host", Entry::is_success)?;

    silent.set_nonblocking(true)?;
    let sockets = Vec::from_iter(silent.incoming().map_while(Result::ok));
    ensure!(!sockets.is_empty(), "the first host was never tried");
    for mut socket in &sockets {
        socket.set_read_timeout(Some(PATIENCE))?;
        let end = io::copy(&mut socket, &mut io::sink());
        let is_open = end.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        ensure!(!is_open, "a socket to the first host was left open");
    }
    Ok(format!("{} sockets were closed; {}", sockets.len(), stop_and_audit(server, &mut fleet)?))
}
