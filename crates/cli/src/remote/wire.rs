//! One line out and one line back, within a time and a size.

use std::fmt::{self, Display, Formatter};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use socket2::{Domain, SockAddr, Socket, Type};

const LONGEST_REPLY_MIB: usize = 64;
const TIME_TO_PROBE: Duration = Duration::from_millis(50);

/// Nothing listens on the socket any more.
#[derive(Debug)]
pub struct Gone;

impl Display for Gone {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("it has exited")
    }
}

impl std::error::Error for Gone {}

pub fn is_refused(path: &Path) -> bool {
    connect(path, TIME_TO_PROBE).is_err_and(|error| means_gone(&error))
}

pub fn exchange(path: &Path, request: &str, patience: Duration) -> Result<Vec<u8>> {
    let began = Instant::now();
    let too_slow = || anyhow!("no answer within {patience:?}; it may be stopped or overloaded");
    let explain = |error: io::Error| match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => too_slow(),
        _ if means_gone(&error) => Gone.into(),
        _ => error.into(),
    };
    let mut socket = connect(path, patience).map_err(explain)?;
    // A busy process refuses without reading, and its reason is still there to be read.
    let _the_read_tells = socket.write_all(format!("{request}\n").as_bytes());

    let (mut reply, mut chunk) = (Vec::new(), vec![0; 64 << 10]);
    loop {
        // The time is for the whole reply, or a trickle could last for ever. Zero would mean never.
        let left = patience.saturating_sub(began.elapsed());
        ensure!(left >= Duration::from_millis(1), too_slow());
        // macOS refuses this once the peer has closed, and then a read cannot block.
        let _the_peer_has_closed = socket.set_read_timeout(Some(left));
        let read = match socket.read(&mut chunk) {
            Ok(0) => bail!("it hung up before it had answered"),
            Ok(length) => &chunk[..length],
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => return Err(explain(error)),
        };
        reply.extend_from_slice(read);
        ensure!(
            reply.len() <= LONGEST_REPLY_MIB << 20,
            "its reply is over {LONGEST_REPLY_MIB} MiB"
        );
        if read.contains(&b'\n') {
            return Ok(reply);
        }
    }
}

/// std's `connect` would wait for ever on a stopped process whose backlog has filled up.
fn connect(path: &Path, patience: Duration) -> io::Result<Socket> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_write_timeout(Some(patience))?;
    socket.set_read_timeout(Some(patience))?;
    socket.connect(&SockAddr::unix(path)?)?;
    Ok(socket)
}

fn means_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::NotFound)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_that_never_accepts_times_out_even_with_its_backlog_full() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("1.sock");
        let listener = Socket::new(Domain::UNIX, Type::STREAM, None).unwrap();
        listener.bind(&SockAddr::unix(&path).unwrap()).unwrap();
        listener.listen(1).unwrap();
        // Other systems refuse a connection past the backlog.
        for _ in 0..if cfg!(target_os = "linux") { 4 } else { 1 } {
            let error = exchange(&path, "{}", Duration::from_millis(20)).unwrap_err();
            assert!(error.to_string().starts_with("no answer within 20ms"), "{error}");
        }
    }
}
