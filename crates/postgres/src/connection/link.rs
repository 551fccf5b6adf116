//! An open socket to a server, and how it is closed.

use std::future::poll_fn;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_postgres::{Client, Config, Error};

use super::cancel::Peer;

/// A request to cancel does nothing if it overtakes its statement, so it is repeated.
const CANCELS: usize = 3;
/// Longer than PgBouncer tries to pass a request on.
const WAIT_FOR_CANCELS: Duration = Duration::from_secs(15);
const WAIT_FOR_ANSWER: Duration = Duration::from_secs(1);

/// Dropping it closes the socket.
pub(super) struct Link {
    client: Client,
    /// The task that owns the socket. A set aborts it when dropped, as its handle would not.
    socket: JoinSet<Result<(), Error>>,
    pub(super) peer: Peer,
    /// Whether a statement was sent and has not been answered.
    pub(super) is_busy: bool,
}

impl Link {
    pub(super) async fn open(config: &Config, peer: Peer) -> Result<Self, Error> {
        let (client, mut connection) = config.connect(peer.connector.clone()).await?;
        let mut socket = JoinSet::new();
        socket.spawn(async move {
            // Awaiting the connection itself would log the server's notices, unescaped.
            while poll_fn(|context| connection.poll_message(context)).await.transpose()?.is_some() {
            }
            Ok(())
        });
        Ok(Self { client, socket, peer, is_busy: false })
    }

    pub(super) async fn run<T>(
        &mut self,
        statement: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.is_busy = true;
        let result = statement(&self.client).await;
        self.is_busy = false;
        result.map_err(|error| match self.socket.try_join_next() {
            Some(Ok(Err(cause))) if error.is_closed() => cause,
            _ => error,
        })
    }

    /// Cancels first: a server that waits for a lock does not notice a closed socket, and a pooler
    /// forgets whose statement it was.
    pub(super) async fn close(mut self) {
        if self.is_busy {
            let _nothing_more_can_be_done = timeout(WAIT_FOR_CANCELS, self.cancel()).await;
        }
        // With that, the socket's task says goodbye.
        drop(self.client);
        let _or_else_it_is_aborted = timeout(WAIT_FOR_ANSWER, self.socket.join_next()).await;
    }

    async fn cancel(&self) {
        for _ in 0..CANCELS {
            let _the_check_tells = self.peer.cancel(&self.client.cancel_token()).await;
            if timeout(WAIT_FOR_ANSWER, self.client.check_connection()).await.is_ok() {
                break;
            }
        }
    }
}
