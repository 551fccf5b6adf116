//! A private socket directory, and the command pointed at it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub struct Place(TempDir);

impl Place {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::set_permissions(&directory, Permissions::from_mode(0o700)).unwrap();
        Self(directory)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn socket(&self, pid: u32) -> PathBuf {
        self.path().join(format!("{pid}.sock"))
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_steadypool"));
        command.args(args).env("STEADYPOOL_CONTROL_DIR", self.path());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    pub fn pool(&self, name: &str) -> Value {
        let json = self.run(&["dump", "--json", "--pool", name]).exits(0).stdout;
        serde_json::from_str::<Value>(&json).unwrap()["pools"][0].take()
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Asserts that one line of stdout has all of `parts`.
    #[track_caller]
    pub fn prints(self, parts: &[&str]) -> Self {
        let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
        assert!(self.stdout.lines().any(has_all), "no line has {parts:?} in\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn fails_with(self, message: &str) -> Self {
        assert!(self.stderr.contains(message), "no {message:?} in {self:#?}");
        self.exits(2)
    }

    #[track_caller]
    pub fn is_only_text(&self) {
        for output in [&self.stdout, &self.stderr] {
            assert!(!output.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']), "{output:?}");
            assert!(!output.contains("\nforged"), "{output:?}");
        }
    }
}

pub const HOSTILE: &str = "odd\x1b[2J\u{9b}\u{202e}\r\nforged";

/// Another process cannot wake this one, so its state is polled.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
