//! A connection whose calls end in time.
//!
//! It lives on a thread of its own, with a runtime of its own. So its caller may be inside another
//! runtime, and need not wait while a statement that timed out is cancelled.

mod cancel;
mod client;
mod dial;
mod link;

use std::io;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::runtime::{self, Runtime};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::timeout;

pub(crate) use self::client::Client;
use self::client::Deadline;
use crate::error::Fault;
use crate::schema;
use crate::settings::Settings;

const THREAD_NAME: &str = "steadypool-pg";
/// How long dropping a connection may wait for its statement to be cancelled.
const WAIT_AT_END: Duration = Duration::from_secs(3);

type Call = Box<dyn FnOnce(&mut Session) + Send>;

pub(crate) struct Connection {
    settings: Arc<Settings>,
    pub(crate) timeout: Duration,
    thread: Option<(UnboundedSender<Call>, JoinHandle<io::Result<()>>)>,
}

impl Connection {
    pub(crate) fn new(settings: Settings, timeout: Duration) -> Self {
        Self { settings: Arc::new(settings), timeout, thread: None }
    }

    pub(crate) fn server(&self) -> &str {
        &self.settings.server
    }

    /// Connects if need be, and does `work`, which must be safe to do twice.
    pub(crate) fn call<T: Send + 'static>(
        &mut self,
        work: impl Fn(&mut Client) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let (calls, thread) = self.thread.take().map_or_else(|| self.start_thread(), Ok)?;
        let (timeout, (answer, answered)) = (self.timeout, mpsc::channel());
        drop(calls.send(Box::new(move |session| drop(answer.send(session.run(work, timeout))))));
        let Ok(result) = answered.recv() else {
            return Err(match thread.join() {
                Ok(Err(error)) => Fault::NoThread(error),
                _ => Fault::Panicked,
            });
        };
        self.thread = Some((calls, thread));
        result
    }

    fn start_thread(&self) -> Result<(UnboundedSender<Call>, JoinHandle<io::Result<()>>), Fault> {
        let (settings, (sender, calls)) = (Arc::clone(&self.settings), unbounded_channel());
        let thread = thread::Builder::new().name(THREAD_NAME.to_owned());
        Ok((sender, thread.spawn(|| serve(settings, calls)).map_err(Fault::NoThread)?))
    }
}

impl Drop for Connection {
    /// A program that exits next must not leave a statement uncancelled.
    fn drop(&mut self) {
        if let Some((calls, thread)) = self.thread.take() {
            drop(calls);
            let _no_call_is_left_to_fail = thread.join();
        }
    }
}

fn serve(settings: Arc<Settings>, mut calls: UnboundedReceiver<Call>) -> io::Result<()> {
    let mut builder = runtime::Builder::new_current_thread();
    builder.enable_all().thread_name(THREAD_NAME).thread_keep_alive(Duration::ZERO);
    let runtime = Rc::new(builder.build()?);
    let mut session = Session { client: None, closing: JoinSet::new(), settings, runtime };
    while let Some(call) = session.runtime.block_on(calls.recv()) {
        call(&mut session);
    }
    session.end();
    Ok(())
}

struct Session {
    client: Option<Client>,
    /// Earlier connections, on their way out.
    closing: JoinSet<()>,
    settings: Arc<Settings>,
    runtime: Rc<Runtime>,
}

impl Session {
    fn run<T>(
        &mut self,
        work: impl Fn(&mut Client) -> Result<T, Fault>,
        timeout: Duration,
    ) -> Result<T, Fault> {
        let deadline = Deadline::after(timeout);
        // An old connection may have been closed while idle, or lead to a server that has been
        // demoted. Only what fails on a fresh one, or takes all the time, is a failure.
        if let Some(mut client) = self.client.take() {
            client.deadline = deadline;
            let result = self.attempt(client, &work);
            if result.is_ok() || deadline.has_passed() {
                return result;
            }
        }
        let link = self.runtime.block_on(dial::dial(&self.settings, deadline))?;
        self.attempt(Client::new(link, Rc::clone(&self.runtime), deadline), |client| {
            schema::prepare(client)?;
            work(client)
        })
    }

    /// Keeps the connection only if all went well.
    fn attempt<T>(
        &mut self,
        mut client: Client,
        work: impl FnOnce(&mut Client) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let result = work(&mut client);
        let is_sound = result.is_ok() && !client.is_busy();
        self.client = Some(client);
        if !is_sound {
            self.disconnect();
        }
        result
    }

    fn disconnect(&mut self) {
        while self.closing.try_join_next().is_some() {}
        if let Some(client) = self.client.take() {
            self.closing.spawn_on(client.into_link().close(), self.runtime.handle());
        }
    }

    fn end(mut self) {
        self.disconnect();
        let closed = async { timeout(WAIT_AT_END, self.closing.join_all()).await };
        let _the_rest_are_aborted = self.runtime.block_on(closed);
        // A look-up of a name cannot be interrupted, and is not worth waiting for.
        if let Some(runtime) = Rc::into_inner(self.runtime) {
            runtime.shutdown_background();
        }
    }
}
