//! Measures steadypool beside other thread pools.
//!
//! To add a row, write its workload under `workloads/` and list it in `catalogue.rs`. To add a
//! pool, write its adapter under `pools/` and list it in `contenders.rs`. A feature's row is one
//! entry in a table under `features/`.

mod alloc;
mod busy;
mod catalogue;
mod chart;
mod contenders;
mod error;
mod features;
mod flags;
mod hold;
mod java;
mod leak;
mod need;
mod options;
mod os;
mod pools;
mod results;
mod role;
mod row;
mod runner;
mod setup;
mod table;
mod targets;
mod unit;
mod workloads;

use std::process::ExitCode;

use error::Result;
use options::Options;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match run(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &[String]) -> Result<()> {
    if args.first().is_some_and(|arg| arg == runner::CHILD) {
        if cfg!(feature = "metrics") {
            features::install_recorder();
        }
        return runner::child(&args[1..]);
    }
    if args.iter().any(|arg| arg == "--help" || arg == "-h") {
        print!("{}", options::usage());
        return Ok(());
    }
    let options = Options::parse(args)?;
    let results = runner::run(&options)?;
    table::print(&options, &results);
    if let Some(file) = &options.chart {
        std::fs::write(file, chart::draw(&options.rows, &results))
            .map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }
    Ok(())
}
