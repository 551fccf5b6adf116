//! Copies the stack of a blocked thread through `/proc`, which the thread cannot notice.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use super::snapshot::{Error, Snapshot, bytes_to_copy};
use super::sys::OsThread;

/// An attempt fails if the thread runs meanwhile, as one that has just blocked or that polls may.
const ATTEMPTS: usize = 4;

pub(super) fn snapshot(thread: OsThread) -> Result<Snapshot, Error> {
    let outcome = (0..ATTEMPTS)
        .map(|_| attempt(thread))
        .find(|outcome| !matches!(outcome, Err(Error::KeepsWaking)))
        .unwrap_or(Err(Error::KeepsWaking));
    outcome.map_err(|miss| if thread.has_ended() { Error::Ended } else { miss })
}

fn attempt(thread: OsThread) -> Result<Snapshot, Error> {
    let before = Status::of(thread)?;
    if before.running {
        return Err(Error::Running);
    }
    let (sp, ip) = registers(thread)?;
    let mut bytes = vec![0; bytes_to_copy(thread.stack, sp).ok_or(Error::ForeignStack)?];
    // Not `process_vm_readv`: a seccomp filter may kill the process for a call so unusual.
    File::open(path(thread, "mem"))
        .and_then(|memory| memory.read_exact_at(&mut bytes, sp))
        .map_err(unreadable)?;
    // The registers show that it is off the CPU now, and the counts that it was all along.
    if registers(thread)? != (sp, ip) || Status::of(thread)?.switches != before.switches {
        return Err(Error::KeepsWaking);
    }
    Ok(Snapshot { ip, sp, bp: None, bytes })
}

/// Returns the stack pointer and the program counter, which end the line in `syscall`.
fn registers(thread: OsThread) -> Result<(u64, u64), Error> {
    let line = read(thread, "syscall")?;
    let mut fields = line.split_whitespace().rev().map(hex);
    match (fields.next(), fields.next()) {
        _ if line.starts_with("running") => Err(Error::Running),
        (Some(Some(0)), Some(Some(0))) => Err(Error::Ended),
        (Some(Some(ip)), Some(Some(sp))) => Ok((sp, ip)),
        _ => Err(malformed()),
    }
}

pub(super) struct Status {
    running: bool,
    /// How often the thread has left a CPU.
    switches: u64,
    /// Bit `n - 1` stands for signal `n`.
    pub(super) masked_signals: u64,
}

impl Status {
    pub(super) fn of(thread: OsThread) -> Result<Self, Error> {
        Self::parse(&read(thread, "status")?).ok_or_else(malformed)
    }

    fn parse(text: &str) -> Option<Self> {
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let count = |name| field(name)?.parse::<u64>().ok();
        Some(Self {
            running: field("State:")?.starts_with('R'),
            switches: count("voluntary_ctxt_switches:")? + count("nonvoluntary_ctxt_switches:")?,
            masked_signals: hex(field("SigBlk:")?)?,
        })
    }
}

fn path(thread: OsThread, file: &str) -> String {
    format!("/proc/self/task/{}/{file}", thread.tid)
}

fn read(thread: OsThread, file: &str) -> Result<String, Error> {
    let bytes = fs::read(path(thread, file)).map_err(unreadable)?;
    // The thread's name is in `status`, and may have been cut in the middle of a character.
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

fn malformed() -> Error {
    unreadable(io::ErrorKind::InvalidData.into())
}

fn unreadable(error: io::Error) -> Error {
    const DENIED: &str = "access to /proc/self/task is denied: the process is sandboxed, \
        or not dumpable (as after a change of user)";
    Error::Other(match error.kind() {
        io::ErrorKind::PermissionDenied => DENIED.to_owned(),
        _ => format!("/proc/self/task cannot be read: {error}"),
    })
}
