//! Copies the stack of a blocked thread through `/proc`, which the thread cannot notice.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use super::{ENDED, FOREIGN_STACK, KEEPS_WAKING, Note, OsThread, RUNNING, Snapshot, bytes_to_copy};

/// An attempt fails if the thread runs meanwhile, as one that has just blocked or that polls may.
const ATTEMPTS: usize = 4;

pub(super) fn snapshot(thread: OsThread) -> Result<Snapshot, Note> {
    let mut attempts = (0..ATTEMPTS).map(|_| attempt(thread));
    let settled = attempts.find(|outcome| outcome.as_ref().err() != Some(&KEEPS_WAKING));
    let outcome = settled.unwrap_or(Err(KEEPS_WAKING));
    outcome.map_err(|miss| if thread.has_ended() { ENDED } else { miss })
}

fn attempt(thread: OsThread) -> Result<Snapshot, Note> {
    let before = Status::of(thread)?;
    if before.running {
        return Err(RUNNING);
    }
    let (sp, ip) = registers(thread)?;
    let mut bytes = vec![0; bytes_to_copy(thread.stack, sp).ok_or(FOREIGN_STACK)?];
    // Not `process_vm_readv`: a seccomp filter may kill the process for a call so unusual.
    let memory = File::open(path(thread, "mem")).map_err(unreadable)?;
    memory.read_exact_at(&mut bytes, sp).map_err(unreadable)?;
    // The registers show that it is off the CPU now, and the counts that it was all along.
    if registers(thread)? != (sp, ip) || Status::of(thread)?.switches != before.switches {
        return Err(KEEPS_WAKING);
    }
    Ok(Snapshot { ip, sp, bp: None, bytes })
}

/// Returns the stack pointer and the program counter, which end the line in `syscall`.
fn registers(thread: OsThread) -> Result<(u64, u64), Note> {
    let line = read(thread, "syscall")?;
    let mut fields = line.split_whitespace().rev().map(hex);
    match (fields.next(), fields.next()) {
        _ if line.starts_with("running") => Err(RUNNING),
        (Some(Some(0)), Some(Some(0))) => Err(ENDED),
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
    pub(super) fn of(thread: OsThread) -> Result<Self, Note> {
        let text = read(thread, "status")?;
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let count = |name| field(name).and_then(|it| it.parse::<u64>().ok()).ok_or_else(malformed);
        Ok(Self {
            running: field("State:").ok_or_else(malformed)?.starts_with('R'),
            switches: count("voluntary_ctxt_switches:")? + count("nonvoluntary_ctxt_switches:")?,
            masked_signals: field("SigBlk:").and_then(hex).ok_or_else(malformed)?,
        })
    }
}

fn path(thread: OsThread, file: &str) -> String {
    format!("/proc/self/task/{}/{file}", thread.tid)
}

fn read(thread: OsThread, file: &str) -> Result<String, Note> {
    let bytes = fs::read(path(thread, file)).map_err(unreadable)?;
    // The thread's name is in `status`, and may have been cut in the middle of a character.
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

fn malformed() -> Note {
    unreadable(io::ErrorKind::InvalidData.into())
}

fn unreadable(error: io::Error) -> Note {
    const DENIED: &str = "access to /proc/self/task is denied: the process is sandboxed, \
        or not dumpable (as after a change of user)";
    match error.kind() {
        io::ErrorKind::PermissionDenied => DENIED.into(),
        _ => format!("/proc/self/task cannot be read: {error}").into(),
    }
}
