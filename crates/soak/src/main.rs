//! The fault soak: episode after episode, each with a fresh pool, random traffic and an audit.

mod drive;
mod episode;
mod faults;
mod figures;
mod ledger;
mod options;
mod outcome;
mod plan;
mod process;
mod work;

use std::process::ExitCode;
use std::time::Instant;

use figures::Figures;
use options::Options;
use plan::Plan;
use process::{memory, watchdog};

fn main() -> ExitCode {
    let options = match Options::parse(std::env::args().skip(1)) {
        Ok(Some(options)) => options,
        Ok(None) => {
            println!("{}", options::USAGE);
            return ExitCode::SUCCESS;
        }
        Err(error) => {
            eprintln!("{error}\n\n{}", options::USAGE);
            return ExitCode::from(2);
        }
    };
    ledger::logger::install();
    process::install(options.patience);
    // The list of time zones is read once and kept, which is no leak.
    let _zones = drive::each_second();
    let (start, threads) = (Instant::now(), process::threads::count());
    let mut figures = Figures::new(options.seed);

    while start.elapsed() < options.duration && figures.tasks < options.tasks {
        let number = options.episode.unwrap_or(figures.episodes);
        let plan = Plan::new(options.seed, number, options.flood);
        watchdog::watch(&plan, &figures);
        let before = memory::live_bytes();
        // A thread keeps some slabs for its next tasks until it ends, which would look like growth.
        let episode = || episode::run(&plan, threads + 1);
        figures.add(std::thread::scope(|scope| scope.spawn(episode).join().unwrap()));
        let growth = memory::live_bytes() - before;
        // Any episode may free what earlier ones left in the process's lists of pools.
        figures.drift = (figures.drift + if plan.symbols { growth.min(0) } else { growth }).max(0);
        if figures.drift > memory::ALLOWED_DRIFT {
            watchdog::breach(format_args!("the heap has grown by {} bytes", figures.drift));
        }
    }
    println!("ok: {figures}");
    ExitCode::SUCCESS
}
