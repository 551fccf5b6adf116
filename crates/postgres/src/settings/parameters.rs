//! libpq's parameters, each from the first that has it: the string, its service, or a variable.

use std::collections::HashMap;
use std::str::FromStr;

use super::dialects::{self, Meaning};
use super::environment::Environment;
use super::syntax::{self, Written};
use crate::error::{CONNECTION_STRING, Fault};

/// Each key, and its variable if it has one.
const KEYS: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("fallback_application_name", ""),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_count", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("service", "PGSERVICE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
    // These make no difference here.
    ("client_encoding", ""),
    ("gssdelegation", ""),
    ("gsslib", ""),
    ("krbsrvname", ""),
    ("sslcompression", ""),
    ("sslpassword", ""),
];

/// Checks that this crate cannot make. To ignore one would be less safe than the user asked for.
const UNSUPPORTED: &[(&str, &str)] = &[
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
];

/// Errors quote these, and so does the server.
const NAMES: &[&str] = &["dbname", "host", "service", "user"];

#[derive(Default)]
pub(super) struct Parameters {
    values: HashMap<&'static str, Value>,
    /// To add to `options`.
    switches: Vec<String>,
    /// Prisma's `sslaccept=strict`.
    pub(super) is_strict: bool,
}

struct Value {
    text: String,
    /// Where the user can change it.
    origin: String,
}

impl Parameters {
    pub(super) fn gather(text: &str, environment: &Environment) -> Result<Self, Fault> {
        let mut all = Self::default();
        all.add_string(syntax::split(text)?)?;
        let is_blank = all.values.is_empty();
        if let Some(service) = environment.variable("PGSERVICE") {
            all.fill("service", service, "the variable PGSERVICE");
        }
        all.check_names()?;
        if let Some(service) = all.get("service") {
            let (origin, settings) = environment.service(service)?;
            for (key, value) in settings {
                let why = format!("has the setting {key:?}, which is not supported");
                let key = known(&key).ok_or(Fault::Setting { origin: origin.clone(), why })?;
                all.fill(key, &value, &origin);
            }
        }
        for &(key, variable) in KEYS.iter().chain(UNSUPPORTED) {
            if let Some(value) = environment.variable(variable) {
                all.fill(key, value, &format!("the variable {variable}"));
            }
        }
        if environment.variable("PGREQUIRESSL") == Some("1") {
            all.fill("sslmode", "require", "the variable PGREQUIRESSL");
        }

        all.check_names()?;
        // More likely a secret that went missing than a wish for the local server.
        if is_blank && ["host", "hostaddr", "dbname"].iter().all(|key| all.get(key).is_none()) {
            return Err(Fault::in_string("is empty, and neither PGHOST nor PGDATABASE is set"));
        }
        if let Some((key, _)) = UNSUPPORTED.iter().find(|(key, _)| all.get(key).is_some()) {
            return Err(all.refuse(key, &format!("sets {key}, which is not supported")));
        }
        all.choice("gssencmode", &[("disable", ()), ("allow", ()), ("prefer", ())])?;
        Ok(all)
    }

    fn check_names(&self) -> Result<(), Fault> {
        match NAMES.iter().find(|key| self.get(key).is_some_and(syntax::has_password)) {
            Some(key) => Err(self.refuse(key, &format!("has a URL or a password inside {key}"))),
            None => Ok(()),
        }
    }

    fn add_string(&mut self, Written { address, named, is_jdbc }: Written) -> Result<(), Fault> {
        let (mut settings, mut implied_modes) = (address, Vec::new());
        let mut requires_tls = false;
        for (index, (key, value)) in named.iter().enumerate() {
            match dialects::translate(key, value, is_jdbc) {
                Meaning::Setting(key, value) => {
                    settings.push((known(&key).ok_or_else(|| unknown(&named, index))?, value));
                }
                Meaning::ImpliedMode(mode) => implied_modes.push(mode),
                Meaning::RequiresTls => requires_tls = true,
                Meaning::Strict => self.is_strict = true,
                Meaning::Parameter(name, value) => self.switches.push(switch(&name, &value)),
                Meaning::Nothing => {}
            }
        }
        for (key, value) in settings.into_iter().rev() {
            self.fill(key, &value, CONNECTION_STRING);
        }
        // JDBC's `ssl=true` with a factory that checks nothing is `require`, in either order.
        let says_require = requires_tls || implied_modes.contains(&"require");
        if let Some(mode) = if says_require { Some("require") } else { implied_modes.pop() } {
            self.fill("sslmode", mode, CONNECTION_STRING);
        }
        let mode = self.get("sslmode").unwrap_or_default().trim().to_lowercase();
        if requires_tls && ["", "disable", "allow", "prefer"].contains(&&*mode) {
            let why = "has ssl or requiressl turned on, but an sslmode that allows plain text";
            return Err(Fault::in_string(why));
        }
        Ok(())
    }

