use std::process::{self, Command, Output};
use std::{env, thread};

use super::Watchdog;

const IS_CHILD: &str = "STEADYPOOL_TEST_CHILD";
const STARTED: &str = "the child has reached its body";

/// Runs `body` in a process of its own, expects that to succeed, and returns its stderr.
///
/// The child runs the calling test from the top and exits after `body`, so call this once, first,
/// and on the test's own thread.
#[track_caller]
pub fn in_child(body: impl FnOnce()) -> String {
    let output = run_child(body);
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "the child ended with {}:\n{stderr}", output.status);
    stderr
}

/// Like [`in_child`], but leaves the exit status to the caller.
#[track_caller]
pub fn run_child(body: impl FnOnce()) -> Output {
    if env::var_os(IS_CHILD).is_some() {
        let _watchdog = Watchdog::start();
        println!("{STARTED}");
        body();
        process::exit(0);
    }
    let test = thread::current();
    let test = test.name().expect("the harness names each thread after its test");
    let output = Command::new(env::current_exe().unwrap())
        .args([test, "--exact", "--nocapture", "--include-ignored"])
        .env(IS_CHILD, "1")
        .env_remove("RUST_BACKTRACE")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(STARTED), "no test is named {test}");
    output
}
