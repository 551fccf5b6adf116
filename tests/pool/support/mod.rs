//! What the tests share. Every wait here fails the test after [`PATIENCE`] rather than hang.

mod child;
mod executor;
mod gate;
mod probes;
mod rig;
mod watchdog;

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

pub use child::{in_child, run_child};
pub use executor::{Wakes, kind_of, until_cancelled};
pub use gate::Gate;
pub use probes::{Bomb, Drops, Log, OnDrop, Sink, ThreadSwitch};
pub use rig::Rig;
pub use watchdog::Watchdog;

/// Far longer than anything should take, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(30);
pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const HOUR: Duration = Duration::from_secs(3600);

/// Waits for a condition that nothing signals.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::yield_now();
    }
}

/// A task that returns an error.
pub fn fail() -> Result<(), &'static str> {
    Err("no route")
}

pub fn thread_name() -> String {
    thread::current().name().unwrap_or_default().to_owned()
}

#[track_caller]
pub fn assert_contains(text: impl Display, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

/// How many failures the default reporter has accounted for on `stderr`, in full or in a count.
pub fn failures_written(stderr: &str) -> usize {
    let reports = stderr.lines().filter_map(|line| line.strip_prefix("steadypool: "));
    let folded = |report: &str| report.split_once(" more failure")?.0.parse().ok();
    reports.map(|report| folded(report).unwrap_or(1)).sum()
}

#[track_caller]
pub fn assert_occurs(text: &str, part: &str, times: usize) {
    assert_eq!(text.matches(part).count(), times, "occurrences of {part:?} in:\n{text}");
}
