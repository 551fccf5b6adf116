//! The servers that `host`, `hostaddr` and `port` name.

use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;
use std::num::NonZeroU16;
use std::path::Path;

use super::encryption::{self, Reach};
use super::environment::Environment;
use super::parameters::Parameters;
use crate::error::Fault;
use crate::tls::Tls;

const DEFAULT_PORT: u16 = 5432;

#[derive(Clone)]
pub(crate) struct Host {
    /// A name, an address, or the folder of a socket.
    pub(crate) name: String,
    /// Where to connect instead of looking the name up.
    pub(crate) address: Option<IpAddr>,
    pub(crate) port: u16,
    pub(crate) tls: Tls,
}

impl Host {
    pub(crate) fn is_socket(&self) -> bool {
        reach(&self.name, self.address) == Reach::UnixSocket
    }

    /// Whether its address has to come from the resolver.
    pub(crate) fn is_named(&self) -> bool {
        self.address.is_none() && !self.is_socket() && self.name.parse::<IpAddr>().is_err()
    }

    pub(super) fn name_in_password_file(&self) -> &str {
        if self.name == default_host() { "localhost" } else { &self.name }
    }
}

impl Display for Host {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (name, port) = (self.name.escape_debug(), self.port);
        match self.name.contains(':') && !self.is_socket() {
            true => write!(f, "[{name}]:{port}"),
            false => write!(f, "{name}:{port}"),
        }
    }
}

pub(super) fn list(parameters: &Parameters, environment: &Environment) -> Result<Vec<Host>, Fault> {
    let names = parameters.list::<String>("host")?;
    let addresses = parameters.list::<IpAddr>("hostaddr")?;
    let ports = parameters.list::<NonZeroU16>("port")?;
    let count = names.len().max(addresses.len()).max(1);
    if ![names.len(), addresses.len()].iter().all(|&len| len == 0 || len == count) {
        return Err(parameters.refuse("hostaddr", "needs one hostaddr for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(parameters.refuse("port", "needs one port, or one for each host"));
    }
    let host = |index: usize| {
        let address = addresses.get(index).copied().flatten();
        let name = names.get(index).cloned().flatten();
        // The driver starts no TLS without a name.
        let name = name.or(address.map(|it| it.to_string())).unwrap_or(default_host().to_owned());
        let port = ports.get(index).or(ports.first()).copied().flatten();
        let tls = encryption::choose(parameters, environment, reach(&name, address))?;
        Ok(Host { name, address, port: port.map_or(DEFAULT_PORT, NonZeroU16::get), tls })
    };
    (0..count).map(host).collect()
}

/// libpq's is set when it is built: the first by Linux distributions, the second by others.
pub(super) fn default_host() -> &'static str {
    match "/var/run/postgresql" {
        _ if !cfg!(unix) => "localhost",
        folder if cfg!(target_os = "linux") || Path::new(folder).is_dir() => folder,
        _ => "/tmp",
    }
}

/// A server is local only if both its name and its address are.
fn reach(name: &str, address: Option<IpAddr>) -> Reach {
    let of_address = |it: IpAddr| if it.is_loopback() { Reach::Loopback } else { Reach::Network };
    let of_name = match name {
        _ if cfg!(unix) && name.starts_with('/') => Reach::UnixSocket,
        _ if name.eq_ignore_ascii_case("localhost") => Reach::Loopback,
        _ => name.parse().map_or(Reach::Network, of_address),
    };
    address.map_or(of_name, |address| of_name.max(of_address(address)))
}
