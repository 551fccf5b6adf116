//! The driver's way into TLS. It notes how far a connection got, which the driver's errors do not
//! tell.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use rustls::ClientConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_postgres::tls::{MakeTlsConnect, TlsConnect};
use tokio_postgres_rustls::MakeRustlsConnect;

type Stream<S> = <MakeRustlsConnect as MakeTlsConnect<S>>::Stream;
pub(crate) type Handshake<T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send>>;

pub(crate) trait Transport: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Transport for S {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Unreached,
    /// The socket is open, and the server has not agreed to TLS.
    Plain,
    Handshake,
    Encrypted,
}

/// Clones share their stage.
#[derive(Clone)]
pub(crate) struct Connector {
    rustls: Option<MakeRustlsConnect>,
    host: String,
    stage: Arc<Mutex<Stage>>,
}

impl Connector {
    pub(crate) fn new(config: Option<ClientConfig>, host: &str) -> Self {
        let stage = Arc::new(Mutex::new(Stage::Unreached));
        Self { rustls: config.map(MakeRustlsConnect::new), host: host.to_owned(), stage }
    }

    pub(crate) fn stage(&self) -> Stage {
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn reach(&self, stage: Stage) {
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner) = stage;
    }
}

impl<S: Transport> MakeTlsConnect<S> for Connector {
    type Stream = Stream<S>;
    type TlsConnect = Self;
    type Error = Infallible;

    fn make_tls_connect(&mut self, _host: &str) -> Result<Self, Infallible> {
        self.reach(Stage::Plain);
        Ok(self.clone())
    }
}

impl<S: Transport> TlsConnect<S> for Connector {
    type Stream = Stream<S>;
    type Error = io::Error;
    type Future = Handshake<Stream<S>>;

    fn connect(mut self, socket: S) -> Self::Future {
        Box::pin(async move {
            self.reach(Stage::Handshake);
            let rustls = self.rustls.as_mut().ok_or(io::ErrorKind::Unsupported)?;
            let handshake = MakeTlsConnect::<S>::make_tls_connect(rustls, &self.host);
            let stream = handshake.map_err(io::Error::other)?.connect(socket).await?;
            self.reach(Stage::Encrypted);
            Ok(stream)
        })
    }
}
