//! A connection whose calls end in time.
//!
//! The driver cannot give up on a server that accepts a connection and then says nothing. So the
//! connection lives on a thread of its own, which is left behind if it does not answer. That thread
//! ends when the server does answer, or the system finds it gone.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

pub(crate) use postgres::Client;

use crate::error::{Fault, Reason};
use crate::schema;
use crate::settings::Settings;

/// How many threads, each with its connection, may be left waiting.
const MOST_UNANSWERED: usize = 8;

type Call = Box<dyn FnOnce(&mut Session) + Send>;

pub(crate) struct Connection {
    /// Each thread holds a clone, by which they are counted.
    settings: Arc<Settings>,
    pub(crate) timeout: Duration,
    thread: Option<Sender<Call>>,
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
        let thread = self.thread.take().map_or_else(|| self.start_thread(), Ok)?;
        let (timeout, (answer, answered)) = (self.timeout, mpsc::channel());
        let _the_wait_below_tells = thread.send(Box::new(move |session| {
            let _nobody_may_be_waiting = answer.send(session.run(work, timeout));
        }));
        let result = answered.recv_timeout(timeout).map_err(|error| match error {
            RecvTimeoutError::Timeout => Fault::Silent { server: self.server().into(), timeout },
            RecvTimeoutError::Disconnected => Fault::Panicked,
        })?;
        self.thread = Some(thread);
        result
    }

    fn start_thread(&self) -> Result<Sender<Call>, Fault> {
        let count = Arc::strong_count(&self.settings) - 1;
        if count >= MOST_UNANSWERED {
            return Err(Fault::Unanswered { server: self.server().into(), count });
        }
        let (sender, calls) = mpsc::channel::<Call>();
        let mut session = Session { client: None, settings: Arc::clone(&self.settings) };
        thread::Builder::new()
            .name("steadypool-pg".to_owned())
            .spawn(move || calls.into_iter().for_each(|call| call(&mut session)))
            .map_err(Fault::NoThread)?;
        Ok(sender)
    }
}

struct Session {
    client: Option<Client>,
    settings: Arc<Settings>,
}

impl Session {
    fn run<T>(
        &mut self,
        work: impl Fn(&mut Client) -> Result<T, Fault>,
        timeout: Duration,
    ) -> Result<T, Fault> {
        // An old connection may have been closed while idle, or lead to a server that has been
        // demoted. Only what fails on a fresh one is a failure.
        if let Some(Ok(done)) = self.client.as_mut().map(&work) {
            return Ok(done);
        }
        self.client = None;
        let mut client = self.connect(timeout)?;
        schema::prepare(&mut client)?;
        work(self.client.insert(client))
    }

    fn connect(&self, timeout: Duration) -> Result<Client, Fault> {
        let Settings { config, tls, server } = &*self.settings;
        let mut config = config.clone();
        if config.get_connect_timeout().is_none() {
            // A host that is away must leave time for the next.
            config.connect_timeout(timeout.div_f64(config.get_hosts().len() as f64 + 1.0));
        }
        config.connect(tls.connector.clone()).map_err(|error| {
            let is_about_tls = error.to_string().contains("TLS");
            let advice = if is_about_tls { tls.advice } else { "" };
            Fault::Connect { server: server.clone(), advice, source: Reason::of(&error) }
        })
    }
}
