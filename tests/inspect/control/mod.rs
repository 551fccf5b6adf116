//! The process's side of the control socket. Each test is a child process and its own client.

mod cancels;
mod commands;
mod hangups;
mod opening;
mod refusals;

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::process::in_folder;
use crate::support::*;

fn socket_in(folder: &Path) -> PathBuf {
    folder.join(format!("sockets/{}.sock", std::process::id()))
}

/// Runs `body` in a child that has a pool named "mail" and an open socket. Returns the stderr.
#[track_caller]
fn served(body: impl FnOnce(&Rig, &Path)) -> String {
    let rig = || Rig::with(|pool| pool.name("mail").threads(2).control_socket(true));
    in_folder(|_, _| (), |folder| body(&rig(), &socket_in(folder))).1
}

fn connect(socket: &Path) -> UnixStream {
    let stream = UnixStream::connect(socket).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// Reads the reply, and waits for the process to hang up, which frees the client's place.
#[track_caller]
fn hear(stream: &UnixStream) -> Result<Value, String> {
    let (mut stream, mut line) = (BufReader::new(stream), String::new());
    stream.read_line(&mut line).unwrap();
    // Hanging up on a request that was not read to its end resets the connection.
    let end = stream.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(end, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
    crate::scenes::assert_harmless(&line);
    let mut reply: Value = serde_json::from_str(&line).unwrap();
    match reply["error"].as_str() {
        Some(error) => Err(error.to_owned()),
        None => Ok(reply["ok"].take()),
    }
}

#[track_caller]
fn ask(socket: &Path, request: impl std::fmt::Display) -> Result<Value, String> {
    let mut stream = connect(socket);
    stream.write_all(format!("{request}\n").as_bytes()).unwrap();
    hear(&stream)
}
