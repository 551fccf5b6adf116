//! Copies the stack of a blocked thread through `/proc`, which the thread cannot notice.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use super::snapshot::{Miss, Snapshot};
use super::sys::Thread;

/// A thread that has only just blocked spoils one attempt, and one that polls may spoil more.
const ATTEMPTS: usize = 4;

pub(super) fn snapshot(thread: Thread) -> Result<Snapshot, Miss> {
    let outcome = (0..ATTEMPTS)
        .map(|_| attempt(thread))
        .find(|outcome| !matches!(outcome, Err(Miss::Moving)))
        .unwrap_or(Err(Miss::Moving));
    outcome.map_err(|miss| if thread.has_ended() { Miss::Ended } else { miss })
}

fn attempt(thread: Thread) -> Result<Snapshot, Miss> {
    let before = Status::of(thread)?;
    if before.running {
        return Err(Miss::Running);
    }
    let (sp, ip) = registers(thread)?;
    let mut bytes = vec![0; thread.bytes_to_copy(sp).ok_or(Miss::ForeignStack)?];
    // Not `process_vm_readv`: a seccomp filter may kill the process for a call so unusual.
    File::open(path(thread, "mem"))
        .and_then(|memory| memory.read_exact_at(&mut bytes, sp))
        .map_err(Miss::Proc)?;
    // The registers show that it is off the CPU now, and the counts that it was all along.
    if registers(thread)? != (sp, ip) || Status::of(thread)?.switches != before.switches {
        return Err(Miss::Moving);
    }
    Ok(Snapshot { ip, sp, bp: None, bytes })
}

/// Returns the stack pointer and the program counter, which end the line in `syscall`.
fn registers(thread: Thread) -> Result<(u64, u64), Miss> {
    let line = read(thread, "syscall")?;
    let mut fields = line.split_whitespace().rev().map(hex);
    match (fields.next(), fields.next()) {
        _ if line.starts_with("running") => Err(Miss::Running),
        (Some(Some(0)), Some(Some(0))) => Err(Miss::Ended),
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
    pub(super) fn of(thread: Thread) -> Result<Self, Miss> {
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

fn path(thread: Thread, file: &str) -> String {
    format!("/proc/self/task/{}/{file}", thread.tid)
}

fn read(thread: Thread, file: &str) -> Result<String, Miss> {
    let bytes = fs::read(path(thread, file)).map_err(Miss::Proc)?;
    // The thread's name is in `status`, and may have been cut in the middle of a character.
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

fn malformed() -> Miss {
    Miss::Proc(io::ErrorKind::InvalidData.into())
}
