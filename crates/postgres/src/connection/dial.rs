//! Finds a server: each host in turn, each of its addresses, with TLS and without.
//!
//! The driver has such a loop too, but waits for ever on a host that accepts and stays silent.

use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;

use rustls::ClientConfig;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use super::cancel::Peer;
use super::client::Deadline;
use super::link::Link;
use crate::error::{Fault, Reason};
use crate::settings::{Host, Settings};
use crate::tls::{Connector, Mode, Stage};

const NO_TLS_BY_DEFAULT: &str = " with sslmode=verify-full, the default; if the server has no TLS \
    and the network is private, set sslmode=disable";
const UNVERIFIED_BY_DEFAULT: &str = " with sslmode=verify-full, the default; set sslrootcert to \
    the server's authority, or sslmode=require to encrypt without checking";

pub(super) async fn dial(settings: &Arc<Settings>, deadline: Deadline) -> Result<Link, Fault> {
    let mut dialer = Dialer { settings, failures: Vec::new(), advice: "", is_all_silent: true };
    for (host, until) in dialer.in_turn(settings.hosts.clone(), deadline.at) {
        if let Some(link) = dialer.try_host(&host, until).await {
            return Ok(link);
        }
    }
    let Dialer { failures, advice, is_all_silent, .. } = dialer;
    if is_all_silent && deadline.has_passed() {
        return Err(Fault::Silent { server: settings.server.clone(), timeout: deadline.timeout });
    }
    let source = Reason::new(&failures.join("; "));
    Err(Fault::Connect { server: settings.server.clone(), advice, source })
}

struct Dialer<'a> {
    settings: &'a Arc<Settings>,
    failures: Vec<String>,
    advice: &'static str,
    is_all_silent: bool,
}

impl Dialer<'_> {
    /// Gives each an equal share of the time that is left when its turn comes.
    fn in_turn<T>(
        &self,
        mut candidates: Vec<T>,
        until: Instant,
    ) -> impl Iterator<Item = (T, Instant)> + use<T> {
        if self.settings.shuffles_hosts {
            fastrand::shuffle(&mut candidates);
        }
        let shares = (1..=candidates.len() as u32).rev();
        candidates.into_iter().zip(shares).map(move |(candidate, shares)| {
            let now = Instant::now();
            (candidate, now + until.saturating_duration_since(now) / shares)
        })
    }

    async fn try_host(&mut self, host: &Host, until: Instant) -> Option<Link> {
        let (settings, own_host) = (Arc::clone(self.settings), host.clone());
        let looking_up = spawn_blocking(move || Route::look_up(&settings, &own_host));
        let route = match timeout_at(until, looking_up).await {
            Ok(Ok(Ok(route))) => route,
            Ok(Ok(Err(why))) => return self.fail(host, &why),
            Ok(Err(panic)) => return self.fail(host, &panic.to_string()),
            Err(_) if host.is_named() => return self.fail(host, "its name was not found in time"),
            Err(_) => {
                self.note(host, "its files were not read in time");
                return None;
            }
        };
        for (address, until) in self.in_turn(route.addresses.clone(), until) {
            let left = until.saturating_duration_since(Instant::now());
            let until = until - left.saturating_sub(self.settings.connect_timeout.unwrap_or(left));
            match timeout_at(until, self.try_address(host, &route, address)).await {
                Ok(Some(link)) => return Some(link),
                Ok(None) => {}
                Err(_) => self.note(host, "it did not answer in time"),
            }
        }
        self.fail(host, route.ignored_file.as_ref()?)
    }

    async fn try_address(
        &mut self,
        host: &Host,
        route: &Route,
        address: Option<IpAddr>,
    ) -> Option<Link> {
        let mut config = route.config.clone();
        if let Some(address) = address {
            config.hostaddr(address);
        }
        let mut next = Some(match host.tls.mode {
            _ if route.tls.is_none() => SslMode::Disable,
            Mode::Disable | Mode::Allow => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => SslMode::Require,
        });
        while let Some(way) = next {
            let connector = Connector::new(route.tls.clone(), &host.name);
            let peer = Peer { host: host.clone(), address, connector: connector.clone() };
            let error = match Link::open(config.ssl_mode(way), peer).await {
                Ok(link) => return Some(link),
                Err(error) => error,
            };
            self.fail(host, &Reason::of(&error).to_string());
            let (stage, is_refusal) = (connector.stage(), error.as_db_error().is_some());
            match (host.tls.mode, stage) {
                _ if !host.tls.is_default => {}
                (Mode::VerifyFull, Stage::Plain) => self.advice = NO_TLS_BY_DEFAULT,
                (Mode::VerifyFull, Stage::Handshake) => self.advice = UNVERIFIED_BY_DEFAULT,
                _ => {}
            }
            next = match (host.tls.mode, way, stage) {
                (Mode::Prefer, _, Stage::Handshake) => Some(SslMode::Disable),
                (Mode::Prefer, _, Stage::Encrypted) if is_refusal => Some(SslMode::Disable),
                (Mode::Allow, SslMode::Disable, _) if is_refusal && route.tls.is_some() => {
                    Some(SslMode::Require)
                }
                _ => None,
            };
        }
        None
    }

    fn fail(&mut self, host: &Host, why: &str) -> Option<Link> {
        self.is_all_silent = false;
        self.note(host, why);
        None
    }

    fn note(&mut self, host: &Host, why: &str) {
        let failure = match self.settings.hosts.len() {
            1 => why.to_owned(),
            _ => format!("{host}: {why}"),
        };
        if !self.failures.contains(&failure) {
            self.failures.push(failure);
        }
    }
}

/// All that connecting to a host needs from calls that block.
struct Route {
    config: Config,
    /// One `None` for a Unix socket.
    addresses: Vec<Option<IpAddr>>,
    tls: Option<ClientConfig>,
    /// Why the password file was passed over, which matters only if connecting fails.
    ignored_file: Option<String>,
}

impl Route {
    fn look_up(settings: &Settings, host: &Host) -> Result<Self, String> {
        let mut config = settings.config.clone();
        config.host(&host.name).port(host.port);
        let mut ignored_file = None;
        match settings.password_from_file(host) {
            Ok(Some(password)) => _ = config.password(password),
            Ok(None) => {}
            Err(why) => ignored_file = Some(why),
        }
        let addresses = if host.address.is_some() || host.is_socket() {
            vec![host.address]
        } else {
            let found = (&*host.name, host.port).to_socket_addrs().map_err(|it| it.to_string())?;
            found.map(|address| Some(address.ip())).collect()
        };
        let tls = host.tls.configure().map_err(|fault| fault.to_string())?;
        Ok(Self { config, addresses, tls, ignored_file })
    }
}
