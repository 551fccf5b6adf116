//! Runs the real binary, and talks to it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use serde_json::Value;
use tempfile::TempDir;

/// Far longer than anything should take, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Waits for a value that nothing signals.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        // Paces the polling, so that it does not use up the loopback ports.
        thread::sleep(Duration::from_millis(10));
    }
}

pub struct Service {
    process: Child,
    folder: TempDir,
    address: String,
}

impl Service {
    pub fn start(grace: Duration) -> Self {
        Self::with(grace, &[])
    }

    pub fn with(grace: Duration, variables: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let process = Command::new(env!("CARGO_BIN_EXE_steadypool-service"))
            .env("NOTES_ADDRESS", "127.0.0.1:0")
            .env("NOTES_DATABASE", folder.path().join("notes.db"))
            .env("NOTES_GRACE_SECONDS", grace.as_secs().to_string())
            .envs(variables.iter().copied())
            .stdout(File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let mut service = Self { process, folder, address: String::new() };
        service.address = service.await_event("listening")["address"].as_str().unwrap().to_owned();
        service
    }

    pub fn terminate(&self) {
        // SAFETY: `kill` takes no pointer, and the id is that of a child that has not been reaped.
        assert_eq!(unsafe { libc::kill(self.process.id() as libc::pid_t, libc::SIGTERM) }, 0);
    }

    pub fn await_exit(&mut self) -> ExitStatus {
        wait_for("the service to exit", || self.process.try_wait().unwrap())
    }

    /// Sends a request whose body is `missing` bytes short.
    pub fn send(&self, request: &str, body: &str, missing: usize) -> io::Result<Client> {
        self.send_with(request, &format!("Content-Length: {}", body.len() + missing), body)
    }

    /// Returns once the handler is waiting for a body of this length.
    pub fn begin_upload(&self, title: &str, length: usize) -> Client {
        const GO_ON: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";
        let headers = format!("Expect: 100-continue\r\nContent-Length: {length}");
        let mut client = self.send_with(&format!("POST /notes/{title}"), &headers, "").unwrap();
        let mut answer = [0; GO_ON.len()];
        client.0.read_exact(&mut answer).unwrap();
        assert_eq!(answer, GO_ON);
        client
    }

    fn send_with(&self, request: &str, headers: &str, body: &str) -> io::Result<Client> {
        let mut stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let headers = format!("Host: notes\r\nConnection: close\r\n{headers}");
        stream.write_all(format!("{request} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes())?;
        Ok(Client(stream))
    }

    pub fn post(&self, title: &str) -> io::Result<Client> {
        self.send(&format!("POST /notes/{title}"), &format!("text of {title}"), 0)
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.send(&format!("GET {path}"), "", 0).unwrap().answer().unwrap()
    }

    /// Waits until the series whose line starts with `name` has reached `least`.
    #[track_caller]
    pub fn await_metric(&self, name: &str, least: usize) {
        wait_for(name, || {
            let metrics = self.get("/metrics").1;
            let line = metrics.lines().find(|line| line.starts_with(name))?;
            (line.rsplit(' ').next()?.parse::<usize>().unwrap() >= least).then_some(())
        });
    }

    /// The lines that have been logged in full. Each must be JSON.
    pub fn log(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    #[track_caller]
    pub fn await_event(&self, message: &str) -> Value {
        wait_for(message, || self.log().into_iter().find(|event| event["message"] == message))
    }

    pub fn database(&self) -> Connection {
        let database = Connection::open(self.folder.path().join("notes.db")).unwrap();
        database.busy_timeout(PATIENCE).unwrap();
        database
    }

    /// Holds every write on its worker until the connection is dropped.
    pub fn hold_writes(&self) -> Connection {
        let database = self.database();
        database.execute_batch("BEGIN IMMEDIATE").unwrap();
        database
    }

    /// The titles of the notes that are stored with the text that `post` sends.
    pub fn stored(&self) -> BTreeSet<String> {
        let database = self.database();
        let sql = "SELECT title FROM notes WHERE text = 'text of ' || title";
        let mut query = database.prepare(sql).unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _has_exited = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Client(TcpStream);

impl Client {
    /// The service must neither answer nor hang up meanwhile.
    #[track_caller]
    pub fn assert_unanswered_for(&self, span: Duration) {
        self.0.set_read_timeout(Some(span)).unwrap();
        assert_eq!(self.0.peek(&mut [0]).map_err(|it| it.kind()), Err(io::ErrorKind::WouldBlock));
        self.0.set_read_timeout(Some(PATIENCE)).unwrap();
    }

    pub fn end_upload(mut self, body: &str) -> Self {
        self.0.write_all(body.as_bytes()).unwrap();
        self
    }

    /// The status and the body, unless the service closed the connection without them.
    pub fn answer(mut self) -> Option<(u16, String)> {
        let mut answer = String::new();
        if let Err(error) = self.0.read_to_string(&mut answer) {
            assert_ne!(error.kind(), io::ErrorKind::WouldBlock, "the service does not answer");
        }
        let (head, body) = answer.split_once("\r\n\r\n")?;
        Some((head.split(' ').nth(1)?.parse().unwrap(), body.to_owned()))
    }

    pub fn status(self) -> Option<u16> {
        self.answer().map(|(status, _)| status)
    }

    /// Hangs up, and waits until the service has noticed.
    pub fn hang_up(self) {
        self.0.shutdown(Shutdown::Write).unwrap();
        assert_eq!(self.answer(), None);
    }
}
