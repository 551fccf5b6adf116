//! What libpq's `sslmode` and `sslrootcert` mean, in rustls's terms.

use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::Fault;

/// How far the traffic to a server goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    UnixSocket,
    Loopback,
    Network,
}

#[derive(Clone)]
pub(crate) struct Tls {
    pub(crate) mode: SslMode,
    pub(crate) connector: MakeRustlsConnect,
    /// For an error of TLS, if the user did not choose the mode.
    pub(crate) advice: &'static str,
}

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Check {
    Nothing,
    Issuer,
    IssuerAndName,
}

impl Tls {
    pub(crate) fn new(
        sslmode: Option<&str>,
        sslrootcert: Option<&str>,
        reach: Reach,
    ) -> Result<Self, Fault> {
        let (mode, check) =
            choose(sslmode, sslrootcert, reach).map_err(|why| Fault::Setting(why.into()))?;
        let trust = (check != Check::Nothing).then(|| Trust::load(sslrootcert)).transpose()?;
        let provider = crypto::aws_lc_rs::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { trust, checks_name: check == Check::IssuerAndName, algorithms };

        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("the provider supports the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        // `sslnegotiation=direct` needs it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        let advice = match (sslmode, check) {
            (None, Check::IssuerAndName) => {
                " with sslmode=verify-full, the default; check sslrootcert, or weaken sslmode"
            }
            _ => "",
        };
        Ok(Self { mode, connector: MakeRustlsConnect::new(config), advice })
    }
}

fn choose(
    sslmode: Option<&str>,
    sslrootcert: Option<&str>,
    reach: Reach,
) -> Result<(SslMode, Check), &'static str> {
    let has_own_roots = sslrootcert.is_some_and(|file| file != "system");
    let by_roots = if has_own_roots { Check::Issuer } else { Check::Nothing };
    let chosen = match sslmode {
        None if reach < Reach::Network && sslrootcert.is_none() => {
            (SslMode::Prefer, Check::Nothing)
        }
        None | Some("verify-full") => (SslMode::Require, Check::IssuerAndName),
        Some("disable") => (SslMode::Disable, Check::Nothing),
        // Anyone can get a certificate for some name from a public authority.
        Some(_) if sslrootcert == Some("system") => {
            return Err("has sslrootcert=system, which needs sslmode=verify-full");
        }
        Some("allow" | "prefer") => (SslMode::Prefer, by_roots),
        Some("require") => (SslMode::Require, by_roots),
        Some("verify-ca") if has_own_roots => (SslMode::Require, Check::Issuer),
        Some("verify-ca") => {
            return Err("has sslmode=verify-ca, which needs a file as sslrootcert");
        }
        Some(_) => {
            return Err(
                "has an sslmode that is not disable, prefer, require, verify-ca or verify-full",
            );
        }
    };
    Ok(if reach == Reach::UnixSocket { (SslMode::Disable, Check::Nothing) } else { chosen })
}

#[derive(Debug)]
struct Trust {
    roots: RootCertStore,
    /// Those of `sslrootcert`. A server may show one of them as its own, which libpq accepts and
    /// rustls would not.
    pinned: Vec<CertificateDer<'static>>,
}

impl Trust {
    fn load(sslrootcert: Option<&str>) -> Result<Self, Fault> {
        let file = sslrootcert.filter(|&file| file != "system");
        let read = |file| {
            CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(|error| {
                Fault::Setting(format!("has sslrootcert {file:?}, which cannot be read: {error}"))
            })
        };
        let own: Option<Vec<_>> = file.map(read).transpose()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            own.clone().unwrap_or_else(|| rustls_native_certs::load_native_certs().certs),
        );
        if roots.is_empty() {
            return Err(Fault::Setting(match file {
                Some(file) => format!("has sslrootcert {file:?}, which holds no PEM certificate"),
                None => "needs sslrootcert, since the system has no root certificates".to_owned(),
            }));
        }
        Ok(Self { roots, pinned: own.unwrap_or_default() })
    }
}

/// rustls's own verifier cannot leave a check out.
#[derive(Debug)]
struct Verifier {
    trust: Option<Trust>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(Trust { roots, pinned }) = &self.trust {
            let parsed = ParsedCertificate::try_from(certificate)?;
            if !pinned.contains(certificate) {
                let all = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_across_the_network_is_verified_by_default() {
        let verified = Ok((SslMode::Require, Check::IssuerAndName));
        assert_eq!(choose(None, None, Reach::Network), verified);
        assert_eq!(choose(None, Some("ca.pem"), Reach::Loopback), verified);
        assert_eq!(choose(None, None, Reach::Loopback), Ok((SslMode::Prefer, Check::Nothing)));
        assert!(choose(Some("require"), Some("system"), Reach::Network).is_err());
    }
}
