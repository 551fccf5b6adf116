//! Measures steadypool beside other thread pools.
//!
//! To add a row, write its workload under `rows/` and list it in `rows::ROWS`. To add a pool,
//! write its adapter under `contenders/` and list it in `contenders::CONTENDERS`. A feature's
//! row is one entry in a table under `features/`.

mod alloc;
mod contenders;
mod features;
mod flags;
mod java;
mod options;
mod os;
mod results;
mod rows;
mod runner;
mod table;
mod targets;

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
        #[cfg(feature = "metrics")]
        let _scraper = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder()?;
        return runner::child(&args[1..]);
    }
    if args.iter().any(|arg| arg == "--help" || arg == "-h") {
        print!("{}", options::usage());
        return Ok(());
    }
    let options = Options::parse(args)?;
    let results = runner::run(&options)?;
    table::print(&options, &results);
    Ok(())
}
