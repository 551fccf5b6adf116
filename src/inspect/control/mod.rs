//! The control socket: one for the process, closed unless asked for.
//!
//! A client sends one line of JSON and gets one back, `{"ok": ..}` or `{"error": ".."}`. Requests
//! are served on threads of their own, so no client can hold up a pool.

mod commands;
mod request;
mod running;
mod socket_file;

use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use self::request::Request;
use self::socket_file::SocketFile;
use crate::inspect::json::Value;
use crate::pool::Core;
use crate::util::{PerProcess, exit, spawn_named, unpoisoned, unwind};

/// The time for a whole reply to be read.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CLIENTS: usize = 8;
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(100);

static OPEN: PerProcess<Mutex<Option<Arc<SocketFile>>>> = PerProcess::new();

pub(crate) fn is_open() -> bool {
    unpoisoned(OPEN.lock()).is_some()
}

/// Opens the socket for the rest of the process's life, unless it is open.
pub(crate) fn open() -> io::Result<()> {
    let mut open = unpoisoned(OPEN.lock());
    if open.is_none() {
        let (listener, file) = SocketFile::bind()?;
        spawn_named("steadypool-ctl", Box::new(move || accept(&listener)))?;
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
            thread::sleep(ACCEPT_AGAIN_AFTER);
            continue;
        };
        clients.retain(|client| client.strong_count() > 0);
        clients.push(Arc::downgrade(&stream));
        let served = Arc::clone(&stream);
        let answer = move || reply(&served, Request::read(&served).and_then(commands::run));
        let serve = Box::new(|| _ = unwind::contain(answer));
        if clients.len() > MAX_CLIENTS || spawn_named("steadypool-req", serve).is_err() {
            reply(&stream, Err("the process is busy with other requests".to_owned()));
        }
    }
}

fn reply(mut stream: &UnixStream, outcome: Result<Value, String>) {
    let member = outcome.map_or_else(|error| ("error", Value::String(error)), |ok| ("ok", ok));
    let line = Value::Object(vec![member]).to_line() + "\n";
    let began = Instant::now();
    let _the_client_has_gone = line.as_bytes().chunks(16 << 10).try_for_each(|chunk| {
        stream.set_write_timeout(Some(WRITE_TIMEOUT.saturating_sub(began.elapsed())))?;
        stream.write_all(chunk)
    });
}
