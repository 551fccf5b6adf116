//! Measures steadypool beside other thread pools.
//!
//! To add a row, write its workload under `rows/` and list it in `rows/catalogue.rs`. To add a
//! pool, write its adapter under `contenders/` and list it in `contenders::CONTENDERS`. A
//! feature's row is one entry in a table under `features/`.

mod alloc;
mod chart;
mod contenders;
mod features;
mod flags;
mod hold;
mod java;
mod options;
mod os;
mod results;
mod rows;
mod runner;
mod table;
mod targets;
mod unit;

use std::process::ExitCode;

use options::Options;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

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
