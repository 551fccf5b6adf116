//! Checks the promise on random combinations of verb, options, place, body, handle and ending.
//!
//! `case` draws them, `promise` says what must then be seen, and `driver` plays them on a real
//! pool. `MODEL_CASES` sets how many there are, and `MODEL_SEED` the seed of the first.

#![cfg(not(steadypool_loom))]

#[allow(dead_code, unused_imports, reason = "the pool's own tests use the rest")]
#[path = "../pool/support/mod.rs"]
mod support;

mod actors;
mod case;
mod driver;
#[cfg(feature = "tokio")]
mod futures;
mod promise;
mod view;
mod warnings;

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, thread};

use case::{Case, Verb};
use driver::{Breach, play};

const CASES: u64 = 500;
/// A `close` that leaves a task behind first waits for it in real time, so cases overlap.
const THREADS: usize = 6;
/// Less than the shortest wait of a case that the pool also measures in real time: the grace.
const PATIENCE: Duration = Duration::from_secs(15);
/// Enough to simplify a case that has already failed.
const BRIEF: Duration = Duration::from_millis(400);

#[test]
fn every_closure_keeps_the_promise() {
    check(Verb::FOR_CLOSURES, CASES);
}

#[cfg(feature = "tokio")]
#[test]
fn every_future_keeps_the_promise() {
    check(Verb::FOR_FUTURES, CASES / 2);
}

fn check(verbs: &[Verb], cases: u64) {
    warnings::keep();
    let first = setting("MODEL_SEED").unwrap_or(0);
    let seeds = Mutex::new(first..first + setting("MODEL_CASES").unwrap_or(cases));
    let (played, breaches) = (Mutex::new(HashSet::new()), Mutex::new(Vec::new()));
    let next = || seeds.lock().unwrap().next().filter(|_| breaches.lock().unwrap().is_empty());
    let work = || {
        while let Some(seed) = next() {
            let case = Case::draw(seed, verbs);
            if let Err(breach) = play(&case, PATIENCE) {
                breaches.lock().unwrap().push((seed, breach));
            }
            played.lock().unwrap().insert(case);
        }
    };
    thread::scope(|threads| (0..THREADS).for_each(|_| _ = threads.spawn(work)));

    if let Some((seed, breach)) = breaches.into_inner().unwrap().into_iter().min_by_key(|it| it.0) {
        let (case, Breach { steps, what }) = (Case::draw(seed, verbs), &breach);
        println!("MODEL_SEED={seed} fails at step {steps} of {case:?}{what}");
        let (case, breach) = simplify(case, breach);
        panic!("MODEL_SEED={seed} fails, and comes down to {case:?}{}", breach.what);
    }
    println!("{} distinct cases", played.into_inner().unwrap().len());
}

/// Takes away steps and options for as long as the case still fails.
fn simplify(mut case: Case, breach: Breach) -> (Case, Breach) {
    case.steps.truncate(breach.steps);
    let simpler = case.simpler().find_map(|it| play(&it, BRIEF).err().map(|breach| (it, breach)));
    simpler.map_or((case, breach), |(case, breach)| simplify(case, breach))
}

fn setting(name: &str) -> Option<u64> {
    Some(env::var(name).ok()?.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
