//! What the settings of other drivers mean in libpq's terms.

pub(super) enum Meaning {
    /// One of libpq's settings, if it is any.
    Setting(String, String),
    /// An `sslmode`, unless the string has one by that name.
    ImpliedMode(&'static str),
    /// libpq's older way to say `sslmode=require`.
    RequiresTls,
    /// The server's certificate is checked in full, whatever mode encrypts.
    Strict,
    /// A parameter of the server, and its value.
    Parameter(String, String),
    Nothing,
}

/// These tune another driver's pool, cache or time-outs.
const IGNORED: &[&str] = &[
    // Prisma
    "connection_limit",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "pgbouncer",
    "pool_timeout",
    "socket_timeout",
    "statement_cache_size",
    // sqlx
    "statement-cache-capacity",
    // Supabase, and node-postgres
    "supa",
    "uselibpqcompat",
    "workaround",
    // JDBC
    "assumeMinServerVersion",
    "autosave",
    "binaryTransfer",
    "cancelSignalTimeout",
    "characterEncoding",
    "charSet",
    "defaultRowFetchSize",
    "hostRecheckSeconds",
    "loggerLevel",
    "loginTimeout",
    "preferQueryMode",
    "preparedStatementCacheQueries",
    "preparedStatementCacheSizeMiB",
    "prepareThreshold",
    "reWriteBatchedInserts",
    "socketTimeout",
    "stringtype",
    "tcpKeepAlive",
    "useUnicode",
];

pub(super) fn translate(key: &str, value: &str, is_jdbc: bool) -> Meaning {
    let setting = |key: &str, value: &str| Meaning::Setting(key.to_owned(), value.to_owned());
    let search_path = |path| Meaning::Parameter("search_path".to_owned(), path);
    match (key, value) {
        // Prisma writes this by default, and a pooler would refuse a search path.
        ("schema" | "currentSchema", "public") => Meaning::Nothing,
        ("schema", _) => search_path(format!("\"{}\"", value.replace('"', "\"\""))),
        ("currentSchema", _) => search_path(value.to_owned()),

        ("ssl", "true") if is_jdbc => Meaning::ImpliedMode("verify-full"),
        ("ssl", "true" | "1") | ("requiressl", "1") => Meaning::RequiresTls,
        ("ssl", "false" | "0") | ("requiressl", "0") => Meaning::ImpliedMode("prefer"),
        ("sslaccept", "strict") => Meaning::Strict,
        ("sslaccept", "accept_invalid_certs") => Meaning::ImpliedMode("require"),
        ("sslfactory", "org.postgresql.ssl.NonValidatingFactory") => {
            Meaning::ImpliedMode("require")
        }
        ("sslmode", "no-verify") => setting("sslmode", "require"),
        ("ssl-mode", _) => setting("sslmode", value),
        ("ssl-root-cert" | "ssl-ca", _) => setting("sslrootcert", value),
        ("ssl-cert", _) => setting("sslcert", value),
        ("ssl-key", _) => setting("sslkey", value),
        ("sslNegotiation", _) => setting("sslnegotiation", value),
        ("channelBinding", _) => setting("channel_binding", value),
        ("gssEncMode", _) => setting("gssencmode", value),

        ("ApplicationName", _) => setting("application_name", value),
        ("connectTimeout", _) => setting("connect_timeout", value),
        ("keepalives_retries", _) => setting("keepalives_count", value),
        ("loadBalanceHosts", "true") => setting("load_balance_hosts", "random"),
        ("loadBalanceHosts", "false") => setting("load_balance_hosts", "disable"),
        ("targetServerType", "master" | "preferPrimary") => {
            setting("target_session_attrs", "primary")
        }
        ("targetServerType", _) => setting("target_session_attrs", value),

        _ if IGNORED.contains(&key) => Meaning::Nothing,
        _ => match key.strip_prefix("options[").and_then(|name| name.strip_suffix(']')) {
            Some(name) => Meaning::Parameter(name.to_owned(), value.to_owned()),
            None => setting(key, value),
        },
    }
}
