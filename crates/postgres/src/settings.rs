//! Connection strings. The driver reads all but the settings of TLS, of which it knows too few.
//!
//! Any part of a string that is badly quoted may be part of the password, so errors quote little.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use postgres::Config;
use postgres::config::{Host, TargetSessionAttrs};

use crate::error::Fault;
use crate::tls::{Reach, Tls};

/// How soon the system gives up on a peer that has vanished, which frees a thread that waits for it.
const GIVE_UP_ON_PEER: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) config: Config,
    pub(crate) tls: Tls,
    /// The hosts and ports, for people.
    pub(crate) server: String,
}

/// One `key=value`.
struct Setting<'a> {
    key: &'a str,
    value: String,
    as_written: &'a str,
}

impl Settings {
    pub(crate) fn parse(text: &str) -> Result<Self, Fault> {
        let text = unwrap(text);
        let is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
        let (start, settings) = if is_url { split_url(text)? } else { ("", split_pairs(text)?) };
        let value_of = |key| settings.iter().rfind(|it| it.key == key).map(|it| it.value.as_str());

        check_password_is_apart(start, &settings)?;
        let mut config = read_with_driver(start, &settings)?;
        if config.get_hosts().is_empty() {
            // The driver starts no TLS without a host.
            for address in config.get_hostaddrs().to_vec() {
                config.host(&address.to_string());
            }
        }
        let server = describe_server(&config)?;
        let tls = Tls::new(value_of("sslmode"), value_of("sslrootcert"), reach(&config))?;
        config.ssl_mode(tls.mode);
        // The driver would log what the server says, unescaped.
        config.notice_callback(drop);
        if value_of("application_name").is_none() {
            config.application_name("steadypool");
        }
        if value_of("target_session_attrs").is_none() {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        if value_of("keepalives_idle").is_none() {
            config.keepalives_idle(GIVE_UP_ON_PEER);
        }
        if value_of("tcp_user_timeout").is_none() {
            config.tcp_user_timeout(GIVE_UP_ON_PEER);
        }
        Ok(Self { config, tls, server })
    }
}

/// Takes off what files and `.env` lines leave around a value.
fn unwrap(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}').trim();
    let unquote = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    unquote('"').or_else(|| unquote('\'')).unwrap_or(text)
}

fn refuse(why: impl Into<String>) -> Fault {
    Fault::Setting(why.into())
}

/// Returns the URL up to its query, and the settings in that.
fn split_url(url: &str) -> Result<(&str, Vec<Setting<'_>>), Fault> {
    // The driver takes all before the first `@` for the user and password.
    let (user, rest) = url.split_once('@').unwrap_or(("", url));
    if rest.contains('@') || user.split_once('?').is_some_and(|(_, query)| query.contains('=')) {
        return Err(refuse("is ambiguous: in a user, password or value write @ as %40, ? as %3F"));
    }
    let Some((_, query)) = rest.split_once('?') else { return Ok((url, Vec::new())) };
    let settings = query.split('&').filter(|part| !part.is_empty()).map(|as_written| {
        let no_value = || refuse("has a setting with no value; in a value write & as %26");
        let (key, value) = as_written.split_once('=').ok_or_else(no_value)?;
        Ok(Setting { key, value: percent_decode_str(value).decode_utf8_lossy().into(), as_written })
    });
    Ok((&url[..url.len() - query.len() - 1], settings.collect::<Result<_, Fault>>()?))
}

fn split_pairs(mut text: &str) -> Result<Vec<Setting<'_>>, Fault> {
    let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut settings = Vec::new();
    while !text.is_empty() {
        let (key, rest) =
            text.split_once('=').filter(|(key, _)| is_key(key.trim_end())).ok_or_else(|| {
                refuse(
                    "is neither a postgres:// URL nor key=value pairs, with 'quotes' around spaces",
                )
            })?;
        let (value, rest) = split_value(rest.trim_start())?;
        let as_written = &text[..text.len() - rest.len()];
        settings.push(Setting { key: key.trim_end(), value, as_written });
        text = rest.trim_start();
    }
    Ok(settings)
}

fn split_value(text: &str) -> Result<(String, &str), Fault> {
    let quoted = text.strip_prefix('\'');
    let (mut value, mut chars) = (String::new(), quoted.unwrap_or(text).chars());
    loop {
        match (chars.next(), quoted) {
            (None, Some(_)) => return Err(refuse("has a quote that is not closed")),
            (None, None) | (Some('\''), Some(_)) => break,
            (Some(c), None) if c.is_whitespace() => break,
            (Some('\\'), _) => value.extend(chars.next()),
            (Some(c), _) => value.push(c),
        }
    }
    Ok((value, chars.as_str()))
}

