use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{process, thread};

/// Longer than `PATIENCE`, so that a wait which can fail on its own does so first.
const LIMIT: Duration = Duration::from_secs(60);

/// Ends the process, naming the test, unless it is dropped in time. It covers the waits that have
/// no timeout: `join`, `wait_idle` and dropping a pool.
pub struct Watchdog {
    _leash: Sender<()>,
}

impl Watchdog {
    pub fn start() -> Self {
        let (leash, dropped) = mpsc::channel();
        let test = thread::current();
        thread::spawn(move || {
            if dropped.recv_timeout(LIMIT) == Err(RecvTimeoutError::Timeout) {
                // Not `eprintln!`, whose output the harness would capture and lose.
                let _ = writeln!(io::stderr(), "test {} hangs", test.name().unwrap_or("?"));
                process::abort();
            }
        });
        Self { _leash: leash }
    }
}
