//! Where and how to connect, from a connection string and the environment, as libpq has it.
//!
//! Any part of a string that is badly quoted may be part of the password, so errors quote little.

mod dialects;
mod encryption;
mod environment;
mod hosts;
mod parameters;
mod password_file;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslNegotiation, TargetSessionAttrs};

use self::environment::Environment;
pub(crate) use self::hosts::Host;
use self::parameters::Parameters;
use crate::error::Fault;
use crate::tls::Mode;

/// How soon the system gives up on a peer that has vanished.
const GIVE_UP_ON_PEER: Duration = Duration::from_secs(30);

pub(crate) struct Settings {
    /// What is the same for every host.
    pub(crate) config: Config,
    pub(crate) hosts: Vec<Host>,
    pub(crate) shuffles_hosts: bool,
    /// For each address.
    pub(crate) connect_timeout: Option<Duration>,
    /// The hosts and ports, for people.
    pub(crate) server: String,
    password_file: Option<PathBuf>,
}

impl Settings {
    pub(crate) fn parse(text: &str) -> Result<Self, Fault> {
        let settings = Self::read(text, &Environment::of_process())?;
        settings.hosts.iter().try_for_each(|host| host.tls.check_files())?;
        Ok(settings)
    }

    fn read(text: &str, environment: &Environment) -> Result<Self, Fault> {
        let parameters = Parameters::gather(text, environment)?;
        let (config, hosts) = (configure(&parameters)?, hosts::list(&parameters, environment)?);
        let may_be_plain = |host: &Host| !host.is_socket() && host.tls.mode < Mode::Require;
        if config.get_ssl_negotiation() == SslNegotiation::Direct && hosts.iter().any(may_be_plain)
        {
            let why = "has sslnegotiation=direct, which needs sslmode=require or stronger";
            return Err(parameters.refuse("sslnegotiation", why));
        }
        let orders = [("disable", false), ("random", true)];
        let password_file = parameters.get("passfile").map(PathBuf::from);
        Ok(Self {
            shuffles_hosts: parameters.choice("load_balance_hosts", &orders)?.unwrap_or(false),
            connect_timeout: parameters.positive("connect_timeout")?.map(Duration::from_secs),
            server: Vec::from_iter(hosts.iter().map(Host::to_string)).join(","),
            password_file: password_file.or_else(|| environment.password_file()),
            config,
            hosts,
        })
    }

    /// Reads the password file afresh, unless a password was given. An error says why the file
    /// was passed over.
    pub(crate) fn password_from_file(&self, host: &Host) -> Result<Option<Vec<u8>>, String> {
        let (None, Some(file)) = (self.config.get_password(), &self.password_file) else {
            return Ok(None);
        };
        let (database, user) = (self.config.get_dbname(), self.config.get_user());
        let (name, port) = (host.name_in_password_file(), host.port.to_string());
        password_file::find(file, [name, &port, database.unwrap_or(""), user.unwrap_or("")])
    }
}

fn configure(parameters: &Parameters) -> Result<Config, Fault> {
    let mut config = Config::new();
    let user = parameters.get("user").map(str::to_owned).or_else(|| whoami::username().ok());
    let user = user.ok_or_else(|| Fault::in_string("names no user, and the system has none"))?;
    config.dbname(parameters.get("dbname").unwrap_or(&user)).user(user);
    let name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
    config.application_name(name.unwrap_or("steadypool"));
    if let Some(password) = parameters.get("password") {
        config.password(password);
    }
    if let Some(options) = parameters.options() {
        config.options(options);
    }

    let servers = [
        ("read-write", TargetSessionAttrs::ReadWrite),
        ("primary", TargetSessionAttrs::ReadWrite),
        ("any", TargetSessionAttrs::Any),
        ("read-only", TargetSessionAttrs::ReadOnly),
    ];
    let server = parameters.choice("target_session_attrs", &servers)?;
    config.target_session_attrs(server.unwrap_or(TargetSessionAttrs::ReadWrite));
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    let binding = parameters.choice("channel_binding", &bindings)?;
    config.channel_binding(binding.unwrap_or(ChannelBinding::Prefer));
    let openings = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    config.ssl_negotiation(parameters.choice("sslnegotiation", &openings)?.unwrap_or_default());

    let seconds = |key| Ok::<_, Fault>(parameters.positive(key)?.map(Duration::from_secs));
    config.keepalives(parameters.parse::<i32>("keepalives")? != Some(0));
    config.keepalives_idle(seconds("keepalives_idle")?.unwrap_or(GIVE_UP_ON_PEER));
    if let Some(interval) = seconds("keepalives_interval")? {
        config.keepalives_interval(interval);
    }
    if let Some(count) = parameters.parse("keepalives_count")?.filter(|&count| count > 0) {
        config.keepalives_retries(count);
    }
    let unacknowledged = parameters.parse("tcp_user_timeout")?.map(Duration::from_millis);
    config.tcp_user_timeout(unacknowledged.unwrap_or(GIVE_UP_ON_PEER));
    Ok(config)
}