/// Adds one setting at a time, so as to know which the driver refuses.
fn read_with_driver(url: &str, settings: &[Setting<'_>]) -> Result<Config, Fault> {
    let (mut text, separator) =
        if url.is_empty() { (String::new(), ' ') } else { (format!("{url}?"), '&') };
    let mut config = text.parse().map_err(|_| refuse("has a bad host, port or % escape"))?;
    for (index, Setting { key, as_written, .. }) in settings.iter().enumerate() {
        if matches!(*key, "sslmode" | "sslrootcert") {
            continue;
        }
        text.push_str(as_written);
        config = text.parse().map_err(|error: postgres::Error| {
            let is_unknown = error.source().is_some_and(|why| why.to_string().contains("unknown"));
            let may_be_secret = settings[..index].iter().any(|earlier| earlier.key == "password");
            refuse(match (is_unknown, may_be_secret) {
                (false, _) => format!("has a bad value for {key}"),
                (true, false) => format!("has the setting {key:?}, which is not supported"),
                (true, true) => {
                    format!("has a setting, number {}, that is not supported", index + 1)
                }
            })
        })?;
        text.push(separator);
    }
    Ok(config)
}

/// After a slip it would be part of a name, which errors quote.
fn check_password_is_apart(url: &str, settings: &[Setting<'_>]) -> Result<(), Fault> {
    let others = settings.iter().filter(|it| it.key != "password").map(|it| it.value.as_str());
    let mut names = others.chain(url.rsplit('@').next());
    if names.any(|name| name.to_ascii_lowercase().contains("password=")) {
        return Err(refuse(
            "has its password inside another value; is one empty, or badly separated?",
        ));
    }
    Ok(())
}

fn describe_server(config: &Config) -> Result<String, Fault> {
    if config.get_hosts().contains(&Host::Tcp(String::new())) {
        return Err(refuse("names no host; for a socket, give both host= and port= after the ?"));
    }
    if config.get_ports().len() > config.get_hosts().len().max(1) {
        return Err(refuse("has more ports than hosts; in a URL, write the port after its host"));
    }
    let ports = config.get_ports().iter().copied().cycle().chain([5432].into_iter().cycle());
    let places = config.get_hosts().iter().zip(ports).map(|(host, port)| match host {
        Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
        Host::Tcp(name) => format!("{name}:{port}"),
        #[cfg(unix)]
        Host::Unix(folder) => format!("{}:{port}", folder.display()),
    });
    let server = Vec::from_iter(places).join(",");
    if server.is_empty() { Err(refuse("names no host")) } else { Ok(server) }
}

fn reach(config: &Config) -> Reach {
    let of_address = |it: &IpAddr| if it.is_loopback() { Reach::Loopback } else { Reach::Network };
    let of_host = |host: &Host| match host {
        Host::Tcp(name) if name == "localhost" => Reach::Loopback,
        Host::Tcp(name) => name.parse().as_ref().map_or(Reach::Network, of_address),
        #[cfg(unix)]
        Host::Unix(_) => Reach::UnixSocket,
    };
    let addresses = config.get_hostaddrs().iter().map(of_address);
    config.get_hosts().iter().map(of_host).chain(addresses).fold(Reach::UnixSocket, Reach::max)
}

#[cfg(test)]
mod tests {
    use postgres::config::SslMode;

    use super::*;

    #[test]
    fn one_server_can_be_written_in_many_ways() {
        for text in [
            "postgres://app:s%40%20t@db:6432/shop?sslmode=require",
            "  postgresql://app:s%40%20t@db:6432/shop?connect_timeout=3&sslmode=require&\r\n",
            "\u{feff}\"postgres://db:6432/shop?sslmode=require&user=app&password=s%40%20t\"\n",
            "host=db port=6432 sslmode=require user=app password='s@ t' dbname=shop\n",
            "sslmode = 'require'\nhost = db\nport=6432\tuser=app password=s@\\ t dbname='shop'",
        ] {
            let Settings { config, server, .. } = Settings::parse(text).unwrap();
            let login = (config.get_user(), config.get_password(), config.get_dbname());
            assert_eq!(login, (Some("app"), Some(&b"s@ t"[..]), Some("shop")), "{text}");
            assert_eq!((&*server, config.get_ssl_mode()), ("db:6432", SslMode::Require), "{text}");
        }
    }

    #[test]
    fn a_server_is_local_only_if_every_way_to_it_is() {
        for (text, expected) in [
            ("postgres://localhost", Reach::Loopback),
            ("postgres://[::1],127.0.0.1", Reach::Loopback),
            ("postgres://localhost,db", Reach::Network),
            ("host=localhost hostaddr=192.0.2.1", Reach::Network),
            #[cfg(unix)]
            ("postgres:///shop?host=/run/postgresql", Reach::UnixSocket),
        ] {
            assert_eq!(reach(&text.parse().unwrap()), expected, "{text}");
        }
    }

    #[test]
    fn an_error_names_the_cause_and_no_part_of_the_password() {
        for (text, cause) in [
            ("", "names no host"),
            ("postgres://app:secret@/shop", "names no host"),
            ("mysql://app:secret@db/shop?a=b", "neither a postgres:// URL"),
            ("postgres://app:top@secret@db/shop", "write @ as %40"),
            ("postgres://db:5432/shop?password=top@secret", "write @ as %40"),
            ("postgres://app:secret/shop", "bad host, port"),
            ("postgres://db?password=top&secret", "write & as %26"),
            ("postgres://app:secret@db?pool_size=5", "\"pool_size\", which is not supported"),
            ("host=db password=top secret", "'quotes' around spaces"),
            ("host=db password=top secret=1", "number 3"),
            ("host=db password='secret", "not closed"),
            ("password=secret host=db port=many", "bad value for port"),
            ("host=db user= password=secret", "inside another value"),
            ("host=db;Password=secret", "inside another value"),
            ("postgres://db/shop&password=secret", "inside another value"),
            ("postgres://app:secret@db/shop?port=6432", "port after its host"),
            ("postgres://app:secret@:6432/shop?host=/run", "both host= and port="),
            ("host=db sslmode=secret", "verify-full"),
            ("host=db sslmode=verify-ca", "sslrootcert"),
            ("host=db sslrootcert=/no/such.pem", "/no/such.pem"),
        ] {
            let error = Settings::parse(text).err().expect(text);
            assert!(error.to_string().contains(cause), "{text}: {error}");
            assert!(!format!("{error} {error:?}").contains("secret"), "{text}: {error:?}");
        }
    }
}
