//! Ends the run on a breach or a hang, and says how to replay the episode.

use std::fmt::Display;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{process, thread};

use steadypool::Dump;

use super::threads;
use crate::figures::Figures;
use crate::plan::Plan;

static SCENE: Mutex<Option<(Plan, Figures)>> = Mutex::new(None);
static PHASE: Mutex<Option<(&str, Instant)>> = Mutex::new(None);

/// `limit` is how long one phase of an episode may take.
pub fn start(limit: Duration) {
    let patrol = move || {
        loop {
            thread::sleep(Duration::from_secs(1));
            let phase = *PHASE.lock().unwrap();
            if let Some((what, _)) = phase.filter(|(_, since)| since.elapsed() > limit) {
                let (threads, dumps) = (threads::names(), dumps());
                breach(format_args!("waited {limit:?} for {what}\nthreads: {threads:?}\n{dumps}"));
            }
        }
    };
    thread::Builder::new().name("watchdog".to_owned()).spawn(patrol).expect("a thread");
}

/// Dumps on another thread, in case the hang is under a lock that a dump needs.
fn dumps() -> String {
    let (sender, dumps) = mpsc::channel();
    thread::spawn(move || sender.send(Dump::all().iter().map(Dump::to_string).collect()));
    dumps.recv_timeout(Duration::from_secs(10)).unwrap_or_else(|_| "the dump hangs too".to_owned())
}

pub fn watch(plan: &Plan, figures: &Figures) {
    *SCENE.lock().unwrap() = Some((plan.clone(), figures.clone()));
    waiting_for("the pool to be built");
}

pub fn waiting_for(what: &'static str) {
    *PHASE.lock().unwrap() = Some((what, Instant::now()));
}

/// For the ends of detached threads, which nothing announces.
pub fn wait_until(what: &'static str, done: impl Fn() -> bool) {
    waiting_for(what);
    while !done() {
        thread::sleep(Duration::from_micros(100));
    }
}

pub fn breach(what: impl Display) -> ! {
    // Held to the end, so that only the first breach is told.
    let scene = SCENE.lock().unwrap();
    eprintln!("BREACH: {what}");
    if let Some((plan @ Plan { seed, episode, flood, .. }, figures)) = &*scene {
        eprintln!("in {plan:?}");
        eprintln!("replay: scripts/soak --seed {seed} --episode {episode} --flood {flood}");
        println!("failed: {figures}");
    }
    process::exit(1)
}
