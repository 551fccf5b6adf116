//! Bad clients are refused, and hold up neither the pool nor the next client.

use std::io::Write;
use std::net::Shutdown;
use std::path::Path;
use std::time::Instant;

use super::{ask, connect, hear, served};
use crate::support::*;

#[track_caller]
fn assert_working(rig: &Rig, socket: &Path) {
    assert_eq!(rig.compute(|| 7).join().unwrap(), 7);
    assert_eq!(ask(socket, r#"{"command": "dump"}"#).unwrap()["pools"][0]["name"], "mail");
}

#[test]
fn a_silent_client_is_refused() {
    served(|rig, socket| {
        let silent = connect(socket);
        assert_working(rig, socket);
        assert_contains(hear(&silent).unwrap_err(), &["no whole request came within 1s"]);
    });
}

#[test]
fn a_client_that_trickles_bytes_gets_no_more_time_for_it() {
    served(|rig, socket| {
        let mut slow = connect(socket);
        // Too slow to reach the limit on length, and too quick for a timeout on each read.
        let (start, mut sent) = (Instant::now(), 0);
        wait_until("the process hangs up", || {
            let is_due = start.elapsed() > sent * 50 * MILLISECOND;
            sent += u32::from(is_due);
            is_due && slow.write_all(b" ").is_err()
        });
        assert_contains(hear(&slow).unwrap_err(), &["no whole request came within 1s"]);
        assert_working(rig, socket);
    });
}

#[test]
fn an_oversized_request_is_refused_before_its_end() {
    served(|rig, socket| {
        let mut stream = connect(socket);
        assert!(stream.write_all(&vec![b' '; 16 << 20]).is_err());
        assert_contains(hear(&stream).unwrap_err(), &["longer than 4096 bytes"]);
        assert_working(rig, socket);
    });
}

#[test]
fn a_malformed_request_is_refused_with_the_reason() {
    served(|rig, socket| {
        for (request, why) in [
            (&b""[..], "not JSON"),
            (b"dump\n", "not JSON"),
            (b"\xff\0\n", "not JSON"),
            (&[b'['; 4000], "not JSON"),
            (br#"{"command": "du"#, "not JSON"),
            (b"[1]\n", "needs a string \"command\""),
            (br#"{"command": "dump", "command": "last"}"#, "no command \"last\""),
            (br#"{"command": "explode"}"#, "no command \"explode\""),
            (br#"{"command": "dump", "stacks": "some"}"#, "must be none, blocked or all"),
            (br#"{"command": "dump", "stacks": false}"#, "needs a string \"stacks\""),
            (br#"{"command": "dump", "pool": 1}"#, "needs a string \"pool\""),
            (br#"{"command": "job"}"#, "needs a string \"name\""),
        ] {
            let mut stream = connect(socket);
            stream.write_all(request).unwrap();
            let _may_have_hung_up = stream.shutdown(Shutdown::Write);
            assert_contains(hear(&stream).unwrap_err(), &[why]);
        }
        assert_working(rig, socket);
    });
}

#[test]
fn what_follows_the_first_line_is_ignored() {
    served(|_, socket| {
        assert_eq!(ask(socket, "{\"command\": \"dump\"}\nmore").unwrap()["protocol"], 1);
    });
}

#[test]
fn clients_beyond_the_limit_are_turned_away() {
    served(|rig, socket| {
        let crowd = [(); 64].map(|()| connect(socket));
        assert_eq!(rig.compute(|| 7).join().unwrap(), 7);
        let refusals = crowd.map(|client| hear(&client).unwrap_err());
        assert!(refusals[..8].iter().all(|why| why.contains("no whole request")), "{refusals:?}");
        assert!(refusals.iter().any(|why| why.contains("busy")), "{refusals:?}");
        assert_working(rig, socket);
    });
}

#[test]
fn a_client_that_never_reads_its_reply_holds_nothing_up() {
    served(|rig, socket| {
        // The reply is larger than a socket's buffer.
        rig.execute(|| Err::<(), _>("x".repeat(1 << 20)));
        rig.settle();
        let mut deaf = connect(socket);
        deaf.write_all(b"{\"command\": \"dump\"}\n").unwrap();
        std::io::Read::read_exact(&mut deaf, &mut [0]).unwrap();
        rig.resize(1, 3).unwrap();
        assert_working(rig, socket);
    });
}
