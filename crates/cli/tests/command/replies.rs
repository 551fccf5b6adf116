//! Replies that this version of the library would never send, from a stand-in for a process.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::{process, thread};

use serde_json::json;

use crate::support::{HOSTILE, Place};

/// The stand-in's thread ends with the test binary.
fn answering(reply: impl ToString) -> Place {
    let (place, reply) = (Place::new(), reply.to_string());
    let listener = UnixListener::bind(place.socket(process::id())).unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let asked = BufReader::new(&stream).read_line(&mut String::new());
            let _it_may_hang_up = asked.and_then(|_| stream.write_all(reply.as_bytes()));
        }
    });
    place
}

#[test]
fn a_newer_protocol_is_refused() {
    let place = answering(format!("{}\n", json!({ "ok": { "protocol": 2, "pools": "new" } })));
    for args in [&["health"][..], &["dump", "--json"], &["job", "run", "digest"]] {
        place.run(args).fails_with("speaks protocol 2").fails_with("newer steadypool-cli");
    }
    let listed = place.run(&["ps"]).prints(&[&process::id().to_string(), "unknown"]);
    assert!(listed.stderr.contains("speaks protocol 2"));
}

#[test]
fn a_broken_reply_is_an_error() {
    answering("hello\n").run(&["health"]).fails_with("its reply cannot be read");
    answering("{\"ok\":").run(&["health"]).fails_with("hung up before it had answered");
    answering(" ".repeat(65 << 20)).run(&["dump"]).fails_with("its reply is over 64 MiB");
}

#[test]
fn text_that_the_process_did_not_escape_is_escaped() {
    let place = answering(format!("{}\n", json!({ "error": HOSTILE })));
    place.run(&["dump"]).fails_with(r"odd\u{1b}").is_only_text();

    let dump = json!({ "protocol": 1, "program": HOSTILE, "pools": [], "text": "a\x1b[2J\u{9b}" });
    let place = answering(format!("{}\n", json!({ "ok": dump })));
    for args in [&["dump"][..], &["dump", "--json"], &["ps"]] {
        place.run(args).exits(0).prints(&["odd"]).is_only_text();
    }
}
