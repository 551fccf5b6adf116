//! The fault soak: episode after episode, each with a fresh pool, random traffic and an audit.

mod drive;
mod episode;
mod faults;
mod figures;
mod ledger;
mod observe;
mod options;
mod outcome;
mod plan;
mod process;
mod work;

use std::time::{Duration, Instant};

use clap::Parser;

use figures::Figures;
use options::Options;
use plan::Plan;
use process::{memory, watchdog};

fn main() {
    let options = Options::parse();
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    // SAFETY: no thread has been started yet.
    let _socket_directory = unsafe { observe::control::make_directory() };
    ledger::logger::install();
    observe::spans::install();
    observe::metrics::install();
    process::install(Duration::from_secs(options.patience));
    // The list of time zones is read once and kept, which is no leak.
    let _zones = drive::each_second();
    let (start, threads) = (Instant::now(), process::threads::count());
    let mut figures = Figures::new(seed);

    while options.allow_more(start.elapsed(), figures.tasks) {
        let number = options.episode.unwrap_or(figures.episodes);
        let plan = Plan::new(seed, number, options.flood);
        watchdog::watch(&plan, &figures);
        let before = memory::live_bytes();
        // On a thread of its own, or what thread-locals hold would look like growth.
        // The other thread that stays is the control socket's.
        let episode = || episode::run(&plan, threads + 2);
        figures.add(std::thread::scope(|scope| scope.spawn(episode).join().unwrap()));
        let growth = memory::live_bytes() - before;
        // Any episode may free what earlier ones left in the process's lists of pools.
        figures.drift = (figures.drift + if plan.symbols { growth.min(0) } else { growth }).max(0);
        if figures.drift > memory::ALLOWED_DRIFT {
            watchdog::breach(format_args!("the heap has grown by {} bytes", figures.drift));
        }
    }
    println!("ok: {figures}");
}
