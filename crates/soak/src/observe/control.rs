//! A client of this process's own control socket, which asks for dumps.

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;
use std::{env, process, thread};

use serde_json::{Value, json};
use steadypool::Stats;
use tempfile::TempDir;

use crate::outcome::Outcome;
use crate::plan::pick;
use crate::process::watchdog::breach;
use crate::work::World;

const DIRECTORY: &str = "STEADYPOOL_CONTROL_DIR";
/// A pause is this many times as long as the request before it, so that dumps take little time.
const PAUSE: u32 = 10;

/// Gives the socket a directory of its own, away from those of other processes.
///
/// # Safety
///
/// The process must have no other thread.
pub unsafe fn make_directory() -> TempDir {
    let directory = TempDir::with_prefix("steadypool-soak-").expect("a temporary directory");
    // SAFETY: the caller's promise.
    unsafe { env::set_var(DIRECTORY, directory.path()) };
    directory
}

/// Asks until the episode `is_over` and this thread is unparked. Each count of an outcome must lie
/// between the pool's own before the request and after it.
pub fn keep_asking(world: &World, is_over: &AtomicBool) -> u64 {
    let (mut rng, mut dumps) = (fastrand::Rng::with_seed(world.plan.dice), 0);
    while !is_over.load(Relaxed) {
        let stacks = pick(&mut rng, ["none", "blocked", "all"]);
        let (start, before) = (Instant::now(), world.spawner.stats());
        let reply = ask(if world.plan.symbols { stacks } else { "none" })
            .unwrap_or_else(|error| breach(format_args!("the control socket failed: {error}")));
        let after = world.spawner.stats();
        match reply["ok"]["pools"].as_array().map(Vec::as_slice) {
            Some([pool]) if lies_between(&pool["stats"], &before, &after) => dumps += 1,
            _ => breach(format_args!("between {before} and {after}, a dump was: {reply}")),
        }
        thread::park_timeout(start.elapsed() * PAUSE);
    }
    dumps
}

fn ask(stacks: &str) -> Result<Value, Box<dyn Error>> {
    let path = PathBuf::from(env::var(DIRECTORY)?).join(format!("{}.sock", process::id()));
    let (mut stream, mut reply) = (UnixStream::connect(path)?, String::new());
    let request = json!({ "command": "dump", "stacks": stacks });
    stream.write_all(format!("{request}\n").as_bytes())?;
    BufReader::new(stream).read_line(&mut reply)?;
    Ok(serde_json::from_str(&reply)?)
}

fn lies_between(dumped: &Value, before: &Stats, after: &Stats) -> bool {
    Outcome::ALL.into_iter().all(|outcome| {
        let allowed = outcome.count_in(before)..=outcome.count_in(after);
        dumped[outcome.name()].as_u64().is_some_and(|count| allowed.contains(&count))
    })
}
