//! Asks a server to cancel a statement, and waits until it hangs up, as libpq does.
//!
//! The driver hangs up first. PgBouncer may then drop the request, and version 1.18 crashes.

use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_postgres::CancelToken;
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

use crate::settings::Host;
use crate::tls::{Connector, Handshake, Transport};

/// The server that a connection has reached.
pub(super) struct Peer {
    pub(super) host: Host,
    /// `None` for a Unix socket.
    pub(super) address: Option<IpAddr>,
    pub(super) connector: Connector,
}

impl Peer {
    pub(super) async fn cancel(&self, statement: &CancelToken) -> io::Result<()> {
        let Host { name, port, .. } = &self.host;
        match self.address {
            Some(address) => {
                self.send(TcpStream::connect((address, *port)).await?, statement).await
            }
            #[cfg(unix)]
            None => {
                let path = format!("{name}/.s.PGSQL.{port}");
                self.send(tokio::net::UnixStream::connect(path).await?, statement).await
            }
            #[cfg(not(unix))]
            None => Err(io::Error::new(io::ErrorKind::Unsupported, name.clone())),
        }
    }

    async fn send(&self, socket: impl Transport, statement: &CancelToken) -> io::Result<()> {
        let tls = Lingering(self.connector.clone());
        statement.cancel_query_raw(Lingering(socket), tls).await.map_err(io::Error::other)
    }
}

/// A stream that waits for the other side's shutdown in place of its own, or a maker of one.
struct Lingering<T>(T);

impl<S: Transport> TlsConnect<S> for Lingering<Connector> {
    type Stream = Lingering<<Connector as TlsConnect<S>>::Stream>;
    type Error = io::Error;
    type Future = Handshake<Self::Stream>;

    fn connect(self, socket: S) -> Self::Future {
        Box::pin(async { self.0.connect(socket).await.map(Lingering) })
    }
}

impl<S: Transport> TlsStream for Lingering<S> {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

impl<S: Transport> AsyncRead for Lingering<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl<S: Transport> AsyncWrite for Lingering<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    /// The request has no answer, so a read ends only with the connection.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_read(context, &mut ReadBuf::new(&mut [0]))
    }
}
