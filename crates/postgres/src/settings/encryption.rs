//! The settings of TLS, and their defaults.

use std::path::PathBuf;

use rustls::SupportedProtocolVersion;
use rustls::version::{TLS12, TLS13};

use super::environment::Environment;
use super::parameters::Parameters;
use crate::error::Fault;
use crate::tls::{Identity, Mode, Roots, Tls};

const MODES: &[(&str, Mode)] = &[
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

/// How far the traffic to a server goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    UnixSocket,
    Loopback,
    Network,
}

pub(super) fn choose(
    parameters: &Parameters,
    environment: &Environment,
    reach: Reach,
) -> Result<Tls, Fault> {
    // Prisma's `sslcert` is the server's authority.
    let is_prismas = parameters.is_strict && parameters.get("sslkey").is_none();
    let authority = parameters.get("sslcert").filter(|_| is_prismas);
    let given_roots = parameters.get("sslrootcert").or(authority).map(|file| match file {
        "system" => Roots::System,
        _ => Roots::File(file.into()),
    });
    let given_mode = parameters.choice("sslmode", MODES)?;
    let mode = match given_mode {
        _ if reach == Reach::UnixSocket => Mode::Disable,
        Some(Mode::Disable) => Mode::Disable,
        _ if parameters.is_strict => Mode::VerifyFull,
        Some(mode) => mode,
        None if reach == Reach::Loopback && given_roots.is_none() => Mode::Prefer,
        None => Mode::VerifyFull,
    };
    let roots = given_roots.or_else(|| environment.tls_file("root.crt").map(Roots::File));
    let roots = match (mode, roots) {
        (Mode::Disable, _) => None,
        (Mode::VerifyFull, roots) => roots.or(Some(Roots::System)),
        // Anyone can get a certificate for some name from a public authority.
        (_, Some(Roots::System)) => {
            let why = "has sslrootcert=system, which needs sslmode=verify-full";
            return Err(parameters.refuse("sslrootcert", why));
        }
        (Mode::VerifyCa, None) => {
            let why = "has sslmode=verify-ca, which needs a file as sslrootcert";
            return Err(parameters.refuse("sslmode", why));
        }
        (_, roots) => roots,
    };
    let may_identify = parameters.choice("sslcertmode", &[("allow", true), ("disable", false)])?;
    let identifies = may_identify != Some(false) && mode != Mode::Disable && !is_prismas;
    Ok(Tls {
        mode,
        is_default: given_mode.is_none() && !parameters.is_strict,
        roots,
        identity: if identifies { identity(parameters, environment)? } else { None },
        versions: versions(parameters)?,
        sends_name: parameters.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true),
    })
}

fn identity(parameters: &Parameters, environment: &Environment) -> Result<Option<Identity>, Fault> {
    let file = |key, name| parameters.get(key).map(PathBuf::from).or(environment.tls_file(name));
    match (file("sslcert", "postgresql.crt"), file("sslkey", "postgresql.key")) {
        (None, _) => Ok(None),
        (Some(certificate), Some(key)) => Ok(Some(Identity { certificate, key })),
        (Some(certificate), None) => Err(Fault::Tls(format!(
            "sslcert {certificate:?} has no sslkey; for the server's authority, use sslrootcert"
        ))),
    }
}

fn versions(parameters: &Parameters) -> Result<Vec<&'static SupportedProtocolVersion>, Fault> {
    let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let min = parameters.choice("ssl_min_protocol_version", &minors)?.unwrap_or(2);
    let max = parameters.choice("ssl_max_protocol_version", &minors[2..])?.unwrap_or(3);
    if min > max {
        let why = "has an ssl_max_protocol_version below ssl_min_protocol_version";
        return Err(parameters.refuse("ssl_max_protocol_version", why));
    }
    let all = [(2, &TLS12), (3, &TLS13)].into_iter();
    Ok(all.filter(|(minor, _)| (min..=max).contains(minor)).map(|(_, version)| version).collect())
}
