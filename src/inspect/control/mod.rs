//! The control socket: one for the process, closed unless asked for.
//!
//! A client sends one line of JSON and gets one back, `{"ok": ..}` or `{"error": ".."}`. Requests
//! are served on threads of their own, so no client can hold up a pool.

mod commands;
mod running;
mod socket_file;

use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::socket_file::SocketFile;
use crate::inspect::json::to_line;
use crate::pool::Core;
use crate::util::{PerProcess, exit, unpoisoned, unwind};

const MAX_REQUEST_BYTES: usize = 4096;
/// The time for a whole request to arrive, and for a whole reply to be read.
const READ_TIMEOUT: Duration = Duration::from_secs(1);
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CLIENTS: usize = 8;

static OPEN: PerProcess<Mutex<Option<Arc<SocketFile>>>> = PerProcess::new();

pub(crate) fn is_open() -> bool {
    unpoisoned(OPEN.lock()).is_some()
}

/// Opens the socket for the rest of the process's life, unless it is open.
pub(crate) fn open() -> io::Result<()> {
    let mut open = unpoisoned(OPEN.lock());
    if open.is_none() {
        let (listener, file) = SocketFile::bind()?;
        let thread = thread::Builder::new().name("steadypool-ctl".to_owned());
        thread.spawn(move || accept(&listener))?;
        let file = open.insert(Arc::new(file));
        exit::register(Arc::<SocketFile>::downgrade(file));
        Core::all().iter().for_each(|pool| pool.sampler.start());
    }
    Ok(())
}

fn accept(listener: &UnixListener) {
    // A client counts for as long as its thread holds its stream.
    let mut clients = Vec::<Weak<UnixStream>>::new();
    for stream in listener.incoming() {
        let Ok(stream) = stream.map(Arc::new) else {
            // Most likely the process is out of descriptors, so back off before retrying.
            thread::sleep(READ_TIMEOUT / 10);
            continue;
        };
        clients.retain(|client| client.strong_count() > 0);
        clients.push(Arc::downgrade(&stream));
        let served = Arc::clone(&stream);
        let answer = move || reply(&served, read_request(&served).and_then(commands::run));
        let thread = thread::Builder::new().name("steadypool-req".to_owned());
        if clients.len() > MAX_CLIENTS || thread.spawn(|| _ = unwind::contain(answer)).is_err() {
            reply(&stream, Err("the process is busy with other requests".to_owned()));
        }
    }
}

fn read_request(mut stream: &UnixStream) -> Result<Value, String> {
    let began = Instant::now();
    let (mut request, mut length) = (vec![0; MAX_REQUEST_BYTES], 0);
    while !request[..length].contains(&b'\n') {
        if length == MAX_REQUEST_BYTES {
            return Err(format!("the request is longer than {MAX_REQUEST_BYTES} bytes"));
        }
        // A timeout of zero is refused, which ends the loop as well.
        let timeout = stream.set_read_timeout(Some(READ_TIMEOUT.saturating_sub(began.elapsed())));
        match timeout.and_then(|()| stream.read(&mut request[length..])) {
            Ok(0) => break,
            Ok(read) => length += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(_) => return Err(format!("no whole request came within {READ_TIMEOUT:?}")),
        }
    }
    let line = request[..length].split(|&byte| byte == b'\n').next().unwrap_or_default();
    serde_json::from_slice(line).map_err(|error| format!("the request is not JSON: {error}"))
}

fn reply(mut stream: &UnixStream, outcome: Result<Value, String>) {
    let reply = outcome.map_or_else(|error| json!({ "error": error }), |ok| json!({ "ok": ok }));
    let line = to_line(&reply) + "\n";
    let began = Instant::now();
    let _the_client_has_gone = line.as_bytes().chunks(16 << 10).try_for_each(|chunk| {
        stream.set_write_timeout(Some(WRITE_TIMEOUT.saturating_sub(began.elapsed())))?;
        stream.write_all(chunk)
    });
}
