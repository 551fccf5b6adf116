//! Measures steadypool beside other thread pools.
//!
//! To add a row, write its workload under `workloads/` and list it in `catalogue.rs`. To add a
//! pool, write its adapter under `pools/` and list it in `contenders.rs`. A feature's row is one
//! entry in a table under `features/`, and a pair of rows at two sizes is one in `growth/`. Any
//! row can be listed again under a `Condition`, and a sweep is a row for each of its points.

mod alloc;
mod busy;
mod caller;
mod catalogue;
mod chart;
mod child;
mod condition;
mod contenders;
mod error;
mod features;
mod flags;
mod growth;
mod hold;
mod java;
mod leak;
mod need;
mod neighbours;
mod options;
mod os;
mod pools;
mod quota;
mod results;
mod role;
mod row;
mod runner;
mod selection;
mod service;
mod setup;
mod sweep;
mod table;
mod targets;
mod unit;
mod workloads;

use std::process::ExitCode;

use clap::Parser;

use error::Result;
use options::Options;

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    if let Some(values) = &options.child {
        return child::run(values);
    }
    let results = runner::run(options)?;
    table::print(options, &results);
    if let Some(file) = &options.chart {
        let rows = sweep::worst_points(&options.rows(), &results);
        std::fs::write(file, chart::draw(&rows, &results))
            .map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }
    Ok(())
}
