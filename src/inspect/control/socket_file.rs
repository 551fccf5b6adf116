//! Where the socket lives: `PID.sock`, in a directory that only the process's user can enter.

use std::io::ErrorKind::{ConnectionRefused, PermissionDenied};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use crate::util::{ExitHook, sys};

/// A bound socket's name, which is removed when this is dropped or the process exits.
pub(super) struct SocketFile {
    path: PathBuf,
}

impl SocketFile {
    pub(super) fn bind() -> io::Result<(UnixListener, Self)> {
        // Not `XDG_RUNTIME_DIR` or `TMPDIR`: a service and its operator's shell seldom agree on
        // them.
        let chosen = env::var_os("STEADYPOOL_CONTROL_DIR").filter(|path| !path.is_empty());
        let default = || format!("/tmp/steadypool-{}", sys::user_id()).into();
        let directory = PathBuf::from(chosen.unwrap_or_else(default));
        Self::bind_in(&directory)
            .map_err(|error| io::Error::new(error.kind(), format!("in {directory:?}: {error}")))
    }

    fn bind_in(directory: &Path) -> io::Result<(UnixListener, Self)> {
        let path = std::path::absolute(directory)?.join(format!("{}.sock", process::id()));
        make_private(directory)?;
        clear_stale(directory)?;
        let listener = UnixListener::bind(&path)?;
        let file = Self { path };
        fs::set_permissions(&file.path, fs::Permissions::from_mode(0o600))?;
        // Until just now the umask decided who could connect, so anyone who did is turned away.
        listener.set_nonblocking(true)?;
        while listener.accept().is_ok() {}
        listener.set_nonblocking(false)?;
        Ok((listener, file))
    }
}

fn make_private(directory: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    // Collecting the components drops a trailing slash, which would make the system follow a link.
    let found = fs::symlink_metadata(PathBuf::from_iter(directory.components()))?;
    let refusal = if !found.is_dir() {
        "it is a link, not a directory".to_owned()
    } else if found.uid() != sys::user_id() {
        format!("it belongs to user {}, and this process to user {}", found.uid(), sys::user_id())
    } else if found.mode() & 0o022 != 0 {
        format!("other users can write to it (mode {:o})", found.mode() & 0o777)
    } else {
        return Ok(());
    };
    Err(io::Error::new(PermissionDenied, refusal))
}

/// Removes the sockets that killed processes have left.
fn clear_stale(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)?.flatten() {
        let name = entry.file_name();
        let pid = name.to_str().and_then(|name| name.strip_suffix(".sock")?.parse::<u32>().ok());
        let refusal = || UnixStream::connect(entry.path()).err().map(|error| error.kind());
        // A live process refuses too, between binding its socket and listening on it.
        let is_gone = |pid| pid == process::id() || !sys::process_exists(pid);
        let is_socket = || entry.file_type().is_ok_and(|kind| kind.is_socket());
        if pid.is_some_and(is_gone) && is_socket() && refusal() == Some(ConnectionRefused) {
            let _another_process_was_faster = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

impl ExitHook for SocketFile {
    fn at_exit(&self) {
        // If this fails, the next process to bind removes it.
        let _ = fs::remove_file(&self.path);
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        self.at_exit();
    }
}
