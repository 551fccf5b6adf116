//! Certificates and keys on disk.

use std::fs;
use std::path::{Path, PathBuf};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{InconsistentKeys, RootCertStore};

use crate::error::Fault;

type Certificates = Vec<CertificateDer<'static>>;

/// Who may vouch for the server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Roots {
    System,
    File(PathBuf),
}

#[derive(Debug)]
pub(super) struct Trust {
    pub(super) roots: RootCertStore,
    /// Those of `sslrootcert`. A server may show one of them as its own, which libpq accepts and
    /// rustls would not.
    pub(super) pinned: Certificates,
}

impl Roots {
    pub(super) fn load(&self) -> Result<Trust, Fault> {
        let (all, pinned) = match self {
            Self::System => (rustls_native_certs::load_native_certs().certs, Vec::new()),
            Self::File(file) => certificates("sslrootcert", file).map(|it| (it.clone(), it))?,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(all);
        match self {
            _ if !roots.is_empty() => Ok(Trust { roots, pinned }),
            Self::File(file) => Err(unusable("sslrootcert", file, "holds no valid certificate")),
            Self::System => Err(Fault::Tls(
                "the system has no root certificates; set sslrootcert, or sslmode=disable if the \
                 network is private"
                    .to_owned(),
            )),
        }
    }
}

/// A client certificate.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
}

impl Identity {
    pub(super) fn read(&self) -> Result<(Certificates, PrivateKeyDer<'static>), Fault> {
        let chain = certificates("sslcert", &self.certificate)?;
        let bytes = read("sslkey", &self.key)?;
        // JDBC's keys are in DER.
        let key = PrivateKeyDer::from_pem_slice(&bytes).or_else(|_| bytes.try_into());
        Ok((chain, key.map_err(|_| unusable("sslkey", &self.key, "holds no unencrypted key"))?))
    }

    pub(super) fn load(&self, provider: &CryptoProvider) -> Result<CertifiedKey, Fault> {
        let (chain, key) = self.read()?;
        let key = (provider.key_provider.load_private_key(key))
            .map_err(|error| unusable("sslkey", &self.key, &format!("cannot be used: {error}")))?;
        let identity = CertifiedKey::new(chain, key);
        // Other errors are left to the server, which takes the version 1 certificates that rustls
        // cannot parse.
        if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err(unusable("sslkey", &self.key, "is not the key of sslcert"));
        }
        Ok(identity)
    }
}

fn certificates(setting: &str, file: &Path) -> Result<Certificates, Fault> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(setting, file)?).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| unusable(setting, file, "holds no PEM certificate"))
}

fn read(setting: &str, file: &Path) -> Result<Vec<u8>, Fault> {
    fs::read(file).map_err(|error| unusable(setting, file, &format!("cannot be read: {error}")))
}

fn unusable(setting: &str, file: &Path, why: &str) -> Fault {
    // The text of a key in place of its path is a common slip.
    Fault::Tls(match file.to_string_lossy().contains("-----BEGIN") {
        true => format!("{setting} must be the path of a file, not its text"),
        false => format!("{setting} {file:?} {why}"),
    })
}