    fn fill(&mut self, key: &'static str, text: &str, origin: &str) {
        let value = || Value { text: text.to_owned(), origin: origin.to_owned() };
        self.values.entry(key).or_insert_with(value);
    }

    /// An empty value hides a variable, and stands for the default.
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        debug_assert!(known(key).is_some(), "{key} is no key");
        self.values.get(key).map(|value| value.text.as_str()).filter(|text| !text.is_empty())
    }

    pub(super) fn options(&self) -> Option<String> {
        let all = self.get("options").into_iter().chain(self.switches.iter().map(String::as_str));
        Some(Vec::from_iter(all).join(" ")).filter(|options| !options.is_empty())
    }

    pub(super) fn parse<T: FromStr>(&self, key: &str) -> Result<Option<T>, Fault> {
        self.get(key).map(|text| text.trim().parse().map_err(|_| self.bad_value(key))).transpose()
    }

    /// For libpq, a number below one is as good as none.
    pub(super) fn positive(&self, key: &str) -> Result<Option<u64>, Fault> {
        Ok(self.parse::<i32>(key)?.and_then(|it| it.try_into().ok()).filter(|&it| it > 0))
    }

    /// The items between commas, with `None` for an empty one.
    pub(super) fn list<T: FromStr>(&self, key: &str) -> Result<Vec<Option<T>>, Fault> {
        let items = self.get(key).into_iter().flat_map(|text| text.split(',')).map(str::trim);
        let items = items.map(|item| (!item.is_empty()).then(|| item.parse()).transpose());
        items.collect::<Result<_, _>>().map_err(|_| self.bad_value(key))
    }

    pub(super) fn choice<T: Copy>(
        &self,
        key: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, Fault> {
        let Some(text) = self.get(key) else { return Ok(None) };
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        chosen.map(|&(_, choice)| Some(choice)).ok_or_else(|| {
            let names = Vec::from_iter(choices.iter().map(|&(name, _)| name)).join(", ");
            self.refuse(key, &format!("has a bad value for {key}; use one of {names}"))
        })
    }

    fn bad_value(&self, key: &str) -> Fault {
        self.refuse(key, &format!("has a bad value for {key}"))
    }

    /// Blames whatever set `key`.
    pub(super) fn refuse(&self, key: &str, why: &str) -> Fault {
        let origin = self.values.get(key).map_or(CONNECTION_STRING, |value| &value.origin);
        Fault::Setting { origin: origin.to_owned(), why: why.to_owned() }
    }
}

fn known(key: &str) -> Option<&'static str> {
    KEYS.iter().chain(UNSUPPORTED).map(|&(known, _)| known).find(|&known| known == key)
}

fn unknown(named: &[(String, String)], index: usize) -> Fault {
    let may_be_secret = named[..index].iter().any(|(key, _)| key.ends_with("password"))
        || named[index..].iter().any(|(key, value)| key.contains('@') || value.contains('@'));
    Fault::in_string(match may_be_secret {
        true => format!("has a setting, number {}, that is not supported", index + 1),
        false => format!("has the setting {:?}, which is not supported", named[index].0),
    })
}

/// The server splits `options` at white space, unless it is escaped.
fn switch(name: &str, value: &str) -> String {
    let mut switch = "-c ".to_owned();
    for c in format!("{name}={value}").chars() {
        switch.extend((c == '\\' || c.is_ascii_whitespace()).then_some('\\'));
        switch.push(c);
    }
    switch
}
