//! A client that goes away does not take the process with it.

use std::io::Write;
use std::net::Shutdown;
use std::os::fd::AsRawFd;

use super::{ask, connect, served};
use crate::support::*;

#[test]
fn a_client_that_hangs_up_raises_no_sigpipe() {
    served(|_, socket| {
        // SAFETY: it installs no handler, and this process runs no other test.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        for request in [r#"{"command": "dump"}"#, "nonsense"] {
            // It stops reading before it asks, so the reply is sure to meet a broken pipe.
            let mut stream = connect(socket);
            stream.shutdown(Shutdown::Read).unwrap();
            stream.write_all(format!("{request}\n").as_bytes()).unwrap();
            let mut hangup = libc::pollfd { fd: stream.as_raw_fd(), events: 0, revents: 0 };
            // SAFETY: it points to one `pollfd`, which lives through the call.
            assert_eq!(unsafe { libc::poll(&mut hangup, 1, PATIENCE.as_millis() as i32) }, 1);
        }
        drop(connect(socket));
        assert!(ask(socket, r#"{"command": "dump"}"#).is_ok());
    });
}
