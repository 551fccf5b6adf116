//! The two forms of a connection string: a URL, and `key=value` pairs.

use percent_encoding::percent_decode_str;

use crate::error::Fault;

const AMBIGUOUS: &str = "is ambiguous: in a user, password or name write @ as %40, / as %2F and ? \
    as %3F";

/// The settings in the order written. Of two with the same key, the later counts.
pub(super) struct Written {
    /// Those in a URL before its `?`.
    pub(super) address: Vec<(&'static str, String)>,
    pub(super) named: Vec<(String, String)>,
    pub(super) is_jdbc: bool,
}

pub(super) fn split(text: &str) -> Result<Written, Fault> {
    let text = unwrap(text);
    let (url, is_jdbc) = text.strip_prefix("jdbc:").map_or((text, false), |url| (url, true));
    let written = match url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://")) {
        Some(url) => split_url(url, is_jdbc)?,
        None => Written { address: Vec::new(), named: split_pairs(text)?, is_jdbc },
    };
    check_password_is_apart(&written)?;
    Ok(written)
}

/// Takes off what files and `.env` lines leave around a value.
fn unwrap(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}').trim();
    let unquote = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    unquote('"').or_else(|| unquote('\'')).unwrap_or(text)
}

fn split_url(url: &str, is_jdbc: bool) -> Result<Written, Fault> {
    let (login, rest) = split_login(url)?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    if !login.is_empty() && place.contains('@') {
        return Err(Fault::in_string(AMBIGUOUS));
    }
    let (servers, database) = place.split_once('/').unwrap_or((place, ""));
    let servers = servers.split(',').map(split_server).collect::<Option<(Vec<_>, Vec<_>)>>();
    let (hosts, ports) = servers.ok_or_else(|| Fault::in_string("has a bad host or port"))?;

    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let address = ["user", "password", "host", "port", "dbname"]
        .into_iter()
        .zip([user, password, &hosts, &ports, database])
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| Ok((key, decode(value)?)));
    let query = if is_jdbc { query.replace('+', " ") } else { query.to_owned() };
    let named = query.split('&').filter(|part| !part.is_empty()).map(|part| {
        let no_value =
            || Fault::in_string("has a setting with no value; in a value write & as %26");
        let bare = (part == "ssl").then_some(("ssl", "true"));
        let (key, value) = part.split_once('=').or(bare).ok_or_else(no_value)?;
        Ok((decode(key)?, decode(value)?))
    });
    Ok(Written {
        address: address.collect::<Result<_, Fault>>()?,
        named: named.collect::<Result<_, Fault>>()?,
        is_jdbc,
    })
}

/// For libpq, an `@` ends the login only before the first `/`. But generated passwords have slashes,
/// so one is taken as such where libpq would find no valid port.
fn split_login(url: &str) -> Result<(&str, &str), Fault> {
    let Some((login, rest)) = url.split_once('@') else { return Ok(("", url)) };
    let has_query = login.split_once('?').is_some_and(|(_, query)| query.contains('='));
    let Some((start, _)) = login.split_once('/') else {
        return if has_query { Err(Fault::in_string(AMBIGUOUS)) } else { Ok((login, rest)) };
    };
    match start.rsplit_once(':') {
        None => Ok(("", url)),
        Some(_) if has_query => Ok(("", url)),
        Some((_, port)) if port.parse::<u16>().is_ok() => Err(Fault::in_string(AMBIGUOUS)),
        // An IPv6 address or a list of hosts has colons too.
        Some(_)
            if start.contains(['[', ','])
                && start.split(',').all(|it| split_server(it).is_some()) =>
        {
            Err(Fault::in_string(AMBIGUOUS))
        }
        Some(_) => Ok((login, rest)),
    }
}

fn split_server(server: &str) -> Option<(&str, &str)> {
    let (host, port) = match server.strip_prefix('[') {
        Some(bracketed) => match bracketed.split_once(']')? {
            (host, "") => (host, ""),
            (host, port) => (host, port.strip_prefix(':')?),
        },
        None => server.split_once(':').unwrap_or((server, "")),
    };
    port.bytes().all(|byte| byte.is_ascii_digit()).then_some((host, port))
}

fn decode(text: &str) -> Result<String, Fault> {
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|it| !it.contains('\0'));
    Ok(decoded.ok_or_else(|| Fault::in_string("has a bad % escape; write % as %25"))?.into())
}

fn split_pairs(mut text: &str) -> Result<Vec<(String, String)>, Fault> {
    let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut settings = Vec::new();
    while !text.is_empty() {
        let (key, rest) =
            text.split_once('=').filter(|(key, _)| is_key(key.trim_end())).ok_or_else(|| {
                Fault::in_string(
                    "is neither a postgres:// URL nor key=value pairs, with 'quotes' around spaces",
                )
            })?;
        let (value, rest) = split_value(rest.trim_start())?;
        settings.push((key.trim_end().to_owned(), value));
        text = rest.trim_start();
    }
    Ok(settings)
}

fn split_value(text: &str) -> Result<(String, &str), Fault> {
    let quoted = text.strip_prefix('\'');
    let (mut value, mut chars) = (String::new(), quoted.unwrap_or(text).chars());
    loop {
        match (chars.next(), quoted) {
            (None, Some(_)) => return Err(Fault::in_string("has a quote that is not closed")),
            (None, None) | (Some('\''), Some(_)) => break,
            (Some(c), None) if c.is_whitespace() => break,
            (Some('\\'), _) => value.extend(chars.next()),
            (Some(c), _) => value.push(c),
        }
    }
    Ok((value, chars.as_str()))
}

/// Whether what was given as a name looks like a connection string with a password.
pub(super) fn has_password(name: &str) -> bool {
    sets_password(name) || name.split_once(':').is_some_and(|(_, rest)| rest.contains('@'))
}

fn sets_password(text: &str) -> bool {
    text.to_lowercase().contains("password=")
}

/// After a slip it would be part of a name, which errors quote.
fn check_password_is_apart(Written { address, named, .. }: &Written) -> Result<(), Fault> {
    let address = address.iter().map(|(key, value)| (*key, value));
    let mut all = address.chain(named.iter().map(|(key, value)| (key.as_str(), value)));
    if all.any(|(key, value)| key != "password" && sets_password(value)) {
        let why = "has its password inside another value; is one empty, or badly separated?";
        return Err(Fault::in_string(why));
    }
    Ok(())
}
