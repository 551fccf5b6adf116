//! What libpq's settings of TLS mean, in rustls's terms.

mod connector;
mod files;
mod verifier;

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, SupportedProtocolVersion};

pub(crate) use self::connector::{Connector, Handshake, Stage, Transport};
pub(crate) use self::files::{Identity, Roots};
use self::verifier::Verifier;
use crate::error::Fault;

const NO_PROVIDER: &str = "this processor needs a provider for rustls; add the crate rustls, and \
    call rustls::crypto::aws_lc_rs::default_provider().install_default() at the start";

/// libpq's `sslmode`, from the weakest up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// How the way to one host is protected.
#[derive(Clone)]
pub(crate) struct Tls {
    pub(crate) mode: Mode,
    /// Whether the user left the mode to us.
    pub(crate) is_default: bool,
    /// Without any, the server's certificate is not checked.
    pub(crate) roots: Option<Roots>,
    pub(crate) identity: Option<Identity>,
    pub(crate) versions: Vec<&'static SupportedProtocolVersion>,
    pub(crate) sends_name: bool,
}

impl Tls {
    /// Finds a wrong path before the first connection does.
    pub(crate) fn check_files(&self) -> Result<(), Fault> {
        if self.mode != Mode::Disable {
            self.roots.as_ref().map(Roots::load).transpose()?;
            self.identity.as_ref().map(Identity::read).transpose()?;
        }
        Ok(())
    }

    /// Reads the files afresh, since certificates are renewed while a service runs. Returns `None`
    /// if the connection is to do without TLS.
    pub(crate) fn configure(&self) -> Result<Option<ClientConfig>, Fault> {
        let provider = match (self.mode, provider()) {
            (Mode::Disable, _) | (Mode::Allow | Mode::Prefer, None) => return Ok(None),
            (_, None) => return Err(Fault::Tls(NO_PROVIDER.to_owned())),
            (_, Some(provider)) => provider,
        };
        let verifier = Verifier {
            trust: self.roots.as_ref().map(Roots::load).transpose()?,
            checks_name: self.mode == Mode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let identity = self.identity.as_ref().map(|it| it.load(&provider)).transpose()?;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&self.versions)
            .map_err(|error| Fault::Tls(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match identity {
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        // `sslnegotiation=direct` needs it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Some(config))
    }
}

/// The application's, or else one that needs no feature of rustls. That one is never installed, so
/// the application can still install its own.
fn provider() -> Option<Arc<CryptoProvider>> {
    CryptoProvider::get_default().cloned().or_else(|| {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if graviola::util::is_cpu_supported() {
            return Some(Arc::new(rustls_graviola::default_provider()));
        }
        None
    })
}
