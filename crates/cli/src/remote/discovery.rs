//! Finds the processes that listen, and clears the sockets of those that were killed.

use std::fs::{self, DirEntry};
use std::os::unix::fs::FileTypeExt;

use anyhow::{Context, Result, bail};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::directory::Directory;
use super::{Process, reply, wire};
use crate::output;

/// Every process that listens, by PID. It is an error if there is none.
pub fn all() -> Result<Vec<Process>> {
    find(None)
}

/// The process with this PID, or else the only one there is.
pub fn choose(pid: Option<u32>) -> Result<Process> {
    let mut found = find(pid)?;
    if found.len() == 1 {
        return Ok(found.remove(0));
    }
    if let Some(pid) = pid {
        let sockets = Vec::from_iter(found.iter().map(|process| &process.socket));
        bail!("several sockets claim process {pid}: {sockets:?}; run this as the process's user");
    }
    let describe = |(process, snapshot): (&Process, Result<reply::Snapshot>)| {
        let program =
            snapshot.map_or("no answer".to_owned(), |snapshot| reply::program_name(&snapshot));
        format!("{} ({program})", process.pid)
    };
    let list = Vec::from_iter(found.iter().zip(Process::survey(&found)).map(describe));
    bail!("{} processes can be reached, so give a PID: {}", found.len(), list.join(", "))
}

fn find(wanted: Option<u32>) -> Result<Vec<Process>> {
    let (directories, mut found) = (Directory::all(), Vec::new());
    for directory in &directories {
        match directory.entries().with_context(|| format!("refusing {:?}", directory.path)) {
            Ok(entries) => found.extend(
                (entries.iter().filter_map(process_of))
                    .filter(|process| wanted.is_none_or(|pid| pid == process.pid))
                    .filter(|process| listens(process, directory)),
            ),
            Err(refusal) if directories.len() == 1 => return Err(refusal),
            // One user's bad directory must not hide everyone else's processes from root.
            Err(refusal) => output::complain(&format!("{refusal:#}")),
        }
    }
    if found.is_empty() {
        let who =
            wanted.map_or("no process has a".to_owned(), |pid| format!("process {pid} has no"));
        let places = Vec::from_iter(directories.iter().map(|d| d.path.display().to_string()));
        bail!(
            "{who} control socket in {}. To turn it on, start the process with \
             STEADYPOOL_CONTROL=1, or build a pool with `.control_socket(true)`. Run this command \
             as the process's user, with the same STEADYPOOL_CONTROL_DIR if it has one.",
            places.join(", ")
        );
    }
    found.sort_by_key(|process| process.pid);
    Ok(found)
}

fn process_of(entry: &DirEntry) -> Option<Process> {
    let pid = entry.file_name().to_str()?.strip_suffix(".sock")?.parse().ok()?;
    entry.file_type().ok()?.is_socket().then(|| Process { pid, socket: entry.path() })
}

/// The PID alone cannot tell: it may have been reused, or be from another namespace.
fn listens(process: &Process, directory: &Directory) -> bool {
    let is_refused = wire::is_refused(&process.socket);
    // A live process refuses too, between binding and listening. And root removes nothing under a
    // path that another user could swap for a link.
    if is_refused && directory.is_ours() && !exists(process.pid) {
        let _someone_else_was_faster = fs::remove_file(&process.socket);
    }
    !is_refused
}

fn exists(pid: u32) -> bool {
    let pid = pid.try_into().ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
}
