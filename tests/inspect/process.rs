//! Child processes that need more setting up than `in_child` offers.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{env, thread};

use crate::support::*;

pub const NOBODY: u32 = 65534;
const FOLDER: &str = "STEADYPOOL_TEST_FOLDER";
const FINISHED: &str = "the child has finished its body";

/// A private temporary folder, removed when dropped.
pub struct Folder(pub PathBuf);

impl Folder {
    fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        // Short, since a socket's path may have only about a hundred bytes.
        let path =
            env::temp_dir().join(format!("sp{}-{}", process::id(), COUNT.fetch_add(1, SeqCst)));
        DirBuilder::new().mode(0o700).create(&path).unwrap();
        Self(path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _best_effort = fs::remove_dir_all(&self.0);
    }
}

pub fn is_root() -> bool {
    fs::metadata(&Folder::new().0).unwrap().uid() == 0
}

/// As [`in_child`], with a new folder in which `sockets` is the control socket's directory.
/// `launch` gets the folder and a command for this program. Returns the folder and the stderr.
#[track_caller]
pub fn in_folder(
    launch: impl FnOnce(&Path, &mut Command),
    body: impl FnOnce(&Path),
) -> (Folder, String) {
    if let Some(folder) = env::var_os(FOLDER) {
        let _watchdog = Watchdog::start();
        body(folder.as_ref());
        println!("{FINISHED}");
        process::exit(0);
    }
    let (folder, mut command) = (Folder::new(), Command::new(env::current_exe().unwrap()));
    command.env_remove("STEADYPOOL_CONTROL");
    launch(&folder.0, &mut command);
    let output = command
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(FOLDER, &folder.0)
        .env("STEADYPOOL_CONTROL_DIR", folder.0.join("sockets"))
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "the child ended with {}:\n{stderr}", output.status);
    assert_contains(String::from_utf8_lossy(&output.stdout), &[FINISHED]);
    (folder, stderr)
}
