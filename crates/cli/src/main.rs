//! The `steadypool` command: looks into the pools of a running process, over its control socket,
//! and into the database through which replicas share jobs.

#[cfg_attr(not(unix), allow(dead_code, reason = "the arguments for a process are not read"))]
mod args;
mod cron;
#[cfg_attr(not(unix), allow(dead_code, reason = "most is for `top`"))]
mod human;
mod output;
mod shared;
mod table;
mod text;

#[cfg(unix)]
mod commands;
#[cfg(unix)]
mod remote;
#[cfg(unix)]
mod top;

use std::process::ExitCode;

use clap::Parser;

use crate::args::Command;

/// 1 is kept for "unhealthy". clap exits with 2 for bad usage as well.
const COULD_NOT: u8 = 2;

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        output::complain(&format!("{error:#}"));
        ExitCode::from(COULD_NOT)
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Cron(args) => cron::list(&args).map(|()| ExitCode::SUCCESS),
        Command::Shared(args) => shared::run(&args).map(|()| ExitCode::SUCCESS),
        #[cfg(unix)]
        Command::Remote(command) => commands::run(command),
        #[cfg(not(unix))]
        Command::Remote(_) => {
            anyhow::bail!("the control socket needs Unix, so only `cron` and `shared` work here")
        }
    }
}
