//! One pool's life, from its building to the audit.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use steadypool::{ManualClock, Stats};

use crate::drive::{self, Driver};
use crate::faults;
use crate::figures::Summary;
use crate::ledger::{self, Ledger, logger};
use crate::observe::{control, metrics, spans};
use crate::plan::Plan;
use crate::process::{threads, watchdog};
use crate::work::World;

/// Ends the process on a breach. `idle_threads` is how many it has between episodes.
pub fn run(plan: &Plan, idle_threads: usize) -> Summary {
    let ledger = Arc::new(Ledger::new(plan.symbols));
    logger::send_to(Some(Arc::clone(&ledger)));
    spans::switch(plan.tracing);
    let (stats, dumps) = live(plan, &ledger);
    watchdog::wait_until("the pool's threads to end", || threads::count() <= idle_threads);
    logger::send_to(None);

    let mut breaches = ledger::audit(&ledger, &stats);
    breaches.extend(metrics::audit(&ledger, &stats).into_iter().chain(spans::audit()));
    let summary = Summary {
        stats,
        dumps,
        stray_panics: ledger.stray_panics.load(Relaxed),
        refused_threads: ledger.refused_threads.load(Relaxed),
    };
    if Arc::into_inner(ledger).is_none() {
        breaches.push("a closure, result, hook or waker outlives the pool".to_owned());
    }
    if !breaches.is_empty() {
        watchdog::breach(format_args!("{}\ncounters: {}", breaches.join("\n"), summary.stats));
    }
    summary
}

/// Returns the pool's last counters, and how many dumps the control socket gave.
fn live(plan: &Plan, ledger: &Arc<Ledger>) -> (Stats, u64) {
    let clock = plan.manual_clock.then(ManualClock::new);
    let runtime = faults::build_runtime(plan);
    let pool = faults::build_pool(plan, ledger, clock.as_ref(), runtime.as_ref());
    let world = Arc::new(World::new(plan, ledger, pool.spawner(), clock, runtime));
    let (pool, is_over) = (RwLock::new(Some(pool)), AtomicBool::new(false));
    let mut rng = Rng::with_seed(plan.dice);

    let dumps = thread::scope(|threads| {
        let client = plan.client.then(|| threads.spawn(|| control::keep_asking(&world, &is_over)));
        let ticker = threads.spawn(|| world.clock.iter().for_each(|clock| tick(clock, &is_over)));
        let drivers = Vec::from_iter((0..plan.drivers).map(|number| {
            let driver = Driver::new(&world, &pool, rng.fork());
            threads.spawn(move || driver.run(number))
        }));
        watchdog::waiting_for("the drivers");
        let jobs = Vec::from_iter(drivers.into_iter().flat_map(|driver| driver.join().unwrap()));
        watchdog::waiting_for("the ending");
        drive::end(&world, &pool);
        watchdog::wait_until("termination", || ledger.terminations.load(Acquire) > 0);
        watchdog::waiting_for("the runtime");
        world.end_runtime();
        is_over.store(true, Relaxed);
        ticker.join().unwrap();
        jobs.iter().for_each(|job| job.check_ended(ledger));
        watchdog::waiting_for("the control socket");
        client.inspect(|client| client.thread().unpark()).map_or(0, |client| client.join().unwrap())
    });
    (world.spawner.stats(), dumps)
}

/// Keeps a manual clock moving, since drivers and tasks wait for timers.
fn tick(clock: &ManualClock, is_over: &AtomicBool) {
    while !is_over.load(Relaxed) {
        clock.advance(Duration::from_micros(500));
        thread::sleep(Duration::from_micros(100));
    }
}
